package rest

import (
	"bytes"
	"encoding/xml"
	"math"
	"slices"
	"strings"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/wire"
)

// A scannerForm is the request for a scanner.
type scannerForm struct {
	strict
	XMLName      xml.Name `xml:"Scanner" json:"-"`
	StartRow     blob     `xml:"startRow,attr" json:"startRow,omitempty"`
	EndRow       blob     `xml:"endRow,attr" json:"endRow,omitempty"`
	IncludeStart *boolean `xml:"includeStartRow,attr" json:"includeStartRow,omitempty"`
	IncludeStop  *boolean `xml:"includeStopRow,attr" json:"includeStopRow,omitempty"`
	Columns      []blob   `xml:"column" json:"column,omitempty"`
	StartTime    *number  `xml:"startTime,attr" json:"startTime,omitempty"`
	EndTime      *number  `xml:"endTime,attr" json:"endTime,omitempty"`
	MaxVersions  *number  `xml:"maxVersions,attr" json:"maxVersions,omitempty"`
	Filter       scalar   `xml:"filter" json:"filter,omitempty"`
	// Batch is the cells in a page, and Limit the rows in all.
	Batch       *number  `xml:"batch,attr" json:"batch,omitempty"`
	Limit       *number  `xml:"limit,attr" json:"limit,omitempty"`
	Caching     *number  `xml:"caching,attr" json:"caching,omitempty"`
	CacheBlocks *boolean `xml:"cacheBlocks,attr" json:"cacheBlocks,omitempty"`
	Labels      []string `xml:"labels" json:"labels,omitempty"`
}

func (f *scannerForm) readField(r *wire.Reader) {
	n, flag := new(number(r.Uint)), new(boolean(r.Bool()))
	switch r.Tag {
	case 1<<3 | wire.Bytes:
		f.StartRow = bytes.Clone(r.Bytes)
	case 2<<3 | wire.Bytes:
		f.EndRow = bytes.Clone(r.Bytes)
	case 3<<3 | wire.Bytes:
		f.Columns = append(f.Columns, bytes.Clone(r.Bytes))
	case 4<<3 | wire.Varint:
		f.Batch = n
	case 5<<3 | wire.Varint:
		f.StartTime = n
	case 6<<3 | wire.Varint:
		f.EndTime = n
	case 7<<3 | wire.Varint:
		f.MaxVersions = n
	case 8<<3 | wire.Bytes:
		f.Filter = scalar(r.Bytes)
	case 9<<3 | wire.Varint:
		f.Caching = n
	case 10<<3 | wire.Bytes:
		f.Labels = append(f.Labels, string(r.Bytes))
	case 11<<3 | wire.Varint:
		f.CacheBlocks = flag
	case 12<<3 | wire.Varint:
		f.Limit = n
	case 13<<3 | wire.Varint:
		f.IncludeStart = flag
	case 14<<3 | wire.Varint:
		f.IncludeStop = flag
	}
}

func (f *scannerForm) batch() int64 { return max(1, f.Batch.or(math.MaxInt32)) }

// scan also reports whether what it returns of a row depends on how many came before.
func (f *scannerForm) scan() (s client.Scan, counts bool, err error) {
	if len(f.Labels) > 0 {
		return s, false, badRequest("visibility labels are not supported")
	}
	s = between(f.StartRow, f.EndRow)
	s.ExcludeStart, s.IncludeStop = !f.IncludeStart.or(true), f.IncludeStop.or(s.IncludeStop)
	slices.SortFunc(f.Columns, func(a, b blob) int { return bytes.Compare(a, b) })
	s.Columns, s.TimeRange = splitColumns(f.Columns), client.Between(f.StartTime.or(0), f.EndTime.or(math.MaxInt64))
	s.Limit, s.NoCacheBlocks = int(max(0, f.Limit.or(0))), !f.CacheBlocks.or(true)
	// Many scanners are read for one page only, so little more than that is fetched.
	s.Caching = int(max(f.batch(), f.Caching.or(0), 100))
	if s.Versions = int(f.MaxVersions.or(client.AllVersions)); s.Versions < 1 {
		return s, false, badRequest("maxVersions must be at least 1, not %d", s.Versions)
	}
	if text := strings.TrimSpace(string(f.Filter)); text != "" {
		s.EncodedFilter, counts, err = parseFilter(text)
	}
	return s, counts || s.Limit > 0, err
}
