//go:build outside && linux

package faults

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"time"
)

// A blow is one kind of harm to a process.
type blow struct {
	name string
	// ousts says that, if it lasts, others must take over the process's work.
	ousts  bool
	strike func(*testbed, *process) (heal func())
}

var (
	kill      = blow{"kill -9", true, func(_ *testbed, p *process) func() { return p.end(syscall.SIGKILL) }}
	terminate = blow{"SIGTERM", true, func(_ *testbed, p *process) func() { return p.end(syscall.SIGTERM) }}
	pause     = blow{"SIGSTOP", true, func(_ *testbed, p *process) func() {
		p.allow(ousted, mute)
		p.signal(syscall.SIGSTOP)
		return func() { p.signal(syscall.SIGCONT) }
	}}
	// A process that wakes and hears from ZooKeeper exits within milliseconds. This one stays,
	// with writes that it took under its lease and has yet to log. Only the fence stops those.
	pauseDeaf = blow{"SIGSTOP in a write, waking without ZooKeeper", true, func(b *testbed, p *process) func() {
		letLog := cutHDFS.strike(b, p)
		time.Sleep(400 * time.Millisecond)
		wake, hear := pause.strike(b, p), cutZooKeeper.strike(b, p)
		letLog()
		return func() {
			wake()
			time.Sleep(time.Second)
			hear()
		}
	}}
	cutAll       = partition("everything", true, (*testbed).zooKeeperEnds, (*testbed).hdfsEnds, (*testbed).peerEnds, (*testbed).clientEnds)
	cutButClient = partition("all but clients", true, (*testbed).zooKeeperEnds, (*testbed).hdfsEnds, (*testbed).peerEnds)
	cutZooKeeper = partition("ZooKeeper", true, (*testbed).zooKeeperEnds)
	cutHDFS      = partition("HDFS", false, (*testbed).hdfsEnds)
	cutPeers     = partition("the other role", false, (*testbed).peerEnds)

	blows = []blow{kill, kill, kill, terminate, pause, pause, pauseDeaf, cutAll, cutButClient, cutZooKeeper, cutHDFS, cutPeers}
)

func partition(from string, ousts bool, sides ...func(*testbed, *process) []end) blow {
	return blow{"partition from " + from, ousts, func(b *testbed, p *process) func() {
		var ends []end
		for _, side := range sides {
			ends = append(ends, side(b, p)...)
		}
		return b.network.cut(p.host, ends...)
	}}
}

// zooKeeperEnds, like hdfsEnds, also allows the exits that follow from losing them.
func (b *testbed) zooKeeperEnds(p *process) []end {
	p.allow(ousted)
	return []end{{host{address: loopback}, fmt.Sprint(b.zooKeeper.Port)}}
}

func (b *testbed) hdfsEnds(p *process) []end {
	p.allow(mute)
	h := host{address: loopback}
	return []end{{h, fmt.Sprintf("1-%d", b.zooKeeper.Port-1)}, {h, fmt.Sprintf("%d-65534", b.zooKeeper.Port+1)}}
}

func (b *testbed) clientEnds(*process) []end { return []end{{host: host{address: bridgeAddress}}} }

// peerEnds are the masters for a region server, and the region servers for a master.
func (b *testbed) peerEnds(p *process) (ends []end) {
	for _, other := range b.processes {
		if other.master != p.master {
			ends = append(ends, end{host: other.host})
		}
	}
	return ends
}

// A target is whom a blow hits.
type target string

const (
	aServer       target = "a region server"
	activeMaster  target = "the active master"
	standbyMaster target = "the standby master"
)

// A length is how long a fault lasts.
type length string

const (
	// brief ends before the lease does.
	brief length = "brief"
	// borderline ends somewhere between the lease's end and a finished takeover.
	borderline length = "about a session"
	// lasting ends once others have taken over, and have been written to.
	lasting length = "lasting"
)

func (l length) draw(random *rand.Rand) time.Duration {
	switch l {
	case brief:
		return between(random, 0, session/2)
	case borderline:
		return between(random, session/2, 2*session)
	}
	return between(random, 2*session, 4*session)
}

// Faults that hit no process of Minke.
const (
	zooKeeperRestart = "ZooKeeper restart"
	dataNodeLost     = "DataNode lost"
)

// recovery is a moment to aim at, as are splitting, merging and moving.
const recovery = "recovery"

// A fault is a blow, trouble with what the cluster runs on, or both at once.
type fault struct {
	blow   *blow
	target target
	length length
	// during is what the blow is aimed at, if anything.
	during  string
	trouble string
}

func (f fault) endsInTakeover() bool {
	if f.length != lasting || f.blow == nil || f.trouble == zooKeeperRestart {
		return false
	}
	return f.blow.ousts || f.blow.name == cutHDFS.name && f.target == activeMaster
}

// opening is how every run begins. It has what shows a missing fence or lease.
var opening = []fault{
	{blow: &pauseDeaf, target: aServer, length: lasting},
	{blow: &kill, target: activeMaster, length: brief, during: recovery},
	{blow: &kill, target: aServer, length: brief, during: splitting},
	{trouble: dataNodeLost, length: brief},
	{blow: &terminate, target: aServer, length: brief, during: moving},
	{blow: &cutAll, target: activeMaster, length: lasting, during: merging},
	{trouble: zooKeeperRestart, length: brief},
}

func drawFault(random *rand.Rand) fault {
	f := fault{length: pickOne(random, []length{brief, borderline, lasting, lasting})}
	if random.IntN(5) == 0 {
		if f.trouble = pickOne(random, []string{zooKeeperRestart, dataNodeLost}); random.IntN(2) == 0 {
			return f
		}
	}
	f.blow = new(pickOne(random, blows))
	f.target = pickOne(random, []target{aServer, aServer, aServer, aServer, aServer, activeMaster, activeMaster, activeMaster, standbyMaster})
	f.during = pickOne(random, []string{"", "", recovery, recovery, splitting, merging, moving})
	return f
}
