//go:build outside

package test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/hbasetest"
)

// This test of the client's cache empties a row of hbase:meta, which Minke does not let clients write.
const writesToMeta = "testDoNotCacheLocationWithNullServerNameWhenGetAllLocations"

// Some tests look for a span of the client's own trace while another of its threads may still be ending
// it (HBASE-30112). No server has a part in that, so those that fail so, and only so, run once more.
var traceRace = regexp.MustCompile(`(?m)^FAIL (client\.Test\w*AsyncTableScan\w*#\w+).*Traced\w+Consumer#onComplete`)

// TestHBaseSuite runs HBase's own JUnit tests. For one of them, or for its stack trace, use
// test/hbase/suite/run. The admin tests mostly sleep, so beside the others they cost little.
func TestHBaseSuite(t *testing.T) {
	// The first run of the script fills its cache, which two should not do at once.
	hbasetest.Output(t, hbasetest.Command(t, 0, hbasetest.Path("test/hbase/suite/run"), "--classpath"))
	for _, list := range []string{"data.txt", "admin.txt"} {
		t.Run(list, func(t *testing.T) {
			t.Parallel()
			runSuite(t, list)
		})
	}
}

func runSuite(t *testing.T, list string) {
	server := startServer(t, "hbase.table.sanity.checks=false",
		"hbase.coprocessor.region.classes=org.apache.hadoop.hbase.coprocessor.MultiRowMutationEndpoint")
	run := func(only string) (string, error) {
		suite := hbasetest.Command(t, server.Port, hbasetest.Path("test/hbase/suite/run"), "--wipe", "--only", only,
			"--log", filepath.Join(t.TempDir(), "suite.log"), hbasetest.Path("test/hbase/suite/"+list))
		suite.Env = append(suite.Env, "JAVA_OPTS=") // The script knows how much heap its tests need.
		// The script must get the chance to end its JVM.
		suite.Cancel = func() error { return suite.Process.Signal(syscall.SIGTERM) }
		output, err := suite.CombinedOutput()
		t.Logf("%s", output)
		return string(output), err
	}
	output, err := run("^(?!.*#" + writesToMeta + ")")
	var raced []string
	for _, match := range traceRace.FindAllStringSubmatch(output, -1) {
		raced = append(raced, regexp.QuoteMeta(match[1]))
	}
	if len(raced) > 0 && strings.Contains(output, fmt.Sprintf(" passed, %d failed", len(raced))) {
		output, err = run(strings.Join(raced, "|"))
	}
	require.NoError(t, err)
	require.Regexp(t, `(?m)^[1-9]\d* passed, 0 failed`, output)
}
