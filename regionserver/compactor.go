package regionserver

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/minkedb/minke/compaction"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/region"
	"github.com/minkedb/minke/internal/scan"
)

// After a failure a region's compactions rest, twice as long each time; after a
// cancellation, for the longest.
const minRest, maxRest = 2 * time.Second, 10 * time.Minute

var errCancelled = errors.New("it was cancelled")

// A compactor runs jobs in the order that they came, in two lanes so that a long
// major compaction does not keep other regions' files from being merged.
type compactor struct {
	options *Options
	// moment tells a region's windows; finished is called after each job that succeeds.
	moment   func(*hosted) compaction.Moment
	finished func(*hosted)

	mu      sync.Mutex
	changed sync.Cond
	jobs    []*job
	off     bool
}

func newCompactor(o *Options, moment func(*hosted) compaction.Moment, finished func(*hosted)) *compactor {
	c := &compactor{options: o, moment: moment, finished: finished, off: !o.Compacts}
	c.changed.L = &c.mu
	return c
}

// add queues a job, unless one like it waits already.
func (c *compactor) add(j *job) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if j.dismissed {
		return exception.NotServingRegion.New("region %s is not online", j.Region)
	}
	if c.off {
		return exception.DoNotRetry.New("compactions are switched off on %s", c.options.Name)
	}
	if !slices.ContainsFunc(c.jobs, func(other *job) bool {
		return !other.running && other.hosted == j.hosted && other.family == j.family && other.kind == j.kind
	}) {
		if j.kind.isMajor() {
			j.size.Store(j.Store(j.family).Size())
		}
		j.queuedAt, c.jobs = c.options.Now(), append(c.jobs, j)
		c.changed.Broadcast()
	}
	return nil
}

// matching returns the jobs that are queued or running and that match.
func (c *compactor) matching(match func(*job) bool) (jobs []*job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, j := range c.jobs {
		if match(j) {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// cancel ends the jobs that match, and returns them. One that is running stops at its next block.
func (c *compactor) cancel(match func(*job) bool) (jobs []*job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.jobs = slices.DeleteFunc(c.jobs, func(j *job) bool {
		if !match(j) || j.cancelled.Swap(true) {
			return false
		}
		jobs = append(jobs, j)
		j.fail(errCancelled)
		return !j.running
	})
	return jobs
}

// dismiss ends the jobs of a region that has ended, and returns those that were asked for.
func (c *compactor) dismiss(h *hosted) (asked []askedJob) {
	c.mu.Lock()
	h.dismissed = true
	c.mu.Unlock()
	for _, j := range c.cancel(func(j *job) bool { return j.hosted == h }) {
		if j.kind.isAsked() {
			asked = append(asked, askedJob{h.Table().Families[j.family].Name, j.kind})
		}
	}
	return asked
}

// wake has the lanes look at their jobs again.
func (c *compactor) wake() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changed.Broadcast()
}

// setEnabled works the switch, and returns how it stood.
func (c *compactor) setEnabled(enabled bool) (was bool) {
	c.mu.Lock()
	was, c.off = !c.off, !enabled
	c.mu.Unlock()
	if !enabled {
		c.cancel(func(*job) bool { return true })
	}
	return was
}

// take ends a lane's last job, if any, and waits for its next. It returns nil once ctx is done.
func (c *compactor) take(ctx context.Context, major bool, last *job) *job {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last != nil {
		if !last.interrupted || last.cancelled.Load() {
			c.jobs = slices.DeleteFunc(c.jobs, func(j *job) bool { return j == last })
		}
		last.running, last.compacting = false, false
		c.changed.Broadcast()
	}
	for ; ctx.Err() == nil; c.changed.Wait() {
		for _, j := range c.jobs {
			if j.kind.isMajor() == major && !j.compacting && !j.Stopping() {
				j.running, j.compacting = true, true
				return j
			}
		}
	}
	return nil
}

// runLane runs the major compactions, or all the others, until ctx is done.
func (c *compactor) runLane(ctx context.Context, major bool) {
	defer context.AfterFunc(ctx, c.wake)()
	o := c.options
	var throttle compaction.Throttle
	var quiet compaction.Traffic
	for j := c.take(ctx, major, nil); j != nil; j = c.take(ctx, major, j) {
		j.bound(&throttle)
		throttle.Start(time.Now(), quiet, o.Traffic())
		err := c.run(j, &throttle)
		quiet, j.interrupted = o.Traffic(), j.kind.isAsked() && errors.Is(err, exception.NotServingRegion)
		if err != nil && !j.interrupted {
			j.fail(err)
		}
		switch {
		case err == nil:
			j.rest.Store(0)
			c.finished(j.hosted)
		case !errors.Is(err, errCancelled) && !errors.Is(err, exception.NotServingRegion):
			rest := min(max(2*time.Duration(j.rest.Load()), minRest), maxRest)
			j.restFor(rest)
			o.Logger.Error("a compaction failed", "error", err, slog.Duration("rest", rest))
		}
	}
}

func (c *compactor) run(j *job, throttle *compaction.Throttle) error {
	if j.kind == dueMajor && c.moment(j.hosted).Closed() {
		return nil // the window has closed while it was queued
	}
	policy := j.rules().compaction[j.family]
	task := region.Compaction{Family: j.family, Rows: j.rows, Resume: j.kind == dueMajor}
	// A store with too many files is worse for requests than the compaction that mends it.
	urgent := len(j.Store(j.family).Files) >= policy.BlockingFiles
	if j.kind == minor || j.kind == askedMinor {
		if err := j.persist(func() error { return j.DropExpired(j.family) }); err != nil {
			return err
		}
		task.Pick = func(s compaction.Store) compaction.Pick {
			var when compaction.Moment
			if j.kind == minor {
				when = c.moment(j.hosted)
			}
			pick := policy.Minor(s, when)
			j.size.Store(compaction.Store{Files: s.Files[pick.From:pick.To]}.Size())
			return pick
		}
	}
	if j.kind == sweep && c.moment(j.hosted).Scheduled {
		task.MaxOutput = policy.LargeSize
	}
	looked := time.Now()
	task.Pace = func(bytes int64) error {
		j.read.Add(bytes)
		now := time.Now()
		if !urgent {
			j.bound(throttle)
			j.sleep(throttle.Pause(now, bytes, c.options.Traffic()))
		}
		if j.cancelled.Load() {
			return errCancelled
		}
		if now.Sub(looked) < windowCheckPeriod {
			return nil
		}
		looked = now
		switch closed := c.moment(j.hosted).Closed(); {
		case closed && j.kind == dueMajor:
			return scan.ErrPause
		case closed && j.kind == minor && !urgent && j.size.Load() > policy.LargeSize:
			return errCancelled
		}
		return nil
	}
	return j.persist(func() error { return j.Compact(task) })
}

const windowCheckPeriod = 200 * time.Millisecond
