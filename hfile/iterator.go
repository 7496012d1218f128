package hfile

import (
	"bytes"
	"io"

	"github.com/minkedb/minke/internal/cell"
)

// ReadOptions say how an Iterator reads. Index and bloom blocks are cached whatever they say.
type ReadOptions struct {
	// Cache keeps the data blocks that had to be read. With Row, a full cache takes only those that are read again soon.
	Cache bool
	// InMemory has them evicted last.
	InMemory bool
	// Row, if not nil, is the only row that matters: the iterator may leave out any
	// other. Its bytes must not change until the next Reset.
	Row []byte
	// From, if not nil, is the same file opened another way, to read data blocks from.
	From io.ReaderAt
	// Recycler, if not nil, is told of compressed blocks, which are then never taken from the cache.
	Recycler *Recycler
}

// An Iterator is a cell.Source over one file, with a run for each data block. Its
// zero value is ready for Reset.
type Iterator struct {
	reader  *Reader
	options ReadOptions
	// rowPassed says that the bloom filter has been asked for options.Row and let it through.
	rowPassed bool

	// run is the block of slot as it was loaded last, or nil if that held nothing wanted.
	slot *slot
	run  *cell.Run
	// path leads from the root to the current data block.
	path [maxLevels]step

	key cell.Cell
	// window is nil until a block has to be read.
	window *window
}

// A step is an entry of an index node.
type step struct {
	node *node
	i    int
}

var _ cell.Source = (*Iterator)(nil)

// Reset points the iterator at r, before any Seek. A nil r lets go of the reader and its
// blocks. The runs so far that are not Shared may at once be overwritten by other iterators.
func (it *Iterator) Reset(r *Reader, o ReadOptions) {
	if it.reader != nil {
		clear(it.path[:it.reader.levels])
	}
	it.reader, it.options, it.rowPassed, it.slot, it.run = r, o, false, nil, nil
	if it.window != nil {
		it.window.release()
		it.window = nil
	}
}

// Seek implements cell.Source.
func (it *Iterator) Seek(key cell.Cell) (*cell.Run, int, error) {
	r := it.reader
	if r.root == nil {
		return nil, 0, nil
	}
	if only := it.options.Row; only != nil {
		if d := bytes.Compare(key.Row(), only); d > 0 {
			return nil, 0, nil
		} else if d < 0 {
			it.key = cell.FirstOnRow(it.key, only)
			key = it.key
		}
	}
	if err := it.descend(key); err != nil {
		return nil, 0, err
	}
	if !it.loadCached() {
		if cell.Compare(key, r.lastKey) > 0 {
			return nil, 0, nil
		}
		// The key may lie in the run that is about to be overwritten.
		it.key = cell.AppendParts(it.key[:0], key.Key(), nil, nil)
		key = it.key
		if err := it.read(it.options.Row); err != nil {
			return nil, 0, err
		}
	}
	if run := it.run; run != nil {
		if i := run.Search(key); i < run.Len() {
			return run, i, nil
		}
	}
	run, err := it.Next()
	return run, 0, err
}

// Next implements cell.Source.
func (it *Iterator) Next() (*cell.Run, error) {
	for only := it.options.Row; ; {
		if only != nil && it.endsRow(only) {
			return nil, nil
		}
		if moved, err := it.move(+1); !moved {
			return nil, err
		}
		if err := it.load(only); err != nil {
			return nil, err
		}
		if it.run != nil {
			return it.run, nil
		}
	}
}

// RowBefore implements cell.Source.
func (it *Iterator) RowBefore(row []byte) ([]byte, error) {
	r := it.reader
	if r.root == nil || row != nil && bytes.Compare(row, r.info.FirstRow) <= 0 {
		return nil, nil
	}
	if row == nil || bytes.Compare(row, r.info.LastRow) > 0 {
		return r.info.LastRow, nil
	}
	// The row may lie in the run that is about to be overwritten.
	it.key = cell.FirstOnRow(it.key, row)
	row = it.key.Row()
	if err := it.descend(it.key); err != nil {
		return nil, err
	}
	if it.options.Row != nil {
		it.slot = nil // its run may have only that row
	}
	for {
		if at := it.at(); bytes.Compare(at.node.key(at.i).Row(), row) < 0 {
			if err := it.load(nil); err != nil {
				return nil, err
			}
			if i, _ := it.run.SearchRow(row); i > 0 {
				return it.run.Row(i - 1), nil
			}
		}
		if moved, err := it.move(-1); !moved {
			return nil, err
		}
	}
}

// at returns the entry of the current data block.
func (it *Iterator) at() step { return it.path[it.reader.levels-1] }

// descend goes to the block where key belongs.
func (it *Iterator) descend(key cell.Cell) error {
	n, row := it.reader.root, key.Row()
	for level := 0; ; level++ {
		it.path[level] = step{n, n.find(row, key)}
		if level == it.reader.levels-1 {
			return nil
		}
		var err error
		if n, err = it.child(level); err != nil {
			return err
		}
	}
}

