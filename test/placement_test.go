//go:build outside

package test

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/hbasetest"
)

// testPlacementCommands moves regions by every command while a client counts and scans. The
// client has no timeout to speak of, and knows at first of one master only.
func testPlacementCommands(t *testing.T, zooKeeper *hbasetest.Server) {
	c := onFolder(t, zooKeeper)
	masters, servers := c.Start(2, 3)
	minke := func(args ...string) string {
		t.Helper()
		args = append(args, "-Dhbase.zookeeper.quorum="+zooKeeper.ZooKeeper(), "-Dzookeeper.znode.parent="+c.ZNode)
		return hbasetest.Output(t, exec.Command(hbasetest.Build(t, "cmd/minke"), args...))
	}
	type figures struct {
		Address string
		Regions int
		Drained bool
	}
	status := func(n *hbasetest.Node) figures {
		var s struct{ Servers []figures }
		require.NoError(t, json.Unmarshal([]byte(minke("status", "--json")), &s))
		i := slices.IndexFunc(s.Servers, func(f figures) bool { return f.Address == n.Address() })
		require.GreaterOrEqual(t, i, 0)
		return s.Servers[i]
	}
	admin := openSample(t, zooKeeper, c.ZNode)
	require.Eventually(t, func() bool {
		live, err := admin.Servers(t.Context())
		return err == nil && len(live) == len(servers)
	}, clusterPatience, 50*time.Millisecond)
	minke("balance", "off")
	minke("table", "create", "t", "f", "--presplit", "hex", "--regions", "6")
	stop := keepBusy(t, client.Config{Registry: []string{masters[0].Address()}, Attempts: 40, Timeout: time.Hour})

	require.Contains(t, minke("drain", servers[0].Address()), "is drained")
	require.Equal(t, figures{servers[0].Address(), 0, true}, status(servers[0]))
	masters[0].Signal(syscall.SIGTERM)
	require.Zero(t, masters[0].AwaitExit())
	require.Equal(t, figures{servers[0].Address(), 0, true}, status(servers[0]))
	minke("drain", servers[0].Address(), "--cancel")
	minke("move", "--table", "t", "@", servers[0].Address())
	require.Equal(t, figures{servers[0].Address(), 1, false}, status(servers[0]))
	require.Equal(t, "would move 1 region\n", minke("balance", "--dry-run"))
	minke("balance", "on")
	minke("balance")
	require.Equal(t, 2, status(servers[0]).Regions)
	minke("unassign", "--table", "t", "@")
	minke("assign", "--table", "t", "@")
	minke("compact", "t", "--major")
	require.NotContains(t, minke("regions", "t"), "offline")

	servers[1].Signal(syscall.SIGTERM)
	require.Zero(t, servers[1].AwaitExit())
	require.NotContains(t, minke("compact", "--switch", "off"), servers[1].Address())
	stop()
}

// keepBusy increments counters in table t and scans them until the returned function is called.
// No call may fail, no increment count twice, and no scan skip or repeat a row.
func keepBusy(t *testing.T, config client.Config) (stop func()) {
	c, err := client.Connect(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	var rows []string
	var increments []client.Operation
	for i := range 64 {
		rows = append(rows, fmt.Sprintf("%02x", 4*i))
		increments = append(increments, client.Increment{Row: []byte(rows[i]), Amounts: []client.Amount{{Family: []byte("f"), By: 1}}})
	}
	var rounds atomic.Uint64
	count := func(ctx context.Context) error {
		_, err := c.Batch(ctx, "t", increments...)
		rounds.Add(1)
		return err
	}
	scan := func(ctx context.Context) error {
		least, seen := rounds.Load(), []string{}
		for row, err := range c.Scan(ctx, "t", client.Scan{Caching: 2}) {
			if err != nil {
				return err
			}
			if n := binary.BigEndian.Uint64(row.Cells[0].Value); n < least || n > rounds.Load()+1 {
				return fmt.Errorf("row %s is at %d in rounds %d to %d", row.Key, n, least, rounds.Load())
			}
			seen = append(seen, string(row.Key))
			time.Sleep(time.Millisecond)
		}
		if !slices.Equal(seen, rows) {
			return fmt.Errorf("a scan gave %v", seen)
		}
		return nil
	}
	require.NoError(t, count(t.Context()))
	var stopped atomic.Bool
	group, ctx := errgroup.WithContext(t.Context())
	for _, work := range []func(context.Context) error{count, scan} {
		group.Go(func() (err error) {
			for ; err == nil && !stopped.Load(); time.Sleep(10 * time.Millisecond) {
				err = work(ctx)
			}
			return err
		})
	}
	return func() {
		stopped.Store(true)
		require.NoError(t, group.Wait())
		require.NoError(t, scan(t.Context()))
	}
}
