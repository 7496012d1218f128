package rest

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/gateway"
)

func putRows(c *call) error {
	spec, err := c.rowSpec(c.rest)
	format, typeErr := c.contentType(structuredOrRaw)
	if err := cmp.Or(err, typeErr); err != nil {
		return err
	}
	body, err := c.body(c.maxBody)
	check := strings.ToLower(c.query.Get("check"))
	switch {
	case err != nil:
	case format != raw:
		err = c.sent.read(format, body)
	case check != "":
		err = badRequest("check=%.20s takes a set of cells, not raw bytes", check)
	default:
		err = c.takeRaw(body)
	}
	if err != nil {
		return err
	}
	rows := c.sent.rows
	if err := c.completeAll(rows, spec); err != nil {
		return err
	}
	var change func(*call, sentRow) error
	switch check {
	case "":
		return c.putAll(rows)
	case "put":
		change = checkAndPut
	case "delete":
		change = checkAndDelete
	case "append":
		change = appendTo
	case "increment":
		change = increment
	default:
		return badRequest("check must be put, delete, append or increment, not %.50q", check)
	}
	if len(rows) != 1 {
		return badRequest("check=%s takes one row, not %d", check, len(rows))
	}
	return change(c, rows[0])
}

// takeRaw makes a set of one cell. As in HBase, the path gives no timestamp.
func (c *call) takeRaw(value []byte) (err error) {
	given := func(header string) []byte {
		if text := c.header(header); text != "" {
			return []byte(text)
		}
		return nil
	}
	only := sentCell{given("X-Column"), value, cell.Latest}
	if text := c.header("X-Timestamp"); text != "" {
		if only.timestamp, err = strconv.ParseInt(text, 10, 64); err != nil {
			return badRequest("X-Timestamp must be a whole number, not %.50q", text)
		}
	}
	c.sent.reset()
	c.sent.cells = append(c.sent.cells, only)
	c.sent.endRow(given("X-Row"), 0)
	return nil
}

// completeAll also bounds the keys, which the body has once and a call to a server in each cell.
func (c *call) completeAll(rows []sentRow, spec rowSpec) error {
	keys, limit := 0, 4*c.maxBody
	for i := range rows {
		if err := rows[i].complete(spec); err != nil {
			return err
		}
		keys += len(rows[i].key) * len(rows[i].cells)
	}
	if keys > limit {
		return refusal(http.StatusRequestEntityTooLarge, "each cell repeats its row key, and the keys come to more than %d bytes (four times %s)", limit, keyMaxBody)
	}
	return nil
}

// complete takes what is missing from the path. It refuses now what would otherwise fail
// after the rows before it had been written.
func (r *sentRow) complete(spec rowSpec) error {
	if r.key == nil && spec.isRange {
		return errRange
	} else if r.key == nil {
		r.key = spec.row
	}
	if len(r.key) == 0 || len(r.key) > cell.MaxRowLen {
		return badRequest("a row key has 1 to %d bytes, not %d", cell.MaxRowLen, len(r.key))
	} else if len(r.cells) == 0 {
		return badRequest("the row '%.100s' has no cell", cell.Escape(r.key))
	}
	for i := range r.cells {
		switch sent := &r.cells[i]; {
		case sent.timestamp < 0:
			return badRequest("the timestamp is negative: %d", sent.timestamp)
		case sent.column != nil:
		case len(spec.columns) == 0:
			return badRequest("a cell of the row '%.100s' has no column, and the path gives none", cell.Escape(r.key))
		default:
			sent.column, spec.columns = spec.columns[0], spec.columns[1:]
		}
	}
	return nil
}

// HBase would take the first row of the range, which can hardly be meant.
var errRange = badRequest("a write takes one row, not a range or a prefix; a comma in a key is %%2C, and for a final asterisk use e=b64")

// put returns one that lasts as long as the call.
func (c *call) put(key []byte, cells []sentCell) (client.Put, error) {
	first := len(c.values)
	for i := range cells {
		column := gateway.SplitColumn(cells[i].column)
		if column.Qualifier == nil {
			return client.Put{}, errNoQualifier(column)
		}
		c.values = append(c.values, client.Value{Family: column.Family, Qualifier: column.Qualifier, Value: cells[i].value, Timestamp: cells[i].time()})
	}
	return client.Put{Row: key, Values: c.values[first:]}, nil
}

func errNoQualifier(column client.Column) error {
	return badRequest("the column '%.100s' must be FAMILY:QUALIFIER", cell.Escape(column.Family))
}

