package region

import (
	"fmt"
	"slices"

	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/scan"
	"github.com/minkedb/minke/internal/storage"
	"github.com/minkedb/minke/memstore"
)

// A generation is the writes that one set of memstores holds.
type generation struct {
	// firstSeq is 0 while there are none, and since is when the first came.
	firstSeq, lastSeq uint64
	since             int64
	size              int64
	nonces            []byte
}

// Unflushed returns the sequence number and the time of the oldest write that is
// in no file, or zeros.
func (r *Region) Unflushed() (seq uint64, since int64) {
	r.writing.Lock()
	defer r.writing.Unlock()
	if r.frozen != nil {
		return r.frozen.firstSeq, r.frozen.since
	}
	return r.active.firstSeq, r.active.since
}

// Flush returns once all writes so far are in files that the catalog has committed.
// After an error they are still served, and the next Flush tries again.
func (r *Region) Flush() error {
	r.flushing.Lock()
	defer r.flushing.Unlock()
	if r.view.Load() == nil {
		return r.notServing()
	}
	if err := r.commit(nil); err != nil {
		return err
	}
	if r.frozen != nil {
		if err := r.flushFrozen(); err != nil {
			return err
		}
	}
	if !r.freeze() {
		return nil
	}
	return r.flushFrozen()
}

// freeze gives later writes new memstores, and reports whether the old ones hold any.
func (r *Region) freeze() bool {
	r.editing.Lock()
	defer r.editing.Unlock()
	r.writing.Lock()
	defer r.writing.Unlock()
	if r.active.firstSeq == 0 {
		return false
	}
	frozen := r.active
	frozen.lastSeq = r.applied.Load()
	r.frozen, r.active = &frozen, generation{}
	r.install(func(stores []store) {
		for i := range stores {
			stores[i].frozen, stores[i].active = stores[i].active, new(memstore.Memstore)
		}
	}).unref()
	return true
}

func (r *Region) flushFrozen() error {
	g := r.frozen
	// A file's cells show at every read point, so they must be durable first.
	if err := r.host.Log.Wait(g.lastSeq); err != nil {
		return err
	}
	now, readPoint := r.host.Now(), r.scanners.oldest(r)
	edit := cluster.Edit{Clock: r.clock.last.Load()}
	files := make([]*file, len(r.table.Families))
	fail := func(err error) error {
		discard(files...)
		return fmt.Errorf("flushing region %s: %w", r, err)
	}
	for i, s := range r.view.Load().stores {
		family := r.table.Families[i]
		options := memstore.ReadOptions{ReadPoint: g.lastSeq, ZeroSeqsTo: readPoint}
		if family.NewVersionBehavior {
			options.ZeroSeqsTo = 0
		}
		if s.frozen.Size() > 0 {
			var source memstore.Iterator
			source.Reset(s.frozen, options)
			var err error
			files[i], _, err = r.rewrite(
				scan.Rewrite{Family: family, Now: now, ReadPoint: readPoint},
				scan.Store{Sources: []cell.Source{&source}, FamilyMarkers: s.frozen.HasFamilyMarkers()},
				hfile.WriterOptions{Tags: s.frozen.HasTags(), MaxSeq: g.lastSeq}, hfile.Flush)
			if err != nil {
				return fail(err)
			}
		}
		edit.Stores = append(edit.Stores, cluster.StoreEdit{Family: string(family.Name), Added: slicesOf(files[i]), FlushedSeq: g.lastSeq})
	}
	nonceFiles, err := r.flushNonces(&edit, g.nonces, now)
	if err != nil {
		return fail(err)
	}
	return r.commit(&change{edit: edit, added: files, apply: func(stores []store) {
		for i, f := range files {
			stores[i].frozen, stores[i].flushedSeq = nil, g.lastSeq
			if f != nil {
				stores[i].files = append(slices.Clip(stores[i].files), f)
			}
		}
	}, done: func() {
		r.nonces.files = nonceFiles
		r.writing.Lock()
		r.frozen = nil
		r.writing.Unlock()
		r.grow(-g.size)
		r.host.Catalog.Release(edit.ExpiredNonces)
	}})
}

// flushNonces writes the entries to a file, since the log that has them will go,
// and returns the list of nonce files that the edit then leaves.
func (r *Region) flushNonces(edit *cluster.Edit, entries []byte, now int64) ([]nonceFile, error) {
	outdated := r.nonces.outdated(now)
	for _, f := range r.nonces.files[:outdated] {
		edit.ExpiredNonces = append(edit.ExpiredNonces, f.File)
	}
	files := slices.Clone(r.nonces.files[outdated:])
	if len(entries) == 0 {
		return files, nil
	}
	name, _, err := r.createFile(cluster.NonceFamily, 0, func(w *storage.Writer) error {
		_, err := w.Write(encodeNonceFile(entries))
		return err
	})
	edit.Nonces = []cluster.NonceFile{{File: name, Expires: now + nonceLifetime}}
	return append(files, nonceFile{edit.Nonces[0], len(entries)}), err
}
