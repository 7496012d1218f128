// Package filtertest runs filters over cells in memory, and makes random ones, for tests.
//
// Invariant: a filter is called in the order that filter.Filter documents, and is shown
// copies that are wiped afterwards, so one that keeps bytes gives wrong answers.
package filtertest

import (
	"bytes"
	"slices"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/filter"
)

// A Scan says how to run a filter.
type Scan struct {
	Reversed bool
	// Seeks follows Hint and RowHint. Otherwise they are asked for and ignored.
	Seeks bool
	// Gates passes over the rows that the filter's Gate rejects.
	Gates bool
}

// A Result is what a Scan returned.
type Result struct {
	Cells []cell.Cell
	// Shown is how many cells the filter judged, and Rows how many keys.
	Shown, Rows int
	Err         error
}

type scanner struct {
	Scan
	Result
	filter   filter.Filter
	families [][]cell.Cell // the cells still ahead, in the scan's order
}

// Run scans all versions of the cells, which may come in any order.
func (s Scan) Run(f filter.Filter, cells []cell.Cell) Result {
	r := scanner{Scan: s, filter: f}
	cells = slices.SortedFunc(slices.Values(cells), func(a, b cell.Cell) int {
		if d := bytes.Compare(a.Family(), b.Family()); d != 0 {
			return d
		}
		return s.compare(a, b)
	})
	for i, c := range cells {
		if i == 0 || !bytes.Equal(c.Family(), cells[i-1].Family()) {
			r.families = append(r.families, nil)
		}
		r.families[len(r.families)-1] = append(r.families[len(r.families)-1], c)
	}
	for row := r.nextRow(); row != nil && !f.Done(); row = r.nextRow() {
		r.scanRow(row)
	}
	r.Err = f.Err()
	return r.Result
}

func (s Scan) compareRows(a, b []byte) int {
	if s.Reversed {
		return bytes.Compare(b, a)
	}
	return bytes.Compare(a, b)
}

func (s Scan) compare(a, b cell.Cell) int {
	if d := s.compareRows(a.Row(), b.Row()); d != 0 {
		return d
	}
	return cell.Compare(a, b)
}

func (r *scanner) nextRow() (row []byte) {
	for _, ahead := range r.families {
		if len(ahead) > 0 && (row == nil || r.compareRows(ahead[0].Row(), row) < 0) {
			row = ahead[0].Row()
		}
	}
	return row
}

func dropWhile(cells []cell.Cell, drop func(cell.Cell) bool) []cell.Cell {
	for len(cells) > 0 && drop(cells[0]) {
		cells = cells[1:]
	}
	return cells
}

// leave moves every family past the row, and on to the row "to" unless that is nil.
func (r *scanner) leave(row, to []byte) {
	for i, ahead := range r.families {
		r.families[i] = dropWhile(ahead, func(c cell.Cell) bool {
			return bytes.Equal(c.Row(), row) || to != nil && r.Seeks && r.compareRows(c.Row(), to) < 0
		})
	}
}

func (r *scanner) scanRow(row []byte) {
	if r.Gates && r.gateRejects(row) {
		r.leave(row, nil)
		return
	}
	f, key := r.filter, bytes.Clone(row)
	defer f.Reset()
	r.Rows++
	if f.SkipRow(key) {
		r.leave(row, f.RowHint(key))
		return
	}
	clear(key)
	var kept cell.List
	for i := range r.families {
		r.families[i] = r.scanFamily(r.families[i], row, &kept)
	}
	if f.Traits().JudgesRows {
		kept = f.FinishRow(kept)
	}
	if f.Err() == nil {
		r.Cells = slices.AppendSeq(r.Cells, kept.All)
	}
}

func (r *scanner) gateRejects(row []byte) bool {
	gate := filter.GateOf(r.filter)
	if gate == nil {
		return false
	}
	var versions []cell.Cell
	for _, c := range slices.Concat(r.families...) {
		if bytes.Equal(c.Row(), row) && bytes.Equal(c.Family(), gate.Family) && bytes.Equal(c.Qualifier(), gate.Qualifier) {
			versions = append(versions, c)
		}
	}
	return len(versions) == 0 && gate.RejectsMissing || len(versions) == 1 && gate.Rejects(versions[0].Value())
}

// scanFamily returns the cells that are left after the row. As in HBase, a family that
// finds the filter done is not read again, even if Reset revives the filter.
func (r *scanner) scanFamily(ahead []cell.Cell, row []byte, kept *cell.List) []cell.Cell {
	f := r.filter
	for len(ahead) > 0 && bytes.Equal(ahead[0].Row(), row) {
		if f.Done() {
			return nil
		}
		c, shown := ahead[0], slices.Clone(ahead[0])
		ahead = ahead[1:]
		r.Shown++
		verdict := f.Cell(shown)
		switch {
		case verdict.Includes() && f.Traits().Transforms:
			*kept = append(*kept, f.Transform(shown)...)
		case verdict.Includes():
			*kept = append(*kept, c...)
		}
		switch verdict {
		case filter.IncludeAndNextColumn, filter.NextColumn:
			ahead = dropWhile(ahead, func(next cell.Cell) bool { return bytes.Equal(next.Column(), c.Column()) })
		case filter.IncludeAndNextRow, filter.NextRow:
			ahead = dropWhile(ahead, func(next cell.Cell) bool { return bytes.Equal(next.Row(), row) })
		case filter.Seek:
			if key := f.Hint(shown); key != nil && r.Seeks {
				ahead = dropWhile(ahead, func(next cell.Cell) bool { return r.compare(next, key) < 0 })
			}
		}
		if clear(shown); f.Done() {
			return nil
		}
	}
	return ahead
}
