package master

import (
	"slices"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/schema"
	"github.com/minkedb/minke/master/internal/balance"
)

// A placement chooses servers for regions, among those that take any. Made inside an
// edit, it never chooses one whose log may have been removed.
type placement struct {
	members   map[cluster.ServerName]*member
	byAddress map[string]cluster.ServerName
	placer    *balance.Placer
}

func (m *Master) newPlacement(state *catalog.State, except ...*member) placement {
	p := placement{members: map[cluster.ServerName]*member{}, byAddress: map[string]cluster.ServerName{}}
	holdings, counts := state.Holdings(), map[cluster.ServerName]int{}
	for _, s := range m.roster.takers(state) {
		if name := s.Name(); !slices.Contains(except, s) {
			p.members[name], p.byAddress[name.Address()], counts[name] = s, name, holdings[name]
		}
	}
	p.placer = balance.NewPlacer(counts)
	return p
}

// none reports that no server takes regions. The other methods need one.
func (p placement) none() bool { return len(p.members) == 0 }

func (p placement) anywhere(table schema.TableName) cluster.ServerName { return p.placer.Place(table) }

// near prefers the server at an address, which may still have the region's files cached.
func (p placement) near(last cluster.ServerName, table schema.TableName) cluster.ServerName {
	if name, ok := p.byAddress[last.Address()]; ok {
		return name
	}
	return p.anywhere(table)
}

// assign gives a Closed region to a server under a new epoch.
func (m *Master) assign(e *catalog.Edit, r *catalog.Region, to cluster.ServerName, epoch uint64) *catalog.Region {
	next := *r
	next.State, next.Server, next.Epoch, next.Edits, next.ChangedAt = catalog.Open, to, epoch, 0, m.now()
	e.PutRegion(next)
	return &next
}

func unknownServer(name cluster.ServerName) error {
	return exception.DoNotRetry.New("%.300s is not a live region server", name.String())
}

func noOtherServer(name cluster.ServerName) error {
	return exception.DoNotRetry.New("the regions of %s have nowhere to go: no other region server takes regions", name)
}
