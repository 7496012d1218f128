package master

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/schema"
)

const (
	retryInterval = time.Second
	// A cluster that starts from cold assigns its regions once no server has come for this long.
	gathering = 500 * time.Millisecond
	// So many tables are reconciled in the background at once.
	parallelTables = 16
)

// SetServers says which region servers are alive, as of some moment after the master
// was opened. All others are dead for ever, and their regions are recovered. The caller
// makes the calls to a server fail once it has left the list.
func (m *Master) SetServers(servers []cluster.Server) {
	for _, s := range m.roster.set(m.running, servers) {
		go m.watch(s, 0)
	}
	// Their closed regions may name a server that has gone.
	for t := range m.catalog.State().Tables("") {
		if t.State != catalog.Enabled {
			m.unfinished.Store(t.Schema.Name, nil)
		}
	}
	m.tendSoon()
}

// Join makes s the only region server, and does at once what would follow SetServers:
// s recovers the logs of all servers before it, and opens every enabled region.
//
// After ErrUnfinished, s serves all the regions that it could open.
func (m *Master) Join(s cluster.Server) error {
	state, err := m.catalog.Settled()
	if err != nil {
		return err
	}
	holdings := state.Holdings()
	if holdings[s.Name()] > 0 && m.roster.all()[s.Name()] == nil {
		return fmt.Errorf("server %s has the name of one that died; it needs a new start code", s.Name())
	}
	m.tending.Lock()
	defer m.tending.Unlock()
	for _, added := range m.roster.set(m.running, []cluster.Server{s}) {
		err = m.audit(added)
		go m.watch(added, auditPeriod)
	}
	if m.roster.all()[s.Name()] == nil {
		return fmt.Errorf("server %s has left, and can come back only under a new start code", s.Name())
	}
	for name := range holdings {
		if name != s.Name() && err == nil {
			err = m.recoverServer(name, new([]*member))
		}
	}
	if err != nil {
		return err
	}
	m.removeIdleLogs()
	var tables []schema.TableName
	for t := range state.Tables("") {
		defer m.busy.lock(t.Schema.Name)()
		tables = append(tables, t.Schema.Name)
	}
	return m.reconcile(tables...)
}

// Leave retires the server that has joined. It has left even after an error: what it
// could not close is recovered by the next.
func (m *Master) Leave(s cluster.Server) error {
	if m.roster.all()[s.Name()] == nil {
		return nil
	}
	defer m.roster.set(m.running, nil)
	return m.Retire(s.Name())
}

func (m *Master) tendSoon() { nudge(m.wake) }

func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// tend starts the recoveries and reconciliations that are due, and waits for none.
func (m *Master) tend(ctx context.Context) {
	turns, pause := make(chan struct{}, parallelTables), retryInterval
	var started keyedLocks[cluster.ServerName]
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.wake:
		case <-time.After(pause):
		}
		pause = retryInterval
		m.tending.Lock()
		members, holdings := m.roster.all(), m.catalog.State().Holdings()
		if m.roster.awaitAble(0) == nil {
			cold := true
			for name := range holdings {
				if members[name] != nil {
					cold = false
				} else if unlock, free := started.tryLock(name); free {
					m.background.Go(func() {
						defer unlock()
						m.keepRecovering(ctx, name)
					})
				}
			}
			if at, _ := m.roster.lastAnswer(); cold && time.Since(at) < gathering {
				pause = gathering - time.Since(at)
			} else {
				m.retryUnfinished(turns)
			}
		}
		m.removeIdleLogs()
		m.tending.Unlock()
	}
}

// retryUnfinished starts to reconcile the tables that need it and are not busy, as far as there are turns.
func (m *Master) retryUnfinished(turns chan struct{}) {
	for key := range m.unfinished.Range {
		name := key.(schema.TableName)
		if len(turns) == cap(turns) {
			return
		}
		if last, failed := m.failures.Load(name); failed && time.Since(last.(failure).at) < retryInterval/2 {
			continue
		}
		unlock, free := m.busy.tryLock(name)
		if !free {
			continue
		}
		turns <- struct{}{}
		m.background.Go(func() {
			m.report(name, m.reconcile(name))
			unlock()
			<-turns
			m.tendSoon()
		})
	}
}

// A failure is how the last try to reconcile a table in the background ended.
type failure struct {
	at, since time.Time
	// logged is the text that has been logged.
	logged string
}

