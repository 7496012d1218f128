package thrift

import (
	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/gateway/thrift/codec"
	"github.com/minkedb/minke/internal/wire"
)

// readColumn also returns the timestamp that only a delete heeds.
func (c *call) readColumn() (column client.Column, timestamp *int64) {
	for id := range c.in.Fields {
		switch id {
		case 1:
			column.Family = c.in.Bytes()
		case 2:
			column.Qualifier = c.in.Bytes()
		case 3:
			timestamp = new(c.in.I64())
		}
	}
	if column.Family == nil {
		c.refuse("a column has no family")
	}
	return column, timestamp
}

func (c *call) readColumns() (columns []client.Column) {
	for range c.in.List {
		column, _ := c.readColumn()
		columns = append(columns, column)
	}
	return columns
}

func (c *call) readTimeRange() client.TimeRange {
	var bounds [2]int64
	given := 0
	for id := range c.in.Fields {
		if id == 1 || id == 2 {
			bounds[id-1], given = c.in.I64(), given|int(id)
		}
	}
	if given != 3 {
		c.refuse("a time range needs minStamp and maxStamp")
	}
	return client.Between(bounds[0], bounds[1])
}

func (c *call) readFilterBytes() client.EncodedFilter {
	class, data, err := wire.Pair(c.in.Bytes())
	if err != nil || len(class) == 0 {
		c.refuse("filterBytes is not a filter as HBase encodes one")
	}
	return client.EncodedFilter{Class: string(class), Data: data}
}

func (c *call) readReplica() {
	if id := c.in.I32(); id > 0 {
		c.refuse("targetReplicaId is %d, and there are no region replicas", id)
	}
}

// readAuthorizations lets an empty list of labels pass, as that asks for nothing.
func (c *call) readAuthorizations() {
	for id := range c.in.Fields {
		if id == 1 && len(c.in.Strings()) > 0 {
			c.refuseCellSecurity("authorizations")
		}
	}
}

// preferFilterBytes drops a filter string beside an encoded filter, as HBase does.
func preferFilterBytes(q *client.Query) {
	if q.EncodedFilter.Class != "" {
		q.Filter = ""
	}
}

// maxGets is below codec.MaxItems, as a get takes far more memory than its bytes.
const maxGets = 1_000_000

func (c *call) readGet() {
	if len(c.gets) == maxGets {
		c.refuse("a call has at most %d gets", maxGets)
		return
	}
	c.gets = append(c.gets, client.Get{})
	r, get := &c.in, &c.gets[len(c.gets)-1]
	var exactly *client.TimeRange
	for id := range r.Fields {
		switch id {
		case 1:
			get.Row = r.Bytes()
		case 2:
			get.Columns = c.readColumns()
		case 3:
			timestamp := r.I64()
			exactly = new(client.Between(timestamp, timestamp+1))
		case 4:
			get.TimeRange = c.readTimeRange()
		case 5:
			get.Versions = c.readVersions()
		case 6:
			get.Filter = r.Text()
		case 7:
			get.Attributes = c.readAttributes()
		case 8:
			c.readAuthorizations()
		case 10:
			c.readReplica()
		case 11:
			get.NoCacheBlocks = !r.Bool()
		case 12:
			if limit := r.I32(); limit >= 0 {
				get.StoreLimit = max(1, limit) // HBase counts a cell after it has taken it
			}
		case 13:
			get.StoreOffset = max(0, r.I32())
		case 14:
			c.existenceOnly = c.in.Bool() || c.existenceOnly
		case 15:
			get.EncodedFilter = c.readFilterBytes()
		}
	}
	if c.checkRow(get.Row); exactly != nil {
		get.TimeRange = *exactly
	}
	preferFilterBytes(&get.Query)
}

func (c *call) readScanOfTwo() {
	r, scan := &c.in, &c.scan
	for id := range r.Fields {
		switch id {
		case 1:
			scan.Start = r.Bytes()
		case 2:
			scan.Stop = r.Bytes()
		case 3:
			scan.Columns = c.readColumns()
		case 5:
			scan.Versions = c.readVersions()
		case 6:
			scan.TimeRange = c.readTimeRange()
		case 7:
			scan.Filter = r.Text()
		case 8:
			scan.Batch = max(0, r.I32())
		case 9:
			scan.Attributes = c.readAttributes()
		case 10:
			c.readAuthorizations()
		case 11:
			scan.Reversed = r.Bool()
		case 12:
			scan.NoCacheBlocks = !r.Bool()
		case 13:
			scan.FamilyTimeRanges = map[string]client.TimeRange{}
			for range r.Map {
				family := r.Text()
				scan.FamilyTimeRanges[family] = c.readTimeRange()
			}
		case 15:
			scan.Limit = max(0, r.I32())
		case 17:
			c.readReplica()
		case 18:
			scan.EncodedFilter = c.readFilterBytes()
		}
	}
	includeEqualStop(scan)
	preferFilterBytes(&scan.Query)
}

func writeResult(w *codec.Writer, id int16, row client.Row) {
	w.Struct(id)
	if len(row.Cells) > 0 {
		w.Bytes(1, row.Key)
	}
	w.List(2, codec.Struct, len(row.Cells))
	for i := range row.Cells {
		cell := &row.Cells[i]
		w.Struct(codec.Item)
		w.Bytes(1, cell.Family)
		w.Bytes(2, cell.Qualifier)
		w.Bytes(3, cell.Value)
		w.I64(4, cell.Timestamp)
		w.I8(6, int8(cell.Type))
		w.End()
	}
	w.Bool(3, false) // stale, which only a replica can be
	w.Bool(4, row.Partial)
	w.End()
}

func (c *call) writeResultItem(row client.Row) { writeResult(&c.out, codec.Item, row) }

// A TResult has no field for the answer, so HBase's gateway fails too.
var errExistenceOnly = illegalf("existence_only cannot be answered by get or getMultiple; call exists or existsAll")

func getOne(c *call) error {
	if c.existenceOnly {
		return errExistenceOnly
	}
	row, err := c.client.Get(c.ctx, c.table, c.gets[0])
	writeResult(&c.out, 0, row)
	return err
}

func getMultiple(c *call) error {
	if c.existenceOnly {
		return errExistenceOnly
	}
	c.out.List(0, codec.Struct, len(c.gets))
	return c.getInSteps(len(c.gets), func(i int) client.Operation { return &c.gets[i] }, func(r client.Result) { c.writeResultItem(r.Row) })
}

func exists(c *call) error {
	found, err := c.client.Exists(c.ctx, c.table, c.gets[0])
	c.out.Bool(0, found)
	return err
}

func existsAll(c *call) error {
	c.out.List(0, codec.Bool, len(c.gets))
	return c.getInSteps(len(c.gets), func(i int) client.Operation { return (*client.Exists)(&c.gets[i]) }, func(r client.Result) { c.out.Bool(codec.Item, r.Exists) })
}

func getScannerRows(c *call) error {
	return c.nextRows(c.count+1, "Invalid scanner Id", (*call).writeResultItem)
}

// closeScanner takes one that is unknown for closed, as HBase does.
func closeScanner(c *call) error {
	c.scanners.close(c.ctx, c.scanner, c.user)
	return nil
}

func getScannerResults(c *call) error {
	count := c.count + 1
	if c.scan.Limit == 0 || count < c.scan.Limit {
		c.scan.Limit = count // so that the server closes its scanner unasked
	}
	rows, err := c.newScanner()
	if err != nil {
		return err
	}
	defer rows.Close(c.ctx)
	_, err = c.writeRows(rows, count, (*call).writeResultItem)
	return err
}
