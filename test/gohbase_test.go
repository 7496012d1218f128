//go:build outside

package test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/hbasetest"
)

var gohbaseSkips = map[string]string{
	"TestChangingRegionServers":         "it runs HBase's start scripts, and without them changes no server",
	"TestMaxResultsPerColumnFamilyScan": "it wants one row where two is right, and fails on HBase too",
}

// TestGohbaseIntegration runs gohbase's own integration tests, unchanged.
func TestGohbaseIntegration(t *testing.T) {
	const module = "github.com/tsuna/gohbase"
	scratch := t.TempDir()
	goTool := func(dir string, args ...string) string {
		cmd := hbasetest.Command(t, 0, "go", args...)
		cmd.Dir = dir
		return strings.TrimSpace(hbasetest.Output(t, cmd))
	}
	// A module of its own keeps what those tests import out of Minke's go.mod.
	goTool(scratch, "mod", "init", "scratch")
	goTool(scratch, "get", module+"@"+goTool(".", "list", "-m", "-f", "{{.Version}}", module))
	binary := filepath.Join(scratch, "gohbase.test")
	goTool(scratch, "test", "-mod=mod", "-c", "-vet=off", "-tags=integration", "-o", binary, module)
	sources := goTool(scratch, "list", "-m", "-f", "{{.Dir}}", module)

	// The binary's other tests use no server.
	var names []string
	for _, file := range []string{"integration_test.go", "table_test.go"} {
		source, err := os.ReadFile(filepath.Join(sources, file))
		require.NoError(t, err)
		for _, match := range regexp.MustCompile(`(?m)^func (Test\w+)\(t \*testing.T\)`).FindAllSubmatch(source, -1) {
			names = append(names, string(match[1]))
		}
	}
	require.NotEmpty(t, names)

	server := startServer(t)
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			if reason, ok := gohbaseSkips[name]; ok {
				t.Skip(reason)
			}
			if *onHBase && name == "TestCreateTable" {
				t.Skip("on hbase:meta, HBase's PrefixFilter misses a table's first region")
			}
			// A process for each test keeps one that hangs or panics from hiding the rest.
			output := hbasetest.Output(t, hbasetest.Command(t, server.Port, binary,
				"-host="+server.ZooKeeper(), "-test.run=^"+name+"$", "-test.v", "-test.timeout=1m"))
			require.Contains(t, output, "--- PASS: "+name+" ")
		})
	}
}
