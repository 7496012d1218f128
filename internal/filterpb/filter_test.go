package filterpb_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	gohbase "github.com/tsuna/gohbase/filter"
	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/filter/filtertest"
	"github.com/minkedb/minke/internal/filterpb"
	"github.com/minkedb/minke/internal/pb"
)

type b = []byte

// kept returns the values that f keeps of four cells, in two rows and two families.
func kept(t *testing.T, f *pb.Filter) string {
	decoded, err := filterpb.Decode(f, false)
	require.NoError(t, err)
	result := filtertest.Scan{Seeks: true}.Run(decoded, []cell.Cell{
		cell.Append(nil, b("r1"), b("f"), b("a"), 1, cell.Put, b("A")),
		cell.Append(nil, b("r1"), b("f"), b("b"), 2, cell.Put, b("B")),
		cell.Append(nil, b("s2"), b("f"), b("a"), 1, cell.Put, b("C")),
		cell.Append(nil, b("s2"), b("g"), b("c"), 1, cell.Put, b("D")),
	})
	require.NoError(t, result.Err)
	var values strings.Builder
	for _, c := range result.Cells {
		values.Write(c.Value())
	}
	return values.String()
}

func TestGohbaseFilters(t *testing.T) {
	given := func(text string) *gohbase.ByteArrayComparable { return gohbase.NewByteArrayComparable(b(text)) }
	binary := func(text string) gohbase.Comparator { return gohbase.NewBinaryComparator(given(text)) }
	equal := func(c gohbase.Comparator) *gohbase.CompareFilter { return gohbase.NewCompareFilter(gohbase.Equal, c) }
	condition := gohbase.NewSingleColumnValueFilter(b("f"), b("a"), gohbase.Greater, binary("A"), true, true)
	for i, c := range []struct {
		filter gohbase.Filter
		want   string
	}{
		{gohbase.NewList(gohbase.MustPassOne, gohbase.NewPrefixFilter(b("s")), gohbase.NewColumnPrefixFilter(b("b"))), "BCD"},
		{gohbase.NewList(gohbase.MustPassAll, gohbase.NewPrefixFilter(b("s")), gohbase.NewFirstKeyOnlyFilter()), "C"},
		{gohbase.NewColumnCountGetFilter(2), "ABCD"},
		{gohbase.NewColumnPaginationFilter(1, 1, nil), "BD"},
		{gohbase.NewColumnPaginationFilter(1, 1, b{}), "AC"},
		{gohbase.NewColumnRangeFilter(b("a"), nil, false, false), "BD"},
		{gohbase.NewColumnRangeFilter(nil, b{}, true, true), ""},
		{gohbase.NewDependentColumnFilter(equal(binary("C")), b("f"), b("a"), true), "D"},
		{gohbase.NewFamilyFilter(equal(binary("g"))), "D"},
		{gohbase.NewWrapper(gohbase.NewPageFilter(2)), "AB"},
		{gohbase.NewFirstKeyValueMatchingQualifiersFilter([]b{b("b"), b("a")}), "AC"},
		{gohbase.NewFuzzyRowFilter([]*gohbase.BytesBytesPair{gohbase.NewBytesBytesPair(b("?2"), b{1, 0})}), "CD"},
		{gohbase.NewInclusiveStopFilter(b("r1")), "AB"},
		{gohbase.NewKeyOnlyFilter(false), ""},
		{gohbase.NewMultipleColumnPrefixFilter([]b{b("c"), b("b")}), "BD"},
		{gohbase.NewQualifierFilter(equal(gohbase.NewBitComparator(gohbase.BitComparatorAND, given("\x02")))), "BD"},
		{gohbase.NewRandomRowFilter(2), "ABCD"},
		{gohbase.NewRowFilter(equal(gohbase.NewBinaryPrefixComparator(given("r")))), "AB"},
		{condition, "CD"},
		{gohbase.NewSingleColumnValueExcludeFilter(condition), "D"},
		{gohbase.NewSkipFilter(gohbase.NewTimestampsFilter([]int64{1})), "CD"},
		{gohbase.NewWhileMatchFilter(gohbase.NewTimestampsFilter([]int64{1})), "A"},
		{gohbase.NewValueFilter(equal(gohbase.NewSubstringComparator("b"))), "B"},
		{gohbase.NewValueFilter(equal(gohbase.NewNullComparator())), ""},
		{gohbase.NewValueFilter(equal(gohbase.NewRegexStringComparator("[bc]", 2, "", "JAVA"))), "BC"},
		{gohbase.NewValueFilter(equal(gohbase.NewRegexStringComparator("[AD]", 16, "UTF-8", "JONI"))), "AD"},
		{new(gohbase.NewAllFilter()), ""},
		{gohbase.NewMultiRowRangeFilter([]*gohbase.RowRange{gohbase.NewRowRange(b("r1"), nil, false, false)}), "CD"},
	} {
		sent, err := c.filter.ConstructPBFilter()
		require.NoError(t, err)
		require.Equal(t, c.want, kept(t, &pb.Filter{Name: sent.Name, SerializedFilter: sent.SerializedFilter}), "case %d: %s", i, sent.GetName())
	}
}