// move goes one block on (+1) or back (-1), and reports whether there was one.
func (it *Iterator) move(by int) (bool, error) {
	level := it.reader.levels - 1
	for ; level >= 0; level-- {
		if at := &it.path[level]; at.i+by >= 0 && at.i+by <= at.node.last() {
			at.i += by
			break
		}
	}
	if level < 0 {
		return false, nil
	}
	for ; level < it.reader.levels-1; level++ {
		n, err := it.child(level)
		if err != nil {
			return false, err
		}
		it.path[level+1] = step{n, 0}
		if by < 0 {
			it.path[level+1].i = n.last()
		}
	}
	return true, nil
}

// nextKey returns the separator that follows the path's entry at a level, or nil
// at the end of the file.
func (it *Iterator) nextKey(level int) cell.Cell {
	for ; level >= 0; level-- {
		if at := it.path[level]; at.i < at.node.last() {
			return at.node.key(at.i + 1)
		}
	}
	return nil
}

// endsRow reports whether the index proves that no later block has a cell of row.
func (it *Iterator) endsRow(row []byte) bool {
	next := it.nextKey(it.reader.levels - 1)
	return next == nil || bytes.Compare(next.Row(), row) > 0
}

// checkBounds checks that keys from first to last belong under the path's entry at a level.
func (it *Iterator) checkBounds(level int, first, last cell.Cell) error {
	at, next := it.path[level], it.nextKey(level)
	if next == nil {
		next = it.reader.lastKey
	}
	if cell.Compare(first, at.node.key(at.i)) < 0 || cell.Compare(last, next) > 0 {
		return corrupt("its keys lie outside the range that the index gives it")
	}
	return nil
}

// child returns the node that the path's entry at a level leads to.
func (it *Iterator) child(level int) (*node, error) {
	r, at := it.reader, it.path[level]
	s := &at.node.slots[at.i]
	if b := s.get(); b != nil {
		return b.node, nil
	}
	k := intermediateIndex
	if level == r.levels-2 {
		k = leafIndex
	}
	body, err := r.readAlone(s.extent, k)
	var n *node
	if err == nil {
		n, err = parseIndex(body, s.offset)
	}
	if err == nil {
		err = it.checkBounds(level, n.key(0), n.key(n.last()))
	}
	if err != nil {
		return nil, r.blockError(s.offset, err)
	}
	n.cached = &block{node: n}
	return r.keep(at.node, at.i, n.cached, false).node, nil
}

// load sets run to the current block, or at least to its cells of the row only.
func (it *Iterator) load(only []byte) error {
	if it.loadCached() {
		return nil
	}
	return it.read(only)
}

// loadCached is load for a block that is in memory, and reports whether it was.
func (it *Iterator) loadCached() bool {
	at := it.at()
	s := &at.node.slots[at.i]
	if s != it.slot {
		if it.options.Recycler.serves(it.reader) {
			return false
		}
		b := s.get()
		if b == nil {
			return false
		}
		it.slot, it.run = s, &b.run
	}
	return true
}

// read is load for a block that is not in memory.
func (it *Iterator) read(only []byte) error {
	r, at := it.reader, it.at()
	s := &at.node.slots[at.i]
	it.slot, it.run = nil, nil
	if only != nil && !it.rowPassed {
		var err error
		if it.rowPassed, err = r.MayContainRow(only); !it.rowPassed {
			return err
		}
	}
	keep := it.options.Cache && r.cache != nil && (only == nil || it.options.InMemory || r.cache.admits(s))
	if keep {
		only = nil
	}
	if err := it.decode(s.extent, only); err != nil {
		return r.blockError(s.offset, err)
	}
	it.slot = s
	if keep {
		it.run = &r.keep(at.node, at.i, newDataBlock(&it.window.run), it.options.InMemory).run
	} else if it.window.run.Len() > 0 {
		it.run = &it.window.run
	}
	return nil
}

// decode reads the current block, which lies at e, into the window's run.
func (it *Iterator) decode(e extent, only []byte) error {
	if it.window == nil {
		it.window = takeWindow(it.options.From)
	}
	r, run := it.reader, &it.window.run
	raw, err := it.window.read(r, e)
	if err != nil {
		return err
	}
	body, err := openBlock(raw, magics[r.layout.blockKind()], r.format.Compression, &it.window.plain)
	if err != nil {
		return err
	}
	if recycler := it.options.Recycler; recycler.serves(r) {
		recycler.note(r.format.Compression, raw, body)
	}
	run.Reset()
	if err := r.layout.decode(run, body, only, &it.window.delta); err != nil {
		return err
	}
	switch {
	case !run.Sorted():
		return corrupt("its cells are out of order")
	case run.Len() == 0 && only == nil:
		return corrupt("it holds no cells")
	case run.Len() == 0:
		return nil
	}
	run.Seal()
	last := run.Cell(run.Len() - 1)
	run.EndsRow = it.endsRow(last.Row())
	return it.checkBounds(r.levels-1, run.Cell(0), last)
}
