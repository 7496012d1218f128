package regionserver

import (
	"time"

	"github.com/minkedb/minke/compaction"
	"github.com/minkedb/minke/split"
)

// A tuning is those of the Options that may change while the server runs.
type tuning struct {
	flushAge         time.Duration
	compaction       compaction.Policy
	slowest, fastest float64
	split            split.Defaults
}

// Reconfigure takes from o the age at which writes are flushed, the policy and throughput of
// compactions, and the split policy. A compaction under way changes only its pace.
func (s *Server) Reconfigure(o Options) {
	s.tuning.Store(&tuning{o.FlushAge, o.Compaction, o.SlowestCompaction, o.FastestCompaction, o.Split})
}

// rules are a tuning with the overrides of a region's table.
type rules struct {
	from *tuning
	// compaction follows the table's families.
	compaction []compaction.Policy
	split      split.Policy
}

// rules derives them again after a Reconfigure.
func (h *hosted) rules() *rules {
	from := h.server.tuning.Load()
	if known := h.derived.Load(); known != nil && known.from == from {
		return known
	}
	r := &rules{from: from}
	for _, family := range h.Table().Families {
		r.compaction = append(r.compaction, from.compaction.For(h.Table(), family))
	}
	var err error
	if r.split, err = split.PolicyFor(h.Table(), from.split); err != nil {
		h.server.options.Logger.Error("the region will not split by itself", "region", h.Region, "error", err)
	}
	h.derived.Store(r)
	return r
}
