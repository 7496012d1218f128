package master

import (
	"slices"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/schema"
)

// A survey sets the catalog beside what the servers say that they serve.
type survey struct {
	state  *catalog.State
	loads  map[cluster.ServerName]cluster.ServerLoad
	served map[string]bool
}

// A progress says how far a table's regions are from its wanted state.
type progress struct {
	open, closed     int
	opening, closing []*catalog.Region
}

func (p progress) inTransition() int { return len(p.opening) + len(p.closing) }
func (p progress) total() int        { return p.open + p.closed + p.inTransition() }

func (m *Master) survey() survey {
	m.membership.RLock()
	defer m.membership.RUnlock()
	s := survey{m.catalog.State(), map[cluster.ServerName]cluster.ServerLoad{}, map[string]bool{}}
	if m.server != nil {
		load, _ := m.server.Load()
		s.loads[m.server.Name()] = load
		for _, r := range load.Regions {
			s.served[r.Region.Encoded()] = true
		}
	}
	return s
}

func (s survey) progress(name schema.TableName) (p progress) {
	if name == schema.MetaTable || name == schema.NamespaceTable {
		return progress{open: 1}
	}
	t := s.state.Table(name)
	for _, r := range s.state.RegionsOf(name) {
		switch {
		case r.State != catalog.Closed && mustClose(t):
			p.closing = append(p.closing, r)
		case t.State != catalog.Enabled:
			p.closed++
		case s.served[r.Encoded()]:
			p.open++
		default:
			p.opening = append(p.opening, r)
		}
	}
	return p
}

// switchBalancer returns the switch's former position.
func (m *Master) switchBalancer(on bool) (wasOn bool, err error) {
	err = m.catalog.Update(func(e *catalog.Edit) error {
		c := e.Cluster()
		if wasOn = !c.BalancerOff; wasOn != on {
			c.BalancerOff = !on
			e.PutCluster(c)
		}
		return nil
	})
	return wasOn, err
}

// moveRegion takes a nil destination for any. With one server, a region is already
// wherever it can go.
func (m *Master) moveRegion(encoded string, to *cluster.ServerName) error {
	at := m.options.Name
	if r := m.catalog.State().Region(encoded); r != nil {
		if at = r.Server; r.State != catalog.Open {
			return exception.DoNotRetry.New("region %s is not open, so it cannot move", encoded)
		}
	} else if !slices.ContainsFunc(m.system, func(t *cluster.SystemTable) bool { return t.Region.Encoded() == encoded }) {
		return exception.UnknownRegion.New("%.200s", encoded)
	}
	if to != nil && *to != at {
		return exception.DoNotRetry.New("region %s cannot move to %s: the only region server is %s", encoded, to, at)
	}
	return nil
}
