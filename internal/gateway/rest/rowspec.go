package rest

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/gateway"
)

// A rowSpec is a path of the form ROW[,END]/COLUMN,COLUMN/[FROM,]TO, or with PREFIX* for its rows.
type rowSpec struct {
	row, end []byte
	isRange  bool
	// columns are sorted, and each is a family or family:qualifier.
	columns  [][]byte
	from, to int64
}

// parseRowSpec keeps bytes that are not UTF-8, which HBase replaces. With an encoding, the
// keys and columns are in base64.
func parseRowSpec(path, encoding string) (s rowSpec, err error) {
	rows, path, _ := strings.Cut(strings.TrimLeft(path, "/"), "/")
	columns, times, _ := strings.Cut(path, "/")
	d := keyDecoder{encoding: encoding}
	start, end, isRange := strings.Cut(rows, ",")
	start = d.unescape(start)
	if prefix, isPrefix := strings.CutSuffix(start, "*"); isPrefix && isRange {
		return s, badRequest("a range of rows cannot start with a prefix")
	} else if s.row, s.isRange = d.decode(prefix), isRange || isPrefix; isPrefix {
		s.end = client.PrefixEnd(s.row)
	} else if isRange {
		s.end = d.decode(d.unescape(end))
	}
	for columns != "" {
		var column string
		if column, columns, _ = strings.Cut(columns, ","); column == "" {
			return s, badRequest("the path has an empty column")
		}
		s.columns = append(s.columns, d.decode(d.unescape(column)))
	}
	slices.SortFunc(s.columns, bytes.Compare)
	s.columns = slices.CompactFunc(s.columns, bytes.Equal)
	s.from, s.to, err = parseTimes(d.unescape(strings.TrimSuffix(times, "/")))
	return s, cmp.Or(d.err, err)
}

func parseTimes(text string) (from, to int64, err error) {
	if text == "" {
		return 0, math.MaxInt64, nil
	}
	first, second, both := strings.Cut(text, ",")
	if from, err = strconv.ParseInt(first, 10, 64); err == nil && both {
		to, err = strconv.ParseInt(second, 10, 64)
	}
	if err != nil {
		return 0, 0, badRequest("after the columns comes a timestamp, or two with a comma, not %.50q; a slash in a key is %%2F", text)
	}
	if to == 0 {
		return 0, from, nil
	}
	return from, to, nil
}

// A keyDecoder remembers its first error.
type keyDecoder struct {
	encoding string
	err      error
}

// unescape takes a plus for a space, as HBase does here.
func (d *keyDecoder) unescape(text string) string {
	text, err := url.QueryUnescape(text)
	if err != nil {
		d.err = cmp.Or(d.err, badRequest("the path: %v", err))
	}
	return text
}

func (d *keyDecoder) decode(text string) []byte {
	alphabet := base64.RawURLEncoding
	switch d.encoding {
	case "":
		return []byte(text)
	case "b64", "base64", "b64url", "base64url":
	case "b64basic", "base64basic":
		alphabet = base64.RawStdEncoding
	default:
		d.err = cmp.Or(d.err, badRequest("the encoding of keys must be b64 or b64basic, not %.50q", d.encoding))
	}
	key, err := alphabet.DecodeString(strings.TrimRight(text, "="))
	if err != nil {
		d.err = cmp.Or(d.err, badRequest("%.50q is not in %s: %v", text, d.encoding, err))
	}
	return key
}

func (c *call) rowSpec(path string) (rowSpec, error) {
	return parseRowSpec(path, cmp.Or(c.header("Encoding"), c.query.Get("e")))
}

// splitColumns lets the later of a family and one of its columns stand, as HBase's client
// does. In a sorted list that is the column.
func splitColumns[Name ~[]byte](names []Name) (columns []client.Column) {
	whole := map[string]bool{}
	for _, name := range names {
		column := gateway.SplitColumn(name)
		columns, whole[string(column.Family)] = append(columns, column), column.Qualifier == nil
	}
	return slices.DeleteFunc(columns, func(c client.Column) bool { return c.Qualifier == nil && !whole[string(c.Family)] })
}

// versions reads a parameter that counts them.
func (c *call) versions(name string) (int, error) {
	n, err := c.number(name, 1)
	if err == nil && n < 1 {
		err = badRequest("the parameter %s must be at least 1, not %d", name, n)
	}
	return int(n), err
}

func (c *call) queryOf(s rowSpec) (client.Query, error) {
	versions, err := c.versions("v")
	return client.Query{
		Columns: splitColumns(s.columns), TimeRange: client.Between(s.from, s.to), Versions: versions, NoCacheBlocks: c.query.Has("nocache"),
	}, err
}

// filterText returns the parameter in the filter language, if there is one.
func (c *call) filterText() (string, error) {
	if !c.query.Has("filter_b64") {
		return c.query.Get("filter"), nil
	}
	d := keyDecoder{encoding: "b64"}
	text := d.decode(c.query.Get("filter_b64"))
	return string(text), d.err
}
