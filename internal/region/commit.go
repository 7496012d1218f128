package region

import (
	"fmt"

	"github.com/minkedb/minke/internal/cluster"
)

// A change is the result of a flush or compaction, on its way into the catalog.
type change struct {
	edit cluster.Edit
	// added are its new files, each with a reference; some may be nil.
	added []*file
	// apply makes the next view, and done, unless nil, runs once that is installed.
	apply func([]store)
	done  func()
}

// commit has the catalog take a change, then shows its result.
//
// A change whose commit failed may count or not, so nothing can be built on either
// guess. It is repeated as it was by the next commit, which may be of nil for that alone.
func (r *Region) commit(next *change) error {
	r.editing.Lock()
	defer r.editing.Unlock()
	if err := r.commitPending(); next == nil {
		return err
	} else if err != nil {
		discard(next.added...)
		return err
	}
	r.edits++
	next.edit.Region, next.edit.Epoch, next.edit.Number = r.info.Encoded(), r.epoch, r.edits
	r.pending = next
	return r.commitPending()
}

func (r *Region) commitPending() error {
	c := r.pending
	if c == nil {
		return nil
	}
	if err := r.host.Catalog.Commit(c.edit); err != nil {
		return fmt.Errorf("committing files of region %s: %w", r, err)
	}
	r.pending = nil
	r.install(c.apply).unref()
	if unrefAll(c.added); c.done != nil {
		c.done()
	}
	return nil
}

// dropPending leaves the files of a change that may yet count for the master to judge.
func (r *Region) dropPending() {
	if c := r.pending; c != nil {
		unrefAll(c.added)
		r.pending = nil
	}
}
