package hfile

import (
	"bytes"

	"github.com/minkedb/minke/internal/cell"
)

// SizeBetween returns the bytes on disk of the data blocks that may hold rows in
// [start, end). An empty bound is open. It reads only the index.
func (r *Reader) SizeBetween(start, end []byte) (int64, error) {
	var total int64
	err := r.blocksBetween(start, end, func(_ []byte, size int64) { total += size })
	return total, err
}

// blocksBetween calls visit with the separator's row and the size of each block that SizeBetween counts.
func (r *Reader) blocksBetween(start, end []byte, visit func(row []byte, size int64)) error {
	beforeEnd := func(row []byte) bool { return len(end) == 0 || bytes.Compare(row, end) < 0 }
	if r.root == nil || !beforeEnd(start) || bytes.Compare(start, r.info.LastRow) > 0 {
		return nil
	}
	it := Iterator{reader: r}
	err := it.descend(cell.FirstOnRow(nil, start))
	for more := err == nil; more; more, err = it.move(+1) {
		at := it.at()
		row := at.node.key(at.i).Row()
		if !beforeEnd(row) {
			break
		}
		visit(row, int64(at.node.slots[at.i].size))
	}
	return err
}

// Midpoint returns a row, perhaps a shortened one, that halves the bytes which
// SizeBetween counts as nearly as the blocks allow. The file has rows both in
// [start, row) and in [row, end). It returns nil if the range has fewer than two
// rows, or lies in one block.
func (r *Reader) Midpoint(start, end []byte) ([]byte, error) {
	first, last, err := r.rowsBetween(start, end)
	if err != nil || bytes.Compare(first, last) >= 0 {
		return nil, err
	}
	// The blocks from first to last, without those at the edges that hold neither.
	end = append(bytes.Clone(last), 0)
	total, err := r.SizeBetween(first, end)
	if err != nil {
		return nil, err
	}
	var middle []byte
	var before, blocks int64
	best := total
	err = r.blocksBetween(first, end, func(row []byte, size int64) {
		if off := max(2*before-total, total-2*before); off < best && bytes.Compare(row, first) > 0 {
			middle, best = row, off
		}
		before, blocks = before+size, blocks+1
	})
	if err != nil || blocks < 2 {
		return nil, err
	}
	if middle == nil {
		return last, nil // the first row reaches into the last block
	}
	return bytes.Clone(middle), nil
}

// rowsBetween returns the first row at or after start and the last before end, or two nils.
func (r *Reader) rowsBetween(start, end []byte) (first, last []byte, err error) {
	it := Iterator{reader: r}
	run, i, err := it.Seek(cell.FirstOnRow(nil, start))
	if run == nil {
		return nil, nil, err
	}
	first = bytes.Clone(run.Cell(i).Row())
	if len(end) == 0 {
		end = nil
	}
	last, err = it.RowBefore(end)
	return first, bytes.Clone(last), err
}
