package client

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpcclient"
	"github.com/minkedb/minke/internal/schema"
	"github.com/minkedb/minke/minketest"
)

// frozen returns an address that takes connections and never answers, as a paused process does.
func frozen(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func TestCallsLeaveAFrozenProcessThatHasBeenReplaced(t *testing.T) {
	server := minketest.Start(t)
	for name, config := range map[string]Config{
		"ZooKeeper": {ZooKeeper: []string{frozen(t), server.ZooKeeper}},
		"registry":  {Registry: []string{frozen(t), server.Address}},
	} {
		config.Timeout = time.Hour
		c, err := Connect(t.Context(), config)
		require.NoError(t, err)
		t.Cleanup(c.Close)
		require.NoError(t, c.CreateTable(t.Context(), Table{Name: name, Families: []Family{{Name: "f"}}}))
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The client last saw the master, hbase:meta and the region where nothing answers now.
			paused := frozen(t)
			for _, table := range []schema.TableName{schema.ParseTableName(name), schema.MetaTable} {
				l, err := c.locate(t.Context(), table, position{})
				require.NoError(t, err)
				c.regions.add(&location{l.Region, l.specifier, paused})
			}
			c.master = paused
			_, err := c.Get(t.Context(), name, Get{Row: []byte("r")})
			require.NoError(t, err)
		})
	}
}

func TestASilentServerThatIsStillListedIsWaitedFor(t *testing.T) {
	c, err := Connect(t.Context(), Config{Registry: []string{minketest.Start(t).Address}})
	require.NoError(t, err)
	defer c.Close()
	servers, err := c.Servers(t.Context())
	require.NoError(t, err)
	for _, service := range []string{rpcclient.ClientService, rpcclient.MasterService, metaService} {
		require.False(t, c.replaced(t.Context(), endpoint{servers[0], service}), service)
	}
}

func TestAMovedRegionIsLookedForWhereTheErrorSays(t *testing.T) {
	for text, want := range map[string]string{
		"Region moved to: hostname=db2 port=16020 startCode=1. As of locationSeqNum=2.": "db2:16020",
		"Region moved to: hostname=::1 port=7 startCode=1. As of locationSeqNum=2.":     "[::1]:7",
		"Region moved to: hostname=db2":                                                 "",
	} {
		var cache regionCache
		l := &location{server: "db1:16020"}
		cache.add(l)
		cache.correct(l, rpcclient.Exception(string(exception.RegionMoved), text))
		if found := cache.find(l.Table, position{}); want == "" {
			require.Nil(t, found)
		} else {
			require.Equal(t, want, found.server)
		}
	}
}

func TestTheNamesOfServers(t *testing.T) {
	var live []*pb.ServerName
	for _, name := range []cluster.ServerName{{Host: "a", Port: 1, StartCode: 9}, {Host: "a", Port: 2, StartCode: 9}, {Host: "b", Port: 1, StartCode: 9}} {
		live = append(live, pb.FromServerName(name))
	}
	for name, want := range map[string]int{"a:1": 0, "a,2,9": 1, "B": 2} {
		got, err := pickServer(live, name)
		require.NoError(t, err)
		require.Same(t, live[want], got)
	}
	for name, want := range map[string]string{"a": "could be any of a:1, a:2", "a,1,8": "not a live", "": "there are a:1, a:2, b:1"} {
		_, err := pickServer(live, name)
		require.ErrorContains(t, err, want)
	}
}