func (c *call) putAll(rows []sentRow) (err error) {
	c.values = slices.Grow(c.values, len(c.sent.cells))
	puts, operations := make([]client.Put, len(rows)), make([]client.Operation, len(rows))
	for i, row := range rows {
		if puts[i], err = c.put(row.key, row.cells); err != nil {
			return err
		}
		operations[i] = &puts[i]
	}
	if len(puts) == 1 {
		return c.client.Put(c.ctx, c.name, puts[0])
	}
	_, err = c.client.Batch(c.ctx, c.name, operations...)
	return err
}

// checkAndPut takes the last cell for the condition.
func checkAndPut(c *call, row sentRow) error {
	cells, last := row.cells[:len(row.cells)-1], row.cells[len(row.cells)-1]
	if len(gateway.SplitColumn(last.column).Qualifier) == 0 {
		return badRequest("check=put needs a column with a qualifier to check")
	} else if !slices.ContainsFunc(cells, func(sent sentCell) bool { return bytes.Equal(sent.column, last.column) }) {
		return badRequest("check=put takes the cells to put, and last the value to check, whose column must be among them")
	}
	put, err := c.put(row.key, cells)
	if err != nil {
		return err
	}
	return c.mutateIf(last, put)
}

// checkAndDelete removes a version for each cell before the last, or if there are none the whole column that it checks.
func checkAndDelete(c *call, row sentRow) error {
	cells, last := row.cells[:len(row.cells)-1], row.cells[len(row.cells)-1]
	del := client.Delete{Row: row.key}
	for i := range cells {
		del.Markers = append(del.Markers, gateway.Marker(gateway.SplitColumn(cells[i].column), client.TypeDelete, cells[i].time()))
	}
	if len(cells) == 0 {
		del.Markers = append(del.Markers, gateway.Marker(gateway.SplitColumn(last.column), client.TypeDeleteColumn, nil))
	}
	return c.mutateIf(last, del)
}

func (c *call) mutateIf(equals sentCell, m client.Mutation) error {
	column := gateway.SplitColumn(equals.column)
	if column.Qualifier == nil {
		return errNoQualifier(column)
	}
	applied, _, err := c.client.CheckAndMutate(c.ctx, c.name, client.Condition{Family: column.Family, Qualifier: column.Qualifier, Value: equals.value}, m)
	if err == nil && !applied {
		c.w.WriteHeader(http.StatusNotModified)
	}
	return err
}

func appendTo(c *call, row sentRow) error {
	more, err := c.put(row.key, row.cells)
	if err != nil {
		return err
	}
	for i := range more.Values {
		more.Values[i].Timestamp = nil // as in HBase
	}
	return c.showIfAsked(func() (client.Row, error) { return c.client.Append(c.ctx, c.name, client.Append(more)) })
}

func increment(c *call, row sentRow) error {
	put, err := c.put(row.key, row.cells)
	if err != nil {
		return err
	}
	amounts := make([]client.Amount, len(put.Values))
	for i, v := range put.Values {
		by, err := strconv.ParseInt(string(v.Value), 10, 64)
		if err != nil {
			return badRequest("check=increment takes a whole number as decimal text, not '%.50s'", cell.Escape(v.Value))
		}
		amounts[i] = client.Amount{Family: v.Family, Qualifier: v.Qualifier, By: by}
	}
	return c.showIfAsked(func() (client.Row, error) {
		return c.client.Increment(c.ctx, c.name, client.Increment{Row: row.key, Amounts: amounts})
	})
}

// showIfAsked makes no change whose result it then could not give.
func (c *call) showIfAsked(change func() (client.Row, error)) error {
	asked, err := c.flag("rr", false)
	if asked {
		err = c.accept(structured)
	}
	if err != nil {
		return err
	}
	row, err := change()
	if err != nil || !asked {
		return err
	}
	w := c.rowWriter()
	w.add(row.Key, row.Cells)
	return w.end()
}

func deleteRow(c *call) error {
	spec, err := c.rowSpec(c.rest)
	switch {
	case err != nil:
		return err
	case spec.isRange:
		return errRange
	case spec.from != 0: // HBase would delete every version
		return badRequest("a delete takes the newest timestamp to remove, not a range of them")
	case c.query.Get("check") != "":
		return badRequest("check=delete goes with PUT or POST")
	}
	del := client.Delete{Row: spec.row}
	if spec.to != cell.Latest {
		del.Timestamp = &spec.to
	}
	for _, column := range spec.columns {
		del.Markers = append(del.Markers, gateway.Marker(gateway.SplitColumn(column), client.TypeDeleteColumn, nil))
	}
	return c.client.Delete(c.ctx, c.name, del)
}
