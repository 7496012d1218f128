//go:build outside && linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"time"
)

// A nemesis inflicts faults, one after the other, and does chores all the while.
type nemesis struct {
	*testbed
	ledger *ledger
	random *rand.Rand

	mu     sync.Mutex
	counts map[string]int
	// took is how long a chore of each kind last took without a fault.
	took map[string]time.Duration
}

func (n *nemesis) count(event string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.counts[event]++
}

func (n *nemesis) logf(format string, args ...any) {
	n.t.Helper()
	n.t.Logf("%s %7.2f s  %s", time.Now().Format("15:04:05.000"), n.ledger.now().Seconds(), fmt.Sprintf(format, args...))
}

// doChores returns when the context ends. Faults make many of them fail.
func (n *nemesis) doChores(ctx context.Context, random *rand.Rand) {
	for sleep(ctx, between(random, 0, time.Second)) {
		what := n.anyChore(ctx, random)
		c, err := n.plan(ctx, random, what)
		if began := time.Now(); err == nil && c.do(ctx) == nil {
			n.count("chore: " + what)
			n.mu.Lock()
			n.took[what] = min(time.Since(began), time.Second)
			n.mu.Unlock()
		}
	}
}

// inflict returns once the cluster has healed.
func (n *nemesis) inflict(f fault) {
	// Each fault takes one number from the seed's sequence, whatever the cluster does.
	random := rand.New(rand.NewPCG(n.random.Uint64(), 0))
	time.Sleep(between(random, 300*time.Millisecond, time.Second))
	var heals []func()
	if f.trouble != "" {
		n.logf("%s, %s", f.trouble, f.length)
		n.count("fault: " + f.trouble)
	}
	if f.trouble == dataNodeLost {
		i := random.IntN(dataNodes)
		n.hdfs.StopDataNode(i)
		heals = append(heals, func() {
			// No flush may need it back.
			if f.blow == nil {
				n.awaitWhole()
			}
			n.hdfs.StartDataNode(i)
		})
	}
	var victim *process
	if f.blow != nil {
		var heal func()
		victim, heal = n.strike(f, random)
		heals = append(heals, heal)
	}
	if f.trouble == zooKeeperRestart {
		n.zooKeeper.Kill()
		heals = append(heals, n.zooKeeper.Restart)
	}

	if f.endsInTakeover() {
		await(n.t, "others to take over from "+victim.name, func() error { return n.doesWithout(victim) })
		n.logf("others have taken over")
		time.Sleep(between(random, time.Second, 2*time.Second))
	} else {
		time.Sleep(f.length.draw(random))
	}
	for _, heal := range slices.Backward(heals) {
		heal()
	}
	n.logf("the fault has ended")
	n.awaitWhole()
	n.logf("the cluster is whole")
}

// strike deals a fault's blow at the moment that it is aimed at.
func (n *nemesis) strike(f fault, random *rand.Rand) (victim *process, heal func()) {
	var active *process
	var servers []*process
	await(n.t, "an active master", func() error {
		status, err := n.observer.Status(n.t.Context())
		active = n.at(status.Master)
		// A server that has just been restarted has no regions to lose.
		regions, regionsErr := n.observer.Regions(n.t.Context(), table)
		servers = nil
		for _, r := range regions {
			servers = append(servers, n.at(r.Server))
		}
		return errors.Join(err, regionsErr)
	})
	underWay := func() bool { return false }
	switch f.during {
	case "":
	case recovery:
		servers, underWay = n.causeRecovery(random, pickOne(random, servers)), n.recovering
	default:
		servers, underWay = n.beginChore(random, f.during)
	}
	switch victim = active; f.target {
	case aServer:
		victim = pickOne(random, servers)
	case standbyMaster:
		victim = n.processes[slices.IndexFunc(n.processes, func(p *process) bool { return p.master && p != active })]
	}
	// A blow that comes too late for its aim is not counted as a hit.
	hit := underWay()
	heal = f.blow.strike(n.testbed, victim)
	n.count(fmt.Sprintf("fault: %s, %s", f.blow.name, f.target))
	moment := ""
	if hit {
		moment = ", during a " + f.during
		n.count("faults that hit a " + f.during)
	}
	n.logf("%s: %s (%s), %s%s", f.blow.name, victim.name, f.target, f.length, moment)
	return victim, heal
}

// causeRecovery kills a region server, and returns the others once they work on its log.
func (n *nemesis) causeRecovery(random *rand.Rand, dead *process) (others []*process) {
	n.logf("kill -9: %s, to cause a recovery", dead.name)
	n.count(fmt.Sprintf("fault: %s, %s", kill.name, aServer))
	dead.signal(syscall.SIGKILL)
	// Its regions may have moved away just now.
	for deadline := time.Now().Add(2 * session); !n.recovering() && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	// Closing the log takes HDFS from a moment to a few seconds.
	time.Sleep(between(random, 0, pickOne(random, []time.Duration{50 * time.Millisecond, 500 * time.Millisecond, 3 * time.Second})))
	return slices.DeleteFunc(n.servers(), func(p *process) bool { return p == dead })
}

// beginChore returns somewhere in the middle of a chore.
func (n *nemesis) beginChore(random *rand.Rand, what string) (servers []*process, underWay func() bool) {
	var c chore
	await(n.t, "a chance for a "+what, func() (err error) {
		c, err = n.plan(n.t.Context(), random, what)
		return err
	})
	ctx, ended := context.WithCancelCause(n.t.Context())
	go func() { ended(c.do(ctx)) }()
	n.mu.Lock()
	usual := max(n.took[what], 20*time.Millisecond)
	n.mu.Unlock()
	time.Sleep(between(random, 0, usual))
	return c.servers, func() bool { return ctx.Err() == nil }
}
