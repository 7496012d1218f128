package master

import (
	"errors"
	"fmt"
	"path"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/schema"
	"github.com/minkedb/minke/internal/storage"
)

// Join makes s the region server. It has s recover the logs of all servers before
// it, and then opens every enabled region on it. s has made its log folder.
//
// After ErrUnfinished, s has joined and serves all the regions that it could open.
// After any other error it has not joined.
func (m *Master) Join(s cluster.Server) error {
	m.membership.Lock()
	defer m.membership.Unlock()
	if m.server != nil && m.server.Name() != s.Name() {
		return fmt.Errorf("server %s cannot join: this master takes one region server, and has %s", s.Name(), m.server.Name())
	}
	if m.left == s.Name() {
		return fmt.Errorf("server %s has left, and can come back only under a new start code", s.Name())
	}
	state, err := m.catalog.Settled()
	if err != nil {
		return err
	}
	for name, regions := range holdings(state) {
		if name != s.Name() {
			err = m.recoverServer(s, name, regions)
		} else if m.server == nil {
			err = fmt.Errorf("server %s has the name of one that died; it needs a new start code", name)
		}
		if err != nil {
			return err
		}
	}
	m.removeIdleLogs(s)
	m.server = s
	var tables []schema.TableName
	for t := range state.Tables("") {
		tables = append(tables, t.Schema.Name)
	}
	return m.reconcile(tables...)
}

// Leave closes all the regions of s and records that its log holds nothing that is
// needed. s has left even after an error: what it could not close is recovered by
// the next server to join.
func (m *Master) Leave(s cluster.Server) error {
	m.membership.Lock()
	defer m.membership.Unlock()
	if m.server == nil || m.server.Name() != s.Name() {
		return nil
	}
	m.server, m.left = nil, s.Name()
	closed, err := closeRegions(s, holdings(m.catalog.State())[s.Name()])
	return errors.Join(err, m.catalog.Update(func(e *catalog.Edit) error {
		m.markClosed(e, closed)
		return nil
	}))
}

// holdings returns, for each server, the regions that may have writes in its log.
func holdings(state *catalog.State) map[cluster.ServerName][]*catalog.Region {
	held := map[cluster.ServerName][]*catalog.Region{}
	for r := range state.Regions("", nil) {
		if r.State != catalog.Closed {
			held[r.Server] = append(held[r.Server], r)
		}
	}
	return held
}

// recoverServer leaves a dead server's regions Closed. Wherever it is cut short, it
// can start over: a new recovery epoch skips what the last one committed.
func (m *Master) recoverServer(s cluster.Server, dead cluster.ServerName, regions []*catalog.Region) error {
	dir := m.path(cluster.LogDir(dead))
	if err := catalog.CheckLog(m.options.FS, dir); err != nil {
		return fmt.Errorf("%d regions were open on server %s, but %w; restore it, or acknowledged writes are lost", len(regions), dead, err)
	}
	var work []cluster.Recovery
	err := m.catalog.Update(func(e *catalog.Edit) error {
		epoch := e.NewEpoch()
		for i, held := range regions {
			r := *e.Region(held.Encoded())
			if r.State == catalog.Open {
				r.State, r.LoggedEpoch = catalog.Recovering, r.Epoch
			}
			r.Epoch, r.Edits, r.ChangedAt = epoch, 0, m.now()
			e.PutRegion(r)
			regions[i] = e.Region(held.Encoded())
			work = append(work, cluster.Recovery{Assignment: assignment(e.State, &r), LoggedEpoch: r.LoggedEpoch})
		}
		return nil
	})
	if err == nil {
		err = storage.Fence(m.options.FS, dir)
	}
	if err == nil {
		err = s.Recover(dead, work)
	}
	if err != nil {
		return fmt.Errorf("recovering server %s: %w", dead, err)
	}
	m.options.Logger.Info("recovered the log of a dead server", "server", dead.String(), "regions", len(regions))
	return m.catalog.Update(func(e *catalog.Edit) error {
		m.markClosed(e, regions)
		return nil
	})
}

// removeIdleLogs removes the logs that no region needs, except that of a live server
// (or nil). What it fails to remove is only in the way, and goes at the next start.
func (m *Master) removeIdleLogs(live cluster.Server) {
	needed := map[string]bool{}
	for name := range holdings(m.catalog.State()) {
		needed[cluster.LogDir(name)] = true
	}
	if live != nil {
		needed[cluster.LogDir(live.Name())] = true
	}
	fs := m.options.FS
	names, failures := list(fs, m.path(cluster.LogsDir))
	for _, name := range names {
		if dir := path.Join(cluster.LogsDir, name); !needed[dir] {
			err := storage.Fence(fs, m.path(dir))
			if err == nil {
				err = fs.RemoveAll(m.path(dir))
			}
			failures = errors.Join(failures, err)
		}
	}
	if failures != nil {
		m.options.Logger.Warn("could not remove a log that is no longer needed", "error", failures)
	}
}
