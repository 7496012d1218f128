package rest

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/filter/javaregex"
	"github.com/minkedb/minke/internal/filterpb"
	"github.com/minkedb/minke/internal/pb"
)

// A filterForm is a scanner's filter, as JSON. Which fields count depends on its type.
type filterForm struct {
	Type, Op            string
	Value               *scalar
	Comparator          *comparatorForm
	Filters             []filterForm
	Limit, Offset       *number
	Family, Qualifier   blob
	IfMissing           *boolean
	LatestVersion       *boolean
	MinColumn           blob
	MaxColumn           blob
	MinColumnInclusive  *boolean
	MaxColumnInclusive  *boolean
	DropDependentColumn *boolean
	Chance              *float32
	Prefixes            []blob
	Timestamps          []number
	Ranges              []struct {
		StartRow, StopRow                   blob
		StartRowInclusive, StopRowInclusive *boolean
	}
	FuzzyKeys []struct{ Key, Mask blob }
}

type comparatorForm struct {
	Type, Op string
	Value    *scalar
}

// maxFilterValues bounds a filter before it is decoded, when two bytes can become a filterForm.
const maxFilterValues = 250_000

// parseFilter also reports whether the filter counts rows.
func parseFilter(text string) (none client.EncodedFilter, counts bool, err error) {
	if strings.Count(text, ",") >= maxFilterValues {
		return none, false, refusal(http.StatusRequestEntityTooLarge, "a scanner's filter has at most %d values", maxFilterValues)
	}
	var f filterForm
	if err := decodeJSON([]byte(text), &f); err != nil {
		return none, false, badRequest(`a scanner's filter is JSON, such as {"type":"PrefixFilter","value":"YQ=="}: %.500v`, err)
	}
	var b filterBuilder
	encoded := b.filter(&f)
	if b.err == nil {
		_, b.err = filterpb.Decode(encoded, false)
	}
	if b.err != nil {
		return none, false, badRequest("the filter: %v", b.err)
	}
	return client.EncodedFilter{Class: encoded.GetName(), Data: encoded.SerializedFilter}, b.counts, nil
}

// A filterBuilder remembers its first error.
type filterBuilder struct {
	err    error
	counts bool
	depth  int
}

func (b *filterBuilder) fail(format string, args ...any) {
	b.err = cmp.Or(b.err, fmt.Errorf(format, args...))
}

func (b *filterBuilder) encode(m proto.Message) (class *string, data []byte) {
	if b.err != nil {
		return nil, nil
	}
	data, b.err = proto.Marshal(m)
	return new(filterpb.JavaPackage + string(proto.MessageName(m).Name())), data
}

func (b *filterBuilder) filter(f *filterForm) *pb.Filter {
	if b.depth++; b.depth > filterpb.MaxDepth {
		b.fail("filters are nested more than %d deep", filterpb.MaxDepth)
		return nil
	}
	class, data := b.encode(b.message(f))
	b.depth--
	return &pb.Filter{Name: class, SerializedFilter: data}
}

func (b *filterBuilder) message(f *filterForm) proto.Message {
	switch f.Type {
	case "FilterList":
		list := &pb.FilterList{Operator: new(pb.FilterList_Operator(b.choose(f.Type, f.Op, pb.FilterList_Operator_value)))}
		for i := range f.Filters {
			list.Filters = append(list.Filters, b.filter(&f.Filters[i]))
		}
		return list
	case "SkipFilter":
		return &pb.SkipFilter{Filter: b.inner(f)}
	case "WhileMatchFilter":
		return &pb.WhileMatchFilter{Filter: b.inner(f)}
	case "RowFilter":
		return &pb.RowFilter{CompareFilter: b.comparison(f)}
	case "FamilyFilter":
		return &pb.FamilyFilter{CompareFilter: b.comparison(f)}
	case "QualifierFilter":
		return &pb.QualifierFilter{CompareFilter: b.comparison(f)}
	case "ValueFilter":
		return &pb.ValueFilter{CompareFilter: b.comparison(f)}
	case "SingleColumnValueFilter":
		return b.singleColumnValue(f)
	case "SingleColumnValueExcludeFilter":
		return &pb.SingleColumnValueExcludeFilter{SingleColumnValueFilter: b.singleColumnValue(f)}
	case "DependentColumnFilter":
		return &pb.DependentColumnFilter{
			CompareFilter: b.comparison(f), ColumnFamily: b.family(f), ColumnQualifier: f.Qualifier, DropDependentColumn: new(f.DropDependentColumn.or(false)),
		}
	case "FirstKeyOnlyFilter":
		return &pb.FirstKeyOnlyFilter{}
	case "KeyOnlyFilter":
		return &pb.KeyOnlyFilter{LenAsVal: new(false)}
	case "ColumnPrefixFilter":
		return &pb.ColumnPrefixFilter{Prefix: b.bytes(f.Type, f.Value)}
	case "MultipleColumnPrefixFilter":
		b.need(f.Prefixes != nil, f.Type, "prefixes")
		m := &pb.MultipleColumnPrefixFilter{}
		for _, prefix := range f.Prefixes {
			m.SortedPrefixes = append(m.SortedPrefixes, prefix)
		}
		return m
	case "ColumnRangeFilter":
		return &pb.ColumnRangeFilter{
			MinColumn: f.MinColumn, MinColumnInclusive: new(f.MinColumnInclusive.or(false)),
			MaxColumn: f.MaxColumn, MaxColumnInclusive: new(f.MaxColumnInclusive.or(false)),
		}
	case "ColumnCountGetFilter":
		return &pb.ColumnCountGetFilter{Limit: b.count(f.Type, "limit", f.Limit)}
	case "ColumnPaginationFilter":
		return &pb.ColumnPaginationFilter{Limit: b.count(f.Type, "limit", f.Limit), Offset: b.count(f.Type, "offset", f.Offset)}
	case "TimestampsFilter":
		b.need(f.Timestamps != nil, f.Type, "timestamps")
		m := &pb.TimestampsFilter{}
		for _, timestamp := range f.Timestamps {
			m.Timestamps = append(m.Timestamps, int64(timestamp))
		}
		return m
	}
	return b.ofRows(f)
}

