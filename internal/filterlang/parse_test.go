package filterlang

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/internal/filter/filtertest"
	"github.com/minkedb/minke/internal/filterpb"
	"github.com/minkedb/minke/internal/pb"
)

type b = []byte

func list(operator pb.FilterList_Operator, members ...proto.Message) proto.Message {
	m := &pb.FilterList{Operator: &operator}
	for _, member := range members {
		m.Filters = append(m.Filters, filtertest.Filter(member))
	}
	return m
}

func comparison(op pb.CompareType, m proto.Message) *pb.CompareFilter {
	return &pb.CompareFilter{CompareOp: &op, Comparator: filtertest.Comparator(m)}
}

func binary(value string) proto.Message {
	return &pb.BinaryComparator{Comparable: &pb.ByteArrayComparable{Value: b(value)}}
}

func pattern(text string, flags int32) proto.Message {
	return &pb.RegexStringComparator{Pattern: &text, PatternFlags: &flags, Charset: new("UTF-8"), Engine: new("JAVA")}
}

func examples() map[string]proto.Message {
	const and, or = pb.FilterList_MUST_PASS_ALL, pb.FilterList_MUST_PASS_ONE
	one, two, three := &pb.PageFilter{PageSize: new(int64(1))}, &pb.PageFilter{PageSize: new(int64(2))}, &pb.PageFilter{PageSize: new(int64(3))}
	skip := func(m proto.Message) proto.Message { return &pb.SkipFilter{Filter: filtertest.Filter(m)} }
	condition := func(ifMissing, latest bool) *pb.SingleColumnValueFilter {
		return &pb.SingleColumnValueFilter{
			ColumnFamily: b("f"), ColumnQualifier: b("q"), CompareOp: pb.CompareType_GREATER_OR_EQUAL.Enum(),
			Comparator: filtertest.Comparator(binary("v")), FilterIfMissing: &ifMissing, LatestVersionOnly: &latest,
		}
	}
	return map[string]proto.Message{
		"PageFilter(1) AND PageFilter(2) AND PageFilter(3)":  list(and, one, two, three),
		"PageFilter(1) OR PageFilter(2) AND PageFilter(3)":   list(or, one, list(and, two, three)),
		"(PageFilter(1) OR PageFilter(2) AND PageFilter(3))": list(or, one, list(and, two, three)),
		"(PageFilter(1)OR(PageFilter(2)))AND\tPageFilter(3)": list(and, list(or, one, two), three),
		"SKIP PageFilter(1) AND PageFilter(2)":               list(and, skip(one), two),
		"WHILE SKIP(PageFilter(1) OR PageFilter(2))":         &pb.WhileMatchFilter{Filter: filtertest.Filter(skip(list(or, one, two)))},

		" PrefixFilter ( 'it''s, (a) OR b''' ) ":     &pb.PrefixFilter{Prefix: b("it's, (a) OR b'")},
		"PrefixFilter('')":                           &pb.PrefixFilter{Prefix: b{}},
		"PrefixFilter('\xFF\\x00')":                  &pb.PrefixFilter{Prefix: b("\xFF\\x00")},
		"InclusiveStopFilter('a')":                   &pb.InclusiveStopFilter{StopRowKey: b("a")},
		"ColumnPrefixFilter('')":                     &pb.ColumnPrefixFilter{Prefix: b{}},
		"MultipleColumnPrefixFilter('a' 'b',)":       &pb.MultipleColumnPrefixFilter{SortedPrefixes: []b{b("a"), b("b")}},
		"ColumnRangeFilter('', TRUE, 'z', false)":    &pb.ColumnRangeFilter{MinColumnInclusive: new(true), MaxColumn: b("z"), MaxColumnInclusive: new(false)},
		"ColumnCountGetFilter(4)":                    &pb.ColumnCountGetFilter{Limit: new(int32(4))},
		"ColumnPaginationFilter(4,6)":                &pb.ColumnPaginationFilter{Limit: new(int32(4)), Offset: new(int32(6))},
		"TimestampsFilter(9223372036854775807, 6)":   &pb.TimestampsFilter{Timestamps: []int64{1<<63 - 1, 6}},
		"FirstKeyOnlyFilter()":                       &pb.FirstKeyOnlyFilter{},
		"KeyOnlyFilter()":                            &pb.KeyOnlyFilter{LenAsVal: new(false)},
		"KeyOnlyFilter(true)":                        &pb.KeyOnlyFilter{LenAsVal: new(true)},
		"RowFilter(<, 'binary:a:b')":                 &pb.RowFilter{CompareFilter: comparison(pb.CompareType_LESS, binary("a:b"))},
		"FamilyFilter(!=, 'substring:a')":            &pb.FamilyFilter{CompareFilter: comparison(pb.CompareType_NOT_EQUAL, &pb.SubstringComparator{Substr: new("a")})},
		"QualifierFilter(=, 'regexstringnocase:a*')": &pb.QualifierFilter{CompareFilter: comparison(pb.CompareType_EQUAL, pattern("a*", 34))},
		"ValueFilter(<=, 'binaryprefix:a')": &pb.ValueFilter{
			CompareFilter: comparison(pb.CompareType_LESS_OR_EQUAL, &pb.BinaryPrefixComparator{Comparable: &pb.ByteArrayComparable{Value: b("a")}}),
		},
		"SingleColumnValueFilter('f', 'q', >=, 'binary:v')":                     condition(false, true),
		"SingleColumnValueExcludeFilter('f', 'q', >=, 'binary:v', true, false)": &pb.SingleColumnValueExcludeFilter{SingleColumnValueFilter: condition(true, false)},
		"ColumnValueFilter('f', '', >, 'binary:')": &pb.ColumnValueFilter{
			Family: b("f"), Qualifier: b{}, CompareOp: pb.CompareType_GREATER.Enum(), Comparator: filtertest.Comparator(binary("")),
		},
		"DependentColumnFilter('f', 'q')": &pb.DependentColumnFilter{
			ColumnFamily: b("f"), ColumnQualifier: b("q"), DropDependentColumn: new(false), CompareFilter: &pb.CompareFilter{CompareOp: pb.CompareType_NO_OP.Enum()},
		},
		"DependentColumnFilter('f', 'q', true, <, 'regexstring:a')": &pb.DependentColumnFilter{
			ColumnFamily: b("f"), ColumnQualifier: b("q"), DropDependentColumn: new(true), CompareFilter: comparison(pb.CompareType_LESS, pattern("a", 32)),
		},
	}
}

