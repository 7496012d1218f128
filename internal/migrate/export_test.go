package migrate

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/hbasedir"
)

func (w world) export(name string, to hbasedir.Folder) hbasedir.Totals {
	totals, err := Export(w.t.Context(), w.Client, name, to, quiet)
	require.NoError(w.t, err)
	return totals
}

func (w world) snapshot(table, name string) {
	require.NoError(w.t, w.TakeSnapshot(w.t.Context(), name, table, 0))
}

func isWrite(op errorfs.Op) bool {
	return op.Kind == errorfs.OpFileWrite || op.Kind == errorfs.OpFileWriteAt
}

func localFolder(t *testing.T) hbasedir.Folder {
	return hbasedir.Folder{FS: vfs.Default, Root: t.TempDir()}
}

func TestExportKeepsRowsAndOrderThroughAnyReshaping(t *testing.T) {
	w, ctx, random := start(t), t.Context(), rand.New(rand.NewPCG(1, 2))
	w.read(hbaseRoot(t), "links", "t")
	for round := range 4 {
		for step := range 6 {
			from := 1 + random.IntN(50)
			regions, err := w.Regions(ctx, "t")
			require.NoError(t, err)
			switch at := random.IntN(len(regions)); random.IntN(4) {
			case 0:
				err = w.Split(ctx, "t", fmt.Appendf(rowOf(from), "-%d-%d", round, step))
			case 1:
				_, err = w.DropRange(ctx, "t", rowOf(from), rowOf(from+3))
			case 2:
				if at > 0 {
					err = w.Merge(ctx, regions[at-1], regions[at])
				}
			default:
				w.put("t", from, from+20, fmt.Sprint(round, step))
				err = w.FlushTable(ctx, "t")
			}
			require.NoError(t, err)
		}
		name, backup := fmt.Sprint("s", round), hbasedir.Folder{FS: vfs.NewMem(), Root: "/backup"}
		w.snapshot("t", name)
		w.export(name, backup)
		require.Equal(t, w.cells("t"), w.read(backup, name, name+"_copy"))
	}
}

func TestExportNumbersFilesAsHBaseMustOrderThem(t *testing.T) {
	w, backup := start(t), localFolder(t)
	w.create("t")
	for _, value := range []string{"1", "2", "3"} {
		w.put("t", 0, 1, value)
		require.NoError(t, w.FlushTable(t.Context(), "t"))
	}
	w.snapshot("t", "s")
	w.export("s", backup)
	source, err := backup.Open(t.Context(), "s")
	require.NoError(t, err)
	list := source.Snapshot.Regions[0].Stores["a"].Slices
	require.Len(t, list, 3)
	for i, slice := range list {
		require.True(t, slice.Loaded)
		require.True(t, i == 0 || slice.MaxSeq >= list[i-1].MaxSeq+2, "a split in HBase may add one")
	}
	require.Equal(t, "r00/a:p/3/Put 3\n", w.read(backup, "s", "copy"))
}

func TestExportHoldsNoDroppedRow(t *testing.T) {
	w, backup := start(t), localFolder(t)
	w.create("t")
	w.put("t", 0, 9, "kept")
	w.put("t", 4, 6, "secret")
	_, err := w.DropRange(t.Context(), "t", rowOf(4), rowOf(6))
	require.NoError(t, err)
	w.snapshot("t", "s")
	require.Equal(t, 1, w.export("s", backup).Files)
	data, err := os.ReadFile(filesIn(backup.Root, "archive")[0])
	require.NoError(t, err)
	require.Equal(t, []int{7, 0}, []int{bytes.Count(data, []byte("kept")), bytes.Count(data, []byte("secret"))})
}

