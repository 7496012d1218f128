package ensemble

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/coord"
)

const (
	mastersNode = "minke-masters"
	serversNode = "minke-servers"
	// absent is the version of a znode that does not exist.
	absent = -1
)

// A View is what a session has last heard. Its slices are not changed afterwards.
type View struct {
	// ClusterID is empty until the first master has been active.
	ClusterID string
	// Active and Meta are zero where nothing is published.
	Active, Meta cluster.ServerName
	// MetaVersion changes whenever Meta is written.
	MetaVersion int32
	// Masters are all that are registered, the elected one first.
	Masters []cluster.ServerName
	// Servers is filled only for a master.
	Servers []cluster.ServerName
}

// View returns the present view, and a channel that is closed when there is a newer one.
func (s *Session) View() (View, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.view, s.changed
}

func (s *Session) update(change func(*View)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.view)
	close(s.changed)
	s.changed = make(chan struct{})
}

// Servers lists the registered region servers. It has all that registered before the call
// and are still there, so any other is dead or yet to come.
func (s *Session) Servers() ([]cluster.ServerName, error) {
	nodes, err := s.children(s.path(serversNode))
	return namesOf(nodes), err
}

// children takes a znode that does not exist for one without any.
func (s *Session) children(parent string) (nodes []string, err error) {
	err = s.after(func() (err error) {
		nodes, _, err = s.conn.Children(parent)
		return err
	})
	if err != nil && !errors.Is(err, zk.ErrNoNode) {
		return nil, fmt.Errorf("cannot list the znode %s: %w", parent, err)
	}
	return nodes, nil
}

// parseNode returns the member that a node stands for, and its place in the election if it has one.
func parseNode(node string) (name cluster.ServerName, place string, err error) {
	text, place, _ := strings.Cut(node, "@")
	name, err = cluster.ParseServerName(text)
	return name, place, err
}

// namesOf returns the members in the order of their election, or else of their names.
func namesOf(nodes []string) (names []cluster.ServerName) {
	slices.SortFunc(nodes, func(a, b string) int {
		_, placeA, _ := strings.Cut(a, "@")
		_, placeB, _ := strings.Cut(b, "@")
		return cmp.Or(cmp.Compare(placeA, placeB), cmp.Compare(a, b))
	})
	for _, node := range nodes {
		if name, _, err := parseNode(node); err == nil {
			names = append(names, name)
		}
	}
	return names
}

// refuseStandalone tells the endpoint of `minke start`, which has ZooKeeper's port, from a real one.
func (s *Session) refuseStandalone() error {
	var genuine bool
	err := s.do(func() (err error) {
		genuine, _, err = s.conn.Exists("/zookeeper")
		return err
	})
	if err == nil && !genuine {
		return fmt.Errorf("%w, and %s is not one; is `minke start` running there?", ErrStandalone, s.conn.Server())
	}
	return s.Err()
}

// refuseHBase looks for the znodes that HBase makes before it publishes anything.
func (s *Session) refuseHBase() error {
	nodes, err := s.children(s.options.Parent)
	for _, sign := range []string{"rs", "backup-masters", "splitWAL", "draining", "master-maintenance", "running"} {
		if slices.Contains(nodes, sign) {
			return fmt.Errorf("znode %s belongs to HBase (it holds %s); give Minke one of its own with -Dzookeeper.znode.parent=/minke",
				s.options.Parent, sign)
		}
	}
	return err
}

// watchPublished keeps the view's copy of what clients read, and of the masters.
func (s *Session) watchPublished() error {
	return cmp.Or(
		watchData(s, coord.IDNode, coord.DecodeID, func(v *View, id string, _ int32) { v.ClusterID = id }),
		watchData(s, coord.MasterNode, coord.DecodeMaster, func(v *View, name cluster.ServerName, _ int32) { v.Active = name }),
		watchData(s, coord.MetaNode, coord.DecodeMeta, func(v *View, name cluster.ServerName, version int32) { v.Meta, v.MetaVersion = name, version }),
		s.watchMembers(mastersNode, func(v *View, names []cluster.ServerName) { v.Masters = names }))
}

func watchData[T any](s *Session, node string, decode func([]byte) (T, error), store func(v *View, value T, version int32)) error {
	return s.watch(s.path(node), func() (<-chan zk.Event, error) {
		var value T
		version := int32(absent)
		data, stat, changed, err := s.conn.GetW(s.path(node))
		if err == nil {
			if value, err = decode(data); err != nil {
				return nil, fmt.Errorf("%w, so %s belongs to HBase; give Minke a znode of its own with -Dzookeeper.znode.parent=/minke", err, s.options.Parent)
			}
			version = stat.Version
		}
		if err == nil || errors.Is(err, zk.ErrNoNode) {
			s.update(func(v *View) { store(v, value, version) })
		}
		return changed, err
	})
}

func (s *Session) watchMembers(parent string, store func(*View, []cluster.ServerName)) error {
	return s.watch(s.path(parent), func() (<-chan zk.Event, error) {
		nodes, _, changed, err := s.conn.ChildrenW(s.path(parent))
		if err == nil || errors.Is(err, zk.ErrNoNode) {
			names := namesOf(nodes)
			s.update(func(v *View) { store(v, names) })
		}
		return changed, err
	})
}

// watch calls read, and from then on again whenever the znode changes, appears or goes.
// A later error ends the session.
//
// It also reads after each new connection. The library renews watches as of the last reply
// that it has had, and so misses what changed during an outage if another reply comes first.
func (s *Session) watch(name string, read func() (<-chan zk.Event, error)) error {
	var changed <-chan zk.Event
	var resumed <-chan struct{}
	readOrAwait := func() (err error) {
		s.mu.Lock()
		resumed = s.resumed
		s.mu.Unlock()
		for {
			if changed, err = read(); !errors.Is(err, zk.ErrNoNode) {
				return err
			}
			var exists bool
			if exists, _, changed, err = s.conn.ExistsW(name); !exists {
				return err
			}
		}
	}
	if err := s.after(readOrAwait); err != nil {
		return fmt.Errorf("znode %s: %w", name, err)
	}
	go func() {
		for s.Err() == nil {
			select {
			case <-changed:
			case <-resumed:
			case <-s.Done():
				return
			}
			if err := s.do(readOrAwait); err != nil {
				s.end(fmt.Errorf("znode %s: %w", name, err))
			}
		}
	}()
	return nil
}
