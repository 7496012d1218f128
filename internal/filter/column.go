package filter

import (
	"bytes"
	"slices"

	"github.com/minkedb/minke/internal/cell"
)

// cellPicker is the nature of nodes that keep some cells of a row.
const cellPicker = judgesCells | picksCells

// Family is FamilyFilter: it keeps the cells whose family passes the test.
func Family(test Test) Node { return &partTest{test: test, part: cell.Cell.Family, failure: NextRow} }

// Qualifier is QualifierFilter: it keeps the cells whose qualifier passes the test.
func Qualifier(test Test) Node {
	return &partTest{test: test, part: cell.Cell.Qualifier, failure: Skip}
}

// Value is ValueFilter: it keeps the cells whose value passes the test.
func Value(test Test) Node { return &partTest{test: test, part: cell.Cell.Value, failure: Skip} }

type partTest struct {
	pass
	test    Test
	part    func(cell.Cell) []byte
	failure Verdict
}

func (f *partTest) nature() nature { return cellPicker | f.test.nature() }
func (f *partTest) err() error     { return f.test.err() }

func (f *partTest) judge(c cell.Cell) Verdict { return includeIf(f.test.passes(f.part(c)), f.failure) }

// columnSeeker is pass for nodes that seek to a qualifier within the row.
type columnSeeker struct {
	pass
	target []byte
	key    cell.Cell
}

func (f *columnSeeker) nature() nature { return cellPicker | hinting }

func (f *columnSeeker) hint(c cell.Cell) cell.Cell {
	f.key = cell.FirstOnColumn(f.key, c.Row(), c.Family(), f.target)
	return f.key
}

// ColumnPrefixes is ColumnPrefixFilter and MultipleColumnPrefixFilter: it keeps the
// cells whose qualifier starts with a prefix, or all if none is given.
func ColumnPrefixes(prefixes ...[]byte) (Node, error) {
	slices.SortFunc(prefixes, bytes.Compare)
	for i := 1; i < len(prefixes); i++ {
		if bytes.Equal(prefixes[i-1], prefixes[i]) {
			return nil, invalid("the prefix %s is given twice", cell.Escape(prefixes[i]))
		}
	}
	if len(prefixes) == 0 {
		prefixes = [][]byte{nil}
	}
	// Only the last prefix at or before a qualifier is tried, so "ab" must not hide "a".
	shortest := [][]byte{prefixes[0]}
	for _, prefix := range prefixes[1:] {
		if !bytes.HasPrefix(prefix, shortest[len(shortest)-1]) {
			shortest = append(shortest, prefix)
		}
	}
	return &columnPrefixes{prefixes: shortest}, nil
}

type columnPrefixes struct {
	columnSeeker
	prefixes [][]byte
}

func (f *columnPrefixes) judge(c cell.Cell) Verdict {
	qualifier := c.Qualifier()
	next, found := slices.BinarySearchFunc(f.prefixes, qualifier, bytes.Compare)
	switch {
	case found || next > 0 && bytes.HasPrefix(qualifier, f.prefixes[next-1]):
		return Include
	case next == len(f.prefixes):
		return NextRow
	}
	f.target = f.prefixes[next]
	return Seek
}

// ColumnRange is ColumnRangeFilter: it keeps the cells whose qualifier is in the range.
func ColumnRange(r Range) Node { return &columnRange{columnSeeker{target: r.Start}, r} }

type columnRange struct {
	columnSeeker
	bounds Range
}

func (f *columnRange) judge(c cell.Cell) Verdict {
	place := f.bounds.place(c.Qualifier())
	switch {
	case place >= 0:
		return includeIf(place == 0, NextRow)
	case bytes.Equal(c.Qualifier(), f.target):
		return NextColumn
	}
	return Seek
}

// ColumnPagination is ColumnPaginationFilter: it keeps one version each of limit
// columns in a row. They start at the qualifier from or, if that is nil, after offset
// columns.
func ColumnPagination(limit, offset int32, from []byte) (Node, error) {
	if from != nil {
		offset = 0
	}
	if limit < 0 || offset < 0 {
		return nil, invalid("the limit %d and the offset %d may not be negative", limit, offset)
	}
	return &columnPage{columnSeeker: columnSeeker{target: from}, start: int64(offset), end: int64(offset) + int64(limit)}, nil
}

