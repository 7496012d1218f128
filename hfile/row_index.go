package hfile

import (
	"bytes"
	"sort"

	"github.com/minkedb/minke/internal/cell"
)

// ROW_INDEX_V1 is the plain layout, followed by where each row starts.

func appendRowIndex(dst, body []byte, tags bool) []byte {
	dst = append(dst, body...)
	countAt := len(dst)
	dst = append(dst, 0, 0, 0, 0)
	var c plainCell
	var row []byte
	for at := 0; at < len(body); row = c.row() {
		if at = c.read(body, at, tags); c.at == 0 || !bytes.Equal(row, c.row()) {
			dst = be.AppendUint32(dst, uint32(c.at))
		}
	}
	be.PutUint32(dst[countAt:], uint32((len(dst)-countAt)/4-1))
	return be.AppendUint32(dst, uint32(len(body)))
}

// A rowIndex is a block's plain cells and the offsets of its rows among them.
type rowIndex struct{ cells, starts []byte }

// row returns the cells of row i, or nil if the offsets are wrong.
func (x rowIndex) row(i int) []byte {
	from, to := int(be.Uint32(x.starts[4*i:])), len(x.cells)
	if 4*i+4 < len(x.starts) {
		to = int(be.Uint32(x.starts[4*i+4:]))
	}
	if from+lengthsSize > to || to > len(x.cells) || i == 0 && from != 0 {
		return nil
	}
	return x.cells[from:to]
}

// decodeRowIndex is as for decodePlain.
func decodeRowIndex(run *cell.Run, body []byte, l layout, only []byte) error {
	malformed := func() error { return corrupt("its index of rows does not match its cells") }
	if len(body) < 4 {
		return malformed()
	}
	f := fieldReader{rest: body[:len(body)-4]}
	x := rowIndex{cells: f.bytes(int64(be.Uint32(body[len(body)-4:])))}
	x.starts = f.bytes(4 * f.number(4))
	from, to := 0, len(x.starts)/4
	if only != nil {
		from = sort.Search(to, func(i int) bool {
			cells := x.row(i)
			if !f.require(cells != nil) {
				return true
			}
			row, ok := keyRow(cells[lengthsSize:])
			return !f.require(ok) || bytes.Compare(row, only) >= 0
		})
		to = min(to, from+1)
	}
	if f.short || len(f.rest) > 0 {
		return malformed()
	}
	for i := from; i < to; i++ {
		cells, before := x.row(i), run.Len()
		if err := decodePlain(run, cells, l, only); err != nil {
			return err
		}
		if cells == nil || only == nil && (len(run.Rows) != i+1 || int(run.Rows[i].Cell) != before) {
			return malformed()
		}
	}
	return nil
}
