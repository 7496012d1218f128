package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/filterlang"
	"github.com/minkedb/minke/internal/pb"
)

// AllVersions as Query.Versions asks for every version that is kept.
const AllVersions = math.MaxInt32

// A Column names a column, or with a nil Qualifier a whole family.
type Column struct{ Family, Qualifier []byte }

// A TimeRange holds the timestamps from From, and before To. A To of zero is open.
type TimeRange struct{ From, To int64 }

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
	// NoCacheBlocks keeps the blocks that are read out of the server's cache.
	NoCacheBlocks bool
}

// A Get reads one row.
type Get struct {
	Row []byte
	Query
}

// Get reads one row.
func (c *Client) Get(ctx context.Context, table string, get Get) (Row, error) {
	row, _, err := c.get(ctx, table, get, false)
	return row, err
}

// Exists reports whether Get would return any cell, without fetching one.
func (c *Client) Exists(ctx context.Context, table string, get Get) (bool, error) {
	_, exists, err := c.get(ctx, table, get, true)
	return exists, err
}

func (c *Client) get(ctx context.Context, table string, get Get, existenceOnly bool) (row Row, exists bool, err error) {
	a, err := get.action()
	if err != nil {
		return Row{}, false, err
	}
	a.get.ExistenceOnly = &existenceOnly
	var response pb.GetResponse
	err = c.onRow(ctx, table, get.Row, func(l *location) error {
		cells, err := c.call(ctx, l.endpoint(), "Get", &pb.GetRequest{Region: l.specifier, Get: a.get}, &response, nil)
		if err == nil {
			row, err = takeResult(&cells, response.Result)
		}
		return err
	})
	return row, response.Result.GetExists(), err
}

func (g Get) action() (action, error) {
	s, err := g.message()
	if err = errors.Join(checkRow(g.Row), err); err != nil {
		return action{}, err
	}
	return action{row: g.Row, get: &pb.Get{
		Row: g.Row, Column: s.Column, Filter: s.Filter, TimeRange: s.TimeRange, CfTimeRange: s.CfTimeRange,
		MaxVersions: s.MaxVersions, CacheBlocks: s.CacheBlocks, StoreLimit: s.StoreLimit, StoreOffset: s.StoreOffset,
	}}, nil
}

func checkRow(row []byte) error {
	if len(row) == 0 || len(row) > cell.MaxRowLen {
		return fmt.Errorf("a row key has 1 to %d bytes, not %d", cell.MaxRowLen, len(row))
	}
	return nil
}

// message returns the query as a scan of everything.
func (q Query) message() (*pb.Scan, error) {
	var e encoder
	s := &pb.Scan{
		Column: columns(q.Columns), Filter: e.filter(q.Filter), TimeRange: e.timeRange(q.TimeRange),
		MaxVersions: e.count("Versions", q.Versions), CacheBlocks: new(!q.NoCacheBlocks),
		StoreLimit: e.count("StoreLimit", q.StoreLimit), StoreOffset: e.count("StoreOffset", q.StoreOffset),
	}
	for _, family := range slices.Sorted(maps.Keys(q.FamilyTimeRanges)) {
		s.CfTimeRange = append(s.CfTimeRange,
			&pb.ColumnFamilyTimeRange{ColumnFamily: []byte(family), TimeRange: e.timeRange(q.FamilyTimeRanges[family])})
	}
	return s, e.err
}

// columns groups by family. A whole family takes in its single columns.
func columns(wanted []Column) []*pb.Column {
	var families []*pb.Column
	for _, c := range wanted {
		i := slices.IndexFunc(families, func(f *pb.Column) bool { return bytes.Equal(f.Family, c.Family) })
		switch {
		case i < 0 && c.Qualifier == nil:
			families = append(families, &pb.Column{Family: pb.Present(c.Family)})
		case i < 0:
			families = append(families, &pb.Column{Family: pb.Present(c.Family), Qualifier: [][]byte{c.Qualifier}})
		case c.Qualifier == nil:
			families[i].Qualifier = nil
		case families[i].Qualifier != nil:
			families[i].Qualifier = append(families[i].Qualifier, c.Qualifier)
		}
	}
	return families
}

// An encoder turns options into fields, and remembers the first that is invalid.
type encoder struct{ err error }

func (e *encoder) fail(format string, args ...any) {
	if e.err == nil {
		e.err = fmt.Errorf(format, args...)
	}
}

// count leaves out a zero. Servers read these fields as signed.
func (e *encoder) count(name string, n int) *uint32 {
	if n < 0 {
		e.fail("%s is negative: %d", name, n)
	}
	if n <= 0 {
		return nil
	}
	return new(uint32(min(n, math.MaxInt32)))
}

func (e *encoder) timeRange(r TimeRange) *pb.TimeRange {
	if r.To == 0 {
		r.To = math.MaxInt64
	}
	if r.From < 0 || r.To < r.From {
		e.fail("the time range from %d to %d is negative or backwards", r.From, r.To)
	}
	return &pb.TimeRange{From: new(uint64(r.From)), To: new(uint64(r.To))}
}

func (e *encoder) filter(text string) *pb.Filter {
	if text == "" {
		return nil
	}
	filter, err := filterlang.Parse(text)
	if err != nil {
		e.fail("%w", err)
	}
	return filter
}
