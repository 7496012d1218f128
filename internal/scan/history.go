package scan

import (
	"cmp"
	"math"
	"slices"

	"github.com/minkedb/minke/internal/cell"
)

// A history decides which puts survive under NEW_VERSION_BEHAVIOR, where a column
// is what its writes would leave if each took effect at once: a marker removes only
// what was there, and a version that the limit pushed out is gone for good.
//
// Cells come by falling timestamp, not in the order of writing. But a put can be
// pushed out only by higher timestamps, which have been seen by then; and the
// column is fullest just before a marker was written, and now. So it is enough to
// know which higher versions were alive at those moments.
type history struct {
	// family holds the row's markers that reach across columns.
	family []moment
	// moments are the column's, by rising sequence number. The last is the present.
	moments []moment
	// The put before this one, which overwrote it if their timestamps are equal.
	lastTime int64
	lastSeq  uint64
}

type moment struct {
	seq uint64
	// The marker masks the timestamps from low to high.
	low, high int64
	// alive has the sequence numbers of the versions that were there when it came.
	alive []uint64
}

func (h *history) startRow() { h.family = h.family[:0] }

func (h *history) startColumn() {
	h.lastTime, h.moments = cell.Oldest, h.moments[:0]
	h.insert(moment{seq: math.MaxUint64, low: 1})
	for _, m := range h.family {
		h.insert(m)
	}
}

func (h *history) from(seq uint64) int {
	i, _ := slices.BinarySearchFunc(h.moments, seq, func(m moment, seq uint64) int { return cmp.Compare(m.seq, seq) })
	return i
}

func (h *history) insert(m moment) {
	at, count := h.from(m.seq), len(h.moments)
	h.moments = slices.Grow(h.moments, 1)[:count+1]
	m.alive = h.moments[count].alive[:0] // an earlier column's memory
	if at < count {
		for _, seq := range h.moments[at].alive {
			if seq <= m.seq {
				m.alive = append(m.alive, seq)
			}
		}
	}
	copy(h.moments[at+1:], h.moments[at:count])
	h.moments[at] = m
}

func (h *history) addMarker(time int64, kind cell.Type, seq uint64) {
	m := moment{seq: seq, low: time, high: time}
	if kind == cell.DeleteFamily || kind == cell.DeleteColumn {
		m.low = cell.Oldest
	}
	if kind.MasksFamily() {
		h.family = append(h.family, m)
	}
	h.insert(m)
}

// survives reports whether a put is still there now.
func (h *history) survives(time int64, seq uint64, maxVersions int) bool {
	overwritten, until := time == h.lastTime, h.lastSeq
	h.lastTime, h.lastSeq = time, seq
	for i := h.from(seq); i < len(h.moments); i++ {
		m := &h.moments[i]
		if overwritten && until <= m.seq || len(m.alive) >= maxVersions {
			return false
		}
		if m.alive = append(m.alive, seq); m.low <= time && time <= m.high {
			return false
		}
	}
	return true
}
