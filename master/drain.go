package master

import (
	"errors"
	"slices"
	"time"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/concur"
)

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
	defer concur.Nudge(m.balancer.wake)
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
			if failures++; failures == emptyTries || concur.Sleep(s.present, time.Duration(failures)*auditRetry) != nil {
				return err
			}
		}
	}
}
