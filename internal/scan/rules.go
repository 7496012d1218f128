package scan

import (
	"bytes"
	"math"
	"slices"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/filter"
	"github.com/minkedb/minke/internal/schema"
)

// A purpose says what becomes of the cells that the rules keep.
type purpose uint8

const (
	// reading hides markers and what they mask.
	reading purpose = iota
	// readingRaw shows both.
	readingRaw
	// rewritingPart keeps markers, which may mask cells in files that are left out.
	rewritingPart
	// rewritingAll has all of a store before it, so markers can go.
	rewritingAll
)

// rules applies the data model to one family's cells, which it is shown in order:
// TTL, deletes, the time range, the choice of columns and versions.
type rules struct {
	purpose purpose
	schema  *schema.Family
	now     int64
	// Cells older than expiry are past the family's TTL.
	expiry      int64
	times       TimeRange
	maxVersions int
	// columns are sorted; none means all.
	columns [][]byte
	// A read does not see writes after readPoint. A rewrite leaves them as they are,
	// and lets them mask nothing, because some open scanner does not see them.
	readPoint uint64
	// earliestPut is the least timestamp of any put in a rewritingAll.
	earliestPut int64

	// The row so far.
	familyDeleted         int64
	familyVersionsDeleted []int64
	wanted                int // index of the first of columns that is not behind us
	history               history

	// The column so far.
	inColumn       bool
	qualifier      []byte
	columnDeleted  bool
	versionDeleted int64
	versions       int
	lastTime       int64
	lastType       cell.Type
	// passed counts the versions that a filter has let through.
	passed int
}

func (r *rules) init(p purpose, f *schema.Family, now int64, readPoint uint64) {
	r.purpose, r.schema, r.now, r.readPoint = p, f, now, readPoint
	r.expiry, r.times, r.maxVersions, r.columns = cell.Oldest, AllTime, f.MaxVersions, nil
	if f.TTL != schema.Forever && p != readingRaw {
		r.expiry = now - f.TTL
	}
}

// relevant returns the timestamps outside which a put neither shows nor hides anything.
func (r *rules) relevant() TimeRange {
	times := r.times
	if r.schema.MinVersions == 0 {
		times.From = max(times.From, r.expiry)
	}
	if r.schema.NewVersionBehavior { // Newer versions push older ones out.
		times.To = math.MaxInt64
	}
	return times
}

// keepsAll reports that the rules would keep every cell of a run's rows that no
// other source has a part of, columns apart, so that they need not be asked.
func (r *rules) keepsAll(run *cell.Run) bool {
	return run.Plain && len(run.Seqs) == 0 && r.maxVersions > 0 &&
		run.MinTime >= max(r.times.From, r.expiry) && run.MaxTime < r.times.To
}

func (r *rules) startRow() {
	r.familyDeleted, r.familyVersionsDeleted, r.wanted, r.inColumn = cell.Oldest, r.familyVersionsDeleted[:0], 0, false
	if r.schema.NewVersionBehavior {
		r.history.startRow()
	}
}

func (r *rules) startColumn(qualifier []byte) {
	r.inColumn, r.qualifier = true, append(r.qualifier[:0], qualifier...)
	r.columnDeleted, r.versionDeleted, r.versions, r.lastType, r.passed = false, cell.Oldest, 0, cell.Minimum, 0
	for r.wanted < len(r.columns) && bytes.Compare(r.columns[r.wanted], qualifier) < 0 {
		r.wanted++
	}
	if r.schema.NewVersionBehavior {
		r.history.startColumn()
	}
}

// nextWanted returns the named column that follows the current one.
func (r *rules) nextWanted() ([]byte, bool) {
	i := r.wanted
	if i < len(r.columns) && bytes.Equal(r.columns[i], r.qualifier) {
		i++
	}
	if i == len(r.columns) {
		return nil, false
	}
	return r.columns[i], true
}

// hasAllVersions reports that a read would show nothing more of the column. A raw one may still show markers.
func (r *rules) hasAllVersions() bool { return r.versions == r.maxVersions && r.purpose == reading }

