package region

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/storage"
	"github.com/minkedb/minke/memstore"
)

// parallelFiles of a region are opened, or written, at once: on HDFS that is mostly waiting.
const parallelFiles = 16

// A Prepared holds open files and nonces of a region ahead of its opening, which then
// reads only what has been added since. The zero value holds nothing. It is for one
// goroutine at a time, and must be closed.
type Prepared struct {
	handles []*handle
	nonces  nonceSets
	// nonceSizes has the nonce files that have been read.
	nonceSizes map[string]int
}

// Load reads what an assignment lists, and is not held yet.
func (p *Prepared) Load(host *Host, a cluster.Assignment) error {
	var group errgroup.Group
	group.SetLimit(parallelFiles)
	var listed []cluster.Slice
	for _, family := range a.Table.Families {
		listed = append(listed, a.Stores[string(family.Name)].Slices...)
	}
	handles := make([]*handle, len(listed))
	for i, slice := range listed {
		group.Go(func() (err error) {
			handles[i], err = host.open(slice)
			return err
		})
	}
	now, contents := host.Now(), make([][]byte, len(a.Nonces))
	unread := func(f cluster.NonceFile) bool { return f.Expires > now && p.nonceSizes[f.File] == 0 }
	for i, f := range a.Nonces {
		if unread(f) {
			group.Go(func() (err error) {
				contents[i], err = storage.ReadFile(host.FS, host.FS.PathJoin(host.Root, f.File))
				return err
			})
		}
	}
	err := group.Wait()
	p.Close()
	if p.handles = slices.DeleteFunc(handles, func(h *handle) bool { return h == nil }); err != nil {
		return fmt.Errorf("region %s: %w", nameOf(a.Region), err)
	}
	if p.nonceSizes == nil {
		p.nonceSizes = map[string]int{}
	}
	for i, f := range a.Nonces {
		if !unread(f) {
			continue
		}
		if err := readNonceFile(contents[i], func(entry []byte) { p.nonces.add(entry, now) }); err != nil {
			return fmt.Errorf("%s: %w", host.FS.PathJoin(host.Root, f.File), err)
		}
		p.nonceSizes[f.File] = len(contents[i])
	}
	return nil
}

// Close lets go of the files.
func (p *Prepared) Close() {
	for _, h := range p.handles {
		h.unref()
	}
	p.handles = nil
}

// Open starts serving an assignment. It reads no log. Only Close may follow.
func (p *Prepared) Open(host *Host, a cluster.Assignment) (*Region, error) {
	if err := p.Load(host, a); err != nil {
		return nil, err
	}
	r := newRegion(host, a.Region, a.Table)
	r.epoch = a.Epoch
	r.recordPrefix = appendRecordPrefix(nil, a.Region.Hash(), a.Epoch)
	r.clock.last.Store(a.Clock + 1)
	r.nonces.inherited = p.nonces
	for _, f := range a.Nonces {
		r.nonces.files = append(r.nonces.files, nonceFile{f, p.nonceSizes[f.File]})
	}
	stores := make([]store, len(a.Table.Families))
	// The view takes references of its own.
	defer func() {
		for _, s := range stores {
			unrefAll(s.files)
		}
	}()
	var seq uint64
	if a.History != nil {
		r.feed, seq = &feed{keep: a.Table.KeepChanges(), history: a.History}, a.History.Head
	}
	for i, family := range a.Table.Families {
		stored := a.Stores[string(family.Name)]
		stores[i] = store{active: memstore.New(r.feed != nil), flushedSeq: stored.FlushedSeq, majorCompactedAt: stored.MajorCompactedAt}
		seq = max(seq, stored.FlushedSeq)
		for _, slice := range stored.Slices {
			f, err := r.openFile(slice)
			if err != nil {
				return nil, fmt.Errorf("region %s: %w", r, err)
			}
			stores[i].files, seq = append(stores[i].files, f), max(seq, slice.MaxSeq)
		}
	}
	// A read point below the files' sequence numbers would hide cells that kept theirs.
	host.Log.AdvanceTo(seq)
	if err := host.Log.Wait(seq); err != nil {
		return nil, err
	}
	r.applied.Store(seq)
	r.view.Store(newView(stores))
	return r, nil
}

// OpenForRecovery opens a region only to Replay and Flush. It reads no file, so
// damage to one keeps that region from opening, but not the log from being recovered.
func OpenForRecovery(host *Host, a cluster.Assignment) (*Region, error) {
	flushed := make(map[string]cluster.Store, len(a.Stores))
	for family, s := range a.Stores {
		flushed[family] = cluster.Store{FlushedSeq: s.FlushedSeq}
	}
	a.Stores, a.Nonces = flushed, nil
	r, err := new(Prepared).Open(host, a)
	if err == nil {
		r.recovering = true
		// In a rehearsal the epoch is also that of a server which counts its files from 1.
		r.fileNumber.Store(1<<62 | rand.Uint64N(1<<61))
	}
	return r, err
}

// OpenSystem serves a view of the catalog as a read-only region. The host needs no log.
func OpenSystem(host *Host, t *cluster.SystemTable) *Region {
	r := newRegion(host, t.Region, t.Table)
	r.system = t
	r.view.Store(newView(nil))
	return r
}
