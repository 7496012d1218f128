package region

import (
	"bytes"
	"errors"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/schema"
	"github.com/minkedb/minke/wal"
)

// Apply carries out a write. An error means that nothing was written.
func (s *Session) Apply(r *Region, w *Write) error {
	w.Passed, w.Seq = false, 0
	if r.table.ReadOnly || r.system != nil {
		return exception.DoNotRetry.New("region is read only: %s", r)
	}
	wall := r.host.Now()
	var locks uint64
	for i := range w.Mutations {
		m := &w.Mutations[i]
		if m.Err == nil {
			m.Err = r.check(m, wall)
		}
		if m.Err == nil {
			m.hash = hashRow(m.Row)
			locks |= lockOf(m.hash)
			r.traffic.sample(m.Row)
		} else if w.Atomic && (len(w.Conditions) == 0 || !errors.Is(m.Err, exception.NoSuchColumnFamily)) {
			return m.Err // As in HBase, a missing family matters only if the conditions hold.
		}
	}
	for i := range w.Conditions {
		if err := r.checkRow(w.Conditions[i].Row); err != nil {
			return err
		}
		locks |= lockOf(hashRow(w.Conditions[i].Row))
	}
	if err := r.host.Memory.Admit(r, w.Abandoned); err != nil {
		return err
	}

	r.rows.lock(locks)
	defer r.rows.unlock(locks)
	// Before any cell is stamped, so that the write can go to a successor as it came.
	if r.closing.Load() {
		return r.notServing()
	}
	s.begin(r, w)
	defer s.end()
	if w.Nonce != 0 {
		if memo, seq, seen := r.nonces.find(nonceKey(w.NonceGroup, w.Nonce)); seen {
			w.Passed, w.Seq = true, seq
			return s.recall(memo, seq)
		}
	}
	checkedAt, err := s.testConditions()
	if err != nil || !w.Passed {
		return err
	}
	now := r.timestampFor(w, wall)
	durability := wal.Skip
	for i := range w.Mutations {
		m := &w.Mutations[i]
		if m.Err == nil {
			m.Err = s.stage(m, now, checkedAt)
		}
		if m.Err == nil {
			durability = max(durability, r.durability(m))
		} else if w.Atomic {
			return m.Err
		}
	}
	return s.commit(now, durability)
}

// timestampFor returns the server's time for a write, under its row locks. We
// answer well within a millisecond, so a client's put after its Delete would often
// get the same timestamp and be masked.
func (r *Region) timestampFor(w *Write, wall int64) int64 {
	now := r.clock.advance(wall)
	for i := range w.Mutations {
		if m := &w.Mutations[i]; m.Err == nil && m.Kind != Delete && r.rows.mayMask(m.hash, now) {
			now = r.clock.after(now, r.host.Now)
			break
		}
	}
	for i := range w.Mutations {
		if m := &w.Mutations[i]; m.Err == nil && m.Kind == Delete {
			r.rows.noteDelete(m.hash, now)
		}
	}
	return now
}

func (r *Region) durability(m *Mutation) wal.Durability {
	asked := m.Durability
	if asked == schema.UseDefault {
		asked = r.table.Durability
	}
	// A reader of changes must see none that a crash could undo.
	if r.feed != nil && asked != schema.FsyncWAL {
		return wal.Sync
	}
	switch asked {
	case schema.SkipWAL:
		return wal.Skip
	case schema.AsyncWAL:
		return wal.Async
	case schema.FsyncWAL:
		return wal.Fsync
	}
	return wal.Sync
}

// commit logs the staged cells and puts them in the memstores.
func (s *Session) commit(now int64, durability wal.Durability) error {
	r, w := s.region, s.write
	if len(s.parts) == 1 {
		return nil
	}
	var nonce []byte
	if w.Nonce != 0 {
		nonce = s.nonce
	}
	s.header = appendRecordHeader(append(s.header[:0], r.recordPrefix...), now, nonce)
	s.parts[0] = s.header

	r.writing.Lock()
	defer r.writing.Unlock()
	seq, err := r.host.Log.Append(durability, s.parts...)
	if err != nil {
		return exception.RegionServerStopped.New("%w", err)
	}
	r.absorb(seq, nonce, s.parts[1:]...)
	r.writes.Add(uint64(len(s.parts) - 1))
	w.Seq = seq
	return nil
}

// prefetchInserts prepares a memstore for the first cells of some lists.
func (r *Region) prefetchInserts(stores []store, lists [][]byte) {
	rows, family := make([][]byte, 0, cell.PrefetchGroup), []byte(nil)
	for _, list := range lists {
		if len(list) > 0 {
			rows, family = append(rows, cell.At(list).Row()), cell.At(list).Family()
		}
	}
	if len(rows) > 1 {
		stores[r.table.FamilyIndex(family)].active.Prefetch(rows)
	}
}

// absorb takes in a logged write. The caller holds writing.
func (r *Region) absorb(seq uint64, nonce []byte, lists ...[]byte) {
	stores := r.view.Load().stores
	var grown int64
	for i, list := range lists {
		if i%cell.PrefetchGroup == 0 && i+1 < len(lists) {
			r.prefetchInserts(stores, lists[i:min(i+cell.PrefetchGroup, len(lists))])
		}
		for len(list) > 0 {
			family, end := cell.At(list).Family(), len(list)
			if len(stores) > 1 {
				for end = 0; end < len(list) && bytes.Equal(cell.At(list[end:]).Family(), family); {
					end += len(cell.At(list[end:]))
				}
			}
			grown += stores[r.table.FamilyIndex(family)].active.Insert(list[:end], seq)
			list = list[end:]
		}
	}
	g := &r.active
	if len(nonce) > 0 {
		before := len(g.nonces)
		g.nonces = appendNonceEntry(g.nonces, seq, nonce)
		if !r.recovering {
			r.nonces.add(g.nonces[before:], r.clock.last.Load())
		}
		grown += int64(len(g.nonces) - before)
	}
	if g.firstSeq == 0 {
		g.firstSeq, g.since = seq, r.host.Now()
	}
	g.size += grown
	r.applied.Store(seq)
	r.announce()
	r.grow(grown)
}
