package clientservice

import (
	"bytes"

	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/filter"
	"github.com/minkedb/minke/internal/filterpb"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpc"
	"github.com/minkedb/minke/internal/scan"
	"github.com/minkedb/minke/internal/wire"
)

// The Get and Scan messages have most fields in common, under different numbers.
type queryField uint8

const (
	_ queryField = iota
	startRow
	stopRow
	includeStartRow
	includeStopRow
	reversed
	column
	attribute
	filterField
	timeRange
	familyTimeRange
	maxVersions
	cacheBlocks
	storeLimit
	storeOffset
	onDemand
	batchSize
	maxResultSize
	needCursor
	existenceOnly
	closestRowBefore
	queryMetrics
)

type queryFields [26 << 3]queryField

var getFields = queryFields{
	1<<3 | wire.Bytes: startRow, 2<<3 | wire.Bytes: column, 3<<3 | wire.Bytes: attribute, 4<<3 | wire.Bytes: filterField,
	5<<3 | wire.Bytes: timeRange, 6 << 3: maxVersions, 7 << 3: cacheBlocks, 8 << 3: storeLimit, 9 << 3: storeOffset,
	10 << 3: existenceOnly, 11 << 3: closestRowBefore, 13<<3 | wire.Bytes: familyTimeRange, 14 << 3: onDemand,
	15 << 3: queryMetrics,
}

var scanFields = queryFields{
	1<<3 | wire.Bytes: column, 2<<3 | wire.Bytes: attribute, 3<<3 | wire.Bytes: startRow, 4<<3 | wire.Bytes: stopRow,
	5<<3 | wire.Bytes: filterField, 6<<3 | wire.Bytes: timeRange, 7 << 3: maxVersions, 8 << 3: cacheBlocks,
	9 << 3: batchSize, 10 << 3: maxResultSize, 11 << 3: storeLimit, 12 << 3: storeOffset, 13 << 3: onDemand,
	15 << 3: reversed, 19<<3 | wire.Bytes: familyTimeRange, 21 << 3: includeStartRow, 22 << 3: includeStopRow,
	24 << 3: needCursor, 25 << 3: queryMetrics,
}

// replyOptions are the fields of a Get or Scan that shape the reply, not the read.
type replyOptions struct {
	existenceOnly, needCursor, queryMetrics bool
	maxResultSize                           int64
}

// decodeQuery reads a Get or Scan into q, which then points into the message and
// into columns. It reuses the memory of both.
func decodeQuery(message []byte, fields *queryFields, q *scan.Query, columns *[][]byte) (o replyOptions, err error) {
	*q = scan.Query{Families: q.Families[:0], FamilyTimes: q.FamilyTimes[:0], Times: scan.AllTime, MaxVersions: 1, CacheBlocks: true, OnDemand: true}
	*columns = (*columns)[:0]
	var encodedFilter []byte
	var stopStated bool
	r := wire.Read(message)
	for r.Next() {
		if r.Tag >= wire.Tag(len(fields)) {
			continue
		}
		switch count := int(int32(r.Uint)); fields[r.Tag] {
		case startRow:
			q.Start = r.Bytes
		case stopRow:
			q.Stop = r.Bytes
		case includeStartRow:
			q.ExcludeStart = !r.Bool()
		case includeStopRow:
			q.IncludeStop, stopStated = r.Bool(), true
		case reversed:
			q.Reversed = r.Bool()
		case column:
			r.Check(decodeColumn(r.Bytes, q, columns))
		case attribute:
			name, value, err := decodeAttribute(r.Bytes)
			if r.Check(err); string(name) == "_raw_" {
				q.Raw = isTrue(value)
			}
		case filterField:
			encodedFilter = r.Bytes
		case timeRange:
			r.Check(decodeTimeRange(r.Bytes, &q.Times))
		case familyTimeRange:
			r.Check(decodeFamilyTimeRange(r.Bytes, q))
		case maxVersions:
			q.MaxVersions = count
		case cacheBlocks:
			q.CacheBlocks = r.Bool()
		case storeLimit:
			if count >= 0 {
				q.StoreLimit = max(count, 1) // HBase checks the limit after it has taken a cell
			}
		case storeOffset:
			q.StoreOffset = max(count, 0)
		case onDemand:
			q.OnDemand = r.Bool()
		case batchSize:
			q.Batch = max(count, 0)
		case maxResultSize:
			o.maxResultSize = int64(r.Uint)
		case needCursor:
			o.needCursor = r.Bool()
		case existenceOnly:
			o.existenceOnly = r.Bool()
		case queryMetrics:
			o.queryMetrics = r.Bool()
		case closestRowBefore:
			if r.Bool() {
				r.Check(exception.UnknownProtocol.New("closest_row_before is gone since HBase 2.0; use a reversed scan"))
			}
		}
	}
	// Older clients ask for one row with equal bounds.
	if !stopStated && len(q.Start) > 0 && bytes.Equal(q.Start, q.Stop) {
		q.IncludeStop = true
	}
	if r.Err == nil && encodedFilter != nil {
		q.Filter, r.Err = decodeFilter(encodedFilter, q.Reversed)
	}
	return o, r.Err
}

func decodeFilter(encoded []byte, reversed bool) (filter.Filter, error) {
	var message pb.Filter
	if err := rpc.Unmarshal(encoded, &message); err != nil {
		return nil, err
	}
	return filterpb.Decode(&message, reversed)
}

func decodeColumn(message []byte, q *scan.Query, columns *[][]byte) error {
	var family []byte
	first := len(*columns)
	r := wire.Read(message)
	for r.Next() {
		switch r.Tag {
		case 1<<3 | wire.Bytes:
			family = r.Bytes
		case 2<<3 | wire.Bytes:
			*columns = append(*columns, r.Bytes)
		}
	}
	q.Families = append(q.Families, scan.Selection{Family: family, Columns: (*columns)[first:]})
	return r.Err
}

func decodeTimeRange(message []byte, times *scan.TimeRange) error {
	*times = scan.AllTime
	r := wire.Read(message)
	for r.Next() {
		switch r.Tag {
		case 1<<3 | wire.Varint:
			times.From = int64(r.Uint)
		case 2<<3 | wire.Varint:
			times.To = int64(r.Uint)
		}
	}
	if r.Err == nil && (times.From < 0 || times.To < times.From) {
		return exception.DoNotRetry.New("a time range from %d to %d; it must not be negative or end before it starts", times.From, times.To)
	}
	return r.Err
}

func decodeFamilyTimeRange(message []byte, q *scan.Query) error {
	times := scan.FamilyTimeRange{TimeRange: scan.AllTime}
	r := wire.Read(message)
	for r.Next() {
		switch r.Tag {
		case 1<<3 | wire.Bytes:
			times.Family = r.Bytes
		case 2<<3 | wire.Bytes:
			r.Check(decodeTimeRange(r.Bytes, &times.TimeRange))
		}
	}
	q.FamilyTimes = append(q.FamilyTimes, times)
	return r.Err
}

// decodeAttribute reads a NameBytesPair, and refuses those that ask for protection.
func decodeAttribute(message []byte) (name, value []byte, err error) {
	name, value, err = wire.Pair(message)
	if string(name) == "VISIBILITY" || string(name) == "acl" {
		return nil, nil, exception.DoNotRetry.New("Minke does not implement the attribute %s: it has no cell-level security", name)
	}
	return name, value, err
}

func isTrue(value []byte) bool { return len(value) > 0 && value[0] != 0 }
