//go:build outside

package test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tsuna/gohbase"
	"github.com/tsuna/gohbase/hrpc"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/config"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/hbasetest"
	"github.com/minkedb/minke/internal/hdfs"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpcclient"
	"github.com/minkedb/minke/internal/storage"
)

// TestCluster runs `minke master` and `minke regionserver` on one real ZooKeeper.
func TestCluster(t *testing.T) {
	zooKeeper := hbasetest.StartZooKeeper(t)
	for name, test := range map[string]func(*testing.T, *hbasetest.Server){
		"Takeover": testTakeover, "RollingRestart": testRollingRestart, "MetaWithoutMaster": testMetaWithoutMaster,
		"OtherClusters": testOtherClusters, "HBase": testRefusesHBase, "HDFS": testOnHDFS,
		"PlacementCommands": testPlacementCommands, "Replacement": testReplacement, "LostReplies": testLostReplies,
		"TableZNodes": testTableZNodes, "ChangeDuringOutage": testChangeDuringOutage,
		"StopCalls": testStopCalls,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, zooKeeper)
		})
	}
}

func onFolder(t *testing.T, zooKeeper *hbasetest.Server) *hbasetest.Cluster {
	return hbasetest.NewCluster(t, zooKeeper, "file://"+t.TempDir(), longSession)
}

func testTakeover(t *testing.T, zooKeeper *hbasetest.Server) {
	c := onFolder(t, zooKeeper)
	server := c.RegionServer()
	server.Launch()
	server.AwaitLine("waiting for a master")
	masters, _ := c.Start(2, 0)
	server.AwaitReady()
	first, second := masters[0], masters[1]
	require.Contains(t, first.Log(), "ready: active master")
	require.Contains(t, second.Log(), "ready: standby master")
	table := createSample(t, zooKeeper, c.ZNode)

	for _, n := range []*hbasetest.Node{first, second, server} {
		registry, masters := dialService(t, n, rpcclient.RegistryService), new(pb.GetMastersResponse)
		require.Eventually(t, func() bool {
			_, err := registry.Call(t.Context(), "GetMasters", new(pb.GetMastersRequest), masters, nil)
			return err == nil && len(masters.GetMasterServers()) == 2 && masters.GetMasterServers()[0].GetIsActive()
		}, clusterPatience, 10*time.Millisecond)
		require.Equal(t, first.Address(), masters.GetMasterServers()[0].GetServerName().Schema().Address())
	}
	early := dialService(t, second, rpcclient.MasterService)
	isRunning := func() error {
		_, err := early.Call(t.Context(), "IsMasterRunning", new(pb.IsMasterRunningRequest), new(pb.IsMasterRunningResponse), nil)
		return err
	}
	require.ErrorIs(t, isRunning(), exception.ServerNotRunningYet)

	// The killed master's session has two minutes to run: its successor at that address must end it.
	first.Restart()
	require.NotContains(t, first.Log(), "waiting out the lease")
	second.AwaitLine("this master is active")
	require.NoError(t, isRunning())
	require.NoError(t, table.FlushTable(t.Context(), "t"))
	status, err := table.Status(t.Context())
	require.NoError(t, err)
	require.Equal(t, []any{second.Address(), []string{first.Address()}}, []any{status.Master, status.BackupMasters})

	table.fill("second")
	server.Restart()
	table.requireAll("second")
	second.Signal(syscall.SIGTERM)
	require.Zero(t, second.AwaitExit())
	first.AwaitLine("this master is active")
	require.NoError(t, table.DisableTable(t.Context(), "t"))
}

func testRollingRestart(t *testing.T, zooKeeper *hbasetest.Server) {
	c := onFolder(t, zooKeeper)
	masters, servers := c.Start(1, 2)
	table := createSample(t, zooKeeper, c.ZNode)
	for i, server := range servers {
		server.Signal(syscall.SIGTERM)
		for n := 0; server.Running(); n++ {
			table.fill(strconv.Itoa(n))
			table.requireAll(strconv.Itoa(n))
		}
		require.Zero(t, server.AwaitExit())
		_, holder := table.holder(servers)
		require.Equal(t, servers[1-i].Address(), holder.Address())
		server.Restart()
		require.NotRegexp(t, "level=(WARN|ERROR)", strings.ReplaceAll(server.Log(), `level=WARN msg="waiting`, ""))
	}

	// With no master to hand over to, a server leaves its log.
	table.fill("last")
	for _, n := range slices.Concat(masters, servers) {
		n.Signal(syscall.SIGTERM)
		require.Zero(t, n.AwaitExit())
	}
	c.Start(1, 1)
	table.requireAll("last")
}

