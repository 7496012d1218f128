package filter_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/filter"
)

// showRow makes the calls that a scanner makes for a row of one family.
func showRow(f filter.Filter, traits filter.Traits, row []cell.Cell, kept cell.List) {
	if !f.Done() && !f.SkipRow(row[0].Row()) {
		for _, c := range row {
			if f.Done() {
				break
			}
			verdict := f.Cell(c)
			if verdict == filter.Seek {
				f.Hint(c)
			} else if verdict == filter.NextRow {
				break
			} else if verdict.Includes() && traits.Transforms {
				f.Transform(c)
			}
		}
		if traits.JudgesRows {
			f.FinishRow(kept)
		}
	}
	f.Reset()
}

const speedRow = "user0000000000000001/f/a/1/someValue user0000000000000001/f/b/1/otherValue"

func TestRowsAllocateNothing(t *testing.T) {
	row := cells(t, speedRow)
	for _, spec := range []any{
		"FirstKeyOnlyFilter() AND KeyOnlyFilter(true)",
		"SingleColumnValueExcludeFilter('f', 'a', >, 'binary:a') AND DependentColumnFilter('f', 'b')",
		"ColumnPrefixFilter('c') OR ColumnPaginationFilter(1, 1) OR TimestampsFilter(2) OR PrefixFilter('v')",
		"SKIP (ValueFilter(=, 'substring:value') AND ValueFilter(=, 'regexstring:.*Value.*'))",
		fuzzy("user??1"),
		ranges("[v,w)"),
	} {
		f, kept := build(t, spec, false), make(cell.List, len(row[0]))
		require.Zero(t, testing.AllocsPerRun(10, func() {
			copy(kept, row[0])
			showRow(f, f.Traits(), row, kept)
		}), "%v", spec)
	}
}

func BenchmarkRow(b *testing.B) {
	row := cells(b, speedRow)
	for _, c := range [][2]string{
		{"count", "FirstKeyOnlyFilter() AND KeyOnlyFilter()"},
		{"condition", "SingleColumnValueFilter('f', 'a', =, 'binary:someOther')"},
		{"plain-regex", "RowFilter(=, 'regexstring:.*002.*')"},
		{"regex", `RowFilter(=, 'regexstring:^user\d+2$')`},
	} {
		b.Run(c[0], func(b *testing.B) {
			f := build(b, c[1], false)
			traits := f.Traits()
			b.ReportAllocs()
			for b.Loop() {
				showRow(f, traits, row, nil)
			}
		})
	}
}
