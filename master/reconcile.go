package master

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/schema"
)

const (
	// Calls to a server mostly wait for syncs, which they share when they run together.
	parallelCalls = 32
	retryInterval = time.Second
)

// ErrUnfinished says that the wanted state could not be reached yet. The master
// keeps trying.
var ErrUnfinished = errors.New("not finished, and will be tried again")

// reconcile brings tables to their wanted state: it closes the regions that must
// close, makes the one edit that waited for that, and opens those that should be
// open. The caller holds the tables' locks, or membership alone.
func (m *Master) reconcile(tables ...schema.TableName) error {
	var closing, altering, opening []*catalog.Region
	state, err := m.catalog.Settled()
	if err != nil {
		return m.noteOutcome(tables, err)
	}
	for _, name := range tables {
		if t := state.Table(name); t != nil && t.State == catalog.Disabling {
			closing = append(closing, openRegions(state, name)...)
		} else if t != nil && t.Altered != nil {
			altering = append(altering, openRegions(state, name)...)
		}
	}
	closed, closeErr := closeRegions(m.server, closing)
	suspendErr := m.suspend(altering)
	suspended := m.suspendedOf(tables)
	err = m.catalog.Update(func(e *catalog.Edit) error {
		m.markClosed(e, slices.Concat(closed, suspended))
		m.advance(e, tables...)
		return nil
	})
	if err != nil {
		return m.noteOutcome(tables, err)
	}
	m.forgetSuspended(suspended)
	state = m.catalog.State()
	for _, name := range tables {
		if t := state.Table(name); t != nil && !mustClose(t) {
			opening = append(opening, openRegions(state, name)...)
		}
	}
	_, openErr := eachRegion("opening", opening, func(r *catalog.Region) error { return m.server.Open(assignment(state, r)) })
	return m.noteOutcome(tables, errors.Join(closeErr, suspendErr, openErr))
}

func (m *Master) noteOutcome(tables []schema.TableName, err error) error {
	for _, name := range tables {
		if err != nil {
			m.unfinished.Store(name, nil)
		} else {
			m.unfinished.Delete(name)
		}
	}
	if err != nil {
		return exception.IO.New("%w: %w", ErrUnfinished, err)
	}
	return nil
}

func mustClose(t *catalog.Table) bool { return t.State == catalog.Disabling || t.Altered != nil }

// advance takes every step towards the tables' wanted state that needs no server.
func (m *Master) advance(e *catalog.Edit, tables ...schema.TableName) {
	epoch, server := sync.OnceValue(e.NewEpoch), m.server.Name()
	for _, name := range tables {
		t := e.Table(name)
		if t != nil && mustClose(t) && len(openRegions(e.State, name)) == 0 {
			t = m.finishClosing(e, *t)
		}
		if t == nil || mustClose(t) {
			continue
		}
		for _, r := range e.RegionsOf(name) {
			next := *r
			next.Server, next.ChangedAt = server, m.now()
			if r.State == catalog.Closed && t.State == catalog.Enabled {
				next.State, next.Epoch, next.Edits = catalog.Open, epoch(), 0
				e.PutRegion(next)
			} else if r.State == catalog.Closed && r.Server.Address() != server.Address() {
				// Java learns that a table is disabled by being refused at this address.
				e.PutRegion(next)
			}
		}
	}
}

// finishClosing does what waited for all of a table's regions to be Closed.
func (m *Master) finishClosing(e *catalog.Edit, t catalog.Table) *catalog.Table {
	if t.State == catalog.Disabling {
		t.State, t.ChangedAt = catalog.Disabled, m.now()
	}
	if t.Altered != nil {
		t.Schema, t.Altered = t.Altered, nil
		for _, r := range e.RegionsOf(t.Schema.Name) {
			next, stores := *r, r.Stores.Unpack()
			maps.DeleteFunc(stores, func(family string, _ cluster.Store) bool { return t.Schema.FamilyIndex([]byte(family)) < 0 })
			if next.Stores = catalog.PackStores(stores); next.Stores != r.Stores {
				e.PutRegion(next)
			}
		}
	}
	e.PutTable(t)
	return &t
}

// markClosed ends the epochs of regions whose writes are all committed, unless
// they have ended since.
func (m *Master) markClosed(e *catalog.Edit, regions []*catalog.Region) {
	for _, closed := range regions {
		if current := e.Region(closed.Encoded()); current != nil && current.Accepts(closed.Epoch) {
			r := *current
			r.State, r.LoggedEpoch, r.ChangedAt = catalog.Closed, 0, m.now()
			e.PutRegion(r)
		}
	}
}

func openRegions(state *catalog.State, table schema.TableName) []*catalog.Region {
	return slices.DeleteFunc(state.RegionsOf(table), func(r *catalog.Region) bool { return r.State == catalog.Closed })
}

func assignment(state *catalog.State, r *catalog.Region) cluster.Assignment {
	return cluster.Assignment{
		Region: r.Info, Table: state.Table(r.Info.Table).Schema, Epoch: r.Epoch, Stores: r.Stores.Unpack(), Clock: r.Clock, Nonces: r.Nonces,
	}
}

func closeRegions(s cluster.Server, regions []*catalog.Region) (closed []*catalog.Region, err error) {
	return eachRegion("closing", regions, func(r *catalog.Region) error { return s.Close(r.Encoded(), r.Epoch) })
}

// eachRegion makes a call for every region, even if some fail. It returns those for
// which it succeeded, and the first failure.
func eachRegion(doing string, regions []*catalog.Region, call func(*catalog.Region) error) (done []*catalog.Region, err error) {
	var calls errgroup.Group
	calls.SetLimit(parallelCalls)
	failures := make([]error, len(regions))
	for i, r := range regions {
		calls.Go(func() error {
			if err := call(r); err != nil {
				failures[i] = fmt.Errorf("%s region %s of table %s: %w", doing, r.Encoded(), r.Info.Table, err)
			}
			return nil
		})
	}
	_ = calls.Wait() // failures has the errors
	for i, r := range regions {
		if failures[i] == nil {
			done = append(done, r)
		}
	}
	return done, cmp.Or(failures...)
}

func (m *Master) retryUnfinished(ctx context.Context) {
	ticker := time.NewTicker(retryInterval)
	defer ticker.Stop()
	reported := map[schema.TableName]string{}
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		failing := map[schema.TableName]string{}
		for key := range m.unfinished.Range {
			name := key.(schema.TableName)
			if err := m.withTable(name, func() error { return m.reconcile(name) }); errors.Is(err, ErrUnfinished) {
				if failing[name] = err.Error(); failing[name] != reported[name] {
					m.options.Logger.Error("a table is not in its wanted state", "table", name.String(), "error", err)
				}
			}
		}
		reported = failing
	}
}

// withTable runs a function while no other operation runs on the table, and the server stays.
func (m *Master) withTable(name schema.TableName, run func() error) error {
	defer m.busy.lock(name)()
	m.membership.RLock()
	defer m.membership.RUnlock()
	if m.server == nil {
		return exception.ServerNotRunningYet.New("no region server is running")
	}
	return run()
}

// tableLocks has a lock for each table name, and takes memory only for those held.
type tableLocks struct{ held sync.Map }

func (l *tableLocks) lock(name schema.TableName) (unlock func()) {
	released := make(chan struct{})
	for {
		other, taken := l.held.LoadOrStore(name, released)
		if !taken {
			return func() {
				l.held.Delete(name)
				close(released)
			}
		}
		<-other.(chan struct{})
	}
}