func TestExportCopiesOnlyWhatIsMissingOrDamaged(t *testing.T) {
	w, backup := start(t), localFolder(t)
	w.create("t", rowOf(30))
	w.put("t", 0, 60, strings.Repeat("v", 50<<10)) // enough for several pieces
	w.snapshot("t", "monday")
	require.Equal(t, 2, w.export("monday", backup).CopiedFiles)
	w.put("t", 0, 5, "more")
	w.snapshot("t", "tuesday")
	totals := w.export("tuesday", backup)
	require.Equal(t, []int{3, 1}, []int{totals.Files, totals.CopiedFiles})

	files := filesIn(backup.Root, "archive")
	rewrite(t, files[0], flip)
	require.NoError(t, os.Truncate(files[2], 100))
	require.NoError(t, os.Truncate(filepath.Join(backup.Root, ".hbase-snapshot/tuesday/data.manifest"), 9))
	require.Equal(t, 2, w.export("tuesday", backup).CopiedFiles)
	require.Equal(t, w.cells("t"), w.read(backup, "tuesday", "copy"))

	require.NoError(t, w.DeleteSnapshot(t.Context(), "monday"))
	w.snapshot("copy", "monday")
	_, err := Export(t.Context(), w.Client, "monday", backup, quiet)
	require.ErrorContains(t, err, "already holds another snapshot named monday")
}

func TestAWrongBitInAManifestIsFoundAndRepaired(t *testing.T) {
	w, backup := start(t), localFolder(t)
	w.create("t")
	w.put("t", 0, 9, "v")
	w.snapshot("t", "s")
	w.export("s", backup)
	rewrite(t, filepath.Join(backup.Root, ".hbase-snapshot/s/data.manifest"), func(data []byte) []byte {
		data[bytes.LastIndex(data, []byte("\n\x01a"))+2] ^= 0x10 // the name of the files' family
		return data
	})
	_, err := backup.Open(t.Context(), "s")
	require.ErrorContains(t, err, "data.manifest is damaged: its checksum is wrong")
	w.export("s", backup)
	require.Equal(t, w.cells("t"), w.read(backup, "s", "copy"))
}

func TestExportShowsWholeOrNotAtAllAfterAPowerCut(t *testing.T) {
	w := start(t)
	w.create("t", rowOf(30))
	w.put("t", 0, 60, "v")
	w.snapshot("t", "s")
	disk := vfs.NewCrashableMem()
	var mu sync.Mutex
	var crashes []*vfs.MemFS
	watched := errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpRename || isWrite(op) {
			mu.Lock()
			defer mu.Unlock()
			crashes = append(crashes, disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: rand.New(rand.NewPCG(1, uint64(len(crashes))))}))
		}
		return nil
	}))
	w.export("s", hbasedir.Folder{FS: watched, Root: "/backup"})
	require.Greater(t, len(crashes), 5)
	for i, crashed := range crashes {
		backup := hbasedir.Folder{FS: crashed, Root: "/backup"}
		_, err := crashed.Stat("/backup/.hbase-snapshot/s")
		require.ErrorIs(t, err, fs.ErrNotExist)
		w.export("s", backup)
		require.Equal(t, w.cells("t"), w.read(backup, "s", fmt.Sprint("copy", i)))
	}
	require.Equal(t, w.cells("t"), w.read(hbasedir.Folder{FS: disk.CrashClone(vfs.CrashCloneCfg{}), Root: "/backup"}, "s", "last"))
}

func TestExportFailsCleanly(t *testing.T) {
	w, backup := start(t), localFolder(t)
	w.create("t")
	w.put("t", 0, 60, strings.Repeat("v", 20<<10))
	w.snapshot("t", "s")

	errFull := errors.New("the disk is full")
	full := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if name := filepath.Base(op.Path); isWrite(op) && !strings.HasSuffix(name, ".tmp") {
			return errFull
		}
		return nil
	}))
	_, err := Export(t.Context(), w.Client, "s", hbasedir.Folder{FS: full, Root: "/backup"}, quiet)
	require.ErrorIs(t, err, errFull)

	var deleted atomic.Bool
	_, err = Export(t.Context(), w.Client, "s", backup, func(_, _ int64) {
		if !deleted.Swap(true) {
			require.NoError(t, w.DeleteSnapshot(t.Context(), "s"))
		}
	})
	require.ErrorIs(t, err, exception.SnapshotNotFound)

	w.snapshot("t", "s")
	_, err = w.SnapshotFile(t.Context(), "s", 0, "LOCK").ReadAt(make([]byte, 1), 0)
	require.ErrorContains(t, err, "does not list the file")
	rewrite(t, filesIn(w.dir, "data")[0], flip)
	_, err = Export(t.Context(), w.Client, "s", backup, quiet)
	require.ErrorContains(t, err, "checksum mismatch")
	require.Empty(t, filesIn(backup.Root))
}
