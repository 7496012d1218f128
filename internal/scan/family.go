package scan

import (
	"bytes"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/filter"
)

// A Store is where one family's cells are at present.
type Store struct {
	// Sources come youngest first.
	Sources []cell.Source
	// FamilyMarkers is false if no source has a marker that reaches across columns.
	FamilyMarkers bool
}

// A family walks a store's cells under the rules.
type family struct {
	merge
	rules
	familyMarkers bool
	// draining says that only family markers count in what is left of the empty
	// qualifier. They lie among its versions, so no seek may pass over them.
	draining bool
	// drainTo, unless empty, is a hint in a later column, to seek once those are passed.
	drainTo []byte
	target  []byte
}

func (f *family) open(s Store) {
	f.attach(s.Sources)
	f.familyMarkers = s.FamilyMarkers
}

func (f *family) beginRow() {
	f.startRow()
	f.draining, f.drainTo = false, f.drainTo[:0]
}

// judgeTop returns the first of the row's cells that are left, with the rules' verdict.
func (f *family) judgeTop() (cell.Cell, uint64, filter.Verdict) {
	top := f.active[0]
	c, seq := top.cell, top.run.Seq(top.i)
	if f.draining {
		f.draining = len(c.Qualifier()) == 0 || len(f.drainTo) > 0 && cell.CompareInFamily(c, f.drainTo) < 0
		if f.draining && !c.Type().MasksFamily() {
			return c, seq, filter.Skip
		}
	}
	return c, seq, f.judge(c, seq)
}

// mayPassMarkers reports whether a seek from here could miss a family marker.
func (f *family) mayPassMarkers() bool {
	return f.familyMarkers && len(f.qualifier) == 0 && f.purpose != readingRaw
}

// follow moves past the top cell as a verdict other than Seek says.
func (f *family) follow(verdict filter.Verdict) {
	switch verdict {
	case filter.Include, filter.Skip:
		if f.draining && len(f.active[0].cell.Qualifier()) > 0 {
			f.seek(f.drainTo)
		} else {
			f.next()
		}
	case filter.IncludeAndNextRow, filter.NextRow:
		f.leave()
	default:
		f.nextColumn()
	}
}

func (f *family) nextColumn() {
	wanted, more := f.nextWanted()
	switch {
	case len(f.columns) > 0 && !more:
		f.leave()
	case f.purpose >= rewritingPart && len(f.qualifier) == 0:
		f.next() // As in HBase, every marker of the empty qualifier gets its own verdict.
	case f.mayPassMarkers():
		f.draining = true
		f.next()
	case more:
		f.target = cell.FirstOnColumn(f.target, f.row, f.schema.Name, wanted)
		f.seek(f.target)
	default:
		if !f.beforeOlderRun() {
			f.next()
		}
		if len(f.active) > 0 && bytes.Equal(f.active[0].cell.Qualifier(), f.qualifier) {
			f.target = cell.LastOnColumn(f.target, f.row, f.schema.Name, f.qualifier)
			f.seek(f.target)
		}
	}
}

// followHint moves from the top cell towards a filter's hint.
func (f *family) followHint(top, hint cell.Cell) {
	if hint == nil {
		f.next()
		return
	}
	rows := f.compare(hint.Row(), f.row)
	if rows > 0 {
		f.jump(hint.Row(), true)
		return
	}
	switch families := bytes.Compare(hint.Family(), f.schema.Name); {
	case rows < 0 || families < 0 || families == 0 && cell.CompareInFamily(hint, top) <= 0:
		f.next()
	case families > 0:
		f.leave()
	case f.mayPassMarkers():
		if f.draining = len(hint.Qualifier()) > 0; f.draining {
			f.drainTo = append(f.drainTo[:0], hint...)
		}
		f.next()
	default:
		f.seek(hint)
	}
}
