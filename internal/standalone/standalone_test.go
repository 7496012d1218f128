package standalone

import (
	"net"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/config"
	"github.com/minkedb/minke/internal/settings"
)

func onRealDisk(t *testing.T, dir string) Options {
	o := testOptions(t, vfs.Default)
	o.Server.Root = dir
	return o
}

func TestSecondStartOnAFolderIsRefused(t *testing.T) {
	dir, want := t.TempDir(), map[string]rowState{}
	first := mustStart(t, onRealDisk(t, dir))
	fill(t, first, want, "a", 3)
	_, err := Start(onRealDisk(t, dir))
	require.ErrorContains(t, err, "folder "+dir+" is in use")

	fill(t, first, want, "c", 3)
	require.NoError(t, first.stop())
	require.NoError(t, first.Stop(), "Stop may be repeated")
	require.Empty(t, files(t, vfs.Default, dir+"/wal"), "a clean stop leaves nothing to recover")
	requireRows(t, mustStart(t, onRealDisk(t, dir)), want)
}

func TestPortInUseIsRefused(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = taken.Close() }()
	port := taken.Addr().(*net.TCPAddr).Port
	for key, field := range map[string]func(*Options) *int{
		settings.KeyMasterPort:    func(o *Options) *int { return &o.Port },
		settings.KeyZooKeeperPort: func(o *Options) *int { return &o.ZooKeeperPort },
	} {
		o := onRealDisk(t, filepath.Join(t.TempDir(), "new"))
		*field(&o) = port
		_, err := Start(o)
		require.ErrorIs(t, err, syscall.EADDRINUSE)
		require.ErrorContains(t, err, strconv.Itoa(port))
		require.ErrorContains(t, err, "-D"+key)
		require.NoDirExists(t, o.Server.Root)
	}
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	for key, value := range map[string]string{
		settings.KeyMasterPort: "70000", settings.KeyMemory: "1m", "hbase.hregion.memstore.flush.size": "0",
		"hbase.client.scanner.timeout.period": "soon", "hbase.security.authentication": "kerberos",
		"hbase.coprocessor.region.classes": "com.example.Observer",
	} {
		_, err := Configure(config.New(map[string]string{key: value}), root)
		require.ErrorContains(t, err, key)
	}
}
