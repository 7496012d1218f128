package standalone

import (
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/storage"
)

// A sickDisk fails the operations below one folder, once it is told to.
type sickDisk struct {
	*vfs.MemFS
	folder string
	kind   errorfs.OpKind
	cause  error
	// left is how many more fail.
	left atomic.Int64
}

func (d *sickDisk) options(t *testing.T) Options {
	return testOptions(t, errorfs.Wrap(d.MemFS, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == d.kind && strings.HasPrefix(op.Path, root+"/"+d.folder) && d.left.Load() > 0 && d.left.Add(-1) >= 0 {
			return d.cause
		}
		return nil
	})))
}

const always = 1 << 40

// fill puts so many rows, and notes them in want.
func fill(t *testing.T, n *node, want map[string]rowState, prefix string, count int) {
	for i := range count {
		row := fmt.Sprintf("%s%03d", prefix, i)
		want[row] = rowState{text: fmt.Sprint("value of ", row, strings.Repeat(".", 100))}
		require.NoError(t, n.put(row, want[row].text))
	}
}

func requireRows(t *testing.T, n *node, want map[string]rowState) {
	t.Helper()
	found, err := n.scan()
	require.NoError(t, err)
	require.Equal(t, want, found)
}

// requireDurable starts another server on what a power cut would leave now.
func requireDurable(t *testing.T, disk *vfs.MemFS, want map[string]rowState) {
	t.Helper()
	requireRows(t, mustStart(t, testOptions(t, disk.CrashClone(vfs.CrashCloneCfg{}))), want)
}

func files(t *testing.T, fs vfs.FS, dir string) []string {
	names, err := fs.List(dir)
	require.NoError(t, err)
	for i := range names {
		names[i] = dir + "/" + names[i]
	}
	return names
}

func TestFailedRewritesLoseNothingAndHeal(t *testing.T) {
	for name, disk := range map[string]*sickDisk{
		"no new file":     {folder: "data", kind: errorfs.OpCreate, cause: syscall.ENOSPC},
		"full":            {folder: "data", kind: errorfs.OpFileWriteAt, cause: syscall.ENOSPC},
		"no sync":         {folder: "data", kind: errorfs.OpFileSync, cause: syscall.EIO},
		"no reading back": {folder: "data", kind: errorfs.OpOpen, cause: syscall.EIO},
		"full catalog":    {folder: "catalog", kind: errorfs.OpFileWriteAt, cause: syscall.ENOSPC},
		"no catalog sync": {folder: "catalog", kind: errorfs.OpFileSyncData, cause: syscall.EIO},
	} {
		t.Run(name, func(t *testing.T) {
			disk.MemFS = vfs.NewCrashableMem()
			o, want := disk.options(t), map[string]rowState{}
			o.Server.Compacts = false
			n := mustStart(t, o)
			for i, rewrite := range []func() error{func() error { return n.Master.FlushTable(tableName) }, func() error { return n.compact("a") }} {
				fill(t, n, want, fmt.Sprint("a", i), 10)
				disk.left.Store(always)
				for range 2 {
					require.ErrorIs(t, rewrite(), disk.cause)
				}
				fill(t, n, want, fmt.Sprint("a", i, "later"), 3)
				requireRows(t, n, want)
				requireDurable(t, disk.MemFS, want)

				disk.left.Store(0)
				require.NoError(t, rewrite())
				requireRows(t, n, want)
				requireDurable(t, disk.MemFS, want)
			}
			require.NoError(t, n.Master.Tidy())
			require.Len(t, files(t, disk, root+"/data/default/t/f"), 1, "failed attempts have left files behind")
			require.NoError(t, n.stop())
			requireDurable(t, disk.MemFS, want)
		})
	}
}

func TestBackgroundFlushIsReportedAndTriedAgain(t *testing.T) {
	t.Parallel()
	disk := &sickDisk{MemFS: vfs.NewCrashableMem(), folder: "data", kind: errorfs.OpFileWriteAt, cause: syscall.ENOSPC}
	o, want := disk.options(t), map[string]rowState{}
	o.Server.FlushSize, o.Server.LogFileSize = 4<<10, 2<<10
	n := mustStart(t, o)
	logFiles := func() int { return len(files(t, disk, files(t, disk, root+"/wal")[0])) }
	disk.left.Store(always)
	fill(t, n, want, "a", 40)
	require.Eventually(t, func() bool { return strings.Contains(n.errors.String(), syscall.ENOSPC.Error()) }, patience, time.Millisecond)
	require.Greater(t, logFiles(), 5)
	requireDurable(t, disk.MemFS, want)

	disk.left.Store(0)
	require.Eventually(t, func() bool { return logFiles() == 2 }, patience, time.Millisecond, "only the lock and the open file stay")
	requireDurable(t, disk.MemFS, want)
}

