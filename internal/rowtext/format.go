// Package rowtext reads and writes a table's rows as CSV, TSV and JSON Lines.
// docs/loading.md describes the forms.
//
// Invariants:
//   - What a Writer writes, a Reader reads as the same rows, whatever bytes they hold.
//   - A line is taken whole, or ends the reading with an error that names its file and number.
//   - A backslash means something only in a file that says so, by the name of its key.
package rowtext

import (
	"bytes"
	"fmt"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/minkedb/minke/internal/cell"
)

// A Format is a form of text.
type Format string

// The formats.
const (
	CSV       Format = "csv"
	TSV       Format = "tsv"
	JSONLines Format = "jsonl"
)

// ParseFormat reads a format's name.
func ParseFormat(name string) (Format, error) {
	switch strings.ToLower(name) {
	case "csv":
		return CSV, nil
	case "tsv", "tab":
		return TSV, nil
	case "jsonl", "ndjson", "json":
		return JSONLines, nil
	}
	return "", fmt.Errorf("the format %q is not csv, tsv or jsonl", name)
}

// FormatOf returns the format that a file's name ends in, or "".
func FormatOf(file string) Format {
	format, _ := ParseFormat(strings.TrimPrefix(path.Ext(strings.TrimSuffix(strings.ToLower(file), ".gz")), "."))
	return format
}

// The names of the fields that are not columns. The first two are those of HBase's ImportTsv.
const (
	KeyName       = "HBASE_ROW_KEY"
	TimestampName = "HBASE_TS_KEY"
	// EscapedKeyName is the key of a file in which \xNN is a byte, and \E the empty value.
	EscapedKeyName = "ESCAPED_ROW_KEY"
)

const (
	emptyValue    = `\E`
	byteOrderMark = "\uFEFF"
	// separators are those that a header is searched for, the likeliest first.
	separators = "\t,;|"
)

// appendEscaped spells as \xNN what would not come back from a text file: bytes that
// are not UTF-8, control characters other than those in keep, and a backslash that
// would pass for an escape.
func appendEscaped(dst, data []byte, keep string) []byte {
	for len(data) > 0 {
		plain := 0
		for plain < len(data) && data[plain] >= ' ' && data[plain] <= '~' && data[plain] != '\\' {
			plain++
		}
		if dst, data = append(dst, data[:plain]...), data[plain:]; len(data) == 0 {
			break
		}
		r, size := utf8.DecodeRune(data)
		switch {
		case r == '\\' && !bytes.HasPrefix(data, []byte(`\x`)) && string(data) != emptyValue,
			r >= 0xA0 && size > 1 && string(data[:size]) != byteOrderMark,
			strings.ContainsRune(keep, r):
			dst = append(dst, data[:size]...)
		default:
			dst = cell.AppendEscaped(dst, data[:size])
		}
		data = data[size:]
	}
	return dst
}

func unescape(text []byte) []byte {
	switch {
	case bytes.IndexByte(text, '\\') < 0:
		return text
	case string(text) == emptyValue:
		return nil
	}
	return cell.Unescape(string(text))
}
