//go:build outside

package test

import (
	"bufio"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/hbasetest"
)

// TestOutsideClients gives one server to all, so each keeps to tables of its own.
func TestOutsideClients(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	tests := map[string]func(*testing.T, *hbasetest.Server){"asynchbase": testAsyncHBase, "Aggregates": testAggregates, "Tools": testTools}
	for _, release := range []string{"1.7.2", "2.4.17", "2.5.11", "2.6.4", "3.0.0-beta-1"} {
		tests[release] = func(t *testing.T, server *hbasetest.Server) { testRelease(t, server, release) }
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, server)
		})
	}
}

// javaWith prepares a program of test/java that has only that client on its class path.
func javaWith(t *testing.T, server *hbasetest.Server, client, file string, args ...string) *exec.Cmd {
	cmd := hbasetest.HBaseCommand(t, server.Port, append([]string{"java", hbasetest.Path("test/java/" + file)}, args...)...)
	cmd.Env = append(cmd.Env, "CLIENT="+client)
	return cmd
}

// requireSteps matches lines of the form "step: outcome" with a pattern for each step.
func requireSteps(t *testing.T, want map[string]string, output string) {
	t.Helper()
	got := map[string]string{}
	for line := range strings.Lines(output) {
		if step, outcome, ok := strings.Cut(line, ": "); ok {
			got[step] = strings.TrimSpace(outcome)
		}
	}
	require.Equal(t, slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got)), output)
	for step, pattern := range want {
		require.Regexp(t, "^("+pattern+")$", got[step], "%s, of\n%s", step, output)
	}
}

// testRelease takes settings of the form -Dkey=value.
func testRelease(t *testing.T, server *hbasetest.Server, release string, settings ...string) {
	const rows = `a=1\+ b=yes c=6 x=4`
	want := map[string]string{
		"release": release + ".*", "create": `\[:t\] true false true 2`, "create again": ".*TableExistsException.*",
		"put": "a=1 true false", "scan": "a=1 b=2 c=3 x=4 xy=5", "reversed": "x=4 c=3 b=2", "filter": "x=4 xy=5",
		"increment": "12", "append": `a=1\+`, "condition": "false true", "row mutations": "c=6", "batch": "x=4",
		"no family": ".*NoSuchColumnFamilyException.*", "no table": ".*TableNotFoundException.*", "add family": "true",
		"flush and compact": rows, "snapshot": "1", "clone": rows, "split": rows + " z=later", "status": "true",
		"disable": "false true", "read disabled": ".*TableNotEnabledException.*", "enable": "true false z=later",
		"truncate": "1 k=7", "drop": "false", "state of dropped": ".*TableNotFoundException.*",
	}
	if strings.HasPrefix(release, "1.") { // These calls have gone from HBase 2 too.
		want["clone"], want["split"] = ".*IsRestoreSnapshotDone.*", ".*SplitRegion.*"
	}
	namespace := "java" + strings.NewReplacer(".", "_", "-", "_").Replace(release)
	if release == "2.6.4" {
		release = "" // The script's own, which is downloaded anyway.
	}
	settings = append(settings, namespace, "-Dhbase.client.retries.number=7", "-Dhbase.client.pause=20")
	requireSteps(t, want, hbasetest.Output(t, javaWith(t, server, release, "AnyRelease.java", settings...)))
}

// A dialogue is a program that is told what to do while it runs.
type dialogue struct {
	t   *testing.T
	in  io.Writer
	out *bufio.Scanner
}

func startDialogue(t *testing.T, cmd *exec.Cmd) dialogue {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	cmd.Stderr = log
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // The end of the test has killed it.
		require.NoError(t, log.Close())
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("%s", text[max(0, len(text)-16<<10):])
		}
	})
	return dialogue{t, in, bufio.NewScanner(out)}
}

func (d dialogue) say(line string) {
	_, err := io.WriteString(d.in, line+"\n")
	require.NoError(d.t, err)
}

