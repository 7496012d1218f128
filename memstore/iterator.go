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
	// resume is the first cell that has not been looked at; its cell is nil at the end.
	resume key
	budget int
	path   path
	buffer []byte
}

// Reset points the iterator at a memstore, or at none, and keeps its buffers.
func (it *Iterator) Reset(m *Memstore, o ReadOptions) {
	it.m, it.options, it.resume = m, o, key{}
	clear(it.path.nodes[:it.path.leaf+1])
	if cap(it.run.Data) > 4*runBytes {
		it.run.Data = nil
	}
}

// Seek implements cell.Source.
func (it *Iterator) Seek(target cell.Cell) (*cell.Run, int, error) {
	it.resume, it.budget = key{target, math.MaxUint64}, firstRunCells/2
	run, err := it.Next()
	return run, 0, err
}

// Next implements cell.Source.
func (it *Iterator) Next() (*cell.Run, error) {
	run := &it.run
	for run.Reset(); run.Len() == 0; it.fill() {
		if it.resume.cell == nil {
			return nil, nil
		}
		it.budget = min(2*it.budget, maxRunCells)
	}
	run.EndsRow = it.resume.cell == nil || !bytes.Equal(it.resume.cell.Row(), run.Cell(run.Len()-1).Row())
	run.Seal()
	return run, nil
}

// fill copies the visible among the next few cells into the run.
func (it *Iterator) fill() {
	m, run, o := it.m, &it.run, &it.options
	m.mu.RLock()
	defer m.mu.RUnlock()
	from := it.resume
	if it.resume = (key{}); m.root == nil {
		return
	}
	m.descend(&it.path, from)
	leaf, at := it.path.nodes[it.path.leaf], it.path.at[it.path.leaf]
	for left := it.budget; leaf != nil; leaf, at = leaf.next, 0 {
		var head uint32
		if o.Row != nil {
			head = leaf.head(o.Row)
		} else {
			m.prefetch(leaf.refs[at:min(int(leaf.count), at+left)])
		}
		for ; at < int(leaf.count); at, left = at+1, left-1 {
			if o.Row != nil && leaf.heads[at] != head {
				return
			}
			k := m.key(leaf.refs[at])
			if o.Row != nil && !bytes.Equal(k.cell.Row(), o.Row) {
				return
			}
			if left == 0 || len(run.Data) >= runBytes {
				it.resume = k
				return
			}
			if k.seq > o.ReadPoint {
				continue
			} else if k.seq <= o.ZeroSeqsTo {
				k.seq = 0
			}
			run.Data = append(run.Data, k.cell...)
			run.Add(k.seq)
		}
	}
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