type columnPage struct {
	columnSeeker
	start, end, seen int64
}

func (f *columnPage) nature() nature { return cellPicker | resets | watchesCells }
func (f *columnPage) reset()         { f.seen = 0 }

func (f *columnPage) judge(c cell.Cell) Verdict {
	switch {
	case f.seen >= f.end:
		return NextRow
	case f.seen == 0 && bytes.Compare(c.Qualifier(), f.target) < 0:
		return Seek
	}
	if f.seen++; f.seen <= f.start {
		return NextColumn
	}
	return IncludeAndNextColumn
}

// ColumnCount is ColumnCountGetFilter: it keeps one version each of a row's first
// limit columns. From the next column until the row's end, it is done.
func ColumnCount(limit int32) (Node, error) {
	if limit < 0 {
		return nil, invalid("the limit %d is negative", limit)
	}
	return &columnCount{limit: int64(limit)}, nil
}

type columnCount struct {
	pass
	limit, seen int64
}

func (f *columnCount) nature() nature {
	return cellPicker | finishes | resets | watchesCells | remembers
}
func (f *columnCount) done() bool { return f.seen > f.limit }
func (f *columnCount) reset()     { f.seen = 0 }

func (f *columnCount) judge(cell.Cell) Verdict {
	if f.seen++; f.done() {
		return NextColumn
	}
	return IncludeAndNextColumn
}

// FirstKeyOnly is FirstKeyOnlyFilter: it keeps a row's first cell.
func FirstKeyOnly() Node { return &firstKey{} }

type firstKey struct {
	pass
	found bool
}

func (f *firstKey) nature() nature { return cellPicker | resets | watchesCells }
func (f *firstKey) reset()         { f.found = false }

func (f *firstKey) judge(cell.Cell) Verdict {
	if f.found {
		return NextRow
	}
	f.found = true
	return Include
}

// UpToQualifier is FirstKeyValueMatchingQualifiersFilter: it keeps a row's cells up
// to and including the first with one of the qualifiers.
func UpToQualifier(qualifiers [][]byte) Node {
	slices.SortFunc(qualifiers, bytes.Compare)
	return &upToQualifier{qualifiers: qualifiers}
}

type upToQualifier struct {
	firstKey
	qualifiers [][]byte
}

func (f *upToQualifier) judge(c cell.Cell) Verdict {
	if f.found {
		return NextRow
	}
	_, f.found = slices.BinarySearchFunc(f.qualifiers, c.Qualifier(), bytes.Compare)
	return Include
}

// Timestamps is TimestampsFilter: it keeps the cells with one of the timestamps, and
// goes from one to the next by seeking if it is asked to.
func Timestamps(wanted []int64, seek bool) (Node, error) {
	if slices.Sort(wanted); len(wanted) > 0 && wanted[0] < 0 {
		return nil, invalid("the timestamp %d is negative", wanted[0])
	}
	return &timestamps{wanted: wanted, seek: seek}, nil
}

type timestamps struct {
	pass
	wanted []int64
	seek   bool
	key    cell.Cell
}

func (f *timestamps) nature() nature { return cellPicker | hinting }

func (f *timestamps) judge(c cell.Cell) Verdict {
	older, found := slices.BinarySearch(f.wanted, c.Timestamp())
	switch {
	case found:
		return Include
	case older == 0:
		return NextColumn
	case f.seek:
		return Seek
	}
	return Skip
}

func (f *timestamps) hint(c cell.Cell) cell.Cell {
	if older, _ := slices.BinarySearch(f.wanted, c.Timestamp()); older > 0 {
		f.key = cell.Append(f.key[:0], c.Row(), c.Family(), c.Qualifier(), f.wanted[older-1], cell.Maximum, nil)
	} else {
		f.key = cell.LastOnColumn(f.key, c.Row(), c.Family(), c.Qualifier())
	}
	return f.key
}
