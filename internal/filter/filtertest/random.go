package filtertest

import (
	"math/rand/v2"

	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/filterpb"
	"github.com/minkedb/minke/internal/pb"
)

func encode(m proto.Message) (class *string, data []byte) {
	data, err := proto.MarshalOptions{AllowPartial: true}.Marshal(m)
	if err != nil {
		panic(err) // only a missing field can fail, and that is allowed
	}
	return new(filterpb.JavaPackage + string(proto.MessageName(m).Name())), data
}

// Filter puts a filter's message, complete or not, in its envelope.
func Filter(m proto.Message) *pb.Filter {
	class, data := encode(m)
	return &pb.Filter{Name: class, SerializedFilter: data}
}

// Comparator puts a comparator's message, complete or not, in its envelope.
func Comparator(m proto.Message) *pb.Comparator {
	class, data := encode(m)
	return &pb.Comparator{Name: class, SerializedComparator: data}
}

// A Random makes cells and filters from so few letters that they often meet.
type Random struct {
	*rand.Rand
	// Letters is what keys and values are made of.
	Letters string
	// Forgetful leaves out the filters whose answers depend on the dropped cells that
	// they were shown, so that seeking can change nothing.
	Forgetful bool
}

func (r Random) text(length int) []byte {
	text := make([]byte, length)
	for i := range text {
		text[i] = r.Letters[r.IntN(len(r.Letters))]
	}
	return text
}

func (r Random) word() []byte   { return r.text(1 + r.IntN(2)) }
func (r Random) family() []byte { return []byte{"fg"[r.IntN(2)]} }
func (r Random) flag() *bool    { return new(r.IntN(2) == 0) }

// Cells returns up to count cells with distinct keys: rows of two or three letters,
// families f and g, and timestamps from 1 to 3.
func (r Random) Cells(count int) []cell.Cell {
	var cells []cell.Cell
	seen := map[string]bool{}
	for range count {
		c := cell.Cell(cell.Append(nil, r.text(2+r.IntN(4)/3), r.family(), r.text(1+r.IntN(4)/3), 1+r.Int64N(3), cell.Put, r.word()))
		if !seen[string(c.Key())] {
			seen[string(c.Key())], cells = true, append(cells, c)
		}
	}
	return cells
}

// Filter returns a filter with up to depth levels of others in it.
func (r Random) Filter(depth int) *pb.Filter {
	kind := r.IntN(12)
	switch {
	case depth == 0 || kind < 2:
		return Filter(r.leaf())
	case kind == 2 && !r.Forgetful:
		return Filter(&pb.SkipFilter{Filter: r.Filter(depth - 1)})
	case kind == 3 && !r.Forgetful:
		return Filter(&pb.WhileMatchFilter{Filter: r.Filter(depth - 1)})
	}
	list := &pb.FilterList{Operator: new(pb.FilterList_Operator(1 + r.IntN(2)))}
	for range (r.IntN(12) + 3) / 4 {
		list.Filters = append(list.Filters, r.Filter(depth-1))
	}
	return Filter(list)
}

func (r Random) comparison() *pb.CompareFilter {
	var m proto.Message
	switch given := (&pb.ByteArrayComparable{Value: r.word()}); r.IntN(6) {
	case 0:
		m = &pb.BinaryPrefixComparator{Comparable: given}
	case 1:
		m = &pb.BitComparator{Comparable: given, BitwiseOp: new(pb.BitComparator_BitwiseOp(1 + r.IntN(3)))}
	default:
		m = &pb.BinaryComparator{Comparable: given}
	}
	return &pb.CompareFilter{CompareOp: new(pb.CompareType(r.IntN(6))), Comparator: Comparator(m)}
}

func (r Random) condition() *pb.SingleColumnValueFilter {
	test := r.comparison()
	return &pb.SingleColumnValueFilter{
		ColumnFamily: r.family(), ColumnQualifier: r.text(1), CompareOp: test.CompareOp, Comparator: test.Comparator,
		FilterIfMissing: r.flag(), LatestVersionOnly: r.flag(),
	}
}

