package filterpb

import (
	"errors"
	"slices"

	"github.com/minkedb/minke/internal/filter"
	"github.com/minkedb/minke/internal/pb"
)

// leaf decodes a filter that holds no others. An absent bytes field is nil and an
// empty one is not, which several filters tell apart.
func leaf(name string, data []byte) (filter.Node, error) {
	type node = filter.Node
	switch name {
	case "RowFilter":
		return from(data, func(m *pb.RowFilter) (node, error) { return comparing(filter.Row, m.CompareFilter) })
	case "FamilyFilter":
		return from(data, func(m *pb.FamilyFilter) (node, error) { return comparing(filter.Family, m.CompareFilter) })
	case "QualifierFilter":
		return from(data, func(m *pb.QualifierFilter) (node, error) { return comparing(filter.Qualifier, m.CompareFilter) })
	case "ValueFilter":
		return from(data, func(m *pb.ValueFilter) (node, error) { return comparing(filter.Value, m.CompareFilter) })

	case "PrefixFilter":
		return from(data, func(m *pb.PrefixFilter) (node, error) { return filter.Prefix(m.Prefix), nil })
	case "InclusiveStopFilter":
		return from(data, inclusiveStop)
	case "MultiRowRangeFilter":
		return from(data, multiRowRange)
	case "FuzzyRowFilter":
		return from(data, fuzzyRow)
	case "PageFilter":
		return from(data, func(m *pb.PageFilter) (node, error) { return filter.Page(m.GetPageSize()) })
	case "RandomRowFilter":
		return from(data, func(m *pb.RandomRowFilter) (node, error) { return filter.RandomRow(m.GetChance()), nil })
	case "FilterAllFilter":
		return from(data, func(*pb.FilterAllFilter) (node, error) { return filter.Nothing(), nil })

	case "ColumnPrefixFilter":
		return from(data, func(m *pb.ColumnPrefixFilter) (node, error) { return filter.ColumnPrefixes(m.Prefix) })
	case "MultipleColumnPrefixFilter":
		return from(data, func(m *pb.MultipleColumnPrefixFilter) (node, error) {
			return filter.ColumnPrefixes(m.SortedPrefixes...)
		})
	case "ColumnRangeFilter":
		return from(data, columnRange)
	case "ColumnCountGetFilter":
		return from(data, func(m *pb.ColumnCountGetFilter) (node, error) { return filter.ColumnCount(m.GetLimit()) })
	case "ColumnPaginationFilter":
		return from(data, func(m *pb.ColumnPaginationFilter) (node, error) {
			return filter.ColumnPagination(m.GetLimit(), m.GetOffset(), m.ColumnOffset)
		})
	case "FirstKeyOnlyFilter":
		return from(data, func(*pb.FirstKeyOnlyFilter) (node, error) { return filter.FirstKeyOnly(), nil })
	case "FirstKeyValueMatchingQualifiersFilter":
		return from(data, func(m *pb.FirstKeyValueMatchingQualifiersFilter) (node, error) {
			return filter.UpToQualifier(m.Qualifiers), nil
		})
	case "TimestampsFilter":
		return from(data, func(m *pb.TimestampsFilter) (node, error) { return filter.Timestamps(m.Timestamps, m.GetCanHint()) })
	case "KeyOnlyFilter":
		return from(data, func(m *pb.KeyOnlyFilter) (node, error) { return filter.KeyOnly(m.GetLenAsVal()), nil })

	case "SingleColumnValueFilter":
		return from(data, func(m *pb.SingleColumnValueFilter) (node, error) { return singleColumnValue(m, false) })
	case "SingleColumnValueExcludeFilter":
		return from(data, func(m *pb.SingleColumnValueExcludeFilter) (node, error) {
			return singleColumnValue(m.SingleColumnValueFilter, true)
		})
	case "ColumnValueFilter":
		return from(data, columnValue)
	case "DependentColumnFilter":
		return from(data, dependentColumn)
	}
	return nil, errUnknownClass
}

func comparing(build func(filter.Test) filter.Node, m *pb.CompareFilter) (filter.Node, error) {
	test, err := decodeTest(m.GetCompareOp(), m.Comparator)
	if err != nil {
		return nil, err
	}
	return build(test), nil
}

func inclusiveStop(m *pb.InclusiveStopFilter) (filter.Node, error) {
	if m.StopRowKey == nil {
		return nil, errors.New("there is no stop row")
	}
	return filter.InclusiveStop(m.StopRowKey), nil
}

func multiRowRange(m *pb.MultiRowRangeFilter) (filter.Node, error) {
	ranges := make([]filter.Range, len(m.RowRangeList))
	for i, r := range m.RowRangeList {
		ranges[i] = filter.Range{Start: r.StartRow, IncludesStart: r.GetStartRowInclusive(), Stop: r.StopRow, IncludesStop: r.GetStopRowInclusive()}
	}
	return filter.MultiRowRange(ranges)
}

// fuzzyRow reads three kinds of mask. Java sends 0xFF for a fixed place, and for a free
// one 2 (with is_mask_v2) or 0. Others send the mask as users write it, with 0 fixed and
// 1 free. Only the bytes tell them apart, so as in HBase, all zeros without
// is_mask_v2 leave every place free.
func fuzzyRow(m *pb.FuzzyRowFilter) (filter.Node, error) {
	var free byte
	if m.GetIsMaskV2() {
		free = 2
	}
	keys := make([]filter.FuzzyKey, len(m.FuzzyKeysData))
	for i, pair := range m.FuzzyKeysData {
		asWritten := slices.ContainsFunc(pair.Second, func(b byte) bool { return b != 0xFF && b != free })
		keys[i] = filter.FuzzyKey{Bytes: pair.First, Fixed: make([]bool, len(pair.Second))}
		for at, b := range pair.Second {
			keys[i].Fixed[at] = b == 0xFF || b == 0 && asWritten
		}
	}
	return filter.FuzzyRow(keys)
}

func columnRange(m *pb.ColumnRangeFilter) (filter.Node, error) {
	return filter.ColumnRange(filter.Range{
		Start: m.MinColumn, IncludesStart: m.GetMinColumnInclusive(), Stop: m.MaxColumn, IncludesStop: m.GetMaxColumnInclusive(),
	}), nil
}

func singleColumnValue(m *pb.SingleColumnValueFilter, exclude bool) (filter.Node, error) {
	test, err := decodeTest(m.GetCompareOp(), m.Comparator)
	if err != nil {
		return nil, err
	}
	return filter.SingleColumnValue(filter.RowCondition{
		Column: filter.Column{Family: m.ColumnFamily, Qualifier: m.ColumnQualifier}, Test: test,
		DropIfMissing: m.GetFilterIfMissing(), LatestOnly: m.GetLatestVersionOnly(), Exclude: exclude,
	}), nil
}

func columnValue(m *pb.ColumnValueFilter) (filter.Node, error) {
	test, err := decodeTest(m.GetCompareOp(), m.Comparator)
	if err != nil {
		return nil, err
	}
	return filter.ColumnValue(filter.Column{Family: m.Family, Qualifier: m.Qualifier}, test), nil
}

func dependentColumn(m *pb.DependentColumnFilter) (filter.Node, error) {
	reference := filter.Column{Family: m.ColumnFamily, Qualifier: m.ColumnQualifier}
	if m.CompareFilter.Comparator == nil {
		return filter.DependentColumn(reference, nil, m.GetDropDependentColumn()), nil
	}
	return comparing(func(test filter.Test) filter.Node {
		return filter.DependentColumn(reference, &test, m.GetDropDependentColumn())
	}, m.CompareFilter)
}
