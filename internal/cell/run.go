package cell

import (
	"bytes"
	"math"
	"math/bits"
	"slices"
	"sort"
)

// A Source yields one family's cells, in Compare order, to one goroutine. Cells
// with equal keys come newest first.
//
// The source owns each Run and may reuse it on its following call, unless the Run
// is Shared. After an error it must not be used again.
type Source interface {
	// Seek returns the run that holds the first cell at or after key, and that
	// cell's index in it. It may move in either direction. Past the last cell it
	// returns nil.
	Seek(key Cell) (*Run, int, error)
	// Next returns the run after the one returned last, or nil at the end. It is
	// legal only after a Seek or Next that returned a run.
	Next() (*Run, error)
	// RowBefore returns the last row that sorts before row, or nil if there is
	// none. A nil row stands after all others. The bytes last until the following
	// call, which must not be Next.
	RowBefore(row []byte) ([]byte, error)
}

// A Run is a stretch of consecutive cells with the tables that make searching it
// quick: a decoded block of a file, or a piece of a memstore. Readers work on
// whole Runs so that they pay for a dynamic call per stretch, not per cell.
//
// To build one: Reset; for each cell, append it to Data and call Add; then Seal.
// A Run that a Source returns is sealed and holds at least one cell.
type Run struct {
	// Data holds the cells end to end.
	Data []byte
	// Rows has an entry for each row, and a last one that marks the end.
	Rows []RowStart
	// Offsets has the start of each cell in Data, and a last entry that marks the end.
	Offsets []uint32
	// Seqs has each cell's sequence number, or is empty if all are zero.
	Seqs []uint64
	// MinTime and MaxTime are the least and greatest timestamp.
	MinTime, MaxTime int64
	// Plain says that all cells are puts without tags, one for each column.
	Plain bool
	// EndsRow says that the next run is known to start another row.
	EndsRow bool
	// MidColumn says that the source is known to have more of the last column.
	MidColumn bool
	// Shared says that the run never changes, so its bytes may be kept at will.
	Shared bool

	unsorted  bool
	prefixLen int // bytes that all rows start with
}

const rowStartSize = 12

// A RowStart locates a row's first cell in a Run.
type RowStart struct {
	Cell   uint32 // its index
	Offset uint32 // its place in Data
	head   uint32 // the row's first bytes after the run's common prefix
}

// Reset empties the run and keeps its memory.
func (r *Run) Reset() {
	*r = Run{
		Data: r.Data[:0], Rows: r.Rows[:0], Offsets: append(r.Offsets[:0], 0), Seqs: r.Seqs[:0],
		MinTime: math.MaxInt64, MaxTime: math.MinInt64, Plain: true,
	}
}

// Add takes in the cell that was just appended to Data.
func (r *Run) Add(seq uint64) {
	i := len(r.Offsets) - 1
	start := r.Offsets[i]
	c := Cell(r.Data[start:])
	r.Offsets = append(r.Offsets, uint32(len(r.Data)))
	if i == 0 {
		r.Rows = append(r.Rows, RowStart{})
	} else {
		order, sameRow, sameColumn := compareNeighbours(r.Data[r.Offsets[i-1]:start], c)
		if !sameRow {
			r.Rows = append(r.Rows, RowStart{Cell: uint32(i), Offset: start})
		} else if sameColumn {
			r.Plain = false
		}
		if order > 0 {
			r.unsorted = true
		}
	}
	if c.Type() != Put || c.HasTags() {
		r.Plain = false
	}
	timestamp := c.Timestamp()
	r.MinTime, r.MaxTime = min(r.MinTime, timestamp), max(r.MaxTime, timestamp)
	if seq != 0 || len(r.Seqs) > 0 {
		for len(r.Seqs) < i {
			r.Seqs = append(r.Seqs, 0)
		}
		r.Seqs = append(r.Seqs, seq)
	}
}

// Sorted reports whether the cells were added in Compare order, as searching needs.
func (r *Run) Sorted() bool { return !r.unsorted }

// CompareNeighbours returns a number with the sign of Compare(a, b), and whether
// the rows are equal. It is quicker than Compare where they mostly are.
func CompareNeighbours(a, b Cell) (order int, sameRow bool) {
	order, sameRow, _ = compareNeighbours(a, b)
	return order, sameRow
}

func compareNeighbours(a, b Cell) (order int, sameRow, sameColumn bool) {
	x, y := a.Column(), b.Column()
	// Whole words may be read past the end of a column, as the timestamp follows it.
	limit, shared := min(len(x), len(y)), 0
	for wordsX, wordsY := x[:limit+8], y[:limit+8]; shared < limit; shared += 8 {
		if diff := be.Uint64(wordsX[shared:]) ^ be.Uint64(wordsY[shared:]); diff != 0 {
			shared += bits.LeadingZeros64(diff) / 8
			break
		}
	}
	rowEnd := 2 + int(be.Uint16(y))
	switch {
	case shared < rowEnd:
		return bytes.Compare(a.Row(), b.Row()), false, false
	case shared == rowEnd: // the families differ in length
		return Compare(a, b), true, false
	case shared < limit:
		return int(x[shared]) - int(y[shared]), true, false
	case len(x) != len(y):
		return len(x) - len(y), true, false
	}
	return CompareInFamily(a, b), true, true
}

