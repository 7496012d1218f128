// Package memstore keeps one family's recent writes sorted in memory.
//
// Cells are copied, each behind its sequence number, into large chunks without
// pointers. A B+tree of references orders them.
//
// Invariants:
//   - Cells are in cell.Compare order, and among equal keys newest first. Of equal
//     keys with the same sequence number only the last inserted stays.
//   - A cell's bytes never change or move once inserted.
//   - An Iterator yields exactly the cells at or below its read point, provided that
//     all of those were inserted before it was made.
package memstore

import (
	"bytes"
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/memory"
)

const (
	seqSize, refSize = 8, 8
	// Chunks start small, so that a thousand quiet regions cost little.
	minChunk, maxChunk = 4 << 10, 1 << 20
)

// A ref locates a cell: its chunk in the high half, its offset in the low.
type ref uint64

// overOlder, in a leaf, says that the next entry is of the same column. So a reader passes
// old versions without a look at them. It may be missing where that is true.
const overOlder ref = 1 << 31

func (r ref) offset() int { return int(r & (overOlder - 1)) }

// A Memstore is safe for concurrent use. The zero value is empty.
type Memstore struct {
	mu     sync.RWMutex
	root   *node
	chunks [][]byte
	// chunks[open][:used] is taken.
	open, used int
	// order has the cells as they came, if it is ordered.
	order   []ref
	ordered bool

	size          atomic.Int64
	tags, markers atomic.Bool
}

// Size returns the bytes of memory that the cells and their order take.
func (m *Memstore) Size() int64 { return m.size.Load() }

// HasTags reports whether any cell has tags.
func (m *Memstore) HasTags() bool { return m.tags.Load() }

// HasFamilyMarkers reports whether any cell deletes across columns.
func (m *Memstore) HasFamilyMarkers() bool { return m.markers.Load() }

// Insert copies in cells of one write, in any order, and returns by how much Size
// has grown. Sequence numbers never fall from one call to the next.
func (m *Memstore) Insert(cells cell.List, seq uint64) int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.root == nil {
		m.root = &node{}
	}
	// A row's cells mostly come in order, and then enter the tree together.
	var group [groupSize]ref
	var previous cell.Cell
	n, grown := 0, 0
	for c := range cells.All {
		if n == groupSize || n > 0 && (!bytes.Equal(previous.Row(), c.Row()) || cell.CompareInFamily(previous, c) >= 0) {
			grown += m.insert(group[:n], seq)
			n = 0
		}
		group[n], previous = m.store(c, seq), c
		if m.ordered {
			m.order, grown = append(m.order, group[n]), grown+refSize
		}
		n++
		grown += seqSize + len(c)
	}
	grown += m.insert(group[:n], seq)
	m.size.Add(int64(grown))
	return int64(grown)
}

func (m *Memstore) store(c cell.Cell, seq uint64) ref {
	if c.HasTags() {
		m.tags.Store(true)
	}
	if c.Type().MasksFamily() {
		m.markers.Store(true)
	}
	size := seqSize + len(c)
	chunk, offset := m.open, m.used
	switch {
	case size > maxChunk/16:
		chunk, offset = len(m.chunks), 0
		m.chunks = append(m.chunks, make([]byte, size))
		if chunk == 0 {
			m.used = size
		}
	case len(m.chunks) == 0 || offset+size > len(m.chunks[chunk]):
		chunk, offset = len(m.chunks), 0
		m.chunks = append(m.chunks, memory.Keep(make([]byte, max(size, minChunk<<min(chunk, 8)))))
		m.open, m.used = chunk, size
	default:
		m.used += size
	}
	room := m.chunks[chunk][offset:]
	binary.LittleEndian.PutUint64(room, seq)
	copy(room[seqSize:], c)
	return ref(chunk)<<32 | ref(offset)
}

func (m *Memstore) cell(r ref) cell.Cell { return cell.At(m.chunks[r>>32][r.offset()+seqSize:]) }
func (m *Memstore) seq(r ref) uint64 {
	return binary.LittleEndian.Uint64(m.chunks[r>>32][r.offset():])
}
