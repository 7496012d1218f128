package filter_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/filter"
	"github.com/minkedb/minke/internal/filter/filtertest"
	"github.com/minkedb/minke/internal/filterlang"
	"github.com/minkedb/minke/internal/filterpb"
	"github.com/minkedb/minke/internal/pb"
)

// cells reads words of the form row/family/qualifier/timestamp/value.
func cells(t testing.TB, text string) (all []cell.Cell) {
	for word := range strings.FieldsSeq(text) {
		part := strings.Split(word, "/")
		timestamp, err := strconv.ParseInt(part[3], 10, 64)
		require.NoError(t, err)
		all = append(all, cell.Append(nil, cell.Unescape(part[0]), []byte(part[1]), []byte(part[2]), timestamp, cell.Put, []byte(part[4])))
	}
	return all
}

// rows makes a cell for each key, with the key as its value.
func rows(keys string) (all []cell.Cell) {
	for key := range strings.FieldsSeq(keys) {
		all = append(all, cell.Append(nil, cell.Unescape(key), []byte("f"), nil, 1, cell.Put, cell.Unescape(key)))
	}
	return all
}

func values(result filtertest.Result) string {
	words := make([]string, len(result.Cells))
	for i, c := range result.Cells {
		words[i] = cell.Escape(c.Value())
	}
	return strings.Join(words, " ")
}

// wire takes text in the filter language, or a filter's message.
func wire(t testing.TB, spec any) *pb.Filter {
	switch spec := spec.(type) {
	case *pb.Filter:
		return spec
	case proto.Message:
		return filtertest.Filter(spec)
	}
	f, err := filterlang.ParseEscaped(spec.(string))
	require.NoError(t, err)
	return f
}

func build(t testing.TB, spec any, reversed bool) filter.Filter {
	f, err := filterpb.Decode(wire(t, spec), reversed)
	require.NoError(t, err)
	return f
}

func scan(t testing.TB, spec any, reversed bool, data []cell.Cell) filtertest.Result {
	return filtertest.Scan{Reversed: reversed, Seeks: true, Gates: true}.Run(build(t, spec, reversed), data)
}

func list(t testing.TB, operator pb.FilterList_Operator, specs ...any) *pb.FilterList {
	m := &pb.FilterList{Operator: &operator}
	for _, spec := range specs {
		m.Filters = append(m.Filters, wire(t, spec))
	}
	return m
}

// ranges reads words like [a,c).
func ranges(text string) *pb.MultiRowRangeFilter {
	m := &pb.MultiRowRangeFilter{}
	for word := range strings.FieldsSeq(text) {
		start, stop, _ := strings.Cut(word[1:len(word)-1], ",")
		m.RowRangeList = append(m.RowRangeList, &pb.RowRange{
			StartRow: []byte(start), StartRowInclusive: new(word[0] == '['), StopRow: []byte(stop), StopRowInclusive: new(word[len(word)-1] == ']'),
		})
	}
	return m
}

// fuzzy reads words in which ? is a free place.
func fuzzy(text string) *pb.FuzzyRowFilter {
	m := &pb.FuzzyRowFilter{IsMaskV2: new(true)}
	for word := range strings.FieldsSeq(text) {
		pair := &pb.BytesBytesPair{First: cell.Unescape(word)}
		for _, b := range pair.First {
			pair.Second = append(pair.Second, map[bool]byte{false: 0xFF, true: 2}[b == '?'])
		}
		m.FuzzyKeysData = append(m.FuzzyKeysData, pair)
	}
	return m
}

const table = `
	r1/f/a/2/A  r1/f/a/1/B  r1/f/b/2/C  r1/g/a/1/D
	r2/f/a/1/E  r2/f/bb/3/F r2/f/c/1/G
	s1/f/b/2/H  s1/g/c/2/I`

const everything = "A B C D E F G H I"