func TestLogFailures(t *testing.T) {
	for name, kind := range map[string]errorfs.OpKind{"write": errorfs.OpFileWriteAt, "sync": errorfs.OpFileSyncData} {
		t.Run(name, func(t *testing.T) {
			disk := &sickDisk{MemFS: vfs.NewCrashableMem(), folder: "wal", kind: kind, cause: syscall.EIO}
			n, want := mustStart(t, disk.options(t)), map[string]rowState{}
			fill(t, n, want, "a", 3)

			// One failure costs only a new file, and the write counts once.
			disk.left.Store(1)
			sum, err := n.increment("c", 0)
			require.NoError(t, err)
			require.LessOrEqual(t, disk.left.Load(), int64(0))
			want["c"] = rowState{count: sum}
			requireDurable(t, disk.MemFS, want)

			// A lasting one stops the log, and what it could not write never shows.
			disk.left.Store(always)
			require.ErrorContains(t, n.put("d", "refused"), syscall.EIO.Error())
			require.ErrorIs(t, <-n.Failed(), syscall.EIO)
			disk.left.Store(0)
			require.ErrorContains(t, n.put("e", "refused"), "RegionServerStoppedException")
			requireRows(t, n, want)
			requireDurable(t, disk.MemFS, want)

			// A restart heals it. The write that failed may turn out to have been logged.
			require.ErrorIs(t, n.stop(), syscall.EIO)
			n = mustStart(t, disk.options(t))
			want["d"] = rowState{text: "again"}
			require.NoError(t, n.put("d", "again"))
			requireRows(t, n, want)
		})
	}
}

// damage changes one bit of a file, at the first place that holds text, and returns that offset.
func damage(t *testing.T, fs vfs.FS, path, text string) int {
	data, err := storage.ReadFile(fs, path)
	require.NoError(t, err)
	at := strings.Index(string(data), text)
	require.Positive(t, at)
	f, err := fs.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	require.NoError(t, err)
	_, err = io.NewOffsetWriter(f, int64(at)).Write([]byte{data[at] ^ 1})
	require.NoError(t, err)
	require.NoError(t, f.Close())
	return at
}

func TestDamagedBlockIsNamedAndSparesTheRest(t *testing.T) {
	disk, want := vfs.NewMem(), map[string]rowState{}
	n := mustStart(t, testOptions(t, disk))
	fill(t, n, want, "a", 60)
	fill(t, n, want, "c", 3)
	require.NoError(t, n.stop())
	var path string
	for _, file := range files(t, disk, root+"/data/default/t/f") {
		if strings.Contains(file, n.regionOf("a").Encoded()) {
			path = file
		}
	}
	at := damage(t, disk, path, "value of a030")

	n = mustStart(t, testOptions(t, disk))
	_, err := n.get("a030")
	require.ErrorContains(t, err, path)
	var offset int
	_, after, _ := strings.Cut(err.Error(), "offset ")
	_, scanned := fmt.Sscanf(after, "%d", &offset)
	require.NoError(t, scanned, err)
	require.True(t, offset <= at && at < offset+2048, "the damage is at %d: %v", at, err)

	_, err = n.scan()
	require.ErrorContains(t, err, path, "a scan must not pass over it")
	require.ErrorContains(t, n.compact("a"), path, "nor must a compaction")
	fill(t, n, want, "b", 1)
	for _, row := range []string{"a000", "a015", "a045", "a059", "b000", "c001"} {
		state, err := n.get(row)
		require.NoError(t, err)
		require.Equal(t, want[row], state)
	}
}

func TestDamagedLogStopsRecoveryAndDeletesNothing(t *testing.T) {
	disk, want := vfs.NewCrashableMem(), map[string]rowState{}
	fill(t, mustStart(t, testOptions(t, disk)), want, "a", 5)
	disk = disk.CrashClone(vfs.CrashCloneCfg{})
	path := files(t, disk, root+"/wal")[0] + "/00000001.log"
	damage(t, disk, path, "value of a002")
	for range 2 {
		_, err := Start(testOptions(t, disk))
		require.ErrorContains(t, err, path+": damaged at offset")
	}
	damage(t, disk, path, "walue of a002")
	requireRows(t, mustStart(t, testOptions(t, disk)), want)
}
