package hfile

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/pb"
)

// Info is what a file says of itself. Where it is silent about timestamps, the
// bounds are the widest.
type Info struct {
	Cells int64
	// Markers counts delete markers. A file that HBase wrote counts only those that delete across columns.
	Markers int64
	// DataSize is the sum of the lengths of the cells, before encoding and compression.
	// For a file that HBase wrote it is an estimate from their average lengths.
	DataSize int64
	// FirstRow and LastRow are nil in a file without cells.
	FirstRow, LastRow []byte
	// MinTime and MaxTime enclose every timestamp that the file holds or masks: as in
	// HBase, a marker that deletes a whole column or family reaches down to zero.
	MinTime, MaxTime int64
	// EarliestPut is the least timestamp of a put, or cell.Latest if there is none.
	EarliestPut int64
	// HasTags says that some cell has tags.
	HasTags bool
	// FamilyMarkers is false if no cell deletes across columns.
	FamilyMarkers bool
	// Created is when the file was written, in milliseconds since the epoch.
	Created int64

	// These are as in WriterOptions. A file that HBase wrote lacks the names.
	MaxSeq                uint64
	Major                 bool
	Table, Family, Region string
}

// The keys of the file info.
const (
	keyLastKey        = "hfile.LASTKEY"
	keyAvgKeyLen      = "hfile.AVG_KEY_LEN"
	keyAvgValueLen    = "hfile.AVG_VALUE_LEN"
	keyCreated        = "hfile.CREATE_TIME_TS"
	keyMaxTagsLen     = "hfile.MAX_TAGS_LEN"
	keyTagsCompressed = "hfile.TAGS_COMPRESSED"
	keyCellVersion    = "KEY_VALUE_VERSION"
	keyMaxCellSeq     = "MAX_MEMSTORE_TS_KEY"
	keyMaxSeq         = "MAX_SEQ_ID_KEY"
	keyMajor          = "MAJOR_COMPACTION_KEY"
	keyTimeRange      = "TIMERANGE"
	keyEarliestPut    = "EARLIEST_PUT_TS"
	keyFamilyDeletes  = "DELETE_FAMILY_COUNT"
	keyBloomType      = "BLOOM_FILTER_TYPE"
	keyBloomParam     = "BLOOM_FILTER_PARAM"
	keyLastBloomKey   = "LAST_BLOOM_KEY"
	keyEncoding       = "DATA_BLOCK_ENCODING"
	keyIndexEncoding  = "INDEX_BLOCK_ENCODING"
	keyCells          = "minke.CELLS"
	keyMarkers        = "minke.MARKERS"
	keyDataSize       = "minke.DATA_SIZE"
	keyRowBloom       = "minke.ROW_BLOOM"
	keyTable          = "minke.TABLE"
	keyFamily         = "minke.FAMILY"
	keyRegion         = "minke.REGION"

	protobufMagic = "PBUF"
)

// stats is what a Writer learns from the cells.
type stats struct {
	cells, keyBytes, valueBytes      int64
	minTime, maxTime, earliestPut    int64
	familyDeletes, markers, dataSize int64
	maxSeq                           uint64
	maxTagsLen                       int
}

func (s *stats) noteMarker(t cell.Type) {
	s.markers++
	// Otherwise a read of older versions would skip this file, and see what it deletes.
	if t == cell.DeleteColumn || t == cell.DeleteFamily {
		s.minTime = min(s.minTime, 0)
	}
	if t.MasksFamily() {
		s.familyDeletes++
	}
}

// appendFileInfo takes a nil last for a file without cells.
func (w *Writer) appendFileInfo(dst []byte, last cell.Cell, now time.Time) ([]byte, error) {
	o, s := &w.options, &w.stats
	i32 := func(v int64) []byte { return be.AppendUint32(nil, uint32(v)) }
	i64 := func(v int64) []byte { return be.AppendUint64(nil, uint64(v)) }
	flag := func(v bool) []byte { return []byte{flagIf(v, 0xFF)} }
	entries := map[string][]byte{
		keyAvgKeyLen:     i32(s.keyBytes / max(s.cells, 1)),
		keyAvgValueLen:   i32(s.valueBytes / max(s.cells, 1)),
		keyCreated:       i64(now.UnixMilli()),
		keyCellVersion:   i32(1),
		keyMaxCellSeq:    i64(int64(s.maxSeq)),
		keyMaxSeq:        i64(int64(max(o.MaxSeq, s.maxSeq))),
		keyMajor:         flag(o.Major),
		keyEarliestPut:   i64(s.earliestPut),
		keyFamilyDeletes: i64(s.familyDeletes),
		keyCells:         i64(s.cells),
		keyMarkers:       i64(s.markers),
		keyDataSize:      i64(s.dataSize),
		keyTable:         []byte(o.Table),
		keyFamily:        []byte(o.Family),
		keyRegion:        []byte(o.Region),
	}
	if o.Format.Encoding != NoEncoding {
		entries[keyEncoding] = []byte(o.Format.Encoding.String())
	}
	if o.Tags {
		entries[keyMaxTagsLen], entries[keyTagsCompressed] = i32(int64(s.maxTagsLen)), flag(w.layout.compressedTags)
	}
	if last != nil {
		entries[keyLastKey], entries[keyTimeRange] = last.Key(), append(i64(s.minTime), i64(s.maxTime)...)
	}
	if last != nil && o.Bloom {
		entries[keyBloomType], entries[keyLastBloomKey] = []byte(o.Format.Bloom.String()), o.Format.bloomRow(last.Row())
		if o.Format.Bloom == BloomRowCol {
			entries[keyLastBloomKey], entries[keyRowBloom] = w.columns.last, w.bloom.appendIndex(nil, "")
		}
		if o.Format.Bloom == BloomRowPrefix {
			entries[keyBloomParam] = i32(int64(o.Format.BloomPrefix))
		}
	}
	var m pb.FileInfoProto
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		m.MapEntry = append(m.MapEntry, &pb.BytesBytesPair{First: []byte(key), Second: entries[key]})
	}
	return appendDelimited(append(dst, protobufMagic...), &m)
}

