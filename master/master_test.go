package master

import (
	"errors"
	"fmt"
	"path"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/schema"
	"github.com/minkedb/minke/internal/storage"
)

func TestForeignRootsAreLeftAlone(t *testing.T) {
	for _, test := range [][]string{
		{"belongs to HBase", "hbase.version", "data/default/t/x"},
		{"belongs to HBase", "MasterData/x"},
		{"no catalog", "data/default/t/f/x"},
		{"no catalog", "wal/host,1,1/x"},
		{"no catalog", "trash/1/x", "catalog/x"},
	} {
		fs := vfs.NewMem()
		for _, file := range test[1:] {
			require.NoError(t, storage.MkdirAll(fs, path.Dir(path.Join(root, file))))
			require.NoError(t, storage.WriteFile(fs, path.Join(root, file), nil))
		}
		before := fs.String()
		_, err := Open(Options{FS: fs, Root: root})
		require.ErrorContains(t, err, test[0])
		require.Equal(t, before, fs.String())
	}
}

func TestCleanStopLeavesNothingToRecover(t *testing.T) {
	w := start(t, vfs.NewMem())
	name, id := w.create("t"), w.ClusterID()
	w.put(name, "f", 1)
	require.NoError(t, w.Leave(w.server))
	require.ErrorIs(t, w.DisableTable(name), exception.ServerNotRunningYet)
	require.ErrorContains(t, w.Join(w.server), "has left")
	w.kill()
	require.Empty(t, w.files(cluster.LogsDir))

	w = open(t, w.options.FS)
	w.server.refuse.Store("Recover")
	require.NoError(t, w.Join(w.server))
	require.NoError(t, w.Join(w.server), "a repeat")
	require.Equal(t, []uint64{1}, w.stored(name, "f"))
	require.Equal(t, id, w.ClusterID())
	require.Regexp(t, `^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`, id)
}

func TestRecovery(t *testing.T) {
	fs := vfs.NewMem()
	dead := start(t, fs)
	name := dead.create("t")
	dead.put(name, "f", 1)
	dead.server.refuse.Store("Close")
	require.ErrorContains(t, dead.Leave(dead.server), "Close is out of order")
	require.NoError(t, dead.Close())

	w := open(t, fs)
	w.server.refuse.Store("Recover")
	require.ErrorContains(t, w.Join(w.server), "Recover is out of order")
	require.ErrorIs(t, w.Commit(cluster.Edit{Region: w.Regions(name)[0].Encoded(), Epoch: dead.served(name, 0).Epoch, Number: 1}), cluster.ErrStale)
	dead.kill()
	w.kill()

	require.Equal(t, []uint64{1}, start(t, fs).stored(name, "f"))
}

func TestRefusals(t *testing.T) {
	w := start(t, vfs.NewMem())
	on, off, missing := w.create("on"), w.create("off"), schema.ParseTableName("missing")
	require.NoError(t, errors.Join(w.DisableTable(off), w.DeleteFamily(off, []byte("g")), w.CreateNamespace("n", nil)))
	w.create("n:t")
	before := w.catalog.State()
	for class, failures := range map[exception.Class][]error{
		exception.TableExists:      {w.CreateTable(newTable("on", "f"), nil), w.CreateTable(newTable("hbase:meta", "f"), nil)},
		exception.TableNotEnabled:  {w.DisableTable(off), w.FlushTable(off)},
		exception.TableNotDisabled: {w.EnableTable(on), w.DeleteTable(on), w.TruncateTable(on, true)},
		exception.TableNotFound: {
			w.DisableTable(missing), w.EnableTable(missing), w.DeleteTable(missing), w.FlushTable(missing),
			w.ModifyTable(newTable("missing", "f")), w.DisableTable(schema.TableName{Namespace: "default", Qualifier: "n:t"}),
		},
		exception.InvalidFamily: {
			w.AddFamily(on, newFamily("f")), w.ModifyFamily(on, newFamily("x")), w.DeleteFamily(on, []byte("x")), w.DeleteFamily(off, []byte("f")),
		},
		exception.NoSuchColumnFamily: {w.FlushTable(on, []byte("x"))},
		exception.NamespaceExists:    {w.CreateNamespace("n", nil), w.CreateNamespace("hbase", nil)},
		exception.NamespaceNotFound:  {w.CreateTable(newTable("x:t", "f"), nil), w.DeleteNamespace("x"), w.ModifyNamespace("x", nil)},
		exception.Constraint: {
			w.DeleteNamespace("n"), w.DeleteNamespace("default"), w.DisableTable(schema.MetaTable), w.DeleteTable(schema.NamespaceTable),
		},
		exception.DoNotRetry: {
			w.CreateTable(newTable("t"), nil), w.CreateTable(newTable("t", "f"), [][]byte{{}}), w.AddFamily(on, newFamily("a:b")),
			w.CreateNamespace("../x", nil), w.MoveRegion(w.Regions(on)[0].Encoded(), cluster.ServerName{Host: "other"}),
		},
		exception.UnknownRegion: {w.MoveRegion("x", cluster.ServerName{})},
	} {
		for i, err := range failures {
			require.Equal(t, class, exception.ClassOf(err), "%d: %v", i, err)
		}
	}
	require.Same(t, before, w.catalog.State())
}

