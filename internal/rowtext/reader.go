package rowtext

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/rowsort"
)

// Options say how to read files. With the zero value each file's name and first line do.
type Options struct {
	Format    Format
	Separator byte
	// Columns names the fields of files that have no header. "-" leaves a field out.
	Columns []string
	// Key names the field with the row key. The default is KeyName, else one such as "id", else the first.
	Key string
	// Skip is how many lines to pass over at the start of each file.
	Skip int
	// NoQuotes makes a double quote a character like any other.
	NoQuotes bool
	// KeepEmpty makes an empty field an empty value, instead of no cell.
	KeepEmpty bool
	// AllowShort takes lines that lack their last fields.
	AllowShort bool
	// Binary takes bytes that are not text.
	Binary bool
	// Timestamp is for the lines that have none.
	Timestamp int64
}

// A Reader turns files into rows. Once it has chosen a Key, that holds for later files too.
type Reader struct {
	Options
	// Column returns the column that a field's name stands for.
	Column func(name []byte) (family int, qualifier []byte, err error)
	// Add takes a line's cells, of which there is at least one. The bytes last until it returns.
	Add func(key []byte, cells []rowsort.Cell) error

	lines *lines
	// start is the number of the line on which the present row began.
	start int64
	cells []rowsort.Cell
}

// Read reads one file, which may be gzipped. The name is for its format and for errors.
func (r *Reader) Read(name string, file io.Reader) (err error) {
	if r.lines, err = newLines(file, r.Binary); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	for i := 0; i < r.Skip && r.lines.next(); {
		i++
	}
	if r.lines.err == nil && r.next() {
		format := cmp.Or(r.Format, FormatOf(name))
		if format == JSONLines || format == "" && r.Columns == nil && bytes.HasPrefix(bytes.TrimSpace(r.lines.text), []byte("{")) {
			err = r.readJSON()
		} else {
			err = r.readDelimited(format == TSV && (r.Format == TSV || r.Columns != nil))
		}
	}
	if r.lines.err != nil {
		r.start, err = r.lines.number, r.lines.err
	}
	if err != nil {
		return fmt.Errorf("%s:%d: %w", name, r.start, err)
	}
	return nil
}

// next moves to the line on which the next row starts.
func (r *Reader) next() bool {
	more := r.lines.nextFilled()
	r.start = r.lines.number
	return more
}

// keyNames mark the key wherever it stands, so that the order of fields seldom matters.
var keyNames = []string{"id", "_id", "key", "rowkey", "row_key"}

// findKey returns which of count names is the key's, and whether the row has escapes.
func (r *Reader) findKey(count int, name func(int) []byte) (index int, escaped bool, err error) {
	index, named := -1, false
	for i := range count {
		switch n := name(i); {
		case r.Key != "" && string(n) == r.Key && !named:
			index, named = i, true
		case string(n) == EscapedKeyName:
			if escaped = true; index < 0 {
				index = i
			}
		case string(n) == KeyName && index < 0:
			index = i
		}
	}
	switch {
	case index >= 0:
		return index, escaped, nil
	case r.Key != "":
		return 0, false, fmt.Errorf("there is no field %q for the row key", r.Key)
	}
	for i := range count {
		n := string(name(i))
		if slices.Contains(keyNames, strings.ToLower(n)) {
			index = i
			break
		} else if index < 0 && n != "-" && n != TimestampName {
			index = i
		}
	}
	if index < 0 {
		return 0, false, errors.New("there is no field for the row key")
	}
	r.Key = string(name(index))
	return index, false, nil
}

// column refuses the fields that ImportTsv applies to a line's cells: stored as columns,
// they would leave those cells for all to see, and for ever.
func (r *Reader) column(name []byte) (family int, qualifier []byte, err error) {
	switch string(name) {
	case "HBASE_CELL_VISIBILITY", "HBASE_CELL_TTL", "HBASE_ATTRIBUTES_KEY":
		return 0, nil, fmt.Errorf("ImportTsv's field %s is not supported; leave it out, or to store it as a column write FAMILY:%[1]s", name)
	}
	return r.Column(name)
}

// add ends a row, whose cells have been gathered.
func (r *Reader) add(key, timestamp []byte) error {
	if len(key) == 0 {
		return errors.New("the row key is empty")
	} else if len(key) > cell.MaxRowLen {
		return fmt.Errorf("the row key has %d bytes, and at most %d are allowed", len(key), cell.MaxRowLen)
	}
	time := r.Timestamp
	if len(timestamp) > 0 {
		var err error
		if time, err = strconv.ParseInt(string(bytes.TrimSpace(timestamp)), 10, 64); err != nil || time < 0 || time == math.MaxInt64 {
			return fmt.Errorf("%s is %.40q, not a time in milliseconds since 1970", TimestampName, timestamp)
		}
	}
	if len(r.cells) == 0 {
		return nil
	}
	for i := range r.cells {
		r.cells[i].Timestamp = time
	}
	return r.Add(key, r.cells)
}
