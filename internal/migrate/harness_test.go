package migrate

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/config"
	"github.com/minkedb/minke/internal/hbasedir"
	"github.com/minkedb/minke/internal/standalone"
)

// A world is a Minke server and a client of it.
type world struct {
	*client.Client
	t   *testing.T
	dir string
}

func start(t *testing.T) world {
	t.Parallel()
	dir := t.TempDir()
	options, err := standalone.Configure(config.New(map[string]string{"hbase.zookeeper.property.clientPort": "0", "hbase.master.port": "0"}), dir)
	require.NoError(t, err)
	server, err := standalone.Start(options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Stop()) })
	c, err := client.Connect(t.Context(), client.Config{ZooKeeper: []string{server.ZooKeeper}})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return world{c, t, dir}
}

func quiet(_, _ int64) {}

// hbaseRoot returns a copy of the root folder that TestMigration in package test leaves with
// -update-snapshots. Beside HBase's files it has SNAPSHOT.txt, which is HBase's raw scan.
func hbaseRoot(t *testing.T) hbasedir.Folder {
	archive, err := zip.OpenReader("testdata/hbase.zip")
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, archive))
	require.NoError(t, archive.Close())
	return hbasedir.Folder{FS: vfs.Default, Root: dir}
}

func (w world) importAs(from hbasedir.Folder, name, as string) (hbasedir.Totals, error) {
	source, err := from.Open(w.t.Context(), name)
	if err != nil {
		return hbasedir.Totals{}, err
	}
	source.Snapshot.Name = as
	source.Snapshot.Table, err = Without(source.Snapshot.Table, []string{"REGION_REPLICATION"})
	require.NoError(w.t, err)
	return Import(w.t.Context(), w.Client, source, quiet)
}

// read imports a snapshot as a table of the same new name, and returns its raw scan.
func (w world) read(from hbasedir.Folder, name, as string) string {
	_, err := w.importAs(from, name, as)
	require.NoError(w.t, err)
	require.NoError(w.t, w.CloneSnapshot(w.t.Context(), as, as))
	return w.cells(as)
}

func (w world) cells(table string) string {
	var text strings.Builder
	for row, err := range w.Scan(w.t.Context(), table, client.Scan{Raw: true, Query: client.Query{Versions: client.AllVersions}}) {
		require.NoError(w.t, err)
		for _, c := range row.Cells {
			fmt.Fprintf(&text, "%s/%s:%s/%d/%s %s\n", row.Key, c.Family, c.Qualifier, c.Timestamp, c.Type, c.Value)
		}
	}
	return text.String()
}

func rowOf(i int) []byte { return fmt.Appendf(nil, "r%02d", i) }

func (w world) create(table string, splits ...[]byte) {
	require.NoError(w.t, w.CreateTable(w.t.Context(), client.Table{
		Name: table, Attributes: map[string]string{"COMPACTION_ENABLED": "false"},
		Families: []client.Family{{Name: "a", Attributes: map[string]string{"VERSIONS": "3", "BLOCKSIZE": "1024"}}},
	}, splits...))
}

// put writes one key of each row in a range.
func (w world) put(table string, from, to int, value string) {
	var puts []client.Operation
	for i := from; i < to; i++ {
		puts = append(puts, client.Put{Row: rowOf(i), Values: []client.Value{
			{Family: []byte("a"), Qualifier: []byte("p"), Timestamp: new(int64(3)), Value: []byte(value)},
		}})
	}
	_, err := w.Batch(w.t.Context(), table, puts...)
	require.NoError(w.t, err)
}

// filesIn returns the paths of all files below a folder, which need not exist.
func filesIn(dir ...string) (files []string) {
	_ = filepath.WalkDir(filepath.Join(dir...), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return nil
	})
	return files
}

func rewrite(t *testing.T, path string, change func([]byte) []byte) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, change(data), 0o600))
}

func flip(data []byte) []byte {
	data[40] ^= 1
	return data
}