func TestFuzzyMasks(t *testing.T) {
	for _, c := range []struct {
		mask string
		v2   bool
		want string
	}{
		{"\x02\xFF", true, "CD"}, {"\x02\xFF", false, "CD"}, {"\x00\xFF", false, "CD"}, {"\x01\x00", true, "CD"},
		{"\x00\x00", true, ""}, {"\x00\x00", false, "ABCD"},
	} {
		m := &pb.FuzzyRowFilter{IsMaskV2: &c.v2, FuzzyKeysData: []*pb.BytesBytesPair{{First: b("\x002"), Second: b(c.mask)}}}
		require.Equal(t, c.want, kept(t, filtertest.Filter(m)), "%q", c.mask)
	}
}

func TestComparatorValues(t *testing.T) {
	given := &pb.ByteArrayComparable{Value: b("12345678")}
	for _, m := range []proto.Message{
		&pb.BinaryComparator{Comparable: given}, &pb.LongComparator{Comparable: given}, &pb.BigDecimalComparator{Comparable: given},
		&pb.BinaryComponentComparator{Value: given.Value, Offset: new(uint32(0))}, &pb.SubstringComparator{Substr: new("12345678")},
	} {
		c, err := filterpb.DecodeComparator(filtertest.Comparator(m))
		require.NoError(t, err)
		require.Equal(t, given.Value, c.Value())
		require.Zero(t, c.Compare(given.Value))
		require.NotZero(t, c.Compare(b("12345679")))
	}
}

func nest(depth int, innermost proto.Message) *pb.Filter {
	f := filtertest.Filter(innermost)
	for range depth - 1 {
		f = filtertest.Filter(&pb.FilterList{Operator: pb.FilterList_MUST_PASS_ONE.Enum(), Filters: []*pb.Filter{f}})
	}
	return f
}

func TestDeepestNesting(t *testing.T) {
	f := nest(filterpb.MaxDepth, &pb.PrefixFilter{Prefix: b("r")})
	require.Equal(t, "AB", kept(t, f))
	require.Equal(t, "AB", kept(t, f), "decoding must leave its argument as it was")

	long := filtertest.Comparator(&pb.LongComparator{Comparable: &pb.ByteArrayComparable{Value: b("12345678")}})
	failing, err := filterpb.Decode(nest(filterpb.MaxDepth, &pb.RowFilter{CompareFilter: &pb.CompareFilter{CompareOp: pb.CompareType_LESS.Enum(), Comparator: long}}), false)
	require.NoError(t, err)
	failing.SkipRow(b("short"))
	require.ErrorIs(t, failing.Err(), exception.DoNotRetry)
}