// infoEntries is a file info. It remembers an entry that was malformed.
type infoEntries struct {
	values map[string][]byte
	err    error
}

func (e *infoEntries) malformed(key string) { e.err = corrupt("the file info has no valid %s", key) }

func (e *infoEntries) number(key string, size, absent int64) int64 {
	value, ok := e.values[key]
	if !ok {
		return absent
	}
	if int64(len(value)) != size {
		e.malformed(key)
	}
	return (&fieldReader{rest: value}).number(size)
}

func (e *infoEntries) timeRange() (least, greatest int64) {
	value, ok := e.values[keyTimeRange]
	message, isMessage := bytes.CutPrefix(value, []byte(protobufMagic))
	var m pb.TimeRange
	switch {
	case !ok:
	case isMessage && proto.Unmarshal(message, &m) == nil:
		return int64(m.GetFrom()), int64(m.GetTo())
	case len(value) >= 16: // HBase 1 pads it with zeros
		return int64(be.Uint64(value)), int64(be.Uint64(value[8:]))
	default:
		e.malformed(keyTimeRange)
	}
	return math.MinInt64, math.MaxInt64
}

func parseInfoEntries(body []byte) (infoEntries, error) {
	e := infoEntries{values: map[string][]byte{}}
	message, ok := bytes.CutPrefix(body, []byte(protobufMagic))
	if !ok {
		return e, fmt.Errorf("file info from before HBase 0.96 is %w", ErrUnsupported)
	}
	var m pb.FileInfoProto
	err := parseDelimited(message, &m)
	for _, pair := range m.MapEntry {
		e.values[string(pair.First)] = pair.Second
	}
	return e, err
}

// parseFileInfo follows parseRoot.
func (r *Reader) parseFileInfo(body []byte, t trailer) error {
	e, err := parseInfoEntries(body)
	if err != nil {
		return err
	}
	encoding, err := encodingFor(e.values[keyEncoding])
	if err != nil {
		return err
	}
	if name := e.values[keyIndexEncoding]; len(name) > 0 && string(name) != "NONE" {
		return fmt.Errorf("index block encoding %s is %w", cell.Escape(name), ErrUnsupported)
	}
	// The trailer has no checksum; this copy of its count does.
	if cells := e.number(keyCells, 8, t.cells); cells != t.cells {
		return corrupt("the file has %d cells, but its trailer says %d", cells, t.cells)
	}
	maxTagsLen := e.number(keyMaxTagsLen, 4, -1)
	r.layout = layout{encoding: encoding, tags: maxTagsLen >= 0, seqs: e.number(keyCellVersion, 4, 0) == 1}
	r.layout.compressedTags = r.layout.tags && encoding.isDelta() && e.number(keyTagsCompressed, 1, 0) != 0
	r.format.Encoding, r.format.PlainTags = encoding, !r.layout.compressedTags
	_, r.countsMarkers = e.values[keyMarkers]
	r.info = Info{
		Cells:       t.cells,
		EarliestPut: e.number(keyEarliestPut, 8, math.MinInt64),
		HasTags:     maxTagsLen > 0,
		Created:     e.number(keyCreated, 8, 0),
		MaxSeq:      uint64(max(e.number(keyMaxSeq, 8, 0), e.number(keyMaxCellSeq, 8, 0), 0)),
		Major:       e.number(keyMajor, 1, 0) != 0,
		Table:       string(e.values[keyTable]),
		Family:      string(e.values[keyFamily]),
		Region:      string(e.values[keyRegion]),
	}
	r.info.FamilyMarkers = e.number(keyFamilyDeletes, 8, 1) != 0
	r.info.Markers = e.number(keyMarkers, 8, e.number(keyFamilyDeletes, 8, 0))
	average := sizePrefix + lengthsSize + e.number(keyAvgKeyLen, 4, 0) + e.number(keyAvgValueLen, 4, 0)
	r.info.DataSize = e.number(keyDataSize, 8, average*t.cells)
	r.info.MinTime, r.info.MaxTime = e.timeRange()
	if r.root != nil {
		if _, ok := keyRow(e.values[keyLastKey]); !ok {
			e.malformed(keyLastKey)
			return e.err
		}
		r.lastKey = cell.AppendParts(nil, e.values[keyLastKey], nil, nil)
		r.info.FirstRow, r.info.LastRow = slices.Clip(r.root.key(0).Row()), slices.Clip(r.lastKey.Row())
	}
	return cmp.Or(r.parseBloomInfo(&e), e.err)
}

// parseBloomInfo takes a type of filter that it does not know for none, as a file reads rightly without it.
func (r *Reader) parseBloomInfo(e *infoEntries) (err error) {
	r.format.Bloom = NoBloom
	if i := slices.Index(bloomNames, string(e.values[keyBloomType])); i >= 0 {
		r.format.Bloom = BloomType(i)
	}
	if r.format.Bloom == BloomRowPrefix {
		if r.format.BloomPrefix = int(e.number(keyBloomParam, 4, 0)); r.format.BloomPrefix < 1 {
			e.malformed(keyBloomParam)
		}
	}
	if index, ok := e.values[keyRowBloom]; ok {
		r.bloom, err = parseBloomIndex(index, r.blocksEnd, false)
	}
	return err
}
