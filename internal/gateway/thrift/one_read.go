package thrift

import (
	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/gateway"
	"github.com/minkedb/minke/internal/gateway/thrift/codec"
)

func (c *call) readColumnNames() {
	for range c.in.List {
		c.scan.Columns = append(c.scan.Columns, gateway.SplitColumn(c.in.Bytes()))
	}
}

func (c *call) readScanOfOne() {
	r, scan := &c.in, &c.scan
	for id := range r.Fields {
		switch id {
		case 1:
			scan.Start = r.Bytes()
		case 2:
			scan.Stop = r.Bytes()
		case 3:
			scan.TimeRange = client.Between(0, r.I64())
		case 4:
			c.readColumnNames()
		case 6:
			scan.Filter = r.Text()
		case 7:
			scan.Batch = max(0, r.I32())
		case 8:
			c.sorted = r.Bool()
		case 9:
			scan.Reversed = r.Bool()
		case 10:
			scan.NoCacheBlocks = !r.Bool()
		}
	}
}

func writeCell(w *codec.Writer, id int16, cell *client.Cell) {
	w.Struct(id)
	w.Bytes(1, cell.Value)
	w.I64(2, cell.Timestamp)
	w.End()
}

func (c *call) writeCells(row client.Row) {
	c.out.List(0, codec.Struct, len(row.Cells))
	for i := range row.Cells {
		writeCell(&c.out, codec.Item, &row.Cells[i])
	}
}

func (c *call) writeRowResult(row client.Row) {
	w := &c.out
	w.Struct(codec.Item)
	w.Bytes(1, row.Key)
	if c.sorted {
		w.List(3, codec.Struct, len(row.Cells))
	} else {
		w.Map(2, codec.Struct, len(row.Cells))
	}
	for i := range row.Cells {
		cell := &row.Cells[i]
		c.column = append(append(append(c.column[:0], cell.Family...), ':'), cell.Qualifier...)
		if c.sorted {
			w.Struct(codec.Item)
			w.Bytes(1, c.column)
			writeCell(w, 2, cell)
			w.End()
		} else {
			w.Bytes(codec.Item, c.column)
			writeCell(w, codec.Item, cell)
		}
	}
	w.End()
}

func getCells(c *call) error {
	c.scan.Columns = []client.Column{c.named}
	row, err := c.client.Get(c.ctx, c.table, client.Get{Row: c.row, Query: c.scan.Query})
	c.writeCells(row)
	return err
}

func getRow(c *call) error {
	row, err := c.client.Get(c.ctx, c.table, client.Get{Row: c.row, Query: c.scan.Query})
	if c.out.List(0, codec.Struct, min(1, len(row.Cells))); len(row.Cells) > 0 {
		c.writeRowResult(row)
	}
	return err
}

func getRows(c *call) (err error) {
	c.out.Structs(0, func() (found int) {
		err = c.getInSteps(len(c.rows), func(i int) client.Operation {
			return client.Get{Row: c.rows[i], Query: c.scan.Query}
		}, func(result client.Result) {
			if len(result.Row.Cells) > 0 {
				c.writeRowResult(result.Row)
				found++
			}
		})
		return found
	})
	return err
}

func openScannerWithStop(c *call) error {
	includeEqualStop(&c.scan)
	return openScanner(c)
}

const invalidScannerOfOne = "scanner ID is invalid"

func scannerGetList(c *call) error {
	return c.nextRows(c.count, invalidScannerOfOne, (*call).writeRowResult)
}

func scannerClose(c *call) error {
	if !c.scanners.close(c.ctx, c.scanner, c.user) {
		return c.scanners.unknown(invalidScannerOfOne)
	}
	return nil
}
