package thrift

import (
	"bytes"
	"cmp"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/gateway/thrift/codec"
)

func (c *call) readDurability() client.Durability {
	return client.Durability(c.readEnum("TDurability", int(client.FsyncWAL)+1))
}

// serversTime is the timestamp that Java's client sends with nearly every cell.
var serversTime = new(cell.Latest)

func (c *call) readTimestamp() *int64 {
	timestamp := c.in.I64()
	if timestamp == cell.Latest {
		return serversTime
	}
	if timestamp < 0 {
		c.refuse("the timestamp is negative: %d", timestamp)
	}
	return new(timestamp)
}

func (c *call) readValues() []client.Value {
	r, start := &c.in, len(c.values)
	for range r.List {
		var v client.Value
		for id := range r.Fields {
			switch id {
			case 1:
				v.Family = r.Bytes()
			case 2:
				v.Qualifier = r.Bytes()
			case 3:
				v.Value = r.Bytes()
			case 4:
				v.Timestamp = c.readTimestamp()
			}
		}
		if v.Family == nil || v.Qualifier == nil || v.Value == nil {
			c.refuse("a column's value needs a family, a qualifier and a value")
		}
		c.values = append(c.values, v)
	}
	return c.valuesFrom(start)
}

func (c *call) readPut() {
	var put client.Put
	var timestamp *int64
	for id := range c.in.Fields {
		switch id {
		case 1:
			put.Row = c.in.Bytes()
		case 2:
			put.Values = c.readValues()
		case 3:
			timestamp = c.readTimestamp()
		case 5:
			put.Attributes = c.readAttributes()
		case 6:
			put.Durability = c.readDurability()
		case 7:
			c.refuseCellSecurity("cellVisibility")
		}
	}
	if c.checkRow(put.Row); len(put.Values) == 0 {
		c.refuse("a put names no column")
	}
	for i := 0; i < len(put.Values) && timestamp != nil; i++ {
		put.Values[i].Timestamp = cmp.Or(put.Values[i].Timestamp, timestamp)
	}
	c.puts = append(c.puts, put)
}

var deleteTypes = [...]client.CellType{client.TypeDelete, client.TypeDeleteColumn, client.TypeDeleteFamily, client.TypeDeleteFamilyVersion}

func (c *call) readDelete() {
	var del client.Delete
	kind := client.TypeDeleteColumn
	for id := range c.in.Fields {
		switch id {
		case 1:
			del.Row = c.in.Bytes()
		case 2:
			for range c.in.List {
				column, timestamp := c.readColumn()
				del.Markers = append(del.Markers, client.Marker{Family: column.Family, Qualifier: column.Qualifier, Timestamp: timestamp})
			}
		case 3:
			del.Timestamp = c.readTimestamp()
		case 4:
			kind = deleteTypes[c.readEnum("TDeleteType", len(deleteTypes))]
		case 6:
			del.Attributes = c.readAttributes()
		case 7:
			del.Durability = c.readDurability()
		}
	}
	c.checkRow(del.Row)
	for i := range del.Markers {
		marker := &del.Markers[i]
		if marker.Type = kind; kind.MasksFamily() {
			marker.Qualifier = nil
		}
		if kind == client.TypeDeleteFamilyVersion && marker.Timestamp == nil {
			c.refuse("a delete of type DELETE_FAMILY_VERSION needs a timestamp in each column")
		}
		del.Timestamp = nil // in HBase it bounds only the delete of a whole row
	}
	c.deletes = append(c.deletes, del)
}

func putOne(c *call) error       { return c.client.Put(c.ctx, c.table, c.puts[0]) }
func deleteSingle(c *call) error { return c.client.Delete(c.ctx, c.table, c.deletes[0]) }

func putMultiple(c *call) error {
	_, err := runAll(c, c.puts)
	return err
}

func deleteMultiple(c *call) error {
	_, err := runAll(c, c.deletes)
	c.out.List(0, codec.Struct, 0) // those that failed, for which there is an exception instead
	return err
}

func (c *call) readAmount() client.Amount {
	amount := client.Amount{By: 1}
	for id := range c.in.Fields {
		switch id {
		case 1:
			amount.Family = c.in.Bytes()
		case 2:
			amount.Qualifier = c.in.Bytes()
		case 3:
			amount.By = c.in.I64()
		}
	}
	if amount.Family == nil || amount.Qualifier == nil {
		c.refuse("an increment's column needs a family and a qualifier")
	}
	return amount
}

