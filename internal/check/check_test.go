package check

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/config"
	"github.com/minkedb/minke/internal/schema"
	"github.com/minkedb/minke/internal/standalone"
	"github.com/minkedb/minke/internal/storage"
)

const root = "/root"

var table = schema.ParseTableName("t")

// A site is a running server whose table has two regions, with files and unflushed writes.
type site struct {
	*client.Client
	*standalone.Server
	t    *testing.T
	disk *vfs.MemFS
}

func start(t *testing.T) site {
	o, err := standalone.Configure(config.New(map[string]string{
		"hbase.master.port": "0", "hbase.zookeeper.property.clientPort": "0", "hbase.master.hostname": "127.0.0.1", "minke.memory": "256m",
	}), root)
	require.NoError(t, err)
	s := site{t: t, disk: vfs.NewCrashableMem()}
	o.Server.FS, o.Server.Logger, o.Master.CatalogLogSize = s.disk, slog.New(slog.DiscardHandler), 2000
	s.Server, err = standalone.Start(o)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Stop()) })
	s.Client, err = client.Connect(t.Context(), client.Config{Registry: []string{s.Address}})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	require.NoError(t, s.CreateTable(t.Context(), client.Table{Name: "t", Families: []client.Family{{Name: "f"}}}))
	require.NoError(t, s.write("a", "z"))
	require.NoError(t, s.Split(t.Context(), "t", []byte("m")))
	require.NoError(t, s.write("logged", "b", "y"))
	return s
}

func (s site) write(rows ...string) error {
	for _, row := range rows {
		if _, err := s.Increment(s.t.Context(), "t", client.Increment{Row: []byte(row), Amounts: []client.Amount{{Family: []byte("f"), By: 1}}}); err != nil {
			return err
		}
	}
	return nil
}

// mustCheck fails if the check writes.
func mustCheck(t *testing.T, fs vfs.FS, progress func(done, total int64)) Report {
	report, err := Folder(errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		assert.NotEqual(t, errorfs.OpIsWrite, op.Kind.ReadOrWrite(), op.Path)
		return nil
	})), root, progress)
	require.NoError(t, err)
	return report
}

func TestSoundFolder(t *testing.T) {
	s := start(t)
	require.NoError(t, storage.WriteFile(s.disk, root+"/data/notes", nil))
	var done, total int64
	report := mustCheck(t, s.disk, func(d, t int64) { done, total = d, t })
	require.Positive(t, total)
	require.Equal(t, Report{Tables: 1, Regions: 2, Files: 2, Bytes: total, LogRecords: 5, Problems: []Problem{}, Unlisted: []string{"data/notes"}}, report)
	require.Equal(t, total, done)

	_, err := Folder(s.disk, "/elsewhere", nil)
	require.ErrorContains(t, err, "not a root folder")
}

func TestAClustersNamesForFolders(t *testing.T) {
	s := start(t)
	disk, log := s.disk.CrashClone(vfs.CrashCloneCfg{}), root+"/"+cluster.LogDir(s.Server.Regions.Name())
	require.NoError(t, disk.Rename(root+"/catalog", root+"/catalog.7"))
	require.NoError(t, disk.Rename(log, log+storage.SealedSuffix))
	report := mustCheck(t, disk, nil)
	require.Empty(t, report.Problems)
	require.Positive(t, report.LogRecords)

	require.NoError(t, storage.WriteFile(disk, root+"/catalog.7/CURRENT", nil))
	require.Equal(t, "catalog.7", mustCheck(t, disk, nil).Problems[0].File)

	require.NoError(t, storage.Mkdir(disk, root+"/catalog"))
	require.Contains(t, mustCheck(t, disk, nil).Problems[0].Text, "several catalogs (catalog, catalog.7)")
}

