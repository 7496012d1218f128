package master

import (
	"context"
	"sync"
	"time"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/concur"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/master/internal/balance"
)

const (
	defaultBalancePeriod = time.Minute
	// The balancer runs this long after a server has come, so that others can come too.
	balanceDelay = 2 * time.Second
	// One plan has at most so many moves, since its figures age while it is carried out.
	maxPlannedMoves = 10_000
)

type balancer struct {
	wake chan struct{}
	// running lets one plan be made and carried out at a time.
	running sync.Mutex
}

// await returns once a run that is under way has ended.
func (b *balancer) await() {
	b.running.Lock()
	defer b.running.Unlock()
}

// A Balancing is the outcome of one run of the balancer.
type Balancing struct {
	// Ran is false if the balancer is switched off, or if regions are being recovered.
	Ran            bool
	Planned, Moved int
}

// Balance evens out the servers' regions. A dry run only plans, even if the balancer is switched off.
func (m *Master) Balance(dryRun bool) (Balancing, error) {
	m.balancer.running.Lock()
	defer m.balancer.running.Unlock()
	state, members := m.catalog.State(), m.roster.all()
	if state.Cluster().BalancerOff && !dryRun {
		return Balancing{}, nil
	}
	for name := range state.Holdings() {
		if members[name] == nil {
			return Balancing{}, nil
		}
	}
	plan := m.planMoves(state)
	outcome := Balancing{Ran: true, Planned: len(plan)}
	if dryRun {
		return outcome, nil
	}
	var regions []*catalog.Region
	to := map[string]cluster.ServerName{}
	for _, move := range plan {
		regions, to[move.Region] = append(regions, state.Region(move.Region)), move.To
	}
	var err error
	if outcome.Moved, err = m.moveAll(regions, to); err != nil {
		err = exception.IO.New("%d of %d moves were made: %w", outcome.Moved, outcome.Planned, err)
	}
	return outcome, err
}

func (m *Master) planMoves(state *catalog.State) []balance.Move {
	takers := m.roster.takers(state)
	if len(takers) < 2 {
		return nil
	}
	servers := make([]balance.Server, len(takers))
	for i, s := range takers {
		servers[i].Name = s.Name()
		for _, r := range state.RegionsOn(s.Name()) {
			figures, _ := s.served(r)
			servers[i].Regions = append(servers[i].Regions, balance.Region{Name: r.Encoded(), Table: r.Info.Table, Size: figures.size, Load: figures.rate})
		}
	}
	return balance.Plan(servers, maxPlannedMoves)
}

// keepBalanced runs the balancer now and then, and soon after a server has come.
func (m *Master) keepBalanced(ctx context.Context) {
	_, came := m.roster.lastAnswer()
	for again := false; ; {
		if !again {
			select {
			case <-ctx.Done():
			case <-came:
			case <-m.balancer.wake:
			case <-time.After(m.tuning.Load().balancePeriod):
			}
		}
		if concur.Sleep(ctx, balanceDelay) != nil {
			return
		}
		_, came = m.roster.lastAnswer()
		outcome, err := m.Balance(false)
		if err != nil && ctx.Err() == nil {
			m.options.Logger.Warn("the balancer could not make all its moves", "error", err)
		} else if outcome.Moved > 0 {
			m.options.Logger.Info("the balancer moved regions", "regions", outcome.Moved)
		}
		again = outcome.Moved == maxPlannedMoves || !outcome.Ran && !m.catalog.State().Cluster().BalancerOff
	}
}

// switchBalancer returns the switch's former position.
func (m *Master) switchBalancer(on bool) (wasOn bool, err error) {
	wasOff, err := m.flip(func(c *catalog.Cluster) *bool { return &c.BalancerOff }, !on)
	return !wasOff, err
}