func TestCells(t *testing.T) {
	const and, or = pb.FilterList_MUST_PASS_ALL, pb.FilterList_MUST_PASS_ONE
	noOp := &pb.CompareFilter{CompareOp: pb.CompareType_NO_OP.Enum()}
	for i, c := range []struct {
		spec any
		want string
	}{
		{"RowFilter(>, 'binary:r1')", "E F G H I"},
		{"RowFilter(<=, 'binaryprefix:r')", "A B C D E F G"},
		{"FamilyFilter(!=, 'binary:f')", "D I"},
		{"QualifierFilter(=, 'regexstring:^b+$')", "C F H"},
		{"ValueFilter(<, 'binary:C')", "A B"},
		{"ValueFilter(=, 'substring:e')", "E"},
		{&pb.ValueFilter{CompareFilter: noOp}, ""},
		{&pb.RowFilter{CompareFilter: noOp}, ""},
		{&pb.FilterAllFilter{}, ""},
		{&pb.RandomRowFilter{Chance: new(float32(1))}, everything},
		{&pb.RandomRowFilter{Chance: new(float32(0))}, ""},
		{"PageFilter(2)", "A B C D E F G"},
		{"PageFilter(0)", ""},

		{"ColumnPrefixFilter('b')", "C F H"},
		{"MultipleColumnPrefixFilter('c', 'bb')", "F G I"},
		{"MultipleColumnPrefixFilter()", everything},
		{"MultipleColumnPrefixFilter('b', 'ba')", "C F H"}, // ba must not hide b from bb
		{"ColumnRangeFilter('a', false, 'c', false)", "C F H"},
		{"ColumnRangeFilter('', false, 'b', true)", "A B C D E H"},
		{"ColumnPaginationFilter(2, 1)", "C D F G I"},
		{"ColumnPaginationFilter(2147483647, 2)", "D G"},
		{&pb.ColumnPaginationFilter{Limit: new(int32(2)), ColumnOffset: []byte("b")}, "C D F G H I"},
		{"ColumnCountGetFilter(3)", "A C D E F G H I"},
		{"ColumnCountGetFilter(1)", "A"}, // passing the limit ends the scan of each family in the row
		{"FirstKeyOnlyFilter()", "A E H"},
		{&pb.FirstKeyValueMatchingQualifiersFilter{Qualifiers: [][]byte{[]byte("b")}}, "A B C E F G H"},
		{"TimestampsFilter(1, 3)", "B D E F G"},
		{&pb.TimestampsFilter{Timestamps: []int64{1}, CanHint: new(true)}, "B D E G"},
		{"TimestampsFilter()", ""},
		{"KeyOnlyFilter(true) AND PrefixFilter('s')", `\x00\x00\x00\x01 \x00\x00\x00\x01`},

		{"SingleColumnValueFilter('f', 'a', =, 'binary:A')", "A B C D H I"},
		{"SingleColumnValueFilter('f', 'a', =, 'binary:B', true, true)", ""},
		{"SingleColumnValueFilter('f', 'a', =, 'binary:B', true, false)", "A B C D"},
		{"SingleColumnValueExcludeFilter('f', 'a', >, 'binary:', true, true)", "C D F G"},
		{"ColumnValueFilter('f', 'a', >, 'binary:A')", "B E"},
		{"DependentColumnFilter('f', 'b')", "A C H I"},
		{"DependentColumnFilter('f', 'a', true, =, 'binary:B')", "D"},

		{"SKIP ValueFilter(!=, 'binary:F')", "A B C D H I"},
		{"SKIP RowFilter(=, 'binary:r1')", everything}, // keys are not shown to what SKIP wraps
		{&pb.SkipFilter{Filter: wire(t, ranges("[r2,s)"))}, "E F G"},
		{"WHILE ValueFilter(!=, 'binary:F')", "A B C D E"},
		{"WHILE RowFilter(!=, 'binary:r2')", "A B C D"},
		{"WHILE PageFilter(1)", "A B C D"},
		{&pb.FilterWrapper{Filter: wire(t, "SingleColumnValueExcludeFilter('f', 'a', =, 'binary:E', true, true)")}, "F G"},

		{list(t, and), everything},
		{list(t, or), everything},
		{"ColumnPrefixFilter('b') AND FirstKeyOnlyFilter()", "C F H"},
		{"FirstKeyOnlyFilter() AND ColumnPrefixFilter('b')", "H"},
		{"ColumnPrefixFilter('c') OR ColumnPrefixFilter('bb')", "F G I"},
		{"PrefixFilter('r1') OR PrefixFilter('s')", "A B C D H I"},
		{"ColumnPaginationFilter(1, 0) OR ValueFilter(=, 'binary:G')", "A E G H"}, // B is not shown to the first
		{"(KeyOnlyFilter(true) AND ValueFilter(=, 'binary:H')) OR PrefixFilter('s')", `\x00\x00\x00\x01 I`},
		{"SingleColumnValueFilter('f', 'a', =, 'binary:E', true, true) OR SingleColumnValueFilter('g', 'c', =, 'binary:I', true, true)", "E F G H I"},
		{list(t, and, fuzzy("?1"), fuzzy("r?")), "A B C D"},
		{list(t, and, "ColumnPrefixFilter('b')", fuzzy("r?")), "C F"},

		// A page counts a row that a later member vetoes, but not one that any member has emptied.
		{"PageFilter(1) AND SingleColumnValueFilter('g', 'c', =, 'binary:I', true, true)", ""},
		{"SingleColumnValueFilter('g', 'c', =, 'binary:I', true, true) AND PageFilter(1)", "H I"},
		{"PageFilter(1) AND DependentColumnFilter('f', 'bb')", "F"},
		// WHILE sees the cells of a row whose key another member has ruled out.
		{"WHILE ValueFilter(!=, 'binary:A') AND RowFilter(>, 'binary:r1')", ""},
		{"WHILE ValueFilter(!=, 'binary:Z') AND RowFilter(>, 'binary:r1')", "E F G H I"},
	} {
		t.Run(fmt.Sprint(i, c.spec), func(t *testing.T) {
			result := scan(t, c.spec, false, cells(t, table))
			require.NoError(t, result.Err)
			require.Equal(t, c.want, values(result))
		})
	}
}

