package thrift

import (
	"encoding/binary"
	"fmt"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/gateway"
)

// rowChanges are what the mutations of one row come to.
type rowChanges struct {
	put client.Put
	del client.Delete
}

// readMutation adds to changes, and to the batch's values.
func (c *call) readMutation(changes *rowChanges) {
	var name, value []byte
	isDelete, logged := false, true
	for id := range c.in.Fields {
		switch id {
		case 1:
			isDelete = c.in.Bool()
		case 2:
			name = c.in.Bytes()
		case 3:
			value = c.in.Bytes()
		case 4:
			logged = c.in.Bool()
		}
	}
	column, durability := gateway.SplitColumn(name), &changes.put.Durability
	switch {
	case name == nil:
		c.refuse("a mutation names no column")
	case isDelete:
		changes.del.Markers, durability = append(changes.del.Markers, gateway.Marker(column, client.TypeDeleteColumn, nil)), &changes.del.Durability
	case column.Qualifier == nil:
		c.refuse("a put names the family '%s' and no column; '%[1]s:' is its empty qualifier", cell.Escape(name[:min(len(name), 200)]))
	default:
		c.values = append(c.values, client.Value{Family: column.Family, Qualifier: column.Qualifier, Value: value})
	}
	// A row is one record, which is logged if any of its mutations asks for that.
	if logged {
		*durability = client.SyncWAL
	} else if *durability == client.UseDefault {
		*durability = client.SkipWAL
	}
}

func (c *call) readMutations() (changes rowChanges) {
	start := len(c.values)
	for range c.in.List {
		c.readMutation(&changes)
	}
	changes.put.Values = c.valuesFrom(start)
	return changes
}

func (c *call) addMutations(changes rowChanges) {
	if len(changes.put.Values) > 0 {
		c.puts = append(c.puts, changes.put)
	}
	if len(changes.del.Markers) > 0 {
		c.deletes = append(c.deletes, changes.del)
	}
}

func (c *call) readRowBatches() {
	for range c.in.List {
		var row []byte
		var changes rowChanges
		for id := range c.in.Fields {
			switch id {
			case 1:
				row = c.in.Bytes()
			case 2:
				changes = c.readMutations()
			}
		}
		c.checkRow(row)
		changes.put.Row, changes.del.Row = row, row
		c.addMutations(changes)
	}
}

func (c *call) readOnlyPut() {
	var changes rowChanges
	if c.readMutation(&changes); len(changes.del.Markers) > 0 {
		c.refuse("the mutation of checkAndPut is a delete")
	}
	changes.put.Values = c.valuesFrom(0)
	c.puts = append(c.puts, changes.put)
}

// complete gives the puts and deletes the arguments that may have come after them.
func (c *call) complete() {
	for i := range c.puts {
		put := &c.puts[i]
		if put.Attributes = c.scan.Attributes; c.row != nil {
			put.Row = c.row
		}
		for j := 0; j < len(put.Values) && c.timestamp != nil; j++ {
			put.Values[j].Timestamp = c.timestamp
		}
	}
	for i := range c.deletes {
		del := &c.deletes[i]
		if del.Attributes, del.Timestamp = c.scan.Attributes, c.timestamp; c.row != nil {
			del.Row = c.row
		}
	}
}

// mutateOneRow deletes first, and mutateRows last. Both orders are HBase's.
func mutateOneRow(c *call) (err error) {
	if c.complete(); len(c.deletes) > 0 {
		err = c.client.Delete(c.ctx, c.table, c.deletes[0])
	}
	if err == nil && len(c.puts) > 0 {
		err = c.client.Put(c.ctx, c.table, c.puts[0])
	}
	return err
}

func mutateRows(c *call) error {
	c.complete()
	_, err := runAll(c, c.puts)
	if err == nil {
		_, err = runAll(c, c.deletes)
	}
	return err
}

func deleteColumn(c *call) error {
	return c.client.Delete(c.ctx, c.table, client.Delete{
		Row: c.row, Markers: []client.Marker{gateway.Marker(c.named, client.TypeDeleteColumn, nil)}, Timestamp: c.timestamp, Attributes: c.scan.Attributes,
	})
}

func deleteRow(c *call) error {
	return c.client.Delete(c.ctx, c.table, client.Delete{Row: c.row, Timestamp: c.timestamp, Attributes: c.scan.Attributes})
}

func checkAndPutColumn(c *call) error {
	c.complete()
	c.condition.Family, c.condition.Qualifier = c.named.Family, c.named.Qualifier
	applied, _, err := c.client.CheckAndMutate(c.ctx, c.table, c.condition, c.puts[0])
	c.out.Bool(0, applied)
	return err
}

func incrementOf(row []byte, column client.Column, by int64) client.Increment {
	return client.Increment{Row: row, Amounts: []client.Amount{{Family: column.Family, Qualifier: column.Qualifier, By: by}}}
}

func atomicIncrement(c *call) error {
	increment := incrementOf(c.row, c.named, c.amount)
	increment.Durability = client.SyncWAL
	row, err := c.client.Increment(c.ctx, c.table, increment)
	if err != nil {
		return err
	}
	if len(row.Cells) != 1 || len(row.Cells[0].Value) != 8 {
		return fmt.Errorf("the server answered an increment with %d cells, and no counter", len(row.Cells))
	}
	c.out.I64(0, int64(binary.BigEndian.Uint64(row.Cells[0].Value)))
	return nil
}

func (c *call) readCounter() {
	var row, column []byte
	var by int64
	c.table = ""
	for id := range c.in.Fields {
		switch id {
		case 1:
			c.readTable()
		case 2:
			row = c.in.Bytes()
		case 3:
			column = c.in.Bytes()
		case 4:
			by = c.in.I64()
		}
	}
	if c.checkRow(row); c.table == "" || column == nil {
		c.refuse("an increment needs a table and a column")
	}
	c.counters = append(c.counters, counter{c.table, incrementOf(row, gateway.SplitColumn(column), by)})
}

// incrementCounters sends each run of one table's increments as a batch.
func incrementCounters(c *call) (err error) {
	for rest := c.counters; len(rest) > 0 && err == nil; {
		n := 1
		for n < len(rest) && rest[n].table == rest[0].table {
			n++
		}
		c.table = rest[0].table
		_, err = runAll(c, rest[:n])
		rest = rest[n:]
	}
	return err
}

func (c *call) readAppendOfOne() {
	var columns, values [][]byte
	for id := range c.in.Fields {
		switch id {
		case 1:
			c.readTable()
		case 2:
			c.row = c.in.Bytes()
		case 3:
			columns = c.in.Strings()
		case 4:
			values = c.in.Strings()
		}
	}
	if len(columns) != len(values) {
		c.refuse("an append has %d columns and %d values", len(columns), len(values))
		return
	}
	for i, name := range columns {
		column := gateway.SplitColumn(name)
		c.values = append(c.values, client.Value{Family: column.Family, Qualifier: column.Qualifier, Value: values[i]})
	}
}

func appendCells(c *call) error {
	row, err := c.client.Append(c.ctx, c.table, client.Append{Row: c.row, Values: c.values})
	c.writeCells(row)
	return err
}