func testMetaWithoutMaster(t *testing.T, zooKeeper *hbasetest.Server) {
	c := onFolder(t, zooKeeper)
	masters, servers := c.Start(1, 2)
	master, table, znodes := masters[0], createSample(t, zooKeeper, c.ZNode), dialZooKeeper(t, zooKeeper)
	newGohbaseReads := func(want string) {
		ctx, cancel := context.WithTimeout(t.Context(), clusterPatience)
		defer cancel()
		g := gohbase.NewClient(zooKeeper.ZooKeeper(), gohbase.ZookeeperRoot(c.ZNode))
		defer g.Close()
		get, err := hrpc.NewGetStr(ctx, "t", "z")
		require.NoError(t, err)
		result, err := g.Get(get)
		require.NoError(t, err)
		require.Equal(t, want, string(result.Cells[0].Value))
	}

	master.Signal(syscall.SIGSTOP)
	awaitMetaAt(t, znodes, c.ZNode, servers...)
	openSample(t, zooKeeper, c.ZNode).fill("frozen")
	newGohbaseReads("frozen")
	master.Signal(syscall.SIGCONT)
	awaitMetaAt(t, znodes, c.ZNode, master)

	master.Kill()
	table.fill("killed")
	newGohbaseReads("killed")
	output := hbasetest.Run(t, zooKeeper.Port, "java", hbasetest.Path("test/java/NewClients.java"), "-Dzookeeper.znode.parent="+c.ZNode, servers[1].Address())
	require.Equal(t, strings.Repeat("killed\n", 4), output)
	for _, row := range []string{"zookeeper", "zookeeper-async", "registry", "registry-async"} {
		require.Equal(t, row, table.value(row))
	}
	master.Restart()
	awaitMetaAt(t, znodes, c.ZNode, master)
}

func testOtherClusters(t *testing.T, zooKeeper *hbasetest.Server) {
	c, znodes := onFolder(t, zooKeeper), dialZooKeeper(t, zooKeeper)
	c.Start(1, 1)
	table := createSample(t, zooKeeper, c.ZNode)

	second := hbasetest.NewCluster(t, zooKeeper, c.Root)
	requireRefused(t, second, "which is alive")
	exists, _, err := znodes.Exists(second.ZNode)
	require.NoError(t, err)
	require.False(t, exists)

	empty := filepath.Join(t.TempDir(), "empty")
	second.Root, second.ZNode = "file://"+empty, c.ZNode
	requireRefused(t, second, "has no catalog")
	require.NoDirExists(t, empty)

	standalone := hbasetest.StartMinke(t)
	requireRefused(t, hbasetest.NewCluster(t, standalone, second.Root), "needs a real ZooKeeper")
	standalone.Kill()
	second.Root = "file://" + standalone.Dir
	requireRefused(t, second, "holds cluster")
	table.requireAll("first")
}

func testRefusesHBase(t *testing.T, zooKeeper *hbasetest.Server) {
	hbase := hbasetest.StartHBase(t)
	root, ours := filepath.Join(hbase.Dir, "hbase"), filepath.Join(t.TempDir(), "ours")
	hbaseZNodes, ourZNodes := dialZooKeeper(t, hbase), dialZooKeeper(t, zooKeeper)
	// HBase goes on changing what lies deeper.
	survey := func() (all []any) {
		entries, err := os.ReadDir(root)
		require.NoError(t, err)
		for _, entry := range entries {
			all = append(all, entry.Name())
		}
		for _, znode := range []string{"", "/hbaseid", "/master", "/meta-region-server", "/rs"} {
			_, stat, err := hbaseZNodes.Get("/hbase" + znode)
			require.NoError(t, err)
			all = append(all, *stat)
		}
		return all
	}
	table := createSample(t, hbase, "/hbase")
	before := survey()

	c := hbasetest.NewCluster(t, hbase, "file://"+ours)
	c.ZNode = "/hbase"
	requireRefused(t, c, "znode /hbase belongs to HBase")
	require.NoDirExists(t, ours)

	c = hbasetest.NewCluster(t, zooKeeper, "file://"+root)
	requireRefused(t, c, "belongs to HBase")
	exists, _, err := ourZNodes.Exists(c.ZNode)
	require.NoError(t, err)
	require.False(t, exists)

	require.Equal(t, before, survey())
	table.requireAll("first")
}

