//go:build outside

package differential

import (
	"math"
	"slices"

	"github.com/minkedb/minke/internal/pb"
)

// sometimes returns value once in n times, and otherwise leaves a field out.
func sometimes[T any](p *program, n int, value T) *T {
	if p.oneIn(n) {
		return &value
	}
	return nil
}

func (p *program) timeRange(oneIn int) *pb.TimeRange {
	if !p.oneIn(oneIn) {
		return nil
	}
	a, b := uint64(oneOf(p, 0, p.timestamp())), uint64(oneOf(p, math.MaxInt64, p.timestamp(), p.timestamp()))
	return &pb.TimeRange{From: new(min(a, b)), To: new(max(a, b))}
}

func (p *program) columns() (columns []*pb.Column) {
	for range oneOf(p, 0, 0, 0, 1, 1, 2, 3) {
		column := &pb.Column{Family: []byte(p.family().name)}
		for range oneOf(p, 0, 1, 2, 3) {
			column.Qualifier = append(column.Qualifier, p.qualifier())
		}
		if !slices.ContainsFunc(columns, func(c *pb.Column) bool { return slices.Equal(c.Family, column.Family) }) {
			columns = append(columns, column)
		}
	}
	return columns
}

// query draws what gets and scans have in common.
func (p *program) query() *pb.Scan {
	q := &pb.Scan{
		Column: p.columns(), TimeRange: p.timeRange(4), MaxVersions: sometimes(p, 2, oneOf[uint32](p, 1, 2, 3, math.MaxInt32)),
		StoreLimit: sometimes(p, 8, 1+p.Uint32N(3)), StoreOffset: sometimes(p, 8, p.Uint32N(3)),
		LoadColumnFamiliesOnDemand: sometimes(p, 3, p.oneIn(2)), CacheBlocks: sometimes(p, 8, false),
	}
	if times := p.timeRange(8); times != nil {
		q.CfTimeRange = []*pb.ColumnFamilyTimeRange{{ColumnFamily: []byte(oneOf(p, p.families...).name), TimeRange: times}}
	}
	if p.oneIn(2) {
		q.Filter = p.Filter(oneOf(p, 0, 0, 1, 2, 3))
	}
	return q
}

func (p *program) newGet(row []byte) *pb.Get {
	for {
		q := p.query()
		if q.StartRow, q.StopRow = row, row; p.meetsDefect(&read{Scan: q, program: p, get: true}) {
			continue
		}
		return &pb.Get{
			Row: row, Column: q.Column, Filter: q.Filter, TimeRange: q.TimeRange, CfTimeRange: q.CfTimeRange, MaxVersions: q.MaxVersions,
			StoreLimit: q.StoreLimit, StoreOffset: q.StoreOffset, LoadColumnFamiliesOnDemand: q.LoadColumnFamiliesOnDemand,
			CacheBlocks: q.CacheBlocks, ExistenceOnly: sometimes(p, 8, true),
		}
	}
}

func (p *program) newScan() *pb.ScanRequest {
	for {
		q := p.query()
		q.Reversed, q.BatchSize, q.MaxResultSize = sometimes(p, 3, true), sometimes(p, 6, 1+p.Uint32N(4)), sometimes(p, 8, uint64(1))
		if p.oneIn(2) {
			q.StartRow, q.IncludeStartRow = p.text(1+p.IntN(2)), sometimes(p, 2, p.oneIn(3))
		}
		if p.oneIn(3) {
			q.StopRow, q.IncludeStopRow = p.text(1+p.IntN(2)), sometimes(p, 2, !p.oneIn(3))
		}
		if p.oneIn(8) {
			q.Attribute = rawScan(nil).Scan.Attribute
		}
		request := &pb.ScanRequest{
			Scan: q, NumberOfRows: new(oneOf[uint32](p, 1, 2, 5, 100, math.MaxInt32)), LimitOfRows: sometimes(p, 6, 1+p.Uint32N(5)),
			ClientHandlesPartials: new(!p.oneIn(4)), ClientHandlesHeartbeats: new(true), TrackScanMetrics: sometimes(p, 3, true),
		}
		if !p.meetsDefect(&read{Scan: q, program: p, request: request}) {
			return request
		}
	}
}

// regionFor returns the region in which a client would begin the scan.
func (p *program) regionFor(q *pb.Scan) int {
	if len(q.StartRow) == 0 {
		return p.IntN(len(p.splits) + 1)
	}
	return p.regionOf(q.StartRow)
}
