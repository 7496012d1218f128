//go:build outside

package differential

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/filter/filtertest"
	"github.com/minkedb/minke/internal/filterpb"
	"github.com/minkedb/minke/internal/pb"
)

// A read is a get, a condition or a scan, as the rules see it.
type read struct {
	*pb.Scan
	program *program
	get     bool
	// request is nil unless it is a scan.
	request *pb.ScanRequest
}

// contains reports whether test holds for a filter, or for one in it at any depth.
func contains(f *pb.Filter, test func(proto.Message) bool) bool {
	if f == nil {
		return false
	}
	m := unwrap(f)
	switch outer := m.(type) {
	case *pb.FilterList:
		return test(m) || slices.ContainsFunc(outer.Filters, func(f *pb.Filter) bool { return contains(f, test) })
	case interface{ GetFilter() *pb.Filter }:
		return test(m) || contains(outer.GetFilter(), test)
	}
	return test(m)
}

// named tests for filters whose class starts with one of the names. "Or" is a MUST_PASS_ONE list.
func named(names ...string) func(proto.Message) bool {
	return func(m proto.Message) bool {
		class := string(proto.MessageName(m).Name())
		list, _ := m.(*pb.FilterList)
		return slices.ContainsFunc(names, func(name string) bool {
			return strings.HasPrefix(class, name) || name == "Or" && list != nil && list.GetOperator() == pb.FilterList_MUST_PASS_ONE
		})
	}
}

func (r *read) has(names ...string) bool { return contains(r.Filter, named(names...)) }

// under reports whether a filter with the outer name has one of the inner in it.
func (r *read) under(outer string, inner ...string) bool {
	return contains(r.Filter, func(m proto.Message) bool { return named(outer)(m) && contains(filtertest.Filter(m), named(inner...)) })
}

// defers reports whether HBase would read a family only for the rows that have passed.
func (r *read) defers() bool {
	if r.Filter == nil || r.LoadColumnFamiliesOnDemand != nil && !*r.LoadColumnFamiliesOnDemand {
		return false
	}
	built, err := filterpb.Decode(r.Filter, false)
	return err == nil && r.reads(func(f family, _ [][]byte) bool { return !built.Essential([]byte(f.name)) })
}

func (r *read) counts() bool { return r.request.GetTrackScanMetrics() }

func (r *read) raw() bool { return len(r.Attribute) > 0 }

// reads reports whether test holds for a family that is read, with its named columns.
func (r *read) reads(test func(f family, columns [][]byte) bool) bool {
	for _, f := range r.program.families {
		at := slices.IndexFunc(r.Column, func(c *pb.Column) bool { return string(c.Family) == f.name })
		if at >= 0 && test(f, r.Column[at].Qualifier) || len(r.Column) == 0 && test(f, nil) {
			return true
		}
	}
	return false
}

func (r *read) namesColumns() bool {
	return r.reads(func(_ family, columns [][]byte) bool { return len(columns) > 0 })
}

// maySkipFiles reports whether a file, anchors and all, can lie outside a time range.
func (r *read) maySkipFiles() bool {
	ranges := []*pb.TimeRange{r.TimeRange}
	for _, own := range r.CfTimeRange {
		ranges = append(ranges, own.TimeRange)
	}
	expires := r.reads(func(f family, _ [][]byte) bool { return f.expires })
	return slices.ContainsFunc(ranges, func(times *pb.TimeRange) bool {
		return times != nil && (times.GetFrom() > 0 && !r.program.spansTime || times.GetTo() == 0 || expires && int64(times.GetTo()) < r.program.clock.recent)
	})
}

// endsEarly reports whether a result or reply may end where more could follow.
func (r *read) endsEarly() bool {
	return !r.get && (r.BatchSize != nil || r.MaxResultSize != nil || r.request.LimitOfRows != nil || r.request.GetNumberOfRows() < 100)
}

func (r *read) cutsRows() bool {
	return r.BatchSize != nil || r.MaxResultSize != nil && r.request.GetClientHandlesPartials()
}

var rowFilters = []string{"SingleColumnValue", "DependentColumn", "Page", "Skip", "WhileMatch"}