// Seal finishes the tables.
func (r *Run) Seal() {
	if rows := len(r.Rows); rows > 1 {
		r.prefixLen = CommonPrefix(r.Row(0), r.Row(rows-1))
		for i := range r.Rows {
			r.Rows[i].head = r.headOf(r.Row(i))
		}
	}
	r.Rows = append(r.Rows, RowStart{Cell: uint32(r.Len()), Offset: uint32(len(r.Data))})
}

// Share returns a Shared copy of a sealed run, in memory of just the right size.
func (r *Run) Share() *Run {
	shared := *r
	shared.Data, shared.Rows, shared.Offsets = slices.Clone(r.Data), slices.Clone(r.Rows), slices.Clone(r.Offsets)
	shared.Seqs, shared.Shared = append([]uint64(nil), r.Seqs...), true
	return &shared
}

// Size returns the bytes of memory that the run holds.
func (r *Run) Size() int {
	const header = 128
	return header + cap(r.Data) + rowStartSize*cap(r.Rows) + 4*cap(r.Offsets) + 8*cap(r.Seqs)
}

// Len returns the number of cells.
func (r *Run) Len() int { return len(r.Offsets) - 1 }

// RowCount returns the number of rows in a sealed run.
func (r *Run) RowCount() int { return len(r.Rows) - 1 }

// Cell returns cell i.
func (r *Run) Cell(i int) Cell { return r.Data[r.Offsets[i]:r.Offsets[i+1]] }

// Seq returns the sequence number of cell i.
func (r *Run) Seq(i int) uint64 {
	if len(r.Seqs) == 0 {
		return 0
	}
	return r.Seqs[i]
}

// Row returns the key of row i.
func (r *Run) Row(i int) []byte { return Cell(r.Data[r.Rows[i].Offset:]).Row() }

// RowOf returns the index of the row that holds cell i.
func (r *Run) RowOf(i int) int {
	low, high := 0, r.RowCount()
	for high-low > 1 {
		if middle := (low + high) / 2; int(r.Rows[middle].Cell) <= i {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}

// A table of up to this many rows is counted through, not halved: its cache lines
// then arrive together instead of one after another.
const shortTable = 64

// firstWithHead returns the first row whose head is not lower. The heads decide without
// touching Data, where each look is a cache miss.
func (r *Run) firstWithHead(head uint32) int {
	low, high := 0, r.RowCount()
	for high-low > shortTable {
		if middle := (low + high) / 2; r.Rows[middle].head < head {
			low = middle + 1
		} else {
			high = middle
		}
	}
	for _, start := range r.Rows[low:high] {
		low += int((uint64(start.head) - uint64(head)) >> 63)
	}
	return low
}

func (r *Run) headOf(row []byte) uint32 { return uint32(Head(row, r.prefixLen) >> 32) }

// SearchRow returns the index of the first row at or after row, which is RowCount
// if there is none, and whether it equals row.
func (r *Run) SearchRow(row []byte) (int, bool) {
	count := r.RowCount()
	low, high := 0, count
	if count > 1 {
		head := r.headOf(row)
		low = r.firstWithHead(head)
		high = low
		r.prefetchRow(min(low, count-1))
		for high < count && r.Rows[high].head == head {
			high++
		}
		// They are right only for a row that starts with the common prefix.
		if prefix := r.Row(min(low, count-1))[:r.prefixLen]; !bytes.HasPrefix(row, prefix) {
			if bytes.Compare(row, prefix) < 0 {
				return 0, false
			}
			return count, false
		}
	}
	for low < high {
		middle := (low + high) / 2
		switch d := bytes.Compare(r.Row(middle), row); {
		case d == 0:
			return middle, true
		case d < 0:
			low = middle + 1
		default:
			high = middle
		}
	}
	return low, false
}

// Search returns the index of the first cell at or after key, or Len if there is none.
func (r *Run) Search(key Cell) int {
	row, found := r.SearchRow(key.Row())
	first := int(r.Rows[row].Cell)
	if !found || len(key.Family()) == 0 {
		return first
	}
	return first + sort.Search(int(r.Rows[row+1].Cell)-first, func(i int) bool { return Compare(r.Cell(first+i), key) >= 0 })
}

// Head returns the eight bytes of row that follow the first skip, padded with
// zeros. Among rows that share those first bytes, a lower head means a lower row.
func Head(row []byte, skip int) uint64 {
	rest := len(row) - skip
	switch {
	case rest >= 8:
		return be.Uint64(row[skip:])
	case rest <= 0:
		return 0
	case len(row) >= 8:
		return be.Uint64(row[len(row)-8:]) << (8 * (8 - rest))
	}
	var padded [8]byte
	copy(padded[:], row[skip:])
	return be.Uint64(padded[:])
}

// CommonPrefix returns how many bytes a and b share at their start.
func CommonPrefix(a, b []byte) int {
	n, limit := 0, min(len(a), len(b))
	for n+8 <= limit && be.Uint64(a[n:]) == be.Uint64(b[n:]) {
		n += 8
	}
	for n < limit && a[n] == b[n] {
		n++
	}
	return n
}
