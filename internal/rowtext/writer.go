package rowtext

import (
	"bytes"
	"fmt"
	"io"

	"github.com/minkedb/minke/internal/cell"
)

// A Field is a value and the name of its column, FAMILY:QUALIFIER.
type Field struct{ Name, Value []byte }

// A Writer writes rows in one format.
type Writer interface {
	// Write takes a row with at most one field for each column.
	Write(key []byte, fields []Field) error
}

// HasHeader reports whether a format names all columns before the first row.
func (f Format) HasHeader() bool { return f != JSONLines }

// NewWriter starts a file. Only a format with a header uses columns. The caller buffers out.
func NewWriter(out io.Writer, format Format, columns []string) (Writer, error) {
	if !format.HasHeader() {
		return &jsonWriter{out: out}, nil
	}
	w := &delimitedWriter{out: out, separator: ',', keep: "\n\t", index: map[string]int{}, values: make([][]byte, len(columns))}
	if format == TSV {
		w.separator, w.keep = '\t', ""
	}
	w.line = []byte(EscapedKeyName)
	for i, name := range columns {
		w.index[name] = i
		// No separator may show in a name, or a reader could take it for the file's.
		w.line = append(w.line, w.separator)
		w.add(appendEscaped(nil, []byte(name), ""), `"`+separators)
	}
	w.special = "\"\n" + string(w.separator)
	return w, w.endLine()
}

type delimitedWriter struct {
	out       io.Writer
	separator byte
	// keep is the control characters that are not escaped, and special what needs quotes.
	keep, special string
	index         map[string]int
	values        [][]byte
	line, escaped []byte
}

func (w *delimitedWriter) Write(key []byte, fields []Field) error {
	clear(w.values)
	for _, f := range fields {
		i, ok := w.index[string(f.Name)]
		if !ok {
			return fmt.Errorf("row '%s' has the column %s, which was written after the header was; export again, or as JSON Lines",
				cell.Escape(key), cell.Escape(f.Name))
		}
		if w.values[i] = f.Value; f.Value == nil {
			w.values[i] = []byte{}
		}
	}
	w.addValue(key)
	for _, value := range w.values {
		if w.line = append(w.line, w.separator); value != nil {
			w.addValue(value)
		}
	}
	if len(bytes.Trim(w.line, " \t")) == 0 {
		w.line = append([]byte(`\x20`), w.line[1:]...) // a reader passes over blank lines
	}
	return w.endLine()
}

func (w *delimitedWriter) addValue(value []byte) {
	if w.escaped = appendEscaped(w.escaped[:0], value, w.keep); len(value) == 0 {
		w.escaped = append(w.escaped, emptyValue...)
	}
	w.add(w.escaped, w.special)
}

func (w *delimitedWriter) add(text []byte, special string) {
	if bytes.ContainsAny(text, special) {
		w.line = append(append(append(w.line, '"'), bytes.ReplaceAll(text, []byte(`"`), []byte(`""`))...), '"')
	} else {
		w.line = append(w.line, text...)
	}
}

func (w *delimitedWriter) endLine() error {
	line := append(w.line, '\n')
	w.line = line[:0]
	_, err := w.out.Write(line)
	return err
}

type jsonWriter struct {
	out           io.Writer
	line, escaped []byte
}

func (w *jsonWriter) Write(key []byte, fields []Field) error {
	w.line = w.line[:0]
	w.add(`{"`+EscapedKeyName+`":`, key)
	for _, f := range fields {
		w.add(",", f.Name)
		w.add(":", f.Value)
	}
	w.line = append(w.line, "}\n"...)
	_, err := w.out.Write(w.line)
	return err
}

func (w *jsonWriter) add(before string, data []byte) {
	w.escaped = appendEscaped(w.escaped[:0], data, "\n\t")
	w.line = append(append(w.line, before...), '"')
	for _, b := range w.escaped {
		switch b {
		case '"', '\\':
			w.line = append(w.line, '\\', b)
		case '\n':
			w.line = append(w.line, `\n`...)
		case '\t':
			w.line = append(w.line, `\t`...)
		default:
			w.line = append(w.line, b)
		}
	}
	w.line = append(w.line, '"')
}
