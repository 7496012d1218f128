package hfile

import "github.com/minkedb/minke/internal/cell"

// Cached reports whether the block in which a row starts is in the cache. It reads
// nothing, and does not count as a use.
func (r *Reader) Cached(row []byte) bool {
	n := r.root
	for level := 0; n != nil; level++ {
		b := n.slots[n.find(row, nil)].block.Load()
		if b == nil || level == r.levels-1 {
			return b != nil
		}
		n = b.node
	}
	return false
}

// Warm reads into the cache each data block for whose separator's row wanted is
// true. It tells pace of the bytes of each, and stops at its error.
func (r *Reader) Warm(o ReadOptions, wanted func(row []byte) bool, pace func(bytes int64) error) error {
	if r.root == nil {
		return nil
	}
	var it Iterator
	o.Cache = true
	it.Reset(r, o)
	err := it.descend(cell.FirstOnRow(nil, nil))
	for more := true; more && err == nil; {
		if at := it.at(); wanted(at.node.key(at.i).Row()) {
			if err = it.load(nil); err == nil {
				err = pace(int64(at.node.slots[at.i].size))
			}
		}
		if err == nil {
			more, err = it.move(+1)
		}
	}
	return err
}
