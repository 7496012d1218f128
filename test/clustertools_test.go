//go:build outside

package test

import (
	"context"
	"io"
	"log"
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cellblock"
	"github.com/minkedb/minke/internal/coord"
	"github.com/minkedb/minke/internal/hbasetest"
	"github.com/minkedb/minke/internal/rpcclient"
)

const (
	// clusterPatience is how long a test waits for what must happen.
	clusterPatience = 2 * time.Minute
	// No process is to lose a session this long, however loaded the machine.
	longSession = "zookeeper.session.timeout=120000"
)

// A sampleTable is table t, with family f, in four regions.
type sampleTable struct {
	*client.Client
	t *testing.T
}

var sampleRows = []string{"a", "h", "p", "z"}

func openSample(t *testing.T, zooKeeper *hbasetest.Server, znode string) sampleTable {
	c, err := client.Connect(t.Context(), client.Config{ZooKeeper: []string{zooKeeper.ZooKeeper()}, ZNode: znode, Attempts: 30, Timeout: 5 * time.Second})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return sampleTable{c, t}
}

// createSample gives each of sampleRows the value "first".
func createSample(t *testing.T, zooKeeper *hbasetest.Server, znode string) sampleTable {
	s := openSample(t, zooKeeper, znode)
	require.NoError(t, s.CreateTable(t.Context(), client.Table{Name: "t", Families: []client.Family{{Name: "f"}}}, []byte("g"), []byte("n"), []byte("t")))
	s.fill("first")
	return s
}

func (s sampleTable) fill(value string) {
	s.t.Helper()
	for _, row := range sampleRows {
		put := client.Put{Row: []byte(row), Values: []client.Value{{Family: []byte("f"), Qualifier: []byte("q"), Value: []byte(value)}}}
		require.NoError(s.t, s.Put(s.t.Context(), "t", put))
	}
}

func (s sampleTable) value(row string) string {
	s.t.Helper()
	found, err := s.Get(s.t.Context(), "t", client.Get{Row: []byte(row)})
	require.NoError(s.t, err)
	return string(found.Value("f", "q"))
}

func (s sampleTable) requireAll(value string) {
	s.t.Helper()
	for _, row := range sampleRows {
		require.Equal(s.t, value, s.value(row), "row %s", row)
	}
}

// holder returns the region of row "a", and its server.
func (s sampleTable) holder(servers []*hbasetest.Node) (client.Region, *hbasetest.Node) {
	regions, err := s.Regions(s.t.Context(), "t")
	require.NoError(s.t, err)
	i := slices.IndexFunc(servers, func(n *hbasetest.Node) bool { return n.Address() == regions[0].Server })
	require.GreaterOrEqual(s.t, i, 0, "%s is none of the servers", regions[0].Server)
	return regions[0], servers[i]
}

func dialService(t *testing.T, node *hbasetest.Node, service string) *rpcclient.Conn {
	conn, err := rpcclient.Dial(context.Background(), node.Address(), rpcclient.Options{Service: service, Codec: cellblock.None})
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func dialZooKeeper(t *testing.T, server *hbasetest.Server) *zk.Conn {
	conn, _, err := zk.Connect([]string{server.ZooKeeper()}, clusterPatience, zk.WithLogger(log.New(io.Discard, "", 0)))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// awaitMetaAt returns once one of the nodes is published as the server of hbase:meta.
func awaitMetaAt(t *testing.T, conn *zk.Conn, znode string, nodes ...*hbasetest.Node) {
	t.Helper()
	require.Eventually(t, func() bool {
		data, _, _ := conn.Get(znode + "/" + coord.MetaNode)
		name, err := coord.DecodeMeta(data)
		return err == nil && slices.ContainsFunc(nodes, func(n *hbasetest.Node) bool { return n.Address() == name.Address() })
	}, clusterPatience, 10*time.Millisecond)
}

// requireRefused starts a master and a region server, which must both give up with that text.
func requireRefused(t *testing.T, c *hbasetest.Cluster, text string) {
	t.Helper()
	nodes := []*hbasetest.Node{c.Master(), c.RegionServer()}
	for _, n := range nodes {
		n.Launch()
	}
	for _, n := range nodes {
		require.Equal(t, 1, n.AwaitExit())
		require.Contains(t, n.Log(), text)
	}
}
