package transfer

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/rowtext"
)

// maxHeader is the most columns that a spreadsheet takes. Beyond it, qualifiers are data.
const maxHeader = 16_383

// Export writes the newest value of each column that a scan finds, and returns the number of rows.
func Export(ctx context.Context, c *client.Client, table string, scan client.Scan, format rowtext.Format, to io.Writer, progress Progress) (rows int64, err error) {
	scan.NoCacheBlocks, scan.Reuse = true, true
	var columns []string
	if format.HasHeader() {
		if columns, err = findColumns(ctx, c, table, scan); err != nil {
			return 0, err
		}
	}
	out := bufio.NewWriterSize(to, 256<<10)
	w, err := rowtext.NewWriter(out, format, columns)
	if err != nil {
		return 0, err
	}
	var fields []rowtext.Field
	var names []byte
	for row, err := range c.Scan(ctx, table, scan) {
		if err != nil {
			return rows, err
		}
		fields, names = fields[:0], names[:0]
		for _, value := range row.Cells {
			from := len(names)
			names = appendName(names, value.Family, value.Qualifier)
			fields = append(fields, rowtext.Field{Name: names[from:], Value: value.Value})
		}
		if err := w.Write(row.Key, fields); err != nil {
			return rows, err
		}
		if rows++; rows%1024 == 0 {
			progress(Writing, rows, 0)
		}
	}
	return rows, out.Flush()
}

func appendName(dst, family, qualifier []byte) []byte {
	return append(append(append(dst, family...), ':'), qualifier...)
}

// findColumns returns the scan's columns as it names them, or else reads the keys of all its cells.
func findColumns(ctx context.Context, c *client.Client, table string, scan client.Scan) (columns []string, err error) {
	if len(scan.Columns) > 0 && !slices.ContainsFunc(scan.Columns, func(c client.Column) bool { return c.Qualifier == nil }) {
		for _, column := range scan.Columns {
			if name := string(appendName(nil, column.Family, column.Qualifier)); !slices.Contains(columns, name) {
				columns = append(columns, name)
			}
		}
		return columns, nil
	}
	// A filter of the caller's may need the values.
	if scan.AllowPartial = true; scan.Filter == "" {
		scan.Filter = "KeyOnlyFilter()"
	}
	found := map[string]bool{}
	var name []byte
	for row, err := range c.Scan(ctx, table, scan) {
		if err != nil {
			return nil, err
		}
		for _, value := range row.Cells {
			if name = appendName(name[:0], value.Family, value.Qualifier); !found[string(name)] {
				found[string(name)] = true
			}
		}
		if len(found) > maxHeader {
			return nil, fmt.Errorf("the rows have more than %d different columns, too many for a header; export them as JSON Lines", maxHeader)
		}
	}
	return slices.Sorted(maps.Keys(found)), nil
}
