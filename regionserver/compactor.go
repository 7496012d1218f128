package regionserver

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/minkedb/minke/compaction"
	"github.com/minkedb/minke/internal/region"
)

// A compactor runs compactions one at a time, in the order that they came up.
type compactor struct {
	policy    compaction.Policy
	automatic bool
	logger    *slog.Logger
	wake      chan struct{}

	mu     sync.Mutex
	queue  []job
	queued map[job]bool
	// current is running, if its region is not nil.
	current job
}

type job struct {
	region *region.Region
	family int
	major  bool
}

func newCompactor(policy compaction.Policy, automatic bool, logger *slog.Logger) *compactor {
	return &compactor{policy: policy, automatic: automatic, logger: logger, wake: make(chan struct{}, 1), queued: map[job]bool{}}
}

// consider queues the minor compactions that a region's files call for.
func (c *compactor) consider(r *region.Region) {
	if !c.automatic || !r.Table().Compacts {
		return
	}
	for family := range r.Table().Families {
		if r.NeedsCompaction(family, c.policy) {
			c.add(job{region: r, family: family})
		}
	}
}

func (c *compactor) add(j job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.queued[j] {
		c.queue, c.queued[j] = append(c.queue, j), true
	}
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// busy reports which kinds of compaction are queued or running for a region.
func (c *compactor) busy(r *region.Region) (minor, major bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, j := range append(slices.Clip(c.queue), c.current) {
		if j.region == r {
			minor, major = minor || !j.major, major || j.major
		}
	}
	return minor, major
}

func (c *compactor) take() job {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current = (job{}); len(c.queue) > 0 {
		c.current = c.queue[0]
		c.queue = slices.Delete(c.queue, 0, 1)
		delete(c.queued, c.current)
	}
	return c.current
}

func (c *compactor) run(ctx context.Context) {
	for ctx.Err() == nil {
		j := c.take()
		var err error
		switch {
		case j.region == nil:
			select {
			case <-ctx.Done():
			case <-c.wake:
			}
			continue
		case j.major:
			err = j.region.CompactMajor(j.family)
		default:
			err = j.region.CompactMinor(j.family, c.policy)
		}
		if err == nil {
			c.consider(j.region)
		} else if unlessClosed(err) != nil {
			c.logger.Error("a compaction failed; the next flush tries again", "error", err)
		}
	}
}
