package filter

import (
	"bytes"
	"slices"
	"sort"

	"github.com/minkedb/minke/internal/cell"
)

// A Range is a stretch of keys. A nil bound is open.
type Range struct {
	Start, Stop                 []byte
	IncludesStart, IncludesStop bool
}

// place returns -1, 0 or 1 for a key below, in or above the range.
func (r *Range) place(key []byte) int {
	if d := bytes.Compare(key, r.Start); r.Start != nil && (d < 0 || d == 0 && !r.IncludesStart) {
		return -1
	}
	if d := bytes.Compare(key, r.Stop); r.Stop != nil && (d > 0 || d == 0 && !r.IncludesStop) {
		return 1
	}
	return 0
}

// MultiRowRange is MultiRowRangeFilter: it keeps rows in any of the ranges, which may
// overlap. An empty bound is open too.
func MultiRowRange(ranges []Range) (Node, error) {
	if len(ranges) == 0 {
		return nil, invalid("there are no ranges")
	}
	for i := range ranges {
		r := &ranges[i]
		if len(r.Stop) == 0 {
			r.Stop = nil
		} else if d := bytes.Compare(r.Start, r.Stop); d > 0 || d == 0 && !r.IncludesStop {
			return nil, invalid("the range from %s to %s does not start before it stops", cell.Escape(r.Start), cell.Escape(r.Stop))
		}
	}
	return &rowRanges{ranges: union(ranges)}, nil
}

// union sorts ranges and joins those that touch.
func union(ranges []Range) []Range {
	slices.SortFunc(ranges, func(a, b Range) int { return bytes.Compare(a.Start, b.Start) })
	joined := ranges[:1]
	for _, r := range ranges[1:] {
		last := &joined[len(joined)-1]
		if bytes.Equal(last.Start, r.Start) {
			last.IncludesStart = last.IncludesStart || r.IncludesStart
		}
		if last.Stop == nil {
			continue
		}
		gap, beyond := bytes.Compare(r.Start, last.Stop), bytes.Compare(r.Stop, last.Stop)
		switch {
		case gap > 0 || gap == 0 && !r.IncludesStart && !last.IncludesStop:
			joined = append(joined, r)
		case r.Stop == nil || beyond > 0:
			last.Stop, last.IncludesStop = r.Stop, r.IncludesStop
		case beyond == 0:
			last.IncludesStop = last.IncludesStop || r.IncludesStop
		}
	}
	// A range that starts by including a key closes the gap that an earlier one with
	// the same start left by excluding it.
	if len(joined) < len(ranges) {
		return union(joined)
	}
	return joined
}

type rowRanges struct {
	directed
	ranges  []Range // disjoint, in the scan's order
	at      int     // the range that holds the row, or else the next
	located bool
	verdict Verdict
	past    bool
	key     cell.Cell
}

func (f *rowRanges) nature() nature { return rowSeeker | testsKeys | leaps }
func (f *rowRanges) done() bool     { return f.past }
func (f *rowRanges) reset()         { f.located = false }

func (f *rowRanges) reverse() {
	f.reversed = true
	slices.Reverse(f.ranges)
}

// entry returns the bound at which the scan enters the current range.
func (f *rowRanges) entry() []byte {
	if f.reversed {
		return f.ranges[f.at].Stop
	}
	return f.ranges[f.at].Start
}

func (f *rowRanges) skipRow(row []byte) bool {
	f.located, f.verdict = true, Include
	if f.ranges[f.at].place(row) == 0 {
		return false
	}
	next := sort.Search(len(f.ranges), func(i int) bool { return f.along(f.ranges[i].place(row)) <= 0 })
	f.at = min(next, len(f.ranges)-1)
	switch {
	case next == len(f.ranges):
		f.past, f.verdict = true, NextRow
	case f.ranges[next].place(row) == 0:
	case bytes.Equal(row, f.entry()):
		f.verdict = NextRow
	default:
		f.verdict = Seek
	}
	return false
}

func (f *rowRanges) rowHint([]byte) []byte {
	if f.verdict == Include || f.past {
		return nil
	}
	return clipRow(f.entry())
}

func (f *rowRanges) judge(c cell.Cell) Verdict {
	if !f.located { // SkipRows shows no keys
		f.skipRow(c.Row())
	}
	return f.verdict
}

func (f *rowRanges) hint(cell.Cell) cell.Cell {
	f.key = cell.FirstOnRow(f.key, clipRow(f.entry()))
	return f.key
}
