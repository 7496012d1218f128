package region

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/scan"
	"github.com/minkedb/minke/internal/schema"
)

// A model is the data model at its plainest: every cell that was written, in one list.
type model struct {
	table *schema.Table
	// entries are in cell order, and among equal keys newest first.
	entries []*entry
	writes  int
	now     int64
}

type entry struct {
	cell.Cell
	write int
	// lastsTo is the last millisecond of the cell's own time to live.
	lastsTo int64
	flushed bool
	// shadowed says that a later write has had the same key.
	shadowed bool
}

func (e *entry) isPut() bool { return e.Type() == cell.Put }

func sameColumn(a, b *entry) bool { return bytes.Equal(a.Column(), b.Column()) }

func (e *entry) masks(put *entry) bool {
	switch e.Type() {
	case cell.DeleteFamily:
		return put.Timestamp() <= e.Timestamp()
	case cell.DeleteFamilyVersion:
		return put.Timestamp() == e.Timestamp()
	case cell.DeleteColumn:
		return put.Timestamp() <= e.Timestamp() && sameColumn(e, put)
	}
	return e.Type() == cell.Delete && put.Timestamp() == e.Timestamp() && sameColumn(e, put)
}

func (m *model) apply(w *Write) {
	m.writes++
	for _, mutation := range w.Mutations {
		for c := range mutation.Cells.All {
			e := &entry{Cell: slices.Clone(c), write: m.writes, lastsTo: cell.Latest}
			if mutation.TTL != NoTTL {
				e.lastsTo = c.Timestamp() + mutation.TTL
			}
			at, found := slices.BinarySearchFunc(m.entries, c, func(e *entry, c cell.Cell) int { return cell.Compare(e.Cell, c) })
			if found && m.entries[at].write == e.write {
				m.entries = slices.Delete(m.entries, at, at+1)
			} else if found {
				m.entries[at].shadowed = true
			}
			m.entries = slices.Insert(m.entries, at, e)
		}
	}
	m.setClock(m.now)
}

func (m *model) setClock(now int64) {
	m.now = now
	m.entries = slices.DeleteFunc(m.entries, func(e *entry) bool { return e.lastsTo < now })
}

func (m *model) family(e *entry) *schema.Family {
	return m.table.Families[m.table.FamilyIndex(e.Family())]
}

func (m *model) expired(e *entry) bool { return m.now-e.Timestamp() > m.family(e).TTL }

// groups cuts a list where two neighbours are not alike.
func groups[T any](list []T, alike func(a, b T) bool) (all [][]T) {
	for len(list) > 0 {
		n := 1
		for n < len(list) && alike(list[0], list[n]) {
			n++
		}
		all, list = append(all, list[:n]), list[n:]
	}
	return all
}

// stores returns the entries of each family of each row.
func (m *model) stores() [][]*entry {
	return groups(m.entries, func(a, b *entry) bool {
		return bytes.Equal(a.Row(), b.Row()) && bytes.Equal(a.Family(), b.Family())
	})
}

func where(entries []*entry, keep func(*entry) bool) []*entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return !keep(e) })
}

func inBounds(q *scan.Query, row []byte) bool {
	sinceStart, untilStop := bytes.Compare(row, q.Start), bytes.Compare(q.Stop, row)
	if q.OneRow {
		return sinceStart == 0
	} else if q.Reversed {
		sinceStart, untilStop = -sinceStart, -untilStop
	}
	return (len(q.Start) == 0 || sinceStart > 0 || sinceStart == 0 && !q.ExcludeStart) &&
		(len(q.Stop) == 0 || untilStop > 0 || untilStop == 0 && q.IncludeStop)
}

func selected(q *scan.Query, e *entry) bool {
	return len(q.Families) == 0 || slices.ContainsFunc(q.Families, func(s scan.Selection) bool {
		return bytes.Equal(s.Family, e.Family()) &&
			(len(s.Columns) == 0 || slices.ContainsFunc(s.Columns, func(c []byte) bool { return bytes.Equal(c, e.Qualifier()) }))
	})
}

