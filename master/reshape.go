package master

import (
	"errors"
	"slices"
	"sync"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/schema"
)

// A reshaping is a split, a merge or a range drop. Unlike other operations it records
// no wanted state first: the one edit that does it comes between suspending its regions
// and opening their successors, so a crash leaves it either done or not begun.
type reshaping struct {
	*Master
	// state is the catalog as the reshaping began. Only slice lists have changed since.
	state *catalog.State
	table *catalog.Table
}

// reshape runs work while nothing else changes the table, unless the nonce has been seen.
func (m *Master) reshape(nonce catalog.Nonce, name schema.TableName, work func(reshaping) (uint64, error)) (id uint64, err error) {
	err = m.withTable(name, func() error {
		finish := func() error {
			if _, unfinished := m.unfinished.Load(name); unfinished {
				return m.reconcile(name)
			}
			return nil
		}
		unfinished := finish()
		state, err := m.catalog.Settled()
		if err != nil {
			return err
		}
		if earlier := state.ProcedureOf(nonce); earlier != nil {
			id = earlier.ID
			return unfinished
		}
		t, err := m.userTable(state, name, "change the regions of")
		if err != nil {
			return err
		}
		// A region that cannot open is no reason to refuse, but one that has yet to close is.
		if unfinished != nil && (mustClose(t) || len(m.suspendedOf([]schema.TableName{name})) > 0) {
			return unfinished
		}
		if id, err = work(reshaping{m, state, t}); err != nil {
			_ = finish() // calls are waiting for what was suspended; a failure is tried again
		}
		return err
	})
	return id, err
}

// A successors function returns the regions that take the place of some, given as they
// are after their last flush.
type successors func(e *catalog.Edit, old []*catalog.Region) ([]catalog.Region, error)

// replace puts new regions in the place of some that are all open or all closed. The
// rows are out of service for one sync of the catalog, which update makes. Calls for
// different regions may run at the same time.
func (r reshaping) replace(regions []*catalog.Region, update func(step) error, build successors) error {
	serving := regions[0].State == catalog.Open
	var err error
	var opening []cluster.Assignment
	var files []string
	if serving {
		err = r.suspend(regions)
	}
	if err == nil {
		err = update(func(e *catalog.Edit) error {
			old := slices.Clone(regions)
			for i := range old {
				old[i] = e.Region(old[i].Encoded())
				files = append(files, old[i].Files()...)
				e.RemoveRegion(old[i].Info)
			}
			built, err := build(e, old)
			for _, next := range built {
				if serving {
					next.Epoch, next.Edits, next.ChangedAt = e.NewEpoch(), 0, r.now()
					opening = append(opening, assignment(e.State, &next))
				}
				e.PutRegion(next)
			}
			return err
		})
	}
	if err != nil {
		r.unfinished.Store(r.table.Schema.Name, nil)
		return err
	}
	r.forgetSuspended(regions)
	failures := make([]error, len(opening))
	var opens sync.WaitGroup
	for i, a := range opening {
		opens.Go(func() { failures[i] = r.server.Open(a) })
	}
	opens.Wait()
	r.janitor.offer(files)
	if err := errors.Join(failures...); err != nil {
		return r.noteOutcome([]schema.TableName{r.table.Schema.Name}, err)
	}
	return nil
}

// replaceOnce is replace with a procedure noted in its edit.
func (r reshaping) replaceOnce(nonce catalog.Nonce, regions []*catalog.Region, build successors) (id uint64, err error) {
	err = r.replace(regions, func(take step) error {
		id, err = r.record(nonce, take)
		return err
	}, build)
	return id, err
}

// suspend takes regions out of service that are to be served again at once. It notes
// those for which it succeeded, so that reconcile reopens them if nothing else does.
func (m *Master) suspend(regions []*catalog.Region) error {
	if len(regions) > 1 {
		// Otherwise the quickest would be out of service during the slowest one's big flush.
		_, err := eachRegion("flushing", regions, func(r *catalog.Region) error {
			if err := m.server.Flush(r.Encoded()); !errors.Is(err, exception.NotServingRegion) {
				return err
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	_, err := eachRegion("suspending", regions, func(r *catalog.Region) error {
		err := m.server.Suspend(r.Encoded(), r.Epoch)
		if err == nil {
			m.suspended.Store(r, nil)
		}
		return err
	})
	return err
}

func (m *Master) forgetSuspended(regions []*catalog.Region) {
	for _, r := range regions {
		m.suspended.Delete(r)
	}
}

// suspendedOf returns the tables' regions that suspend has taken out of service, as they were then.
func (m *Master) suspendedOf(tables []schema.TableName) (regions []*catalog.Region) {
	for key := range m.suspended.Range {
		if r := key.(*catalog.Region); slices.Contains(tables, r.Info.Table) {
			regions = append(regions, r)
		}
	}
	return regions
}
