//go:build outside

package test

import (
	"bufio"
	"bytes"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/hbasetest"
)

func loadtree(t *testing.T, server *hbasetest.Server, args ...string) *exec.Cmd {
	return hbasetest.Command(t, server.Port, hbasetest.Build(t, "examples/loadtree"),
		append([]string{"-zk", server.ZooKeeper(), "-timeout", "5m"}, args...)...)
}

// treeCheckers returns the gohbase and the Java program that compare a prefix scan with files.
func treeCheckers(t *testing.T, server *hbasetest.Server, folder, prefix string) (gohbase, java *exec.Cmd) {
	java = hbasetest.HBaseCommand(t, server.Port, "java", hbasetest.Path("examples/java/PrefixScan.java"), "tree", folder, prefix)
	java.Env = append(java.Env, "LC_ALL=C.UTF-8") // Java decodes file names by the locale.
	return loadtree(t, server, "-verify", "-dir", folder, "-prefix", prefix), java
}

func requireTreeEqual(t *testing.T, server *hbasetest.Server, folder, prefix string) {
	gohbase, java := treeCheckers(t, server, folder, prefix)
	summary := hbasetest.Output(t, gohbase)
	require.Contains(t, summary, "bytes: equal")
	require.Equal(t, summary, hbasetest.Output(t, java))
	t.Logf("prefix %q: %s", prefix, summary)
}

func TestGoSourceTreeSurvivesAKill(t *testing.T) {
	server := startServer(t)
	var stderr bytes.Buffer
	load := loadtree(t, server)
	load.Stderr = &stderr
	stdout, err := load.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, load.Start())
	partway, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			if strings.HasPrefix(lines.Text(), "loaded 3000 of ") {
				close(partway)
			}
		}
		ended <- load.Wait()
	}()

	select {
	case <-partway:
		server.Kill()
	case err := <-ended:
		t.Fatalf("the load ended before the kill: %v\n%s", err, &stderr)
	}
	select {
	case <-time.After(500 * time.Millisecond):
		server.Restart()
	case err := <-ended:
		t.Fatalf("the load ended while there was no server: %v\n%s", err, &stderr)
	}
	require.NoError(t, <-ended, &stderr)

	goroot := strings.TrimSpace(hbasetest.Output(t, hbasetest.Command(t, 0, "go", "env", "GOROOT")))
	for _, prefix := range []string{"", "net/http/"} {
		requireTreeEqual(t, server, filepath.Join(goroot, "src"), prefix)
	}
}

func TestTreeWithOddFiles(t *testing.T) {
	server, folder := startServer(t), t.TempDir()
	huge := make([]byte, 21<<20)
	_, err := rand.NewChaCha8([32]byte{}).Read(huge)
	require.NoError(t, err)
	for name, data := range map[string][]byte{"empty": nil, "huge": huge, "a, b": {0}, "þorn": {0xFF}} {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), data, 0o644))
	}
	hbasetest.Output(t, loadtree(t, server, "-dir", folder))
	requireTreeEqual(t, server, folder, "")

	huge[len(huge)-1]++
	require.NoError(t, os.WriteFile(filepath.Join(folder, "huge"), huge, 0o644))
	gohbase, java := treeCheckers(t, server, folder, "h")
	for _, checker := range []*exec.Cmd{gohbase, java} {
		output, err := checker.CombinedOutput()
		require.Error(t, err)
		require.Contains(t, string(output), "huge differs")
	}
}