func TestParse(t *testing.T) {
	for text, want := range examples() {
		got, err := Parse(text)
		require.NoError(t, err, text)
		require.True(t, proto.Equal(filtertest.Filter(want), got), "%s gives %v", text, got)
	}
}

func TestParseEscaped(t *testing.T) {
	got, err := ParseEscaped(`PrefixFilter('\x00\x27') AND RowFilter(=, 'binary:\xFF') AND RowFilter(=, 'regexstring:\x2E')`)
	require.NoError(t, err)
	want := list(pb.FilterList_MUST_PASS_ALL, &pb.PrefixFilter{Prefix: b("\x00'")},
		&pb.RowFilter{CompareFilter: comparison(pb.CompareType_EQUAL, binary("\xFF"))},
		&pb.RowFilter{CompareFilter: comparison(pb.CompareType_EQUAL, pattern(`\x2E`, 32))})
	require.True(t, proto.Equal(filtertest.Filter(want), got), "%v", got)
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "1: expected a filter, but the text ends",
		"PageFilter(1) AND":                  "18: expected a filter, but the text ends",
		"OR PageFilter(1)":                   `1: expected a filter, but found "OR Page`,
		"PageFilter(1) and PageFilter(2)":    `15: expected AND, OR or the end, but found "and `,
		"PageFilter(1))":                     "14: expected AND, OR or the end",
		" (PageFilter(1)":                    "16: expected AND, OR or a ) for the ( at position 2",
		"PageFilter":                         `11: expected ( after "PageFilter"`,
		"PageFilter(1":                       "13: expected a ) after the arguments of PageFilter",
		"SKIP FuzzyRowFilter()":              `6: there is no filter "FuzzyRowFilter"`,
		"PrefixFilter('a'')":                 "14: this quote is never closed",
		"PrefixFilter(a)":                    "14: PrefixFilter needs text in single quotes here, not a",
		"PrefixFilter()":                     "1: PrefixFilter takes 1 argument, not 0",
		"SingleColumnValueFilter('f')":       "1: SingleColumnValueFilter takes 4 or 6 arguments, not 1",
		"PageFilter('1')":                    "12: PageFilter needs a whole number",
		"ColumnCountGetFilter(2147483648)":   "22: ColumnCountGetFilter needs a whole number of at most 32 bits",
		"KeyOnlyFilter(yes)":                 "15: KeyOnlyFilter needs true or false",
		"RowFilter(==, 'binary:a')":          "11: RowFilter needs one of <",
		"RowFilter(=, 'binary')":             "14: RowFilter needs a quoted comparator",
		"RowFilter(=, 'long:1')":             "14: RowFilter needs a quoted comparator",
		"RowFilter(<, 'substring:a')":        "11: RowFilter needs = or !=",
		"SKIP RowFilter(=, 'regexstring:(')": `6: comparator RegexStringComparator: regular expression "(": unclosed group`,
		"SKIP PageFilter(-1)":                "6: filter PageFilter: the page size -1 is negative",
		strings.Repeat("(", 10_000):          "101: filters are nested more than 100 deep",
	} {
		f, err := Parse(text)
		require.ErrorContains(t, err, "bad filter at position "+want)
		require.Nil(t, f)
	}
}

func FuzzParse(f *testing.F) {
	for text := range examples() {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) (*pb.Filter, error){Parse, ParseEscaped} {
			parsed, err := parse(text)
			if err != nil {
				var where *Error
				require.ErrorAs(t, err, &where)
				require.True(t, 1 <= where.Position && where.Position <= len(text)+1)
				continue
			}
			decoded, err := filterpb.Decode(parsed, true)
			require.NoError(t, err)
			require.NotNil(t, decoded)
		}
	})
}
