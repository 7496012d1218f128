//go:build outside && linux

package faults

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/hbasetest"
)

// The test's own namespace has the bridge. Clients call from the bridge's address, and
// ZooKeeper and HDFS listen on its loopback address, which the hosts reach over the bridge
// since their own loopback interfaces are down.
const (
	bridgeAddress = "10.77.0.1"
	loopback      = "127.0.0.1"
	routeLoopback = "echo 1 > /proc/sys/net/ipv4/conf/all/route_localnet"
	// Rules that drop packets must come before the one that delivers them, which starts out first.
	demoteDelivery = "ip rule add pref 32000 lookup local && ip rule del pref 0"
)

// A host is a network namespace. The zero host is the test's own.
type host struct{ name, address string }

// An end is one side of a connection.
type end struct {
	host
	// ports is a port or a range of them, or empty for all.
	ports string
}

type network struct {
	t     *testing.T
	hosts int
	rules int
}

func newNetwork(t *testing.T) *network {
	links, err := os.ReadFile("/proc/self/net/route")
	require.NoError(t, err)
	require.LessOrEqual(t, strings.Count(string(links), "\n"), 1, "this is not a new network namespace")
	// ip netns keeps its names there.
	require.NoError(t, syscall.Mount("none", "/run", "tmpfs", 0, ""))
	n := &network{t: t}
	n.run(host{}, "ip link set lo up", "ip link add bridge0 type bridge", "ip address add "+bridgeAddress+"/24 dev bridge0",
		"ip link set bridge0 up", routeLoopback, demoteDelivery)
	return n
}

// enter returns the command that runs a program on the host, as the same process.
func (h host) enter(command ...string) []string {
	if h.name == "" {
		return command
	}
	return append([]string{"nsenter", "--net=/run/netns/" + h.name}, command...)
}

func (n *network) run(on host, commands ...string) {
	command := on.enter("sh", "-c", strings.Join(commands, " && "))
	hbasetest.Output(n.t, hbasetest.Command(n.t, 0, command[0], command[1:]...))
}

func (n *network) addHost(name string) host {
	n.hosts++
	h := host{name, fmt.Sprintf("10.77.0.%d", 10+n.hosts)}
	n.run(host{}, "ip netns add "+name, "ip link add "+name+" type veth peer name eth0 netns "+name, "ip link set "+name+" master bridge0 up")
	n.run(h, "ip address add "+h.address+"/24 dev eth0", "ip link set eth0 up", routeLoopback, demoteDelivery,
		"ip route add "+loopback+" via "+bridgeAddress)
	return h
}

// cut drops the packets between a host and some ends. They are dropped on arrival, so no sender is told.
func (n *network) cut(h host, ends ...end) (heal func()) {
	var undo []func()
	drop := func(at host, selector, portKind, ports string) {
		if ports != "" {
			selector += " " + portKind + " " + ports
		}
		n.rules++
		preference := n.rules
		n.run(at, fmt.Sprintf("ip rule add pref %d %s blackhole", preference, selector))
		undo = append(undo, func() { n.run(at, fmt.Sprintf("ip rule del pref %d", preference)) })
	}
	for _, e := range ends {
		drop(e.host, "from "+h.address+" to "+e.address, "dport", e.ports)
		drop(h, "from "+e.address+" to "+h.address, "sport", e.ports)
	}
	return func() {
		for _, remove := range undo {
			remove()
		}
	}
}