// readDefects are the reads that HBase gets wrong. docs/compatibility.md has what Minke does.
var readDefects = map[string]func(r *read) bool{
	"named columns get an expired version too many": func(r *read) bool {
		return r.reads(func(f family, columns [][]byte) bool { return f.minVersions > 0 && len(columns) > 0 })
	},
	"a limit miscounts rows that are cut":                        func(r *read) bool { return r.request.GetLimitOfRows() > 0 && r.cutsRows() },
	"a batch with a row filter gets an error that clients retry": func(r *read) bool { return r.BatchSize != nil && r.has(rowFilters...) },
	"FuzzyRowFilter hangs in reverse, and throws in a list": func(r *read) bool {
		return r.has("FuzzyRow") && (r.GetReversed() || r.has("FilterList", "Skip", "WhileMatch"))
	},
	"PrefixFilter throws with named columns": func(r *read) bool { return r.has("Prefix") && r.namesColumns() },
	"a reversed PrefixFilter mistakes the end of a binary prefix": func(r *read) bool {
		return r.has("Prefix") && r.GetReversed() && r.program.Letters != "abc"
	},
	"MultiRowRangeFilter fails under SkipFilter": func(r *read) bool { return r.under("Skip", "MultiRowRange") },
	"of ranges with one start, the first decides whether that row is in": func(r *read) bool {
		return contains(r.Filter, func(m proto.Message) bool {
			f, _ := m.(*pb.MultiRowRangeFilter)
			inclusive := map[string]bool{}
			for _, rows := range f.GetRowRangeList() {
				if other, seen := inclusive[string(rows.StartRow)]; seen && other != rows.GetStartRowInclusive() {
					return true
				}
				inclusive[string(rows.StartRow)] = rows.GetStartRowInclusive()
			}
			return false
		})
	},
	"families on demand escape the filter's row step": func(r *read) bool {
		return r.defers() && (r.GetReversed() || r.has("SingleColumnValueExclude", "FilterList", "Skip", "WhileMatch"))
	},
	"a prefix hides a shorter one": func(r *read) bool {
		return contains(r.Filter, func(m proto.Message) bool {
			f, ok := m.(*pb.MultipleColumnPrefixFilter)
			return ok && bytes.HasPrefix(f.SortedPrefixes[1], f.SortedPrefixes[0])
		})
	},
	"a reversed OR loses the cells that a member seeks": func(r *read) bool {
		return r.GetReversed() && r.under("Or", "ColumnPrefix", "MultipleColumnPrefix", "ColumnRange", "ColumnPagination", "Timestamps")
	},
	"named columns in a file make up a first row, which is counted and filtered": func(r *read) bool {
		return r.namesColumns() && (r.counts() || !r.get && r.has("WhileMatch"))
	},
	"a family read on demand counts a row twice": func(r *read) bool {
		return r.counts() && r.defers()
	},
	"rows outside a time range change counts and flags, unless their files are skipped": func(r *read) bool {
		return !r.get && r.maySkipFiles() && (r.counts() || r.endsEarly() || r.has("Prefix", "MultiRowRange", "InclusiveStop", "FuzzyRow", "Page", "WhileMatch"))
	},
	"rows before a seek are counted until one has a cell to show": func(r *read) bool {
		return r.counts() && r.has("Prefix", "MultiRowRange")
	},
	"NEW_VERSION_BEHAVIOR can hang on named columns": func(r *read) bool {
		return r.reads(func(f family, columns [][]byte) bool { return f.newVersions && len(columns) > 0 })
	},
	"whether the last named column is flagged as partial depends on the files": func(r *read) bool {
		return r.cutsRows() && r.namesColumns()
	},
	"a family read on demand is left out of flags and store offsets": func(r *read) bool {
		return r.defers() && (r.endsEarly() || r.GetStoreOffset() > 0)
	},
	"each version of an empty qualifier counts as a column": func(r *read) bool {
		return r.program.emptyQualifiers && r.has("ColumnPagination", "ColumnCountGet")
	},
	"a TimestampsFilter that seeks within an empty qualifier passes its family markers": func(r *read) bool {
		return r.program.emptyQualifiers && contains(r.Filter, func(m proto.Message) bool {
			f, ok := m.(*pb.TimestampsFilter)
			return ok && f.GetCanHint()
		})
	},
	"a raw scan with a filter, or with a version limit on an empty qualifier, can hang": func(r *read) bool {
		return r.raw() && (r.Filter != nil || r.program.emptyQualifiers && r.GetMaxVersions() < math.MaxInt32)
	},
}

func (p *program) meetsDefect(r *read) bool {
	for _, applies := range readDefects {
		if applies(r) {
			return true
		}
	}
	return false
}

// avoidDefects parts two settings with which HBase's compactions count markers as versions.
func (f *family) avoidDefects() {
	if f.newVersions {
		f.keepDeleted = "FALSE"
	}
}

// A written is one cell of a mutation, as the rules see it.
type written struct {
	*qualifierValue
	family   family
	mutation *pb.MutationProto
	// place is its index among the mutation's cells of that family.
	place int
	// takesEmpty says that the row is one of those for empty qualifiers.
	takesEmpty bool
	tagsShow   bool
	// again says that the same write has another cell of this column, or that both are markers of this family.
	again bool
}

func (w *written) masksFamily() bool { return w.GetDeleteType() >= pb.MutationProto_DELETE_FAMILY }

func (w *written) readsFirst() bool {
	kind := w.mutation.GetMutateType()
	return kind == increment || kind == appendTo ||
		kind == del && w.GetDeleteType() == pb.MutationProto_DELETE_ONE_VERSION && w.GetTimestamp() == uint64(cell.Latest)
}