func TestRows(t *testing.T) {
	for i, c := range []struct {
		spec                    any
		rows, forward, reversed string
	}{
		{"PrefixFilter('b')", "a b ba c d", "b ba", "ba b"},
		{"PrefixFilter('')", "a b", "a b", "b a"},
		{&pb.PrefixFilter{}, "a b", "", ""},
		{`PrefixFilter('a\x01')`, `a a\x01`, `a\x01`, `a\x01`},
		{`PrefixFilter('a\xFF')`, `a a\xFF a\xFFz b c`, `a\xFF a\xFFz`, `a\xFFz a\xFF`},
		{`PrefixFilter('\x7F')`, `\x7F \x7Fz \x80 \x81`, `\x7F \x7Fz`, `\x7Fz \x7F`},
		{"PrefixFilter('" + strings.Repeat("b", 70_000) + "')", "a c", "", ""},
		{"InclusiveStopFilter('b')", "a b c", "a b", "c b"},
		{"WHILE InclusiveStopFilter('b')", "a b c", "a b", ""}, // WHILE does not pass the direction on
		{ranges("(a,b] [d,e)"), "a aa b c d e", "aa b d", "d b aa"},
		{ranges("[d,) [,a]"), "a b d e", "a d e", "e d a"},
		{ranges("[a,b) (b,d) [b,c)"), "a b c d", "a b c", "c b a"},
		{ranges("[a,b) (b,c]"), "a b c", "a c", "c a"},
		{ranges("[a,d) [b,c] [d,d]"), "a c d e", "a c d", "d c a"},
		{fuzzy("ab?"), "aaa abb abc", "abb abc", "abc abb"},
		{fuzzy("?b?"), "aaa abb abc", "abb abc", "abc abb"},
		{fuzzy("a?c"), "aaa abb abc", "abc", "abc"},
		{fuzzy("a?a"), "aaa abb abc", "aaa", "aaa"},
		{fuzzy("?a c?"), "ab ba baz bb cc dd", "ba baz cc", "cc baz ba"},
		{fuzzy(`??\x00`), `a\xFF\x01 b\x00\x00 b\x00\x01 \xFF\xFF\x01`, `b\x00\x00`, `b\x00\x00`},
	} {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			require.Equal(t, c.forward, values(scan(t, c.spec, false, rows(c.rows))))
			require.Equal(t, c.reversed, values(scan(t, c.spec, true, rows(c.rows))))
		})
	}
}

func TestHintsSeek(t *testing.T) {
	var tall, wide, deep []cell.Cell
	for i := range 1000 {
		key, f := fmt.Appendf(nil, "%03d", i), []byte("f")
		tall = append(tall, cell.Append(nil, key, f, nil, 1, cell.Put, nil))
		wide = append(wide, cell.Append(nil, f, f, key, 1, cell.Put, nil))
		deep = append(deep, cell.Append(nil, f, f, nil, int64(i), cell.Put, nil))
	}
	for i, c := range []struct {
		spec any
		data []cell.Cell
		want int
	}{
		{"PrefixFilter('500')", tall, 1},
		{"PrefixFilter('200') OR PrefixFilter('700')", tall, 2},
		{"(PrefixFilter('200') OR PrefixFilter('700')) AND RowFilter(>, 'binary:5')", tall, 1},
		{ranges("[200,202) (700,701]"), tall, 3},
		{fuzzy("?55"), tall, 10},
		{"ColumnPrefixFilter('500')", wide, 1},
		{"MultipleColumnPrefixFilter('200', '700')", wide, 2},
		{"ColumnRangeFilter('500', true, '502', false) AND KeyOnlyFilter()", wide, 2},
		{&pb.ColumnPaginationFilter{Limit: new(int32(2)), ColumnOffset: []byte("500")}, wide, 2},
		{&pb.TimestampsFilter{Timestamps: []int64{200, 700}, CanHint: new(true)}, deep, 2},
	} {
		for _, reversed := range []bool{false, true} {
			result := scan(t, c.spec, reversed, c.data)
			require.Len(t, result.Cells, c.want, "case %d, reversed %v", i, reversed)
			if _, withinColumn := c.spec.(*pb.TimestampsFilter); withinColumn && reversed {
				continue // That seek could pass a marker, and HBase does not make it.
			}
			require.LessOrEqual(t, max(result.Shown, result.Rows), 3*c.want+5, "case %d, reversed %v", i, reversed)
		}
	}
}