// ofRows builds the filters that choose rows by their keys or their number.
func (b *filterBuilder) ofRows(f *filterForm) proto.Message {
	switch f.Type {
	case "PrefixFilter":
		return &pb.PrefixFilter{Prefix: b.bytes(f.Type, f.Value)}
	case "InclusiveStopFilter":
		return &pb.InclusiveStopFilter{StopRowKey: b.bytes(f.Type, f.Value)}
	case "PageFilter":
		size, err := strconv.ParseInt(b.text(f.Type, f.Value), 10, 64)
		b.need(err == nil, f.Type, "a whole number as its value")
		b.counts = true
		return &pb.PageFilter{PageSize: &size}
	case "RandomRowFilter":
		b.need(f.Chance != nil, f.Type, "chance")
		return &pb.RandomRowFilter{Chance: f.Chance}
	case "MultiRowRangeFilter":
		m := &pb.MultiRowRangeFilter{}
		for _, r := range f.Ranges {
			m.RowRangeList = append(m.RowRangeList, &pb.RowRange{
				StartRow: r.StartRow, StartRowInclusive: new(r.StartRowInclusive.or(true)), StopRow: r.StopRow, StopRowInclusive: new(r.StopRowInclusive.or(false)),
			})
		}
		return m
	case "FuzzyRowFilter":
		m := &pb.FuzzyRowFilter{IsMaskV2: new(true)}
		for _, k := range f.FuzzyKeys {
			m.FuzzyKeysData = append(m.FuzzyKeysData, &pb.BytesBytesPair{First: pb.Present(k.Key), Second: pb.Present(k.Mask)})
		}
		return m
	}
	b.fail("there is no type %.50q", f.Type)
	return nil
}

func (b *filterBuilder) need(ok bool, kind, what string) bool {
	if !ok {
		b.fail("%s needs %s", kind, what)
	}
	return ok
}

func (b *filterBuilder) choose(kind, op string, among map[string]int32) int32 {
	value, ok := among[op]
	if !ok {
		b.fail("%s needs an op among %v, not %.50q", kind, slices.Sorted(maps.Keys(among)), op)
	}
	return value
}

func (b *filterBuilder) text(kind string, value *scalar) string {
	if !b.need(value != nil, kind, "a value") {
		return ""
	}
	return string(*value)
}

func (b *filterBuilder) bytes(kind string, value *scalar) []byte {
	var decoded blob
	if err := decoded.UnmarshalText([]byte(b.text(kind, value))); err != nil {
		b.fail("%s: %w", kind, err)
	}
	return decoded
}

func (b *filterBuilder) count(kind, name string, n *number) *int32 {
	b.need(n.or(-1) >= 0, kind, name+" of 0 or more")
	return new(int32(min(n.or(0), math.MaxInt32)))
}

func (b *filterBuilder) family(f *filterForm) []byte {
	b.need(f.Family != nil, f.Type, "a family")
	return f.Family
}

func (b *filterBuilder) inner(f *filterForm) *pb.Filter {
	if !b.need(len(f.Filters) == 1, f.Type, "one filter in filters") {
		return nil
	}
	return b.filter(&f.Filters[0])
}

func (b *filterBuilder) singleColumnValue(f *filterForm) *pb.SingleColumnValueFilter {
	test := b.comparison(f)
	return &pb.SingleColumnValueFilter{
		ColumnFamily: b.family(f), ColumnQualifier: f.Qualifier, CompareOp: test.CompareOp, Comparator: test.Comparator,
		FilterIfMissing: new(f.IfMissing.or(false)), LatestVersionOnly: new(f.LatestVersion.or(true)),
	}
}

func (b *filterBuilder) comparison(f *filterForm) *pb.CompareFilter {
	test := &pb.CompareFilter{CompareOp: new(pb.CompareType(b.choose(f.Type, f.Op, pb.CompareType_value)))}
	if b.need(f.Comparator != nil, f.Type, "a comparator") {
		class, data := b.encode(b.comparator(f.Comparator))
		test.Comparator = &pb.Comparator{Name: class, SerializedComparator: data}
	}
	return test
}

func (b *filterBuilder) comparator(f *comparatorForm) proto.Message {
	operand := func() *pb.ByteArrayComparable { return &pb.ByteArrayComparable{Value: b.bytes(f.Type, f.Value)} }
	switch f.Type {
	case "BinaryComparator":
		return &pb.BinaryComparator{Comparable: operand()}
	case "BinaryPrefixComparator":
		return &pb.BinaryPrefixComparator{Comparable: operand()}
	case "BitComparator":
		return &pb.BitComparator{Comparable: operand(), BitwiseOp: new(pb.BitComparator_BitwiseOp(b.choose(f.Type, f.Op, pb.BitComparator_BitwiseOp_value)))}
	case "NullComparator":
		return &pb.NullComparator{}
	case "SubstringComparator":
		return &pb.SubstringComparator{Substr: new(b.text(f.Type, f.Value))}
	case "RegexStringComparator":
		return &pb.RegexStringComparator{Pattern: new(b.text(f.Type, f.Value)), PatternFlags: new(int32(javaregex.DotAll)), Charset: new("UTF-8"), Engine: new("JAVA")}
	}
	b.fail("there is no comparator %.50q", f.Type)
	return nil
}
