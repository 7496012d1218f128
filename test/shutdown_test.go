//go:build outside

package test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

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
	active := -1
	require.Eventually(t, func() bool {
		active = slices.IndexFunc(masters[1:], func(n *hbasetest.Node) bool { return strings.Contains(n.Log(), "this master is active") })
		return active >= 0
	}, clusterPatience, 10*time.Millisecond)
	call(masters[1+active], rpcclient.MasterService, "Shutdown", new(pb.ShutdownRequest))
	for _, n := range all {
		if n != holder && n != masters[0] {
			require.Zero(t, n.AwaitExit())
		}
	}
	masters[0].Restart()
	servers[0].Restart()
	table.requireAll("second")
	for _, n := range all {
		require.NotContains(t, n.Log(), "dead server", "every region was closed")
	}
}
