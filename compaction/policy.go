// Package compaction decides which of a store's files to merge.
//
// Invariant: only files adjacent in age are merged. Between equal keys the younger
// file wins, so merging around a file could change which write shows.
package compaction

import (
	"strconv"

	"github.com/minkedb/minke/internal/schema"
)

// A Policy picks minor compactions by size ratio. Its settings are HBase's.
type Policy struct {
	// MinFiles and MaxFiles bound the files in one merge.
	MinFiles, MaxFiles int
	// A file joins a merge if it is at most Ratio times the size of the others
	// together, or if the whole merge is below MinSize.
	Ratio   float64
	MinSize int64
	// Past BlockingFiles reads suffer, and some merge is picked whatever the ratio.
	BlockingFiles int
}

// The keys of hbase-site.xml that set a Policy.
const (
	KeyMinFiles      = "hbase.hstore.compaction.min"
	KeyThreshold     = "hbase.hstore.compactionThreshold"
	KeyMaxFiles      = "hbase.hstore.compaction.max"
	KeyRatio         = "hbase.hstore.compaction.ratio"
	KeyMinSize       = "hbase.hstore.compaction.min.size"
	KeyBlockingFiles = "hbase.hstore.blockingStoreFiles"
)

// DefaultPolicy has HBase's defaults.
var DefaultPolicy = Policy{MinFiles: 3, MaxFiles: 10, Ratio: 1.2, MinSize: 128 << 20, BlockingFiles: 16}

// For returns the policy with what a table or family overrides.
func (p Policy) For(table *schema.Table, family *schema.Family) Policy {
	number := func(key string, fallback float64) float64 {
		text, _ := table.Override(family, key)
		if n, err := strconv.ParseFloat(text, 64); err == nil {
			return n
		}
		return fallback
	}
	return Policy{
		MinFiles:      int(number(KeyMinFiles, number(KeyThreshold, float64(p.MinFiles)))),
		MaxFiles:      int(number(KeyMaxFiles, float64(p.MaxFiles))),
		Ratio:         number(KeyRatio, p.Ratio),
		MinSize:       int64(number(KeyMinSize, float64(p.MinSize))),
		BlockingFiles: int(number(KeyBlockingFiles, float64(p.BlockingFiles))),
	}
}

// Pick returns the range of files worth merging, which is empty if there is none.
// Sizes come oldest first. It takes the most files, and among those the fewest bytes.
func (p Policy) Pick(sizes []int64) (from, to int) {
	minFiles := max(p.MinFiles, 2)
	for count := min(max(p.MaxFiles, minFiles), len(sizes)); count >= minFiles; count-- {
		least := int64(-1)
		for start := 0; start+count <= len(sizes); start++ {
			var total, largest int64
			for _, size := range sizes[start : start+count] {
				total, largest = total+size, max(largest, size)
			}
			balanced := total < p.MinSize || float64(largest) <= p.Ratio*float64(total-largest)
			forced := count == minFiles && len(sizes) >= p.BlockingFiles
			if (balanced || forced) && (least < 0 || total < least) {
				from, to, least = start, start+count, total
			}
		}
		if least >= 0 {
			return from, to
		}
	}
	return 0, 0
}
