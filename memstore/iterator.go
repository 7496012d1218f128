package memstore

import (
	"bytes"
	"math"

	"github.com/minkedb/minke/internal/cell"
)

const (
	// A run starts short, since most seeks want one row, and doubles while it is read on.
	firstRunCells, maxRunCells = 12, 512
	runBytes                   = 32 << 10
)

// ReadOptions say which cells an Iterator yields.
type ReadOptions struct {
	// ReadPoint hides later writes.
	ReadPoint uint64
	// Sequence numbers up to ZeroSeqsTo are given as 0.
	ZeroSeqsTo uint64
	// Row, if not nil, hides every other row.
	Row []byte
}

// An Iterator is a cell.Source over a Memstore. It holds the memstore's lock only
// during its calls.
type Iterator struct {
	m       *Memstore
	options ReadOptions
	run     cell.Run
	// resume is the first cell that has not been looked at, or nil at the end. It was last seen at place.
	resume key
	place  place
	budget int
	path   path
	buffer []byte
}

// A place is an entry of a leaf. Inserts may since have moved the entry away.
type place struct {
	leaf *node
	at   int
	ref  ref
}

// Reset points the iterator at a memstore, or at none, and keeps its buffers.
func (it *Iterator) Reset(m *Memstore, o ReadOptions) {
	it.m, it.options, it.resume, it.place = m, o, key{}, place{}
	clear(it.path.nodes[:it.path.leaf+1])
	if cap(it.run.Data) > 4*runBytes {
		it.run.Data = nil
	}
}

// Seek implements cell.Source. Most readers want no old versions, so the run ends before a pile of them.
func (it *Iterator) Seek(target cell.Cell) (*cell.Run, int, error) {
	it.resume, it.budget = key{target, math.MaxUint64}, firstRunCells/2
	return it.next(true), 0, nil
}

// Next implements cell.Source.
func (it *Iterator) Next() (*cell.Run, error) { return it.next(false), nil }

func (it *Iterator) next(seeking bool) *cell.Run {
	run := &it.run
	for run.Reset(); run.Len() == 0; it.fill(seeking) {
		if it.resume.cell == nil {
			return nil
		}
		it.budget = min(2*it.budget, maxRunCells)
	}
	if last, next := run.Cell(run.Len()-1), it.resume.cell; next == nil || !bytes.Equal(next.Row(), last.Row()) {
		run.EndsRow = true
	} else {
		run.MidColumn = bytes.Equal(next.Qualifier(), last.Qualifier())
	}
	run.Seal()
	return run
}

// find returns the first entry at or after k. That is mostly the iterator's place or the start of the next column.
func (it *Iterator) find(k key) (leaf *node, at int) {
	m, p := it.m, &it.path
	if leaf, at = it.place.leaf, it.place.at; leaf != nil && at < int(leaf.count) && leaf.refs[at] == it.place.ref {
		order := m.compare(leaf.refs[at], k)
		if order == 0 {
			return leaf, at
		}
		for at < int(leaf.count)-1 && leaf.refs[at]&overOlder != 0 {
			at++
		}
		if order < 0 && at < int(leaf.count)-1 && m.compare(leaf.refs[at], k) < 0 && m.compare(leaf.refs[at+1], k) >= 0 {
			return leaf, at + 1
		}
	}
	m.descend(p, k)
	return p.nodes[p.leaf], p.at[p.leaf]
}

// fill copies the visible among the next few cells into the run.
func (it *Iterator) fill(seeking bool) {
	m, run, o := it.m, &it.run, &it.options
	m.mu.RLock()
	defer m.mu.RUnlock()
	from := it.resume
	if it.resume = (key{}); m.root == nil {
		return
	}
	leaf, at := it.find(from)
	for left := it.budget; leaf != nil; leaf, at = leaf.next, 0 {
		end := int(leaf.count)
		if o.Row != nil {
			end = at
			for head := leaf.head(o.Row); end < int(leaf.count) && leaf.heads[end] == head; {
				end++
			}
		}
		for touched := at; at < end; at, left = at+1, left-1 {
			if at == touched {
				touched = leaf.stretch(at, min(end, at+left), seeking) + 1
				m.prefetch(leaf.refs[at:min(touched+1, end)])
			}
			r := leaf.refs[at]
			k := m.key(r)
			if o.Row != nil && !bytes.Equal(k.cell.Row(), o.Row) {
				return
			}
			if left == 0 || len(run.Data) >= runBytes {
				it.resume, it.place = k, place{leaf, at, r}
				return
			}
			if k.seq > o.ReadPoint {
				continue
			} else if k.seq <= o.ZeroSeqsTo {
				k.seq = 0
			}
			run.Data = append(run.Data, k.cell...)
			if run.Add(k.seq); seeking && leaf.piled(at) {
				left = 1
			}
		}
		if end < int(leaf.count) {
			return
		}
	}
}

// piled reports that at least two older versions follow a leaf's entry.
func (n *node) piled(at int) bool { return n.refs[at]&n.refs[min(at+1, int(n.count)-1)]&overOlder != 0 }

// stretch returns the last entry before end that a run which starts at an entry will take.
func (n *node) stretch(at, end int, seeking bool) int {
	for at < end-1 && (!seeking || !n.piled(at)) {
		at++
	}
	return at
}

// RowBefore implements cell.Source.
func (it *Iterator) RowBefore(row []byte) ([]byte, error) {
	for {
		k, ok := it.cellBefore(row)
		if !ok {
			return nil, nil
		}
		if row = k.cell.Row(); k.seq <= it.options.ReadPoint {
			return row, nil
		}
		if it.shows(row) {
			return row, nil
		}
	}
}

// shows reports whether a row has a visible cell. It looks no further, or passing
// many hidden rows would take the square of their number.
func (it *Iterator) shows(row []byte) bool {
	only := it.options.Row
	it.options.Row, it.buffer = row, cell.FirstOnRow(it.buffer, row)
	run, _, _ := it.Seek(it.buffer)
	it.options.Row = only
	return run != nil
}

// cellBefore returns the last cell before a row, visible or not.
func (it *Iterator) cellBefore(row []byte) (key, bool) {
	m, p := it.m, &it.path
	m.mu.RLock()
	defer m.mu.RUnlock()
	n := m.root
	if n == nil {
		return key{}, false
	}
	if row != nil {
		it.buffer = cell.FirstOnRow(it.buffer, row)
		m.descend(p, key{it.buffer, math.MaxUint64})
		depth := p.leaf
		for p.at[depth] == 0 {
			if depth--; depth < 0 {
				return key{}, false
			}
		}
		if n = p.nodes[depth]; n.children == nil {
			return m.key(n.refs[p.at[depth]-1]), true
		}
		n = n.children[p.at[depth]-1]
	}
	for n.children != nil {
		n = n.children[n.count]
	}
	if n.count == 0 {
		return key{}, false
	}
	return m.key(n.refs[n.count-1]), true
}
