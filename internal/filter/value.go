package filter

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/minkedb/minke/internal/cell"
)

// A Column names a family and a qualifier.
type Column struct{ Family, Qualifier []byte }

func (k *Column) holds(c cell.Cell) bool {
	return bytes.Equal(c.Qualifier(), k.Qualifier) && bytes.Equal(c.Family(), k.Family)
}

// A RowCondition keeps or drops a whole row by the value of one column.
type RowCondition struct {
	Column
	Test Test
	// DropIfMissing drops a row in which the column is not seen.
	DropIfMissing bool
	// LatestOnly tests only the newest version. Otherwise any may pass.
	LatestOnly bool
	// Exclude leaves the column itself out of the row.
	Exclude bool
}

// SingleColumnValue is SingleColumnValueFilter and SingleColumnValueExcludeFilter.
// As in HBase, it fails on meeting its column if the operator is NoOp.
func SingleColumnValue(condition RowCondition) Node {
	if condition.Test.accepted == 0 {
		condition.Test = NewTest(Equal, &refusing{reason: "SingleColumnValueFilter cannot compare with NO_OP"})
	}
	return &singleColumnValue{RowCondition: condition}
}

type singleColumnValue struct {
	pass
	RowCondition
	found, matched bool
}

func (f *singleColumnValue) nature() nature {
	is := judgesCells | judgesRows | resets | watchesCells | f.Test.nature()
	if f.Exclude {
		is |= trims
	}
	return is
}

func (f *singleColumnValue) essential(family []byte) bool {
	return !f.DropIfMissing || bytes.Equal(family, f.Family)
}

func (f *singleColumnValue) judge(c cell.Cell) Verdict {
	switch {
	case f.matched:
		return Include
	case f.found && f.LatestOnly:
		return NextRow
	case !f.holds(c):
		return Include
	}
	f.found, f.matched = true, f.Test.passes(c.Value())
	return includeIf(f.matched || !f.LatestOnly, NextRow)
}

func (f *singleColumnValue) trim(row cell.List) cell.List {
	if !f.Exclude {
		return row
	}
	return retain(row, func(c cell.Cell) bool { return !f.holds(c) })
}

func (f *singleColumnValue) veto() bool { return !f.matched && (f.found || f.DropIfMissing) }
func (f *singleColumnValue) reset()     { f.found, f.matched = false, false }
func (f *singleColumnValue) err() error { return f.Test.err() }

func (f *singleColumnValue) gate() *Gate {
	return &Gate{
		Family: f.Family, Qualifier: f.Qualifier, RejectsMissing: f.DropIfMissing,
		Rejects: func(value []byte) bool { return !f.Test.passes(value) && f.Test.err() == nil },
	}
}

// ColumnValue is ColumnValueFilter: it keeps the cells of one column that pass the test.
func ColumnValue(column Column, test Test) Node { return &columnValue{Column: column, test: test} }

type columnValue struct {
	pass
	Column
	test  Test
	found bool
}

func (f *columnValue) nature() nature               { return cellPicker | resets | watchesCells | f.test.nature() }
func (f *columnValue) essential(family []byte) bool { return bytes.Equal(family, f.Family) }
func (f *columnValue) reset()                       { f.found = false }
func (f *columnValue) err() error                   { return f.test.err() }

func (f *columnValue) judge(c cell.Cell) Verdict {
	switch {
	case f.holds(c):
		f.found = true
		return includeIf(f.test.passes(c.Value()), Skip)
	case f.found:
		return NextRow
	}
	return NextColumn
}

// DependentColumn is DependentColumnFilter: it keeps the cells that share a timestamp
// with a version of the reference column that passes the test, which may be nil.
func DependentColumn(reference Column, test *Test, dropReference bool) Node {
	if test == nil {
		test = new(NewTest(GreaterOrEqual, Binary(nil))) // true of every value
	}
	return &dependentColumn{Column: reference, test: *test, dropReference: dropReference}
}

type dependentColumn struct {
	pass
	Column
	test          Test
	dropReference bool
	stamps        []int64 // descending, as versions come
}

func (f *dependentColumn) nature() nature {
	return cellPicker | trims | judgesRows | resets | watchesCells | f.test.nature()
}
func (f *dependentColumn) reset()     { f.stamps = f.stamps[:0] }
func (f *dependentColumn) err() error { return f.test.err() }

func (f *dependentColumn) judge(c cell.Cell) Verdict {
	if !f.holds(c) {
		return Include
	}
	if !f.test.passes(c.Value()) {
		return Skip
	}
	f.stamps = append(f.stamps, c.Timestamp())
	return includeIf(!f.dropReference, Skip)
}

func (f *dependentColumn) trim(row cell.List) cell.List {
	return retain(row, func(c cell.Cell) bool {
		_, found := slices.BinarySearchFunc(f.stamps, c.Timestamp(), func(a, b int64) int { return cmp.Compare(b, a) })
		return found
	})
}

// KeyOnly is KeyOnlyFilter: it strips each cell of its tags and its value, or puts
// the value's length in four bytes in the value's place.
func KeyOnly(lengthAsValue bool) Node { return &keyOnly{lengthAsValue: lengthAsValue} }

type keyOnly struct {
	pass
	lengthAsValue bool
	stripped      cell.Cell
}

func (f *keyOnly) nature() nature { return transforms }

func (f *keyOnly) transform(c cell.Cell) cell.Cell {
	var length []byte
	if f.lengthAsValue {
		length = binary.BigEndian.AppendUint32(make([]byte, 0, 4), uint32(len(c.Value())))
	}
	f.stripped = cell.AppendParts(f.stripped[:0], c.Key(), length, nil)
	return f.stripped
}
