package cell

import (
	"encoding/hex"
	"strconv"
)

// String returns HBase's name for the type.
func (t Type) String() string {
	if name := typeNames[t]; name != "" {
		return name
	}
	return "Type" + strconv.Itoa(int(t))
}

var typeNames = [256]string{
	Minimum: "Minimum", Put: "Put", Delete: "Delete", DeleteFamilyVersion: "DeleteFamilyVersion",
	DeleteColumn: "DeleteColumn", DeleteFamily: "DeleteFamily", Maximum: "Maximum",
}

// String returns "row/family:qualifier/timestamp/Type value".
func (c Cell) String() string { return string(c.AppendString(nil)) }

// AppendString adds what String returns to text.
func (c Cell) AppendString(text []byte) []byte {
	text = append(AppendEscaped(text, c.Row()), '/')
	text = append(AppendEscaped(text, c.Family()), ':')
	text = append(AppendEscaped(text, c.Qualifier()), '/')
	text = append(strconv.AppendInt(text, c.Timestamp(), 10), '/')
	return AppendEscaped(append(append(text, c.Type().String()...), ' '), c.Value())
}

// Escape spells bytes as HBase does: printable ASCII stands for itself, and the
// backslash and every other byte are \xNN.
func Escape(data []byte) string { return string(AppendEscaped(make([]byte, 0, len(data)), data)) }

// AppendEscaped adds what Escape returns to text.
func AppendEscaped(text, data []byte) []byte { return appendEscaped(text, data, `\x`, `"`) }

// AppendQuoted adds what Escape returns to text, as a JSON string.
func AppendQuoted(text, data []byte) []byte {
	return append(appendEscaped(append(text, '"'), data, `\\x`, `\"`), '"')
}

func appendEscaped(text, data []byte, escape, quote string) []byte {
	const digits = "0123456789ABCDEF"
	for _, b := range data {
		switch {
		case b == '"':
			text = append(text, quote...)
		case b >= ' ' && b <= '~' && b != '\\':
			text = append(text, b)
		default:
			text = append(append(text, escape...), digits[b>>4], digits[b&15])
		}
	}
	return text
}

// AppendMembers adds the JSON members that stand for a cell in all of Minke's output, but for its row.
// Through encoding/json a cell would take several times as long to print as to read.
func AppendMembers(text, family, qualifier []byte, timestamp int64, t Type, value []byte) []byte {
	text = AppendQuoted(append(text, `"family":`...), family)
	text = AppendQuoted(append(text, `,"qualifier":`...), qualifier)
	text = strconv.AppendInt(append(text, `,"timestamp":`...), timestamp, 10)
	text = append(append(text, `,"type":"`...), t.String()...)
	return AppendQuoted(append(text, `","value":`...), value)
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