// report logs a table's failure once, when it has outlasted the loss of a server.
func (m *Master) report(name schema.TableName, err error) {
	if err == nil {
		m.failures.Delete(name)
		return
	}
	last, _ := m.failures.LoadOrStore(name, failure{since: time.Now()})
	f := last.(failure)
	if f.at = time.Now(); f.at.Sub(f.since) >= reportAfter && f.logged != err.Error() {
		f.logged = err.Error()
		m.options.Logger.Error("a table is not in its wanted state", "table", name.String(), "error", err)
	}
	m.failures.Store(name, f)
}

const reportAfter = 15 * time.Second

// Retire implements cluster.Master.
func (m *Master) Retire(name cluster.ServerName) error {
	s := m.roster.all()[name]
	if s == nil {
		return unknownServer(name)
	}
	s.retiring.Store(true)
	return m.empty(s, func(regions []*catalog.Region) error {
		closed, err := m.endRegions("closing", regions, cluster.Server.Close)
		err = errors.Join(err, m.catalog.Update(func(e *catalog.Edit) error {
			m.markClosed(e, closed)
			return nil
		}))
		for table := range byTable(regions) {
			m.unfinished.Store(table, nil)
		}
		return err
	})
}

// StopPlacing gives the present servers no more regions, so that each closes its own as it
// retires. It is for a cluster that is shutting down.
func (m *Master) StopPlacing() {
	for _, s := range m.roster.all() {
		s.retiring.Store(true)
	}
}

// Drain gives servers no more regions, and with offload moves theirs away.
func (m *Master) Drain(names []cluster.ServerName, offload bool) error {
	var members map[cluster.ServerName]*member
	err := m.setDrained(names, func(drained []cluster.ServerName) ([]cluster.ServerName, error) {
		members = m.roster.all()
		for _, name := range names {
			if members[name] == nil {
				return nil, unknownServer(name)
			}
		}
		drained = append(drained, names...)
		if offload && !slices.ContainsFunc(m.roster.sorted(), func(s *member) bool { return s.able() && !slices.Contains(drained, s.Name()) }) {
			return nil, noOtherServer(names[0])
		}
		return drained, nil
	})
	for _, name := range names {
		if err == nil && offload {
			err = m.empty(members[name], func([]*catalog.Region) error { return noOtherServer(name) })
		}
	}
	return err
}

// Undrain lets a server take regions again.
func (m *Master) Undrain(name cluster.ServerName) error {
	defer nudge(m.balancer.wake)
	return m.setDrained([]cluster.ServerName{name}, func(drained []cluster.ServerName) ([]cluster.ServerName, error) { return drained, nil })
}

// setDrained replaces the drained servers by what change makes of those that are alive and not named.
func (m *Master) setDrained(named []cluster.ServerName, change func([]cluster.ServerName) ([]cluster.ServerName, error)) error {
	if err := m.roster.awaitAble(m.patience); err != nil || len(named) == 0 {
		return err
	}
	return m.catalog.Update(func(e *catalog.Edit) (err error) {
		c, members := e.Cluster(), m.roster.all()
		c.Drained, err = change(slices.DeleteFunc(slices.Clone(c.Drained), func(name cluster.ServerName) bool {
			return members[name] == nil || slices.Contains(named, name)
		}))
		e.PutCluster(c)
		return err
	})
}

// emptyTries is how often in a row the moves off a server may all fail.
const emptyTries = 5

// empty moves all regions off a server that takes no more. If there is nowhere to move
// them, it leaves them to stranded.
func (m *Master) empty(s *member, stranded func([]*catalog.Region) error) error {
	for failures, left := 0, -1; ; {
		// A settled state has every edit that was made while the server still took regions.
		state, err := m.catalog.Settled()
		if err != nil {
			return err
		}
		regions := state.RegionsOn(s.Name())
		if len(regions) == 0 {
			return nil
		}
		placement := m.newPlacement(state, s)
		if placement.none() {
			if err := stranded(regions); err != nil {
				return err
			}
			continue
		}
		if len(regions) != left {
			failures, left = 0, len(regions)
		}
		moves := map[string]cluster.ServerName{}
		for _, r := range regions {
			moves[r.Encoded()] = placement.anywhere(r.Info.Table)
		}
		if _, err := m.moveAll(regions, moves); err != nil {
			if failures++; failures == emptyTries || !sleep(s.present, time.Duration(failures)*auditRetry) {
				return err
			}
		}
	}
}
