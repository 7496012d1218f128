//go:build outside

package test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/hbasetest"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpcclient"
)

func testStopCalls(t *testing.T, zooKeeper *hbasetest.Server) {
	c := onFolder(t, zooKeeper)
	masters, servers := c.Start(3, 3)
	table, all := createSample(t, zooKeeper, c.ZNode), slices.Concat(masters, servers)
	call := func(n *hbasetest.Node, service, method string, request proto.Message) {
		t.Helper()
		_, err := dialService(t, n, service).Call(t.Context(), method, request, new(emptypb.Empty), nil)
		require.NoError(t, err)
	}
	for _, n := range all {
		call(n, rpcclient.AdminService, "UpdateConfiguration", new(pb.UpdateConfigurationRequest))
	}

	_, holder := table.holder(servers)
	call(holder, rpcclient.AdminService, "StopServer", &pb.StopServerRequest{Reason: new("a test")})
	require.Zero(t, holder.AwaitExit())
	call(masters[0], rpcclient.MasterService, "StopMaster", new(pb.StopMasterRequest))
	require.Zero(t, masters[0].AwaitExit())
	table.requireAll("first")

	table.fill("second")
	masters[1].AwaitLine("this master is active")
	_, err := table.Status(t.Context())
	require.NoError(t, err)
	call(masters[1], rpcclient.MasterService, "Shutdown", new(pb.ShutdownRequest))
	for _, n := range all {
		if n != holder && n != masters[0] {
			require.Zero(t, n.AwaitExit())
		}
	}
	logs, err := os.ReadDir(filepath.Join(strings.TrimPrefix(c.Root, "file://"), cluster.LogsDir))
	require.NoError(t, err)
	require.Empty(t, logs, "nothing is left to recover")
	masters[0].Restart()
	servers[0].Restart()
	table.requireAll("second")
}
