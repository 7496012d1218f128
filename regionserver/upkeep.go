package regionserver

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/minkedb/minke/compaction"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/region"
	"github.com/minkedb/minke/internal/schema"
	"github.com/minkedb/minke/split"
)

// A hosted is a region with what its upkeep needs.
type hosted struct {
	*region.Region
	server  *Server
	derived atomic.Pointer[rules]
	// seed, from 0 to 1, spreads the regions' major compactions over the period.
	seed float64

	// origins are the servers that its rows have come from, the latest first. They may
	// still have scanners on them.
	origins []cluster.ServerName
	// held, under the lock of routes, says that it is being suspended.
	held bool
	// lost is set when the catalog turns out to have ended its epoch.
	lost atomic.Pointer[error]

	// compacting and dismissed are under the compactor's lock.
	compacting, dismissed bool
	// No compaction starts unasked before restUntil, which came of a rest so long.
	rest, restUntil atomic.Int64

	// failure is why the compaction that was last asked for did not finish.
	failure atomic.Pointer[string]

	// These belong to upkeepLoop: the requests at its last look, and since when there have been many.
	requests  uint64
	busySince time.Time
}

func (s *Server) newHosted(r *region.Region) *hosted {
	hash := r.Info().Hash()
	return &hosted{Region: r, server: s, seed: float64(binary.BigEndian.Uint32(hash[:])) / math.MaxUint32}
}

func (h *hosted) lostError() error {
	if err := h.lost.Load(); err != nil {
		return *err
	}
	return nil
}

func (h *hosted) restFor(d time.Duration) {
	h.rest.Store(int64(d))
	h.restUntil.Store(time.Now().Add(d).UnixNano())
}

// mayCompact reports whether compactions may start unasked.
func (h *hosted) mayCompact() bool {
	return h.Table().Compacts && time.Now().UnixNano() >= h.restUntil.Load()
}

// schedules keeps each table's windows parsed.
type schedules struct {
	mu      sync.Mutex
	byTable map[schema.TableName]parsedSchedule
}

type parsedSchedule struct {
	texts []string
	compaction.Schedule
}

// moment returns what the region's windows say of the present.
func (s *Server) moment(h *hosted) compaction.Moment {
	table, now := h.Info().Table, time.UnixMilli(s.options.Now())
	texts := s.options.Catalog.Windows(table)
	s.schedules.mu.Lock()
	defer s.schedules.mu.Unlock()
	known := s.schedules.byTable[table]
	if !slices.Equal(known.texts, texts) {
		schedule, err := compaction.ParseSchedule(texts)
		if err != nil {
			s.options.Logger.Error("the table's windows are ignored", "table", table, "error", err)
		}
		known = parsedSchedule{texts, schedule}
		s.schedules.byTable[table] = known
	}
	return known.At(now)
}

const upkeepPeriod = time.Second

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
				h.ForgetOldNonces()
				s.review(h)
				s.splitByLoad(h, now, now.Sub(last))
				s.purge(h)
			}
			s.startDueMajor(nil)
			s.requests.note(now, s.routes.requests)
			s.routes.forgetOld(now)
			s.prepared.drop(preparedFor)
			last = now
		}
	}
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
	} else if unlessClosed(err) != nil {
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

// purge rewrites the rows in which scans keep meeting tombstones. Little is left
// of such rows, so it is a small rewrite and does not wait for a window.
func (s *Server) purge(h *hosted) {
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
			_ = s.compactor.add(&job{hosted: h, family: family, kind: purge, rows: rows}) // as in queue
		}
	}
}

func (s *Server) splitByLoad(h *hosted, now time.Time, elapsed time.Duration) {
	policy := h.rules().split
	if policy.LoadRequests == 0 {
		return
	}
	requests, samples := h.Requests(), h.SampledRows()
	rate := float64(requests-h.requests) / elapsed.Seconds()
	if h.requests = requests; rate < policy.LoadRequests || h.busySince.IsZero() {
		h.busySince = now
	} else if now.Sub(h.busySince) >= policy.LoadFor {
		s.proposeSplit(h, split.Median(samples))
	}
}

func (s *Server) proposeSplit(h *hosted, row []byte) {
	if row = h.cutAt(row); row != nil {
		s.options.Catalog.ProposeSplit(h.Info().Encoded(), row)
	}
}

// cutAt returns where the policy cuts the region if asked to at row, or nil.
func (h *hosted) cutAt(row []byte) []byte {
	if row = h.rules().split.Restrict(row); !h.Info().Contains(row) || bytes.Equal(row, h.Info().Start) {
		return nil
	}
	return row
}

// SplitPoint implements cluster.Server.
func (s *Server) SplitPoint(name string, wanted []byte) (row []byte, err error) {
	h, err := s.findHosted(name)
	if err != nil {
		return nil, err
	}
	if h.rules().split.Forbidden {
		return nil, exception.DoNotRetry.New("region %s is NOT splittable: its table has DisabledRegionSplitPolicy", name)
	}
	if row = wanted; row == nil {
		if err = s.flush(h); err == nil {
			row, err = h.Midpoint()
		}
	}
	return h.cutAt(row), err
}

// SizeBetween implements cluster.Server.
func (s *Server) SizeBetween(name string, rows cluster.RowRange) (int64, error) {
	h, err := s.findHosted(name)
	if err != nil {
		return 0, err
	}
	return h.SizeBetween(rows)
}