func TestTraitsAndEssentialFamilies(t *testing.T) {
	const condition = "SingleColumnValueFilter('f', 'a', =, 'binary:A', true, true)"
	for spec, want := range map[string]struct {
		filter.Traits
		needsG bool
	}{
		"PrefixFilter('a')":                               {filter.Traits{}, true},
		"ColumnValueFilter('f', 'a', =, 'binary:')":       {filter.Traits{}, false},
		"SingleColumnValueFilter('f', 'a', =, 'binary:')": {filter.Traits{JudgesRows: true}, true},
		condition:                         {filter.Traits{JudgesRows: true}, false},
		"SKIP " + condition:               {filter.Traits{JudgesRows: true}, false},
		condition + " OR KeyOnlyFilter()": {filter.Traits{JudgesRows: true, Transforms: true}, true},
	} {
		f := build(t, spec, false)
		require.Equal(t, want.Traits, f.Traits(), spec)
		require.True(t, f.Essential([]byte("f")), spec)
		require.Equal(t, want.needsG, f.Essential([]byte("g")), spec)
	}
}

func TestGateOf(t *testing.T) {
	const lax, strict = "SingleColumnValueFilter('f', 'a', =, 'binary:A')", "SingleColumnValueExcludeFilter('f', 'a', =, 'binary:A', true, true)"
	for spec, want := range map[string]bool{
		lax: true, strict: true,
		"(KeyOnlyFilter() AND " + lax + ") AND PageFilter(1)": true,
		"PageFilter(1) AND " + lax:                            false,
		"ColumnPrefixFilter('b') AND " + lax:                  false,
		"ColumnPrefixFilter('b') AND " + strict:               true,
		"PrefixFilter('r') AND " + strict:                     false,
		"WHILE " + strict:                                     false,
		lax + " OR " + strict:                                 false,
	} {
		gate := filter.GateOf(build(t, spec, false))
		require.Equal(t, want, gate != nil, spec)
		if want {
			require.Equal(t, "f:a", string(gate.Family)+":"+string(gate.Qualifier))
			require.Equal(t, strings.Contains(spec, strict), gate.RejectsMissing, spec)
			require.False(t, gate.Rejects([]byte("A")), spec)
			require.True(t, gate.Rejects([]byte("B")), spec)
		}
	}
}

func TestFailureEndsTheScan(t *testing.T) {
	long := filtertest.Comparator(&pb.LongComparator{Comparable: &pb.ByteArrayComparable{Value: make([]byte, 8)}})
	value := &pb.ValueFilter{CompareFilter: &pb.CompareFilter{CompareOp: pb.CompareType_EQUAL.Enum(), Comparator: long}}
	condition := func(op pb.CompareType) *pb.SingleColumnValueFilter {
		return &pb.SingleColumnValueFilter{ColumnFamily: []byte("f"), ColumnQualifier: []byte("b"), CompareOp: &op, Comparator: long}
	}
	for spec, cause := range map[any]string{
		value:                                  "needs 8 bytes",
		&pb.SkipFilter{Filter: wire(t, value)}: "needs 8 bytes",
		list(t, pb.FilterList_MUST_PASS_ONE, "KeyOnlyFilter()", value): "needs 8 bytes",
		condition(pb.CompareType_EQUAL):                                "needs 8 bytes",
		condition(pb.CompareType_NO_OP):                                "NO_OP",
	} {
		f := build(t, spec, false)
		result := filtertest.Scan{Gates: true}.Run(f, cells(t, table))
		require.ErrorIs(t, result.Err, exception.DoNotRetry)
		require.ErrorContains(t, result.Err, cause)
		require.True(t, f.Done())
	}
}