func testOnHDFS(t *testing.T, zooKeeper *hbasetest.Server) {
	dfs := hbasetest.StartHDFS(t, 1)

	t.Run("CopiedFolder", func(t *testing.T) {
		// Some rows are in data files and some only in the log.
		standalone := hbasetest.StartMinke(t)
		table := createSample(t, standalone, "/hbase")
		require.NoError(t, table.FlushTable(t.Context(), "t"))
		put := client.Put{Row: []byte("logged"), Values: []client.Value{{Family: []byte("f"), Qualifier: []byte("q"), Value: []byte("too")}}}
		require.NoError(t, table.Put(t.Context(), "t", put))
		standalone.Kill()

		c := hbasetest.NewCluster(t, zooKeeper, dfs.URL()+"/copied", longSession)
		copyInto(t, standalone.Dir, c.Root)
		c.Start(1, 2)
		table = openSample(t, zooKeeper, c.ZNode)
		table.requireAll("first")
		require.Equal(t, "too", table.value("logged"))
		table.fill("second")
		require.NoError(t, table.FlushTable(t.Context(), "t"))
		table.requireAll("second")
	})

	t.Run("Purge", func(t *testing.T) { testPurgeOnHDFS(t, zooKeeper, dfs) })
	t.Run("Migration", func(t *testing.T) { testMigrationFromHDFS(t, dfs) })

	t.Run("FrozenProcesses", func(t *testing.T) {
		c := hbasetest.NewCluster(t, zooKeeper, dfs.URL()+"/frozen", longSession)
		const brief = "zookeeper.session.timeout=4000"
		master, server := c.Master(brief), c.RegionServer(brief)
		master.Restart()
		server.Restart()
		table := createSample(t, zooKeeper, c.ZNode)
		region, _ := table.holder([]*hbasetest.Node{server})
		c.Start(1, 1)

		reads := map[*hbasetest.Node]*pb.GetRequest{
			server: {Region: pb.FromRegionName(string(region.Name)), Get: &pb.Get{Row: []byte("a")}},
			master: {Region: pb.FromRegionName("hbase:meta,,1"), Get: &pb.Get{Row: region.Name}},
		}
		conns := map[*hbasetest.Node]*rpcclient.Conn{}
		for n, read := range reads {
			conns[n] = dialService(t, n, rpcclient.ClientService)
			_, err := conns[n].Call(t.Context(), "Get", read, new(pb.GetResponse), nil)
			require.NoError(t, err)
			n.Signal(syscall.SIGSTOP)
		}
		table.fill("second")

		// These calls lie in their sockets when the processes wake, and so race with the news of their deaths.
		for n, read := range reads {
			outcome := make(chan error)
			go func() {
				_, err := conns[n].Call(t.Context(), "Get", read, new(pb.GetResponse), nil)
				outcome <- err
			}()
			time.Sleep(100 * time.Millisecond)
			n.Signal(syscall.SIGCONT)
			require.Error(t, <-outcome, "%s has answered", n.Address())
			require.Equal(t, 1, n.AwaitExit())
		}
		table.requireAll("second")
	})

	t.Run("ShippedConfigs", func(t *testing.T) {
		folder := t.TempDir()
		ours := strings.NewReplacer("zk1.example.com,zk2.example.com,zk3.example.com", zooKeeper.ZooKeeper(),
			"nn1.example.com:8020", strings.TrimPrefix(dfs.URL(), "hdfs://"), "nn2.example.com:8020", strings.TrimPrefix(dfs.URL(), "hdfs://"))
		for _, name := range []string{"hbase-site.xml", "core-site.xml", "hdfs-site.xml"} {
			text, err := os.ReadFile(hbasetest.Path("configs/cluster/" + name))
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(ours.Replace(string(text))), 0o644))
		}
		for _, role := range []string{"master", "regionserver"} {
			unit, err := os.ReadFile(hbasetest.Path("configs/systemd/minke-" + role + ".service"))
			require.NoError(t, err)
			environment := regexp.MustCompile(`(?m)^Environment=(\w+=)/etc/minke$`).FindStringSubmatch(string(unit))[1] + folder
			command := strings.Fields(regexp.MustCompile(`(?m)^ExecStart=\S+/minke (.*)`).FindStringSubmatch(string(unit))[1])
			hbasetest.StartCommand(t, "env", slices.Concat([]string{environment, hbasetest.Build(t, "cmd/minke")}, command,
				[]string{"-Dhbase." + role + ".port=0", "-Dhbase." + role + ".ipc.address=127.0.0.1"})...)
		}
		createSample(t, zooKeeper, "/minke").requireAll("first")
	})
}