func (r Random) ranges() *pb.MultiRowRangeFilter {
	m := &pb.MultiRowRangeFilter{}
	for count := 1 + r.IntN(2); len(m.RowRangeList) < count; {
		if start, stop := r.word(), r.word(); string(start) < string(stop) {
			m.RowRangeList = append(m.RowRangeList, &pb.RowRange{StartRow: start, StartRowInclusive: r.flag(), StopRow: stop, StopRowInclusive: r.flag()})
		}
	}
	return m
}

func (r Random) fuzzy() *pb.FuzzyRowFilter {
	m := &pb.FuzzyRowFilter{IsMaskV2: new(true)}
	for range 1 + r.IntN(2) {
		m.FuzzyKeysData = append(m.FuzzyKeysData, &pb.BytesBytesPair{First: r.text(2), Second: []byte{byte(r.IntN(2)), byte(r.IntN(2))}})
	}
	return m
}

func (r Random) leaf() proto.Message {
	kinds := 24
	if r.Forgetful {
		kinds = 13
	}
	switch r.IntN(kinds) {
	case 0:
		return &pb.RowFilter{CompareFilter: r.comparison()}
	case 1:
		family := Comparator(&pb.BinaryComparator{Comparable: &pb.ByteArrayComparable{Value: r.family()}})
		return &pb.FamilyFilter{CompareFilter: &pb.CompareFilter{CompareOp: r.comparison().CompareOp, Comparator: family}}
	case 2:
		return &pb.QualifierFilter{CompareFilter: r.comparison()}
	case 3:
		return &pb.ValueFilter{CompareFilter: r.comparison()}
	case 4:
		return &pb.PrefixFilter{Prefix: r.word()}
	case 5:
		return &pb.InclusiveStopFilter{StopRowKey: r.word()}
	case 6:
		return r.ranges()
	case 7:
		return r.fuzzy()
	case 8:
		return &pb.ColumnPrefixFilter{Prefix: r.text(1)}
	case 9:
		return &pb.MultipleColumnPrefixFilter{SortedPrefixes: [][]byte{r.text(1), r.text(2)}}
	case 10:
		return &pb.ColumnRangeFilter{MinColumn: r.word(), MinColumnInclusive: r.flag(), MaxColumn: r.word(), MaxColumnInclusive: r.flag()}
	case 11:
		return &pb.TimestampsFilter{Timestamps: []int64{r.Int64N(4), r.Int64N(4)}, CanHint: r.flag()}
	case 12:
		return &pb.KeyOnlyFilter{LenAsVal: r.flag()}
	case 13:
		return &pb.PageFilter{PageSize: new(r.Int64N(6))}
	case 14:
		return &pb.ColumnCountGetFilter{Limit: new(r.Int32N(8))}
	case 15:
		return &pb.ColumnPaginationFilter{Limit: new(r.Int32N(4)), Offset: new(r.Int32N(3))}
	case 16:
		return &pb.ColumnPaginationFilter{Limit: new(r.Int32N(4)), ColumnOffset: r.word()}
	case 17:
		return &pb.FirstKeyOnlyFilter{}
	case 18:
		return &pb.FirstKeyValueMatchingQualifiersFilter{Qualifiers: [][]byte{r.word(), r.word()}}
	case 19:
		c := r.condition()
		return &pb.ColumnValueFilter{Family: c.ColumnFamily, Qualifier: c.ColumnQualifier, CompareOp: c.CompareOp, Comparator: c.Comparator}
	case 20:
		return &pb.DependentColumnFilter{ColumnFamily: r.family(), ColumnQualifier: r.text(1), CompareFilter: r.comparison(), DropDependentColumn: r.flag()}
	case 21:
		return &pb.SingleColumnValueExcludeFilter{SingleColumnValueFilter: r.condition()}
	}
	return r.condition()
}