// read answers a query, its filter apart.
func (m *model) read(q *scan.Query) (found []*entry) {
	for _, store := range m.stores() {
		if !inBounds(q, store[0].Row()) {
			continue
		}
		shown := m.readStore(q, store)
		if shown = shown[min(q.StoreOffset, len(shown)):]; q.StoreLimit > 0 {
			shown = shown[:min(q.StoreLimit, len(shown))]
		}
		found = append(found, shown...)
	}
	if q.Reversed && !q.OneRow {
		slices.SortStableFunc(found, func(a, b *entry) int { return bytes.Compare(b.Row(), a.Row()) })
	}
	return found
}

func (m *model) readStore(q *scan.Query, store []*entry) (shown []*entry) {
	f, times := m.family(store[0]), q.Times
	for _, own := range q.FamilyTimes {
		if bytes.Equal(own.Family, f.Name) {
			times = own.TimeRange
		}
	}
	markers := where(store, func(e *entry) bool {
		return !e.isPut() && (f.KeepDeleted == schema.KeepDeletedNever || e.Timestamp() < times.To)
	})
	for _, column := range groups(store, sameColumn) {
		limit := q.MaxVersions
		if !q.Raw {
			column, limit = alive(f, where(column, (*entry).isPut), markers), min(limit, f.MaxVersions)
		}
		column = where(column, func(e *entry) bool {
			return selected(q, e) && times.From <= e.Timestamp() && e.Timestamp() < times.To
		})
		versions := 0
		for _, e := range slices.CompactFunc(column, func(a, b *entry) bool { return bytes.Equal(a.Key(), b.Key()) }) {
			if e.isPut() {
				versions++
			}
			if versions <= limit && (q.Raw || !m.expired(e) || versions <= f.MinVersions) {
				shown = append(shown, e)
			}
		}
	}
	return shown
}

// alive returns those of a column's puts that are not deleted.
func alive(f *schema.Family, puts, markers []*entry) (left []*entry) {
	if !f.NewVersionBehavior {
		return where(puts, func(put *entry) bool {
			return !slices.ContainsFunc(markers, func(marker *entry) bool { return marker.masks(put) })
		})
	}
	// Each write takes effect at once, its puts before its markers.
	for _, e := range slices.SortedStableFunc(slices.Values(slices.Concat(puts, markers)), func(a, b *entry) int { return a.write - b.write }) {
		left = where(left, func(put *entry) bool { return !e.masks(put) && !bytes.Equal(put.Key(), e.Key()) })
		if e.isPut() {
			left = append(left, e)
			slices.SortFunc(left, func(a, b *entry) int { return cmp.Compare(b.Timestamp(), a.Timestamp()) })
			left = left[:min(len(left), f.MaxVersions)]
		}
	}
	return left
}

// A rewrite is a flush or compaction, as the model sees it in one store. Which cells
// go depends on the files that it merged, so the model says only which may.
type rewrite struct {
	*model
	before, after []*entry
	// settled is the last write that every open scanner sees.
	settled int
	// whole says that it merged all files.
	whole bool
}

func (r rewrite) mayDrop(e *entry) bool {
	f := r.family(e)
	if r.expired(e) && f.MinVersions == 0 {
		return true
	}
	above := func(other *entry) bool {
		return other.isPut() && sameColumn(e, other) && other.Timestamp() > e.Timestamp()
	}
	if e.isPut() {
		newer := len(where(r.after, func(put *entry) bool { return above(put) && put.write <= r.settled }))
		return newer >= f.MaxVersions || r.expired(e) && newer >= f.MinVersions ||
			slices.ContainsFunc(r.before, func(marker *entry) bool {
				kept := f.KeepDeleted == schema.KeepDeletedAlways || f.KeepDeleted == schema.KeepDeletedUntilTTL && !r.expired(marker)
				return marker.masks(e) && marker.write <= r.settled && !kept
			})
	}
	// As in HBase, the first version that goes takes the rest of its column along.
	cut := !e.Type().MasksFamily() && slices.ContainsFunc(r.before, func(put *entry) bool {
		return above(put) && (put.shadowed || !slices.Contains(r.after, put))
	})
	return cut || r.whole && e.flushed && !slices.ContainsFunc(r.after, func(put *entry) bool {
		return put.isPut() && put.flushed && !put.shadowed && e.masks(put)
	})
}