// until returns the output up to and with a line that has the prefix.
func (d dialogue) until(prefix string) string {
	d.t.Helper()
	var text strings.Builder
	for d.out.Scan() {
		if text.WriteString(d.out.Text() + "\n"); strings.HasPrefix(d.out.Text(), prefix) {
			return text.String()
		}
	}
	d.t.Fatalf("the program has ended without saying %q:\n%s", prefix, &text)
	return ""
}

func connectTo(t *testing.T, server *hbasetest.Server) *client.Client {
	c, err := client.Connect(t.Context(), client.Config{ZooKeeper: []string{server.ZooKeeper()}})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func testAsyncHBase(t *testing.T, server *hbasetest.Server) {
	c, table := connectTo(t, server), client.Table{Name: "async", Families: []client.Family{{Name: "f", Attributes: map[string]string{"VERSIONS": "3"}}}}
	require.NoError(t, c.CreateTable(t.Context(), table, []byte("m")))
	program := startDialogue(t, javaWith(t, server, "asynchbase", "AsyncHBase.java", server.ZooKeeper(), table.Name))
	before := program.until("pause:")
	require.NoError(t, c.Split(t.Context(), table.Name, []byte("c")))
	program.say("")
	requireSteps(t, map[string]string{
		"exists": "true", "no family": ".*NoSuchColumnFamilyException.*", "prefetch": "true",
		"put": "d=D", "versions": "v=4,3,2", "batched gets": "x=X b=B a=A", "increment": "12", "append": `a=A\+!`,
		"condition": "false true false", "delete": `a=A\+! b=yes d=D! x=X xy=XY`, "reversed": "x=X d=D! b=yes", "filter": "b=yes xy=XY",
		"close early": `a=A\+!`, "pause": "", "new regions": "a=1 b=yes d=2 x=X xy=XY",
	}, before+program.until("new regions:"))
}

// The answers are those of real HBase. Its client reads a region twice for a median, and can then find none.
func testAggregates(t *testing.T, server *hbasetest.Server) {
	require.Equal(t, `long: [18, -4, 319, 2019, 112.16666666666667, 101.44525069656484, 44]
double: [18, -0.75, 3.5, 24.75, 1.375, 1.2970318680227817, null]
decimal: [18, -2.00, 15.09, 117.85, 6.547222222222222, 5.214029477770695, 10.06]
none: null
`, hbasetest.Output(t, javaWith(t, server, "", "Aggregates.java")))
}

// 1.x clients read the state of a table from ZooKeeper.
func testTableZNodes(t *testing.T, zooKeeper *hbasetest.Server) {
	c, conn := onFolder(t, zooKeeper), dialZooKeeper(t, zooKeeper)
	masters, _ := c.Start(1, 1)
	const enabled, disabled, absent = "\x08\x00", "\x08\x01", ""
	state := func(table string) string {
		_, err := conn.Sync("/")
		require.NoError(t, err)
		data, _, _ := conn.Get(c.ZNode + "/table/" + table)
		_, message, _ := strings.Cut(string(data), "PBUF")
		return message
	}
	table := createSample(t, zooKeeper, c.ZNode)
	require.Equal(t, enabled, state("t"))
	require.NoError(t, table.DisableTable(t.Context(), "t"))
	require.Equal(t, disabled, state("t"))

	// What a master leaves that dies between its edit and the znode.
	masters[0].Kill()
	_, err := conn.Set(c.ZNode+"/table/t", []byte("PBUF"+enabled), -1)
	require.NoError(t, err)
	_, err = conn.Create(c.ZNode+"/table/gone", []byte("PBUF"+disabled), zk.FlagPersistent, zk.WorldACL(zk.PermAll))
	require.NoError(t, err)
	masters[0].Restart()
	require.Eventually(t, func() bool {
		return state("t") == disabled && state("gone") == absent && state("hbase:meta") == enabled
	},
		clusterPatience, 10*time.Millisecond)

	require.NoError(t, table.DeleteTable(t.Context(), "t"))
	require.Equal(t, absent, state("t"))
	if *slow {
		testRelease(t, zooKeeper, "1.7.2", "-Dzookeeper.znode.parent="+c.ZNode)
	}
}
