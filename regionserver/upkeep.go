package regionserver

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/minkedb/minke/compaction"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/region"
	"github.com/minkedb/minke/internal/schema"
	"github.com/minkedb/minke/split"
)

const (
	upkeepPeriod = time.Second
	// leastNonceMemory keeps retries safe with a tiny cache, or none.
	leastNonceMemory = 16 << 20
)

// upkeepLoop starts the work that comes due with time or traffic.
func (s *Server) upkeepLoop(ctx context.Context) {
	tick := time.NewTicker(upkeepPeriod)
	defer tick.Stop()
	for last := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-tick.C:
			for _, h := range s.all() {
				s.review(h)
				s.splitByLoad(h, now, now.Sub(last))
				s.sweep(h)
			}
			s.fitNonces()
			s.startDueMajor(nil)
			s.requests.note(now, s.routes.requests)
			s.routes.forgetOld(now)
			s.prepared.drop(preparedFor)
			last = now
		}
	}
}

// fitNonces lends remembered nonces up to half of the block cache's memory.
func (s *Server) fitNonces() {
	var regions []*region.Region
	for _, h := range s.all() {
		regions = append(regions, h.Region)
	}
	limit := s.options.CacheSize / 2
	s.host.Cache.Resize(s.options.CacheSize - min(region.ForgetNonces(regions, s.options.Now(), max(limit, leastNonceMemory)), limit))
}

// review starts the minor compactions, or the split, that a region's files call for.
func (s *Server) review(h *hosted) {
	size := split.Size{TableRegions: s.routes.count(h.Info().Table)}
	when := s.moment(h)
	for family, policy := range h.rules().compaction {
		store := h.Store(family)
		size.Total, size.LargestStore = size.Total+store.Size(), max(size.LargestStore, store.Size())
		if h.mayCompact() && s.needsMinor(h, store, policy, when) {
			s.queue(&job{hosted: h, family: family, kind: minor})
		}
	}
	if !h.rules().split.ShouldSplit(size) {
		return
	}
	if row, err := h.Midpoint(); err == nil {
		s.proposeSplit(h, row)
	} else if !errors.Is(err, exception.NotServingRegion) {
		s.options.Logger.Error("cannot find where to split", "region", h, "error", err)
	}
}

func (s *Server) needsMinor(h *hosted, store compaction.Store, policy compaction.Policy, when compaction.Moment) bool {
	if expired := store.Expired(); expired.From < expired.To {
		return true
	}
	pick := policy.Minor(store, when)
	if pick.From == pick.To || s.moreIsComing(h, store, policy) {
		return false
	}
	// A large merge may not fit in a window. The major compaction can go on in the next.
	large := compaction.Store{Files: store.Files[pick.From:pick.To]}.Size() > policy.LargeSize
	return !large || len(store.Files) >= policy.BlockingFiles || !policy.MajorDue(store, when, h.seed)
}

// moreIsComing reports that a minor compaction had better wait, as its work would
// soon be done again: in a burst of writes another flush is near, and people often
// flush in order to ask for a major compaction. It waits for twice the least files at most.
func (s *Server) moreIsComing(h *hosted, store compaction.Store, policy compaction.Policy) bool {
	const justNow, soon = 200 * time.Millisecond, time.Minute
	if len(store.Files) >= min(2*policy.MinFiles, policy.BlockingFiles) {
		return false
	}
	if time.Since(time.UnixMilli(store.Files[len(store.Files)-1].Created)).Abs() < justNow {
		return true
	}
	_, since := h.Unflushed()
	filled := float64(h.MemstoreSize()) / float64(s.budget.fullSize(h.Region))
	return filled*float64(soon.Milliseconds()) > float64(s.options.Now()-since)
}

// queue adds a job that nobody asked for, unless its store has one under way.
func (s *Server) queue(j *job) {
	if !s.hasJob(j.hosted, j.family) {
		_ = s.compactor.add(j) // refused only while compactions are switched off
	}
}

func (s *Server) hasJob(h *hosted, family int) bool {
	return len(s.compactor.matching(func(j *job) bool { return j.hosted == h && j.family == family })) > 0
}

// startDueMajor queues the due major compaction that frees most, unless one other
// than that of a region which has just finished is under way.
func (s *Server) startDueMajor(finished *hosted) {
	if len(s.compactor.matching(func(j *job) bool { return j.kind.isMajor() && j.hosted != finished })) > 0 {
		return
	}
	var best *job
	var most int64
	for _, h := range s.all() {
		if h == finished || !h.mayCompact() {
			continue
		}
		when := s.moment(h)
		for family, policy := range h.rules().compaction {
			if store := h.Store(family); store.Reclaimable() > most && policy.MajorDue(store, when, h.seed) && !s.hasJob(h, family) {
				best, most = &job{hosted: h, family: family, kind: dueMajor}, store.Reclaimable()
			}
		}
	}
	if best != nil {
		s.queue(best)
	}
}

// sweep rewrites the rows in which scans keep meeting tombstones. Little is left
// of such rows, so it is a small rewrite and does not wait for a window.
func (s *Server) sweep(h *hosted) {
	if !h.mayCompact() {
		return
	}
	rows, ok := h.TakeGraveyard()
	if !ok {
		return
	}
	hasMarkers := func(f compaction.File) bool { return f.Markers > 0 }
	for family, f := range h.Table().Families {
		// The flusher reports a flush that fails.
		if f.KeepDeleted == schema.KeepDeletedNever && s.spill(h) == nil && slices.ContainsFunc(h.Store(family).Files, hasMarkers) {
			_ = s.compactor.add(&job{hosted: h, family: family, kind: sweep, rows: rows}) // as in queue
		}
	}
}
