package thrift

import (
	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/gateway"
)

// args are the arguments of all methods. Their bytes are the request's.
type args struct {
	table string
	row   []byte
	// scan also holds the query of a get.
	scan client.Scan
	// sorted asks for a row's columns as a list.
	sorted    bool
	timestamp *int64
	rows      [][]byte
	// named is the one column that Thrift 1 has named.
	named     client.Column
	condition client.Condition
	mutations []client.Mutation
	amount    int64
	scanner   int32
	count     int
	// quiet asks for no result from an increment or append.
	quiet bool
	// existenceOnly says that one of the gets wants no cells.
	existenceOnly bool

	// flag is includeSysTables or preserveSplits.
	flag       bool
	name       string
	tables     []string
	descriptor client.Table
	family     client.Family
	settings   map[string]string
}

// A batch holds a call's operations, in memory that the next call uses again.
type batch struct {
	operations []client.Operation
	gets       []client.Get
	puts       []client.Put
	deletes    []client.Delete
	values     []client.Value
	counters   []counter
}

// A counter is an increment of Thrift 1, which names its own table.
type counter struct {
	table string
	client.Increment
}

func (b *batch) reset() {
	*b = batch{emptied(b.operations), emptied(b.gets), emptied(b.puts), emptied(b.deletes), emptied(b.values), nil}
}

func emptied[T any](s []T) []T {
	if clear(s); cap(s) > 64<<10 {
		return nil
	}
	return s[:0]
}

// valuesFrom returns the values that have been added since there were so many.
func (b *batch) valuesFrom(start int) []client.Value {
	return b.values[start:len(b.values):len(b.values)]
}

// runAll runs operations as one batch.
func runAll[T any, P interface {
	*T
	client.Operation
}](c *call, all []T) ([]client.Result, error) {
	c.operations = emptied(c.operations)
	for i := range all {
		c.operations = append(c.operations, P(&all[i]))
	}
	return c.client.Batch(c.ctx, c.table, c.operations...)
}

// The parameters that both services have.
var (
	tableParam   = param{"table", (*call).readTable}
	rowParam     = param{"row", func(c *call) { c.row = c.in.Bytes() }}
	scannerParam = param{"id", func(c *call) { c.scanner = int32(c.in.I32()) }}
	countParam   = param{"the number of rows", func(c *call) {
		if c.count = c.in.I32(); c.count < 0 {
			c.refuse("the number of rows is negative: %d", c.count)
		}
	}}
	expectedParam = param{"", func(c *call) { c.condition.Value = c.in.Bytes() }}
)

func (c *call) readTable() {
	if name := c.in.Bytes(); string(name) != c.lastTable {
		c.lastTable = string(name)
	}
	c.table = c.lastTable
}

func (c *call) readAttributes() (all map[string][]byte) {
	for range c.in.Map {
		if all == nil {
			all = map[string][]byte{}
		}
		name := c.in.Text()
		all[name] = c.in.Bytes()
	}
	return all
}

func (c *call) readVersions() int {
	n := c.in.I32()
	if n <= 0 {
		c.refuse("maxVersions must be positive, not %d", n)
	}
	return n
}

// includeEqualStop reads a scan from a row to the same row as HBase's gateways do: as that row.
func includeEqualStop(scan *client.Scan) {
	scan.IncludeStop = len(scan.Start) > 0 && string(scan.Start) == string(scan.Stop)
}

func getClusterID(c *call) error {
	id, _, err := c.client.Identify(c.ctx)
	c.out.Text(0, id)
	return err
}

func serverType(number int) func(*call) error {
	return func(c *call) error {
		c.out.I32(0, number)
		return nil
	}
}

func enableTable(c *call) error  { return c.client.EnableTable(c.ctx, c.table) }
func disableTable(c *call) error { return c.client.DisableTable(c.ctx, c.table) }
func deleteTable(c *call) error  { return c.client.DeleteTable(c.ctx, c.table) }

func isTable(want client.TableState) func(*call) error {
	return func(c *call) error {
		state, err := c.client.TableState(c.ctx, c.table)
		c.out.Bool(0, state == want)
		return err
	}
}

// getInSteps writes the results of so many reads, in order. A few are fetched at a time, so
// that a reply past the limit is refused before all of it is in memory.
func (c *call) getInSteps(count int, get func(int) client.Operation, write func(client.Result)) error {
	reads := gateway.Multiget{Table: c.table, Count: count, AtOnce: gateway.GetsAtOnce(1024, c.sharedBytes())}
	return reads.Run(c.ctx, c.client, func(i int) (client.Operation, error) { return get(i), nil }, func(result client.Result) error {
		write(result)
		return c.checkReplySize()
	})
}

// checkRow refuses a whole batch for one bad key, before any of it is applied, as HBase does.
func (c *call) checkRow(row []byte) {
	if len(row) == 0 || len(row) > cell.MaxRowLen {
		c.refuse("a row key has 1 to %d bytes, not %d", cell.MaxRowLen, len(row))
	}
}

// sharedBytes is about the size of the columns and attributes that Thrift 1 gives once for all rows.
func (a *args) sharedBytes() (size int) {
	const framing = 4
	for _, column := range a.scan.Columns {
		size += framing + len(column.Family) + len(column.Qualifier)
	}
	for name, value := range a.scan.Attributes {
		size += framing + len(name) + len(value)
	}
	return size
}

// checkRepeats refuses a small write that would come to a huge call to a server.
func (c *call) checkRepeats() {
	size := c.sharedBytes() * (len(c.puts) + len(c.deletes))
	if len(c.puts) == 0 { // an append of Thrift 1
		size += len(c.row) * len(c.values)
	}
	for i := range c.puts {
		size += max(len(c.row), len(c.puts[i].Row)) * len(c.puts[i].Values)
	}
	for i := range c.deletes {
		size += max(len(c.row), len(c.deletes[i].Row)) * len(c.deletes[i].Markers)
	}
	for i := range c.counters {
		size += len(c.counters[i].Row) * len(c.counters[i].Amounts)
	}
	if size > c.maxMessage {
		c.refuse("each cell repeats its row key and each row the attributes, and those come to more than %d bytes (%s)", c.maxMessage, keyMaxMessage)
	}
}
