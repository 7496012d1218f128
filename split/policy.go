package split

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/minkedb/minke/internal/schema"
)

// The keys of hbase-site.xml that set the Defaults. A table may override them.
const (
	KeyClass       = "hbase.regionserver.region.split.policy"
	KeyMaxFileSize = "hbase.hregion.max.filesize"
	KeyFlushSize   = "hbase.hregion.memstore.flush.size"
)

// The attributes by which a table asks to be split by load.
const (
	KeyLoadRequests = "minke.split.load.requests"
	KeyLoadSeconds  = "minke.split.load.seconds"
)

const (
	classPackage   = "org.apache.hadoop.hbase.regionserver."
	keyRestriction = "hbase.regionserver.region.split_restriction."
	// busyRequests is the rate for a table that names BusyRegionSplitPolicy and no rate.
	busyRequests = 10_000
)

// Defaults are the server's settings. A zero field means HBase's default.
type Defaults struct {
	Class                  string
	MaxFileSize, FlushSize int64
}

// A growth is how the size limit depends on the number of a table's regions.
type growth uint8

const (
	never growth = iota
	constant
	stepping
	cubic
)

// A Policy says when a table's regions split by themselves, and where they may.
// The zero Policy never splits.
type Policy struct {
	// A region that serves LoadRequests a second for LoadFor is split at the Median
	// of its requests. LoadRequests is 0 unless the table asks for that.
	LoadRequests float64
	LoadFor      time.Duration
	// Forbidden refuses even the splits that are asked for.
	Forbidden bool

	growth               growth
	initialSize, maxSize int64
	byLargestStore       bool
	prefixes             []prefixRule
}

// A prefixRule keeps rows together that agree in their first length bytes, or up to a delimiter.
type prefixRule struct {
	length    int64
	delimiter []byte
}

// PolicyFor returns a table's policy. An error names the class or setting that it cannot honour.
func PolicyFor(table *schema.Table, d Defaults) (Policy, error) {
	s := settings{table: table}
	flushSize := cmp.Or(table.FlushSize, s.size(KeyFlushSize), max(d.FlushSize, 0), 128<<20)
	p := Policy{
		LoadRequests:   s.positive(KeyLoadRequests, 0),
		LoadFor:        time.Duration(s.positive(KeyLoadSeconds, 60) * float64(time.Second)),
		growth:         cubic,
		initialSize:    cmp.Or(s.size("hbase.increasing.policy.initial.size"), 2*min(flushSize, math.MaxInt64/2)),
		maxSize:        cmp.Or(s.size("MAX_FILESIZE"), s.size(KeyMaxFileSize), max(d.MaxFileSize, 0), 10<<30),
		byLargestStore: !s.flag("hbase.hregion.split.overallfiles"),
	}
	class := strings.TrimSpace(cmp.Or(s.text("SPLIT_POLICY"), s.text(KeyClass), d.Class))
	switch strings.TrimPrefix(class, classPackage) {
	case "", "SteppingSplitPolicy":
		p.growth = stepping
	case "ConstantSizeRegionSplitPolicy":
		p.growth = constant
	case "DisabledRegionSplitPolicy":
		p.growth, p.Forbidden = never, true
	case "IncreasingToUpperBoundRegionSplitPolicy":
	case "BusyRegionSplitPolicy":
		p.LoadRequests = cmp.Or(p.LoadRequests, busyRequests)
	case "KeyPrefixRegionSplitPolicy":
		length := cmp.Or(s.size("KeyPrefixRegionSplitPolicy.prefix_length"), s.size("prefix_split_key_policy.prefix_length"))
		p.prefixes = append(p.prefixes, prefixRule{length: length})
	case "DelimitedKeyPrefixRegionSplitPolicy":
		p.prefixes = append(p.prefixes, prefixRule{delimiter: []byte(s.text("DelimitedKeyPrefixRegionSplitPolicy.delimiter"))})
	default:
		return Policy{}, fmt.Errorf("table %s: unknown split policy %s; Minke has HBase's own policies, and runs no Java class", table.Name, class)
	}
	switch s.text(keyRestriction + "type") {
	case "", "None":
	case "KeyPrefix":
		p.prefixes = append(p.prefixes, prefixRule{length: s.size(keyRestriction + "prefix_length")})
	case "DelimitedKeyPrefix":
		p.prefixes = append(p.prefixes, prefixRule{delimiter: []byte(s.text(keyRestriction + "delimiter"))})
	default:
		s.refuse(keyRestriction+"type", "None, KeyPrefix or DelimitedKeyPrefix")
	}
	if !s.flag("SPLIT_ENABLED") || p.growth == never {
		p.growth, p.LoadRequests = never, 0
	}
	if s.err != nil {
		return Policy{}, s.err
	}
	return p, nil
}

