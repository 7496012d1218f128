package region

import (
	"slices"
	"sync/atomic"

	"github.com/minkedb/minke/memstore"
)

// A view is where a region's cells are at one time. It never changes: a flush or
// compaction installs another, and readers finish with the one that they took.
type view struct {
	refs atomic.Int32
	// stores follow the table's families.
	stores []store
}

type store struct {
	// frozen is nil unless a flush is under way.
	active, frozen *memstore.Memstore
	// files come oldest first.
	files            []*file
	flushedSeq       uint64
	majorCompactedAt int64
}

func newView(stores []store) *view {
	v := &view{stores: stores}
	v.refs.Store(1)
	for _, s := range stores {
		for _, f := range s.files {
			f.ref()
		}
	}
	return v
}

func (v *view) unref() {
	if v.refs.Add(-1) > 0 {
		return
	}
	for _, s := range v.stores {
		for _, f := range s.files {
			f.unref()
		}
	}
}

// acquire returns the present view, which the caller must unref.
func (r *Region) acquire() (*view, error) {
	for {
		v := r.view.Load()
		if v == nil {
			return nil, r.notServing()
		}
		if refs := v.refs.Load(); refs > 0 && v.refs.CompareAndSwap(refs, refs+1) {
			return v, nil
		}
	}
}

// install replaces the view with a changed copy, and returns the old one for the
// caller to unref. The caller holds editing.
func (r *Region) install(change func(stores []store)) *view {
	stores := slices.Clone(r.view.Load().stores)
	change(stores)
	return r.view.Swap(newView(stores))
}

// EvictBlocks drops the region's blocks from the cache and returns their number.
func (r *Region) EvictBlocks() (blocks int) {
	v, err := r.acquire()
	if err != nil {
		return 0
	}
	defer v.unref()
	for _, s := range v.stores {
		for _, f := range s.files {
			blocks += f.reader.Evict()
		}
	}
	return blocks
}