func (c *call) readIncrement() {
	var increment client.Increment
	for id := range c.in.Fields {
		switch id {
		case 1:
			increment.Row = c.in.Bytes()
		case 2:
			for range c.in.List {
				increment.Amounts = append(increment.Amounts, c.readAmount())
			}
		case 4:
			increment.Attributes = c.readAttributes()
		case 5:
			increment.Durability = c.readDurability()
		case 6:
			c.refuseCellSecurity("cellVisibility")
		case 7:
			c.quiet = !c.in.Bool()
		}
	}
	c.counters = append(c.counters, counter{Increment: increment})
}

func (c *call) readAppendOfTwo() {
	var more client.Put
	for id := range c.in.Fields {
		switch id {
		case 1:
			more.Row = c.in.Bytes()
		case 2:
			more.Values = c.readValues()
		case 3:
			more.Attributes = c.readAttributes()
		case 4:
			more.Durability = c.readDurability()
		case 5:
			c.refuseCellSecurity("cellVisibility")
		case 6:
			c.quiet = !c.in.Bool()
		}
	}
	for i := range more.Values {
		more.Values[i].Timestamp = nil // as in HBase
	}
	c.puts = append(c.puts, more)
}

func (c *call) writeChanged(row client.Row, err error) error {
	if c.quiet {
		row = client.Row{}
	}
	writeResult(&c.out, 0, row)
	return err
}

func incrementRow(c *call) error {
	return c.writeChanged(c.client.Increment(c.ctx, c.table, c.counters[0].Increment))
}

func appendRow(c *call) error {
	return c.writeChanged(c.client.Append(c.ctx, c.table, client.Append(c.puts[0])))
}

var operators = [...]client.Operator{client.Less, client.LessOrEqual, client.Equal, client.NotEqual, client.GreaterOrEqual, client.Greater}

func (c *call) readOperator() {
	c.condition.Operator = operators[c.readEnum("TCompareOp that compares", len(operators))]
}

// readRowMutations keeps their order in the call's mutations, and their row among its rows.
func (c *call) readRowMutations() {
	for id := range c.in.Fields {
		switch id {
		case 1:
			c.rows = append(c.rows, c.in.Bytes())
		case 2:
			for range c.in.List {
				c.readMutationOfTwo()
			}
		}
	}
}

func (c *call) readMutationOfTwo() {
	for id := range c.in.Fields {
		switch id {
		case 1:
			c.readPut()
			c.mutations = append(c.mutations, c.puts[len(c.puts)-1])
		case 2:
			c.readDelete()
			c.mutations = append(c.mutations, c.deletes[len(c.deletes)-1])
		}
	}
}

// checkOneRow fails unless all that the call names is of one row. Else a condition would be
// tested on another row than the caller meant.
func (c *call) checkOneRow() error {
	rows := c.rows
	if c.row != nil {
		rows = append(rows, c.row)
	}
	for _, put := range c.puts {
		rows = append(rows, put.Row)
	}
	for _, del := range c.deletes {
		rows = append(rows, del.Row)
	}
	for _, row := range rows {
		if !bytes.Equal(row, rows[0]) {
			return illegalf("the call is for row '%.200s', and names row '%.200s' too", cell.Escape(rows[0]), cell.Escape(row))
		}
	}
	return nil
}

func mutateAtomically(c *call) error {
	err := c.checkOneRow()
	if err == nil {
		_, err = c.client.MutateRow(c.ctx, c.table, c.mutations...)
	}
	return err
}

func checkAndMutate(c *call) error {
	if err := c.checkOneRow(); err != nil {
		return err
	}
	switch {
	case c.mutations != nil:
	case len(c.puts) > 0:
		c.mutations = []client.Mutation{c.puts[0]}
	case len(c.deletes) > 0:
		c.mutations = []client.Mutation{c.deletes[0]}
	}
	applied, _, err := c.client.CheckAndMutate(c.ctx, c.table, c.condition, c.mutations...)
	c.out.Bool(0, applied)
	return err
}