func TestRefusals(t *testing.T) {
	wire := filtertest.Filter
	value := func(op pb.CompareType, c *pb.Comparator) *pb.Filter {
		return wire(&pb.ValueFilter{CompareFilter: &pb.CompareFilter{CompareOp: &op, Comparator: c}})
	}
	comparing := func(m proto.Message) *pb.Filter { return value(pb.CompareType_EQUAL, filtertest.Comparator(m)) }
	short := &pb.ByteArrayComparable{Value: b("1")}
	for cause, f := range map[string]*pb.Filter{
		"filter com.example.Mine: no such class":     wire(&pb.SkipFilter{Filter: &pb.Filter{Name: new("com.example.Mine")}}),
		"filter PageFilter: no such class":           {Name: new("PageFilter")},
		"CompareFilter: no such class":               wire(&pb.CompareFilter{}),
		"comparator com.example.Mine: no such class": value(pb.CompareType_EQUAL, &pb.Comparator{Name: new("com.example.Mine")}),
		"PrefixFilter: malformed":                    {Name: new(filterpb.JavaPackage + "PrefixFilter"), SerializedFilter: b{10, 9}},
		"RowFilter: malformed":                       wire(&pb.RowFilter{}),
		"BinaryComparator: malformed":                comparing(&pb.BinaryComparator{}),
		"nested more than 100 deep":                  nest(filterpb.MaxDepth+1, &pb.FirstKeyOnlyFilter{}),
		"no list operator 3":                         wire(&pb.FilterList{Operator: new(pb.FilterList_Operator(3))}),
		"no comparison operator 7":                   value(7, nil),
		"no comparator":                              value(pb.CompareType_EQUAL, nil),
		"page size -1":                               wire(&pb.PageFilter{PageSize: new(int64(-1))}),
		"limit -1 is":                                wire(&pb.ColumnCountGetFilter{Limit: new(int32(-1))}),
		"offset -1":                                  wire(&pb.ColumnPaginationFilter{Limit: new(int32(1)), Offset: new(int32(-1))}),
		"timestamp -1":                               wire(&pb.TimestampsFilter{Timestamps: []int64{1, -1}}),
		"given twice":                                wire(&pb.MultipleColumnPrefixFilter{SortedPrefixes: []b{b("a"), b("a")}}),
		"no stop row":                                wire(&pb.InclusiveStopFilter{}),
		"no ranges":                                  wire(&pb.MultiRowRangeFilter{}),
		"from b to a":                                wire(&pb.MultiRowRangeFilter{RowRangeList: []*pb.RowRange{{StartRow: b("b"), StopRow: b("a")}}}),
		"no fuzzy keys":                              wire(&pb.FuzzyRowFilter{}),
		"its mask has 1":                             wire(&pb.FuzzyRowFilter{FuzzyKeysData: []*pb.BytesBytesPair{{First: b("ab"), Second: b{0}}}}),
		"8 bytes, not 1":                             comparing(&pb.LongComparator{Comparable: short}),
		"5 bytes, not 1":                             comparing(&pb.BigDecimalComparator{Comparable: short}),
		"no bitwise operator 4":                      comparing(&pb.BitComparator{Comparable: short, BitwiseOp: new(pb.BitComparator_BitwiseOp(4))}),
		"unclosed group":                             comparing(&pb.RegexStringComparator{Pattern: new("("), PatternFlags: new(int32(0)), Charset: new("")}),
		"neither JAVA nor JONI":                      comparing(&pb.RegexStringComparator{Pattern: new(""), PatternFlags: new(int32(0)), Charset: new(""), Engine: new("")}),
	} {
		decoded, err := filterpb.Decode(f, false)
		require.ErrorContains(t, err, cause)
		require.Equal(t, exception.DoNotRetry, exception.ClassOf(err), cause)
		require.Nil(t, decoded)
	}
}

func FuzzDecode(f *testing.F) {
	r := filtertest.Random{Rand: rand.New(rand.NewPCG(1, 0)), Letters: "ab\xFF"}
	add := func(seed *pb.Filter) {
		data, err := proto.Marshal(seed)
		require.NoError(f, err)
		f.Add(data, r.IntN(2) == 0)
	}
	for i := range 100 {
		add(r.Filter(i % 3))
	}
	given := &pb.ByteArrayComparable{Value: b("12345678")}
	for _, m := range []proto.Message{
		&pb.LongComparator{Comparable: given}, &pb.BigDecimalComparator{Comparable: given}, &pb.SubstringComparator{Substr: new("é")},
		&pb.BinaryComponentComparator{Value: b("a"), Offset: new(uint32(1))},
		&pb.RegexStringComparator{Pattern: new(`(a|b)\1`), PatternFlags: new(int32(32)), Charset: new("UTF-8")},
	} {
		add(filtertest.Filter(&pb.ValueFilter{CompareFilter: &pb.CompareFilter{CompareOp: pb.CompareType_LESS.Enum(), Comparator: filtertest.Comparator(m)}}))
	}
	cells := append(r.Cells(20), cell.Append(nil, b("a"), b("f"), nil, 0, cell.Put, b("87654321")))
	f.Fuzz(func(t *testing.T, data []byte, reversed bool) {
		var sent pb.Filter
		if proto.Unmarshal(data, &sent) != nil {
			return
		}
		decoded, err := filterpb.Decode(&sent, reversed)
		if err == nil {
			result := filtertest.Scan{Reversed: reversed, Seeks: true, Gates: true}.Run(decoded, cells)
			require.LessOrEqual(t, len(result.Cells), len(cells))
			err = result.Err
		}
		if err != nil {
			require.Equal(t, exception.DoNotRetry, exception.ClassOf(err))
		}
	})
}