// writeDefects are the cells after which HBase can be wrong.
var writeDefects = map[string]func(w *written) bool{
	"a family marker beside an empty qualifier lets deleted data show": func(w *written) bool {
		return len(w.Qualifier) == 0 && w.masksFamily() == w.takesEmpty
	},
	"NEW_VERSION_BEHAVIOR mistracks an empty qualifier": func(w *written) bool {
		return w.family.newVersions && len(w.Qualifier) == 0 && !w.masksFamily()
	},
	"a family marker discards the markers before it in its Delete": func(w *written) bool {
		return w.GetDeleteType() == pb.MutationProto_DELETE_FAMILY && w.place > 0
	},
	"the tags of a new counter are left out of the result": func(w *written) bool {
		return w.tagsShow && w.readsFirst() && slices.ContainsFunc(w.mutation.Attribute, func(a *pb.NameBytesPair) bool { return a.GetName() == "_ttl" })
	},
	"NEW_VERSION_BEHAVIOR takes the versions or markers of one write for one": func(w *written) bool { return w.family.newVersions && w.again },
	"a write's own read names a column, as two of readDefects do": func(w *written) bool {
		return w.readsFirst() && (w.family.minVersions > 0 || w.family.newVersions)
	},
}

func (p *program) writeMeetsDefect(m *pb.MutationProto) bool {
	w := written{mutation: m, tagsShow: p.codec.Tags(), takesEmpty: p.emptyQualifiers && m.Row[1] == p.Letters[0]}
	columns := m.ColumnValue
	if len(columns) == 0 { // The delete of a whole row writes family markers.
		for _, f := range p.families {
			columns = append(columns, &pb.MutationProto_ColumnValue{
				Family: []byte(f.name), QualifierValue: []*qualifierValue{{DeleteType: pb.MutationProto_DELETE_FAMILY.Enum()}},
			})
		}
	}
	for _, column := range columns {
		if at := slices.IndexFunc(p.families, func(f family) bool { return f.name == string(column.Family) }); at >= 0 {
			w.family = p.families[at]
		}
		for w.place, w.qualifierValue = range column.QualifierValue {
			key := fmt.Sprintf("%q %s %q", m.Row, column.Family, w.Qualifier)
			w.again, p.columnsWritten[key] = p.columnsWritten[key], true
			if key = fmt.Sprintf("%q %s", m.Row, column.Family); w.DeleteType != nil {
				w.again, p.columnsWritten[key] = w.again || p.columnsWritten[key], true
			}
			for _, applies := range writeDefects {
				if applies(&w) {
					return true
				}
			}
		}
	}
	return false
}

// readsClockTwice is for the RowMutations in which HBase stamps the puts before the rest,
// so that what they mask or overwrite depends on whether its clock ticks in between.
func readsClockTwice(action *pb.RegionAction) bool {
	for _, a := range action.Action {
		for _, column := range a.Mutation.ColumnValue {
			for _, v := range column.QualifierValue {
				if a.Mutation.GetMutateType() == put && v.GetTimestamp() == uint64(cell.Latest) {
					return action.Condition != nil && len(action.Action) > 1
				}
			}
		}
	}
	return false
}

// retryMeetsDefect is for the retries that HBase does not answer as it did the first try: it
// tests the condition again, and looks for the new cells in the time range of the old, one for each column.
func retryMeetsDefect(m *pb.MutationProto, condition *pb.Condition) bool {
	return condition != nil || m.TimeRange != nil ||
		slices.ContainsFunc(m.ColumnValue, func(c *pb.MutationProto_ColumnValue) bool { return len(c.QualifierValue) > 1 })
}

// anchorTimeRange gives a region's next files cells older than any other. HBase skips a
// file that lies above a read's time range, and so misses its markers.
func (p *program) anchorTimeRange(region int) {
	var row []byte
	if region > 0 {
		row = p.splits[region-1]
	}
	m := &pb.MutationProto{Row: append(slices.Clone(row), 0, 0, 0, 0), MutateType: new(put)}
	times := []int64{0, p.clock.recent - 1} // A TTL leaves only the second.
	if p.spansTime {
		times = append(times, cell.Latest-1)
	}
	var anchors []*qualifierValue
	for i, timestamp := range times {
		anchors = append(anchors, &qualifierValue{Qualifier: []byte{'x' + byte(i)}, Value: []byte("anchor"), Timestamp: new(uint64(timestamp))})
	}
	for _, f := range p.families {
		m.ColumnValue = append(m.ColumnValue, &pb.MutationProto_ColumnValue{Family: []byte(f.name), QualifierValue: anchors})
	}
	p.compare(m, func(s *side) { s.mutate(p.regionOf(m.Row), m, nil, nil) })
}
