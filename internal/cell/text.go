package cell

import (
	"encoding/hex"
	"fmt"
	"strconv"
)

// String returns HBase's name for the type.
func (t Type) String() string {
	if name, ok := typeNames[t]; ok {
		return name
	}
	return "Type" + strconv.Itoa(int(t))
}

var typeNames = map[Type]string{
	Minimum: "Minimum", Put: "Put", Delete: "Delete", DeleteFamilyVersion: "DeleteFamilyVersion",
	DeleteColumn: "DeleteColumn", DeleteFamily: "DeleteFamily", Maximum: "Maximum",
}

// String returns "row/family:qualifier/timestamp/Type value".
func (c Cell) String() string {
	return fmt.Sprintf("%s/%s:%s/%d/%s %s",
		Escape(c.Row()), Escape(c.Family()), Escape(c.Qualifier()), c.Timestamp(), c.Type(), Escape(c.Value()))
}

// Escape spells bytes as HBase does: printable ASCII stands for itself, and the
// backslash and every other byte are \xNN.
func Escape(data []byte) string {
	const digits = "0123456789ABCDEF"
	text := make([]byte, 0, len(data))
	for _, b := range data {
		if b >= ' ' && b <= '~' && b != '\\' {
			text = append(text, b)
		} else {
			text = append(text, '\\', 'x', digits[b>>4], digits[b&15])
		}
	}
	return string(text)
}

// Unescape reverses Escape. A backslash that does not start \xNN stands for itself.
func Unescape(text string) []byte {
	data := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if i+4 <= len(text) && text[i:i+2] == `\x` {
			if decoded, err := hex.AppendDecode(data, []byte(text[i+2:i+4])); err == nil {
				data, i = decoded, i+3
				continue
			}
		}
		data = append(data, text[i])
	}
	return data
}