func copyInto(t *testing.T, folder, location string) {
	target, root, err := hdfs.ResolveUncached(location, config.New(nil))
	require.NoError(t, err)
	require.NoError(t, fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			require.NoError(t, err)
			return storage.MkdirAll(target, target.PathJoin(root, name))
		}
		data, err := os.ReadFile(filepath.Join(folder, name))
		require.NoError(t, err)
		return storage.WriteFile(target, target.PathJoin(root, name), data)
	}))
}

// TestClusterRidesOutZooKeeper has a ZooKeeper of its own, which it stops for longer than a session and then wipes.
func TestClusterRidesOutZooKeeper(t *testing.T) {
	zooKeeper := hbasetest.StartZooKeeper(t)
	c := hbasetest.NewCluster(t, zooKeeper, "file://"+t.TempDir(), "zookeeper.session.timeout=4000")
	masters, servers := c.Start(1, 1)
	nodes, table := slices.Concat(masters, servers), createSample(t, zooKeeper, c.ZNode)
	region, server := table.holder(servers)

	zooKeeper.Kill()
	conn := dialService(t, server, rpcclient.ClientService)
	server.AwaitLine("the lease has lapsed")
	_, err := conn.Call(t.Context(), "Get", &pb.GetRequest{Region: pb.FromRegionName(string(region.Name)), Get: &pb.Get{Row: []byte("a")}}, new(pb.GetResponse), nil)
	require.ErrorIs(t, err, exception.NotServingRegion)
	time.Sleep(2 * time.Second)
	zooKeeper.Restart()
	table.fill("second")
	require.NoError(t, table.FlushTable(t.Context(), "t"))
	table.fill("third")

	zooKeeper.Kill()
	require.NoError(t, os.RemoveAll(zooKeeper.Dir))
	for _, n := range nodes {
		require.True(t, n.Running())
	}
	zooKeeper.Restart()
	for _, n := range nodes {
		require.Equal(t, 1, n.AwaitExit())
		require.Contains(t, n.Log(), "session has expired")
	}
	for _, n := range nodes {
		n.Restart()
	}
	table.requireAll("third")
}

func TestLocalCluster(t *testing.T) {
	local := hbasetest.StartLocalCluster(t)
	table := createSample(t, local, "/hbase")
	status, err := table.Status(t.Context())
	require.NoError(t, err)
	require.Len(t, status.Servers, 3)
	require.Len(t, status.BackupMasters, 1)

	pids := func() (all []int) {
		for _, match := range regexp.MustCompile(`pid (\d+)`).FindAllStringSubmatch(local.Log(), -1) {
			pid, err := strconv.Atoi(match[1])
			require.NoError(t, err)
			all = append(all, pid)
		}
		return all
	}
	require.Len(t, pids(), 6)
	local.Signal(os.Interrupt)
	require.Zero(t, local.AwaitExit())
	for _, pid := range pids() {
		require.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH)
	}
	local.Restart()
	table.requireAll("first")
}