// judge answers Include, IncludeAndNextColumn, Skip or NextColumn.
func (r *rules) judge(c cell.Cell, seq uint64) filter.Verdict {
	unsettled := seq > r.readPoint
	if unsettled && r.purpose <= readingRaw {
		return filter.Skip
	}
	if qualifier := c.Qualifier(); !r.inColumn || !bytes.Equal(qualifier, r.qualifier) {
		r.startColumn(qualifier)
	}
	time, kind := c.Timestamp(), c.Type()
	switch {
	case r.purpose == rewritingPart && r.schema.NewVersionBehavior:
		return filter.Include // what is pushed out depends on writes in other files
	case time < r.expiry && r.schema.MinVersions == 0:
		return filter.NextColumn
	case c.HasTags() && c.ExpiredAt(r.now):
		return filter.Skip
	case r.purpose == readingRaw:
	case kind != cell.Put:
		if verdict, final := r.judgeMarker(time, kind, seq); final {
			return verdict
		}
	case r.schema.NewVersionBehavior:
		if !unsettled && !r.history.survives(time, seq, r.schema.MaxVersions) {
			return filter.Skip
		}
	case time <= r.familyDeleted:
		return filter.NextColumn
	case len(r.familyVersionsDeleted) > 0 && slices.Contains(r.familyVersionsDeleted, time):
		return filter.Skip // Even in a deleted column: the order decides which markers a flush keeps.
	case r.columnDeleted:
		return filter.NextColumn
	case time == r.versionDeleted:
		return filter.Skip
	}

	switch {
	case len(r.columns) > 0 && (r.wanted == len(r.columns) || !bytes.Equal(r.columns[r.wanted], r.qualifier)):
		return filter.NextColumn
	case time >= r.times.To:
		return filter.Skip
	case time < r.times.From:
		return filter.NextColumn
	case unsettled:
		return filter.Include
	case time == r.lastTime && kind == r.lastType:
		return filter.Skip // overwritten
	case kind == cell.Put:
		r.versions++
	}
	if r.versions > r.maxVersions || time < r.expiry && r.versions > r.schema.MinVersions {
		return filter.NextColumn
	}
	r.lastTime, r.lastType = time, kind
	if r.hasAllVersions() && (len(r.columns) > 0 || r.schema.NewVersionBehavior) {
		return filter.IncludeAndNextColumn
	}
	return filter.Include
}

// judgeMarker notes what a marker masks. Unless its verdict is final, the marker
// stays for as long as a version in its place would.
func (r *rules) judgeMarker(time int64, kind cell.Type, seq uint64) (_ filter.Verdict, final bool) {
	keep := r.schema.KeepDeleted
	if r.purpose == reading {
		if time >= r.times.From && (time < r.times.To || keep == schema.KeepDeletedNever) {
			r.mask(time, kind, seq)
		}
		return filter.Skip, true
	}
	if seq > r.readPoint {
		return filter.Include, true
	}
	kept := keep == schema.KeepDeletedAlways || keep == schema.KeepDeletedUntilTTL && time >= r.expiry
	if !kept {
		r.mask(time, kind, seq)
	}
	switch {
	case r.purpose == rewritingPart:
		return filter.Include, true
	case !kept || time < r.earliestPut:
		return filter.Skip, true
	}
	// A family's marker also masks other columns, whose versions are counted apart.
	return filter.Include, kind.MasksFamily()
}

func (r *rules) mask(time int64, kind cell.Type, seq uint64) {
	switch {
	case r.schema.NewVersionBehavior:
		r.history.addMarker(time, kind, seq)
	case kind == cell.DeleteFamily:
		r.familyDeleted = max(r.familyDeleted, time)
	case kind == cell.DeleteFamilyVersion:
		r.familyVersionsDeleted = append(r.familyVersionsDeleted, time)
	case kind == cell.DeleteColumn:
		r.columnDeleted = true
	default:
		r.versionDeleted = time
	}
}

// A TimeRange holds From and ends before To.
type TimeRange struct{ From, To int64 }

// AllTime holds every timestamp that can be stored.
var AllTime = TimeRange{0, math.MaxInt64}
