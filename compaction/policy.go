// Package compaction decides what to merge, when, and how fast. It does no I/O.
//
// Invariants:
//   - Only files adjacent in age are merged. Between equal keys the younger file
//     wins, so merging around a file could change which write shows.
//   - While a table's windows are closed nothing large is picked, unless a store has
//     so many files that its reads suffer.
package compaction

import (
	"strconv"
	"time"

	"github.com/minkedb/minke/internal/schema"
)

// A Policy picks compactions. Its settings are HBase's.
type Policy struct {
	// MinFiles and MaxFiles bound the files in a minor compaction, and MaxSize, unless 0, each of them.
	MinFiles, MaxFiles int
	MaxSize            int64
	// A file joins a merge if it is at most Ratio times the size of the others
	// together, or if the whole merge is below MinSize.
	Ratio   float64
	MinSize int64
	// From BlockingFiles on, some merge is picked whatever the ratio and the windows.
	BlockingFiles int
	// A rewrite of more than LargeSize bytes waits for a window.
	LargeSize int64
	// Period is the time between major compactions, or 0 for none. Each store's is
	// off by up to Jitter times that.
	Period time.Duration
	Jitter float64
}

// The keys of hbase-site.xml that set a Policy.
const (
	KeyMinFiles      = "hbase.hstore.compaction.min"
	KeyThreshold     = "hbase.hstore.compactionThreshold"
	KeyMaxFiles      = "hbase.hstore.compaction.max"
	KeyMaxSize       = "hbase.hstore.compaction.max.size"
	KeyRatio         = "hbase.hstore.compaction.ratio"
	KeyMinSize       = "hbase.hstore.compaction.min.size"
	KeyBlockingFiles = "hbase.hstore.blockingStoreFiles"
	KeyLargeSize     = "hbase.regionserver.thread.compaction.throttle"
	KeyPeriod        = "hbase.hregion.majorcompaction"
	KeyJitter        = "hbase.hregion.majorcompaction.jitter"
)

// DefaultPolicy returns the settings for memstores that are flushed at a size.
func DefaultPolicy(flushSize int64) Policy {
	return Policy{
		MinFiles: 3, MaxFiles: 10, Ratio: 1.2, MinSize: flushSize, BlockingFiles: 16,
		LargeSize: 4 * flushSize, Period: 7 * 24 * time.Hour, Jitter: 0.5,
	}
}

// With returns the policy with the settings that number gives in place of its own.
func (p Policy) With(number func(key string, fallback float64) float64) Policy {
	const most = 1 << 62 // such as Java's Long.MAX_VALUE, which no float converts back to
	whole := func(key string, fallback int64) int64 { return int64(min(number(key, float64(fallback)), most)) }
	return Policy{
		MinFiles:      int(whole(KeyMinFiles, whole(KeyThreshold, int64(p.MinFiles)))),
		MaxFiles:      int(whole(KeyMaxFiles, int64(p.MaxFiles))),
		MaxSize:       whole(KeyMaxSize, p.MaxSize),
		Ratio:         number(KeyRatio, p.Ratio),
		MinSize:       whole(KeyMinSize, p.MinSize),
		BlockingFiles: int(whole(KeyBlockingFiles, int64(p.BlockingFiles))),
		LargeSize:     whole(KeyLargeSize, p.LargeSize),
		Period:        time.Duration(min(whole(KeyPeriod, p.Period.Milliseconds()), most>>21)) * time.Millisecond,
		Jitter:        number(KeyJitter, p.Jitter),
	}
}

// For returns the policy with what a table or family overrides.
func (p Policy) For(table *schema.Table, family *schema.Family) Policy {
	return p.With(func(key string, fallback float64) float64 {
		if text, ok := table.Override(family, key); ok {
			if n, err := strconv.ParseFloat(text, 64); err == nil {
				return n
			}
		}
		return fallback
	})
}

// A Pick is the files of a store from one index up to another.
type Pick struct {
	From, To int
	// KeepMarkers stops a merge of all the files from acting as a major compaction.
	KeepMarkers bool
}

// Minor returns the files worth merging, which may be none. It takes the most
// files, and among those the fewest bytes.
func (p Policy) Minor(s Store, when Moment) Pick {
	minFiles, crowded := max(p.MinFiles, 2), len(s.Files) >= p.BlockingFiles
	for count := min(max(p.MaxFiles, minFiles), len(s.Files)); count >= minFiles; count-- {
		best, least := Pick{}, int64(-1)
		for start := 0; start+count <= len(s.Files); start++ {
			var total, largest int64
			for _, f := range s.Files[start : start+count] {
				total, largest = total+f.Size, max(largest, f.Size)
			}
			balanced := total < p.MinSize || float64(largest) <= p.Ratio*float64(total-largest)
			allowed := (p.MaxSize == 0 || largest <= p.MaxSize) && (!when.Closed() || total <= p.LargeSize)
			if (balanced && allowed || crowded && count == minFiles) && (least < 0 || total < least) {
				best, least = Pick{start, start + count, when.Closed()}, total
			}
		}
		if least >= 0 {
			return best
		}
	}
	return Pick{}
}

// In a window, a large store is rewritten for no less than this share of its size.
const worthwhile = 0.05

// MajorDue reports whether a major compaction should start unasked. The seed, from
// 0 to 1, is the same for a store each time, and spreads the stores over the period.
func (p Policy) MajorDue(s Store, when Moment, seed float64) bool {
	gain := s.Reclaimable()
	if gain == 0 || when.Closed() {
		return false
	}
	if when.Scheduled && s.MajorAt < when.Opened.UnixMilli() {
		if size := s.Size(); size <= p.LargeSize || float64(gain) >= worthwhile*float64(size) {
			return true
		}
	}
	since := s.Files[0].Created
	for _, f := range s.Files {
		since = min(since, f.Created)
	}
	period := float64(p.Period.Milliseconds()) * (1 + p.Jitter*(1-2*seed))
	return p.Period > 0 && float64(when.Now.UnixMilli()-max(since, s.MajorAt)) >= period
}

// A Moment is a time, and what a table's windows say of it.
type Moment struct {
	Now time.Time
	// Scheduled says that the table has windows. Opened is when the one that is open
	// opened, or zero.
	Scheduled bool
	Opened    time.Time
}

// Closed reports that large work must wait.
func (m Moment) Closed() bool { return m.Scheduled && m.Opened.IsZero() }

// At returns what the windows say of a time.
func (s Schedule) At(now time.Time) Moment {
	m := Moment{Now: now, Scheduled: len(s) > 0}
	for _, w := range s {
		if opens, _ := w.Next(now); !opens.After(now) && opens.After(m.Opened) {
			m.Opened = opens
		}
	}
	return m
}