// A Size describes a region to ShouldSplit.
type Size struct {
	// Total is the bytes in all its files, LargestStore those of its largest family.
	Total, LargestStore int64
	// TableRegions counts the table's regions on this server, this one included.
	TableRegions int
}

// ShouldSplit reports whether a region has outgrown the policy's limit.
func (p Policy) ShouldSplit(s Size) bool {
	limit, n := p.maxSize, int64(s.TableRegions)
	switch {
	case p.growth == never:
		return false
	case p.growth == stepping && n == 1:
		// As in HBase, MAX_FILESIZE does not lower the first step.
		limit = p.initialSize
	case p.growth == cubic && n >= 1 && n <= 100 && p.initialSize <= limit/(n*n*n):
		limit = p.initialSize * n * n * n
	}
	if p.byLargestStore {
		return s.LargestStore > limit
	}
	return s.Total > limit
}

// Restrict shortens a proposed split row so that rows with a common prefix stay together.
// The result is a prefix of row: it may be empty or not above the region's start, and
// then the region cannot be split there.
func (p Policy) Restrict(row []byte) []byte {
	for _, rule := range p.prefixes {
		if rule.length > 0 {
			row = row[:min(int64(len(row)), rule.length)]
		}
		if len(rule.delimiter) > 0 {
			row, _, _ = bytes.Cut(row, rule.delimiter)
		}
	}
	return row
}

// Median returns the row that best halves the sampled requests, as the first row of the
// upper half. It is nil if no cut takes a quarter to each side, as when one row is hot.
func Median(samples [][]byte) []byte {
	rows := slices.SortedFunc(slices.Values(samples), bytes.Compare)
	var best []byte
	bestSide := 0
	for i := 1; i < len(rows); i++ {
		if side := min(i, len(rows)-i); side > bestSide && !bytes.Equal(rows[i-1], rows[i]) {
			best, bestSide = rows[i], side
		}
	}
	if 4*bestSide < len(rows) {
		return nil
	}
	return best
}

// settings reads a table's attributes and configuration, and keeps the first error.
type settings struct {
	table *schema.Table
	err   error
}

func (s *settings) text(key string) string {
	text, _ := s.table.Override(nil, key)
	return text
}

func (s *settings) refuse(key, want string) {
	if s.err == nil {
		s.err = fmt.Errorf("table %s: %s is %q; want %s", s.table.Name, key, s.text(key), want)
	}
}

// size is 0 where the key is unset, which HBase also spells as a negative number.
func (s *settings) size(key string) int64 {
	n, err := strconv.ParseInt(cmp.Or(strings.TrimSpace(s.text(key)), "0"), 10, 64)
	if err != nil {
		s.refuse(key, "a whole number")
	}
	return max(n, 0)
}

func (s *settings) positive(key string, fallback float64) float64 {
	text := strings.TrimSpace(s.text(key))
	if text == "" {
		return fallback
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(n) || n <= 0 || n > 1e9 {
		s.refuse(key, "a number above 0, up to a billion")
	}
	return n
}

// flag is true where the key is unset.
func (s *settings) flag(key string) bool {
	text := strings.ToLower(strings.TrimSpace(s.text(key)))
	if text != "" && text != "true" && text != "false" {
		s.refuse(key, "true or false")
	}
	return text != "false"
}
