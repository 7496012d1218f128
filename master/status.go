package master

import (
	"sync"
	"time"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/schema"
)

// loadPatience is how long a status waits for a server's figures.
const loadPatience = 2 * time.Second

// loads asks every server for its figures. One that does not answer has none.
func (m *Master) loads() map[cluster.ServerName]cluster.ServerLoad {
	type answer struct {
		name cluster.ServerName
		load cluster.ServerLoad
	}
	members := m.roster.all()
	loads, answers := make(map[cluster.ServerName]cluster.ServerLoad, len(members)), make(chan answer, len(members))
	var asking sync.WaitGroup
	for name, s := range members {
		if loads[name] = (cluster.ServerLoad{}); s.answering.Load() {
			asking.Go(func() {
				load, _ := s.Load() // its audit reports the failure
				answers <- answer{name, load}
			})
		}
	}
	go func() {
		asking.Wait()
		close(answers)
	}()
	for timeout := time.After(loadPatience); ; {
		select {
		case a, more := <-answers:
			if !more {
				return loads
			}
			loads[a.name] = a.load
		case <-timeout:
			return loads
		}
	}
}

// A progress says how far a table's regions are from its wanted state.
type progress struct {
	open, closed     int
	opening, closing []*catalog.Region
}

func (p progress) inTransition() int { return len(p.opening) + len(p.closing) }
func (p progress) total() int        { return p.open + p.closed + p.inTransition() }

func (m *Master) progress(state *catalog.State, name schema.TableName) (p progress) {
	if name == schema.MetaTable || name == schema.NamespaceTable {
		return progress{open: 1}
	}
	t := state.Table(name)
	for _, r := range state.RegionsOf(name) {
		switch {
		case r.State != catalog.Closed && !shouldOpen(t, r):
			p.closing = append(p.closing, r)
		case t.State != catalog.Enabled || r.Unassigned:
			p.closed++
		case m.isServed(r):
			p.open++
		default:
			p.opening = append(p.opening, r)
		}
	}
	return p
}
