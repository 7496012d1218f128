package client

import (
	"bytes"
	"context"
	"math"
	"slices"

	"github.com/minkedb/minke/internal/wire"
)

// AllVersions as Query.Versions asks for every version that is kept.
const AllVersions = math.MaxInt32

// A Column names a column, or with a nil Qualifier a whole family.
type Column struct{ Family, Qualifier []byte }

// A TimeRange holds the timestamps from From, and before To. A To of zero is open.
type TimeRange struct{ From, To int64 }

// Between returns the timestamps from from and before to, of which there are none if both are zero.
func Between(from, to int64) TimeRange {
	if from == 0 && to == 0 {
		return TimeRange{1, 1}
	}
	if to == 0 {
		to = -1 // backwards, not open
	}
	return TimeRange{from, to}
}

// An EncodedFilter is a filter as HBase's protocol carries it.
type EncodedFilter struct {
	// Class is the full name of its Java class, and Data what that class's toByteArray returns.
	Class string
	Data  []byte
}

// A Query says which cells of a row to read. The zero Query reads each column's newest version.
type Query struct {
	Columns   []Column
	TimeRange TimeRange
	// FamilyTimeRanges replace TimeRange for the families that they name.
	FamilyTimeRanges map[string]TimeRange
	// Versions is the most versions of a column to return.
	Versions int
	// StoreOffset skips that many cells in each family of a row, and StoreLimit, unless
	// zero, is the most to return after those.
	StoreOffset, StoreLimit int
	// Filter is in HBase's filter language, such as "PrefixFilter('a') AND KeyOnlyFilter()".
	Filter string
	// EncodedFilter, unless its Class is empty, must let a cell through as well as Filter.
	EncodedFilter EncodedFilter
	// Attributes are sent along as they are.
	Attributes map[string][]byte
	// NoCacheBlocks keeps the blocks that are read out of the server's cache.
	NoCacheBlocks bool
}

func (q *Query) filtered() bool { return q.Filter != "" || q.EncodedFilter.Class != "" }

// A Get reads one row.
type Get struct {
	Row []byte
	Query
}

// Exists is the operation of a batch that asks whether a Get would return any cell.
type Exists Get

// Get reads one row.
func (c *Client) Get(ctx context.Context, table string, get Get) (Row, error) {
	result := do(ctx, c, table, get)
	return result.Row, result.Err
}

// Exists reports whether Get would return any cell, without fetching one.
func (c *Client) Exists(ctx context.Context, table string, get Get) (bool, error) {
	result := do(ctx, c, table, Exists(get))
	return result.Exists, result.Err
}

func (g Get) encode(e *encoder) (action, error) {
	start := e.begin(g.Row)
	e.query(&g.Query, &getFields)
	return e.finish(start, g.Row, true)
}

func (g Exists) encode(e *encoder) (action, error) {
	start := e.begin(g.Row)
	e.query(&g.Query, &getFields)
	e.flag(10, true)
	return e.finish(start, g.Row, true)
}

// queryFields are the numbers that a message gives to the parts of a Query.
type queryFields struct {
	column, attribute, filter, timeRange, versions, cacheBlocks, storeLimit, storeOffset, familyTimeRange wire.Tag
}

var (
	getFields  = queryFields{2, 3, 4, 5, 6, 7, 8, 9, 13}
	scanFields = queryFields{1, 2, 5, 6, 7, 8, 11, 12, 19}
)

func (e *encoder) query(q *Query, field *queryFields) {
	e.columns(field.column, q.Columns)
	e.attributes(field.attribute, q.Attributes)
	e.filter(field.filter, q.Filter, q.EncodedFilter)
	if q.TimeRange != (TimeRange{}) {
		e.timeRange(field.timeRange, q.TimeRange)
	}
	e.count(field.versions, "Versions", q.Versions)
	if q.NoCacheBlocks {
		e.flag(field.cacheBlocks, false)
	}
	e.count(field.storeLimit, "StoreLimit", q.StoreLimit)
	e.count(field.storeOffset, "StoreOffset", q.StoreOffset)
	for family, r := range q.FamilyTimeRanges {
		at := e.open(field.familyTimeRange)
		e.bytes(1, []byte(family))
		e.timeRange(2, r)
		e.close(at)
	}
}

// columns groups by family. A whole family takes in its single columns.
func (e *encoder) columns(field wire.Tag, wanted []Column) {
	byFamily := func(a, b Column) int { return bytes.Compare(a.Family, b.Family) }
	if !slices.IsSortedFunc(wanted, byFamily) {
		wanted = slices.Clone(wanted)
		slices.SortStableFunc(wanted, byFamily)
	}
	for len(wanted) > 0 {
		n, whole := 0, false
		for ; n < len(wanted) && byFamily(wanted[n], wanted[0]) == 0; n++ {
			whole = whole || wanted[n].Qualifier == nil
		}
		at := e.open(field)
		e.bytes(1, wanted[0].Family)
		for i := 0; i < n && !whole; i++ {
			e.bytes(2, wanted[i].Qualifier)
		}
		e.close(at)
		wanted = wanted[n:]
	}
}