func TestEachFaultIsNamed(t *testing.T) {
	s := start(t)
	state, _, err := catalog.Read(s.disk, root)
	require.NoError(t, err)
	regions := state.RegionsOf(table)
	slice, nonces, log := regions[0].Stores.Unpack()["f"].Slices[0], regions[0].Nonces[0].File, cluster.LogDir(regions[0].Server)
	future := cluster.DataFile(regions[0].Info, "f", 1000, 1)

	var fs vfs.FS
	rewrite := func(file string, change func([]byte) []byte) error {
		data, err := storage.ReadFile(fs, path.Join(root, file))
		require.NoError(t, err)
		return storage.WriteFile(fs, path.Join(root, file), change(data))
	}
	flip := func(file, near string) error {
		return rewrite(file, func(data []byte) []byte {
			data[strings.Index(string(data), near)+len(near)]++
			return data
		})
	}
	last := func(dir, suffix string) string {
		names, err := fs.List(path.Join(root, dir))
		require.NoError(t, err)
		return path.Join(dir, slices.Max(slices.DeleteFunc(names, func(name string) bool { return name == storage.LockFile || !strings.HasSuffix(name, suffix) })))
	}
	edit := func(change func(*catalog.Edit)) error {
		c, err := catalog.Load(catalog.Options{FS: fs, Root: root})
		require.NoError(t, err)
		defer func() { require.NoError(t, c.Close()) }()
		return c.Update(func(e *catalog.Edit) error {
			change(e)
			return nil
		})
	}
	relist := func(rows ...cluster.RowRange) error {
		r, s := *regions[0], slice
		s.Rows = rows
		r.Stores = catalog.PackStores(map[string]cluster.Store{"f": {Slices: []cluster.Slice{s}}})
		return edit(func(e *catalog.Edit) { e.PutRegion(r) })
	}
	for _, fault := range []struct {
		file, text string
		cause      func() error
	}{
		{slice.File, "offset 0", func() error { return flip(slice.File, "DATABLK*") }},
		{slice.File, "ends at offset 9", func() error { return rewrite(slice.File, func(data []byte) []byte { return data[:9] }) }},
		{slice.File, "missing", func() error { return fs.Remove(path.Join(root, slice.File)) }},
		{slice.File, "not its own", func() error { return relist(cluster.RowRange{End: []byte("n")}) }},
		{slice.File, "out of order", func() error {
			return relist(cluster.RowRange{End: []byte("c")}, cluster.RowRange{Start: []byte("b"), End: []byte("d")})
		}},
		{slice.File, "rows of other regions", func() error { return relist() }},
		{nonces, "damaged", func() error { return flip(nonces, "MINKENON") }},
		{future, "newer than the catalog", func() error { return storage.WriteFile(fs, path.Join(root, future), nil) }},
		{log, "damaged at offset", func() error { return flip(last(log, ""), "logged") }},
		{log, "is missing", func() error { return fs.RemoveAll(path.Join(root, log)) }},
		{"catalog", "CURRENT", func() error { return flip("catalog/CURRENT", "MINKECAT") }},
		{"catalog", "the checkpoint before it serves", func() error {
			require.NoError(t, edit(func(*catalog.Edit) {}))
			return flip(last("catalog", ".sst"), "")
		}},
		{"catalog", "before it ends at ''", func() error { return edit(func(e *catalog.Edit) { e.RemoveRegion(regions[0].Info) }) }},
		{"catalog", "rows from 'm' on", func() error { return edit(func(e *catalog.Edit) { e.RemoveRegion(regions[1].Info) }) }},
	} {
		fs = s.disk.CrashClone(vfs.CrashCloneCfg{})
		require.NoError(t, fault.cause())
		problems := mustCheck(t, fs, nil).Problems
		require.Len(t, problems, 1, fault.text)
		require.Equal(t, fault.file, problems[0].File)
		require.Contains(t, problems[0].Text, fault.text)
	}
}

func TestFileThatIsCompactedAwayGivesWayToItsSuccessors(t *testing.T) {
	s := start(t)
	compact := sync.OnceFunc(func() {
		require.NoError(t, s.Compact(t.Context(), "t", client.Compaction{Major: true}, nil))
		require.Eventually(t, func() bool {
			bins, _ := s.disk.List(root + "/trash")
			return len(bins) > 0 && s.Master.Tidy() == nil
		}, 10*time.Second, time.Millisecond)
	})
	report := mustCheck(t, s.disk, func(int64, int64) { compact() })
	require.Empty(t, report.Problems)
	require.GreaterOrEqual(t, report.Files, 3)
}

func TestNoFalseAlarmsBesideABusyServer(t *testing.T) {
	s := start(t)
	busy, done := context.WithCancel(t.Context())
	go func() {
		defer done()
		for i := range 30 {
			assert.NoError(t, s.write(fmt.Sprint("c", i), fmt.Sprint("x", i)))
			regions := s.Master.Regions(table)
			assert.NoError(t, s.Master.MergeRegions([]string{regions[0].Encoded(), regions[1].Encoded()}, false))
			assert.NoError(t, s.Master.SplitRegion(s.Master.Regions(table)[0].Encoded(), []byte("m")))
			assert.NoError(t, s.Master.DropRange(table, []byte("c"), []byte("y")))
		}
	}()
	for busy.Err() == nil {
		assert.Empty(t, mustCheck(t, s.disk, nil).Problems)
	}
}
