package rowtext

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/minkedb/minke/internal/rowsort"
)

const skipHint = "if the header is further down, give --skip and the number of lines above it"

// A layout says what the fields of a file's lines are.
type layout struct {
	names [][]byte
	// width leaves out the nameless fields at the end, which a line need not have.
	width int
	// timestamp is -1 if there is none.
	key, timestamp int
	escaped        bool
	// columns are in the order of their cells, which spares sorting each row.
	columns  []column
	nameless []int
}

type column struct {
	rowsort.Cell
	field int
}

// readDelimited starts at the first line that is not blank. Unless tabs are certain, that
// line shows the separator: a file's name is often wrong about it.
func (r *Reader) readDelimited(tabs bool) (err error) {
	s := splitter{lines: r.lines, separator: r.Separator, quotes: !r.NoQuotes}
	// Spreadsheets write and obey such a line.
	if named, ok := bytes.CutPrefix(r.lines.text, []byte("sep=")); ok && len(named) == 1 {
		if s.separator = named[0]; !r.next() {
			return nil
		}
	}
	if s.separator == 0 && tabs {
		s.separator = '\t'
	} else if s.separator == 0 {
		if s.separator, err = findSeparator(r.lines.text, len(r.Columns)); err != nil {
			return err
		}
	}
	var l *layout
	if r.Columns != nil {
		names := make([][]byte, len(r.Columns))
		for i, name := range r.Columns {
			names[i] = []byte(name)
		}
		if l, err = r.newLayout(names); err != nil {
			return fmt.Errorf("--columns: %w", err)
		}
	}
	for more := true; more; more = r.next() {
		fields, err := s.split()
		switch {
		case err != nil:
		case !slices.ContainsFunc(fields, filled): // a spreadsheet's empty row
		case l == nil:
			s.padded = len(fields) > 1 && !slices.ContainsFunc(fields[1:], func(f []byte) bool { return !bytes.HasPrefix(f, []byte(" ")) })
			if s.padded && r.lines.number == r.start {
				fields, err = s.split()
			}
			if err == nil {
				l, err = r.newLayout(fields)
			}
		case slices.EqualFunc(fields, l.names, bytes.Equal): // files that were joined repeat their header
		default:
			err = r.addFields(l, fields)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func filled(field []byte) bool { return len(field) > 0 }

func (r *Reader) newLayout(names [][]byte) (_ *layout, err error) {
	l := &layout{timestamp: -1}
	for _, name := range names {
		l.names = append(l.names, bytes.Clone(name))
	}
	if l.key, l.escaped, err = r.findKey(len(names), func(i int) []byte { return bytes.TrimSpace(names[i]) }); err != nil {
		return nil, fmt.Errorf("%w; %s", err, skipHint)
	}
	for i, name := range l.names {
		if l.escaped {
			name = unescape(name)
		} else {
			name = bytes.TrimSpace(name)
		}
		if len(name) > 0 || i == l.key {
			l.width = i + 1
		}
		switch {
		case i == l.key || string(name) == "-":
		case len(name) == 0:
			l.nameless = append(l.nameless, i)
		case string(name) == TimestampName && l.timestamp < 0:
			l.timestamp = i
		default:
			c := column{field: i}
			if c.Family, c.Qualifier, err = r.column(name); err != nil {
				return nil, err
			}
			l.columns = append(l.columns, c)
		}
	}
	// The export of an empty table has a key alone.
	if len(l.columns) == 0 && !l.escaped {
		return nil, errors.New("it names no column besides the row key; " + skipHint + ", and for an unusual separator, --separator")
	}
	slices.SortStableFunc(l.columns, func(a, b column) int { return rowsort.Compare(&a.Cell, &b.Cell) })
	for i := 1; i < len(l.columns); i++ {
		if a, b := l.columns[i-1], l.columns[i]; rowsort.Compare(&a.Cell, &b.Cell) == 0 {
			return nil, fmt.Errorf("fields %d and %d are both the column %.100q", a.field+1, b.field+1, names[b.field])
		}
	}
	return l, nil
}

func (r *Reader) addFields(l *layout, fields [][]byte) error {
	if len(fields) < l.width && !r.AllowShort {
		return fmt.Errorf("the line has %d of %d fields; to take such lines, give --allow-short", len(fields), l.width)
	}
	if len(fields) > l.width && slices.ContainsFunc(fields[l.width:], filled) {
		return fmt.Errorf("the line has %d fields, but only %d have names", len(fields), l.width)
	}
	field := func(i int) []byte {
		if i < 0 || i >= len(fields) {
			return nil
		}
		return fields[i]
	}
	for _, i := range l.nameless {
		if filled(field(i)) {
			return fmt.Errorf("field %d has a value but no name; name it, or name it - to leave it out", i+1)
		}
	}
	r.cells = r.cells[:0]
	for i := range l.columns {
		c := &l.columns[i]
		if c.Value = field(c.field); filled(c.Value) || r.KeepEmpty && c.field < len(fields) {
			if l.escaped {
				c.Value = unescape(c.Value)
			}
			r.cells = append(r.cells, c.Cell)
		}
	}
	key := field(l.key)
	if l.escaped {
		key = unescape(key)
	}
	return r.add(key, field(l.timestamp))
}