func TestRegionIDsRiseThoughTheClockStands(t *testing.T) {
	w := start(t, vfs.NewMem())
	name := w.create("t", []byte("m"))
	first := w.Regions(name)
	require.NoError(t, errors.Join(w.DisableTable(name), w.TruncateTable(name, true)))
	require.Equal(t, first[1].Start, w.Regions(name)[1].Start)
	require.Greater(t, w.Regions(name)[1].ID, first[1].ID)
	require.NoError(t, errors.Join(w.DisableTable(name), w.TruncateTable(name, false)))
	require.Len(t, w.Regions(name), 1)
}

func TestUnfinishedWorkIsRetried(t *testing.T) {
	t.Parallel()
	w := start(t, vfs.NewMem())
	name := w.create("t", []byte("m"))
	w.put(name, "g", 1)
	w.server.refuse.Store("Suspend")
	err := w.DeleteFamily(name, []byte("g"))
	require.ErrorIs(t, err, ErrUnfinished)
	require.True(t, exception.ClassOf(err).Retryable())
	require.ErrorContains(t, w.ModifyTable(newTable("t", "f", "g")), "an earlier change")
	require.Len(t, w.progress(w.catalog.State(), name).closing, 2)

	w.server.refuse.Store("")
	require.Eventually(t, func() bool { return w.progress(w.catalog.State(), name).open == 2 }, time.Minute, 10*time.Millisecond)
	require.Len(t, w.served(name, 0).Table.Families, 1)
	require.Empty(t, w.stored(name, "g"))
}

func TestTableThatCannotOpenCanBeDropped(t *testing.T) {
	w := start(t, vfs.NewMem())
	name := w.create("t")
	w.shutDown()
	w = open(t, w.options.FS)
	w.server.refuse.Store("Open")
	require.ErrorIs(t, w.Join(w.server), ErrUnfinished)
	require.Len(t, w.progress(w.catalog.State(), name).opening, 1)
	require.NoError(t, errors.Join(w.DisableTable(name), w.DeleteTable(name)))
}

func TestConcurrentOperations(t *testing.T) {
	w := start(t, vfs.NewMem())
	var clients sync.WaitGroup
	var tables atomic.Int64
	for i := range 8 {
		clients.Go(func() {
			table := newTable(fmt.Sprint("t", i%2), "f")
			for range 10 {
				created, disabled := w.CreateTable(table, [][]byte{{1}}), w.DisableTable(table.Name)
				deleted := w.DeleteTable(table.Name)
				for _, err := range []error{created, disabled, deleted, w.ModifyTable(table)} {
					assert.True(t, err == nil || !exception.ClassOf(err).Retryable(), err)
				}
				if created == nil {
					tables.Add(1)
				}
				if deleted == nil {
					tables.Add(-1)
				}
			}
		})
	}
	clients.Wait()
	require.Len(t, observe(w), int(tables.Load()))
}

