package hbasetest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	buildMu sync.Mutex
	built   = map[string]string{}
)

// Build compiles a main package of the repository, such as cmd/minke, and returns
// the binary's path. Each is compiled once for all the tests of a process.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	buildMu.Lock()
	defer buildMu.Unlock()
	if built[pkg] == "" {
		// The binary outlives the test that asked first, so it cannot be in t.TempDir.
		cache, err := os.UserCacheDir()
		require.NoError(t, err)
		checkout := sha256.Sum256([]byte(Path(".")))
		binary := filepath.Join(cache, "minke-test", fmt.Sprintf("%x", checkout[:8]), filepath.Base(pkg))
		cmd := Command(t, 0, "go", "build", "-buildvcs=false", "-o", binary, "./"+pkg)
		cmd.Dir = Path(".")
		Output(t, cmd)
		built[pkg] = binary
	}
	return built[pkg]
}
