package regionserver

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/minkedb/minke/compaction"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/region"
)

// A kind says why a compaction runs.
type kind uint8

const (
	// minor is what a store's files call for, and askedMinor the same at any hour.
	minor kind = iota
	askedMinor
	// sweep rewrites only rows in which scans have met many tombstones.
	sweep
	// dueMajor comes from the period or a window, and pauses when that closes.
	dueMajor
	askedMajor
)

func (k kind) isMajor() bool { return k >= dueMajor }
func (k kind) isAsked() bool { return k == askedMinor || k == askedMajor }

// A job is a compaction that is queued or running.
type job struct {
	*hosted
	family int
	kind   kind
	rows   cluster.RowRange
	// queuedAt is in milliseconds.
	queuedAt int64

	// Under the compactor's lock.
	running bool
	// interrupted belongs to its lane. It keeps a job that was asked for in the queue
	// when its region is about to close, to go with the region or to run if that stays.
	interrupted bool

	cancelled  atomic.Bool
	size, read atomic.Int64
}

// fail keeps the cause for whoever asked for the job.
func (j *job) fail(err error) {
	if j.kind.isAsked() {
		j.failure.Store(new(err.Error()))
	}
}

// bound gives a throttle the present limits.
func (j *job) bound(throttle *compaction.Throttle) {
	t := j.server.tuning.Load()
	throttle.Slowest, throttle.Fastest = t.slowest, t.fastest
}

// sleep rests, but wakes soon if the job is to end.
func (j *job) sleep(d time.Duration) {
	const step = 10 * time.Millisecond
	for ; d > 0 && !j.cancelled.Load() && !j.Stopping(); d -= step {
		time.Sleep(min(d, step))
	}
}

// persist runs a step of the job, and waits out the absence of a master before and after it.
func (j *job) persist(step func() error) error {
	for {
		err := step()
		if !errors.Is(err, region.ErrUncommitted) {
			return err
		}
		for j.Uncommitted() {
			if j.sleep(commitRetry); j.cancelled.Load() {
				return errCancelled
			} else if j.Stopping() {
				break
			}
		}
		if !errors.Is(err, region.ErrNotBegun) {
			return nil
		}
	}
}