func TestNonces(t *testing.T) {
	w := start(t, vfs.NewMem())
	create := func(nonce uint64) (uint64, error) {
		return w.run(catalog.Nonce{Group: 1, Value: nonce}, w.createTable(newTable("t", "f"), nil))
	}
	w.server.refuse.Store("Open")
	_, err := create(5)
	require.ErrorIs(t, err, ErrUnfinished)
	w.server.refuse.Store("")
	id, err := create(5)
	require.NoError(t, err)
	require.Len(t, w.server.load().Regions, 1)
	w.kill()

	w = start(t, w.options.FS)
	w.create("other")
	again, err := create(5)
	require.NoError(t, err)
	require.Equal(t, id, again)
	for _, nonce := range []uint64{0, 6} {
		_, err = create(nonce)
		require.ErrorIs(t, err, exception.TableExists)
	}
	w.ahead.Store(int64(procedureLife))
	w.create("later")
	require.Nil(t, w.catalog.State().Procedure(id))
	_, err = create(5)
	require.ErrorIs(t, err, exception.TableExists)
}

func TestTrash(t *testing.T) {
	w := start(t, vfs.NewMem())
	name := w.create("t")
	requireFiles := func(data, trash int) {
		t.Helper()
		require.NoError(t, w.Tidy())
		require.Len(t, w.files(cluster.DataDir), data)
		require.Len(t, w.files(cluster.TrashDir), trash)
	}
	for n := range uint64(2) {
		w.put(name, "f", n+1)
		require.NoError(t, w.FlushTable(name))
	}
	require.NoError(t, w.ModifyFamily(name, newFamily("g")))
	r := w.served(name, 0)
	replaced := w.compact(r, "f")
	_, err := w.server.writeFile(r, "f", nil)
	require.NoError(t, err)
	require.NoError(t, storage.WriteFile(w.options.FS, w.path("data/notes"), nil))
	requireFiles(5, 0) // two of an ended epoch are still read, and one may yet be committed

	_, listed := w.flushed(r.Region, "f")
	w.Release([]string{replaced[0], replaced[0], listed[0], "data/notes"})
	requireFiles(4, 1)
	require.NoError(t, w.DisableTable(name))
	requireFiles(2, 3)

	w.ahead.Store(int64(defaultTrashDelay - time.Millisecond))
	require.NoError(t, w.DeleteTable(name))
	requireFiles(2, 3) // it can be brought back
	w.ahead.Store(int64(defaultTrashDelay))
	requireFiles(2, 0)
	w.ahead.Store(int64(2 * defaultTrashDelay))
	requireFiles(1, 0)
	left, err := storage.List(w.options.FS, w.path("data/default"))
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestFilesThatTheCatalogMayListAreKept(t *testing.T) {
	var broken atomic.Bool
	w := start(t, errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if broken.Load() && (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) {
			return errorfs.ErrInjected
		}
		return nil
	})))
	name := w.create("t")
	r := w.served(name, 0)
	slice, err := w.server.writeFile(r, "f", []uint64{1})
	require.NoError(t, err)
	broken.Store(true)
	edit := cluster.Edit{Region: r.Region.Encoded(), Epoch: r.Epoch, Number: 1, Stores: []cluster.StoreEdit{{Family: "f", Added: []cluster.Slice{slice}}}}
	require.ErrorIs(t, w.Commit(edit), errorfs.ErrInjected)
	w.Release([]string{slice.File})
	require.ErrorIs(t, w.Tidy(), errorfs.ErrInjected)
	broken.Store(false)
	require.NoError(t, errors.Join(w.Tidy(), w.Commit(edit)))
	require.Equal(t, []uint64{1}, w.stored(name, "f"))

	_, err = w.server.writeFile(newRegion(cluster.Assignment{Region: r.Region, Epoch: 99}), "f", nil)
	require.NoError(t, err)
	require.ErrorContains(t, w.Tidy(), "newer than the catalog")
	require.Empty(t, w.files(cluster.TrashDir))
}
