//go:build outside

package test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/config"
	"github.com/minkedb/minke/internal/hbasetest"
	"github.com/minkedb/minke/internal/hdfs"
	"github.com/minkedb/minke/internal/storage"
	"github.com/minkedb/minke/wal"
)

type dfs struct{ *hbasetest.HDFS }

func TestHDFS(t *testing.T) {
	d := dfs{hbasetest.StartHDFSWithStandby(t, 3)}
	t.Run("Contract", d.contract)
	t.Run("Reads", d.reads)
	t.Run("Fence", d.fence)
	t.Run("CatalogTakeOver", d.takeOver)
	t.Run("Failover", d.failover)
	t.Run("FrozenDataNode", func(t *testing.T) { d.loseDataNode(t, d.FreezeDataNode, d.ThawDataNode) })
	t.Run("StoppedDataNode", func(t *testing.T) { d.loseDataNode(t, d.StopDataNode, d.StartDataNode) })
	t.Run("DataNodeComesBack", d.comesBack)
	t.Run("HostDies", d.hostDies)
	t.Run("OnlyReplicaRestarts", d.onlyReplicaRestarts)
	t.Run("CorruptReplicas", d.corruptReplicas)
}

// client returns a new client with small blocks, and the test's folder.
func (d dfs) client(t *testing.T, settings ...string) (vfs.FS, string) {
	values := map[string]string{"dfs.blocksize": "1m", "minke.hdfs.cache.dir": t.TempDir(), "minke.hdfs.cache.size": "0"}
	for _, setting := range slices.Concat(d.Settings(), settings) {
		key, value, _ := strings.Cut(setting, "=")
		values[key] = value
	}
	disk, dir, err := hdfs.Resolve(d.URL()+"/"+t.Name(), config.New(values))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, disk.(io.Closer).Close()) })
	require.NoError(t, storage.MkdirAll(disk, dir))
	return disk, dir
}

func seededBytes(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func requireFile(t *testing.T, disk vfs.FS, path string, want []byte) {
	t.Helper()
	got, err := storage.ReadFile(disk, path)
	require.NoError(t, err)
	require.Len(t, got, len(want))
	require.True(t, bytes.Equal(want, got), "%s has other bytes", path)
}

// requireReplicas returns the DataNodes' files of the finished block with the given bytes.
// On a loaded machine a writer may leave a replica behind, for the NameNode to replace.
func (d dfs) requireReplicas(t *testing.T, data []byte, want int) (paths []string) {
	t.Helper()
	require.Eventually(t, func() bool {
		paths = d.replicas(data)
		return len(paths) == want
	}, 2*time.Minute, 50*time.Millisecond)
	return paths
}

func (d dfs) replicas(data []byte) []string {
	paths, _ := filepath.Glob(d.Dir() + "/data/*/current/*/current/finalized/*/*/blk_*[0-9]")
	return slices.DeleteFunc(paths, func(path string) bool {
		held, _ := os.ReadFile(path) // another block may go meanwhile
		return !bytes.Equal(held, data)
	})
}

func (d dfs) contract(t *testing.T) {
	disk, dir := d.client(t)
	for _, size := range []int{0, 1, 512, 513, 1 << 20, 2<<20 + 7} {
		data := seededBytes(1, size)
		require.NoError(t, storage.WriteFile(disk, dir+"/file", data))
		requireFile(t, disk, dir+"/file", data)
		info, err := disk.Stat(dir + "/file")
		require.NoError(t, err)
		require.Equal(t, []any{"file", int64(size), false}, []any{info.Name(), info.Size(), info.IsDir()})
	}

	missing := dir + "/missing"
	errorOf := func(_ any, err error) error { return err }
	for i, err := range []error{
		errorOf(disk.Stat(missing)), errorOf(disk.Open(missing)), errorOf(disk.List(missing)), errorOf(storage.Seal(disk, missing)),
		disk.Remove(missing), disk.Rename(missing, dir+"/other"), disk.Rename(dir+"/file", missing+"/file"),
		storage.Mkdir(disk, missing+"/child"), storage.WriteFile(disk, missing+"/child", nil), storage.Fence(disk, missing),
		errorOf(wal.Create(disk, missing+"/log", wal.Options{})),
	} {
		require.ErrorIs(t, err, fs.ErrNotExist, "call %d", i)
	}
	require.NoError(t, disk.RemoveAll(missing))
	require.ErrorIs(t, storage.Mkdir(disk, dir+"/file"), fs.ErrExist)
	require.ErrorIs(t, disk.Remove(dir), syscall.ENOTEMPTY)
	require.ErrorIs(t, errorOf(disk.List(dir+"/file")), syscall.ENOTDIR)
	require.ErrorIs(t, errorOf(disk.Open(dir)), syscall.EISDIR)

	// The NameNode lists fifty at a time.
	var names []string
	for i := range 110 {
		names = append(names, fmt.Sprintf("%04d", i))
		require.NoError(t, disk.MkdirAll(dir+"/many/"+names[i], 0o700))
	}
	listed, err := disk.List(dir + "/many")
	require.NoError(t, err)
	require.Equal(t, names, listed)
	require.NoError(t, disk.RemoveAll(dir+"/many"))

	for replicas, want := range []int{3, 1, 2} {
		data := seededBytes(byte(10+replicas), 1000)
		w, err := storage.CreateReplicated(disk, dir+"/replicated", replicas)
		require.NoError(t, err)
		require.NoError(t, errorOf(w.Write(data)))
		require.NoError(t, w.Finish())
		d.requireReplicas(t, data, want)
	}

	file, err := disk.Create(dir+"/growing", vfs.WriteCategoryUnspecified)
	require.NoError(t, err)
	var written []byte
	for _, size := range []int{3, 600, 0, 1<<20 - 603, 5} {
		part := seededBytes(2, size)
		written = append(written, part...)
		require.NoError(t, errorOf(file.Write(part)))
		require.NoError(t, file.Sync())
		requireFile(t, disk, dir+"/growing", written)
	}
	require.NoError(t, file.Close())

	t.Setenv("HADOOP_USER_NAME", "stranger")
	stranger, _ := d.client(t)
	require.ErrorIs(t, storage.WriteFile(stranger, dir+"/file", nil), fs.ErrPermission)
}

func (d dfs) reads(t *testing.T) {
	data := seededBytes(3, 5<<20+12345)
	for _, cacheSize := range []string{"0", "2m", "64m"} {
		disk, dir := d.client(t, "minke.hdfs.cache.size="+cacheSize)
		require.NoError(t, storage.WriteFile(disk, dir+"/file", data))
		file, err := disk.Open(dir + "/file")
		require.NoError(t, err)
		require.NoError(t, disk.Rename(dir+"/file", dir+"/trash"))
		var readers sync.WaitGroup
		for seed := range uint64(8) {
			readers.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				for range 40 {
					offset, got := random.IntN(len(data)+1000), make([]byte, 1+random.IntN(1<<random.IntN(22)))
					want := data[min(offset, len(data)):min(offset+len(got), len(data))]
					n, err := file.ReadAt(got, int64(offset))
					assert.True(t, bytes.Equal(want, got[:n]), "%d bytes at %d", len(got), offset)
					if len(want) < len(got) {
						assert.Equal(t, io.EOF, err)
					} else {
						assert.NoError(t, err)
					}
				}
			})
		}
		readers.Wait()
		require.NoError(t, file.Close())
	}
}

// A logWriter keeps a log busy. Each record's bytes follow from its number.
type logWriter struct {
	log          *wal.Log
	acknowledged atomic.Uint64
	stop         atomic.Bool
	ended        chan error
}

func logRecord(seq uint64) []byte {
	size := int(seq*37%300) + 1
	if seq%400 == 20 {
		size = 150_000 // more than a packet, and than a batch of them
	}
	return bytes.Repeat(binary.BigEndian.AppendUint64(nil, seq), size)
}

func startLogWriter(t *testing.T, disk vfs.FS, dir string, fileSize int64) *logWriter {
	log, err := wal.Create(disk, dir, wal.Options{NoSync: true, FileSize: fileSize})
	require.NoError(t, err)
	w := &logWriter{log: log, ended: make(chan error, 1)}
	t.Cleanup(func() { w.stop.Store(true) })
	go func() {
		var err error
		for seq := uint64(1); err == nil && !w.stop.Load(); seq++ {
			durability := wal.Sync
			if seq%50 == 0 {
				durability = wal.Fsync
			}
			if _, err = log.Append(durability, logRecord(seq)); err == nil {
				err = log.Wait(seq)
			}
			if err == nil {
				w.acknowledged.Store(seq)
			}
			time.Sleep(time.Millisecond)
		}
		w.ended <- err
	}()
	return w
}

func (w *logWriter) awaitMore(t *testing.T, records uint64) uint64 {
	t.Helper()
	want := w.acknowledged.Load() + records
	require.Eventually(t, func() bool { return w.acknowledged.Load() >= want || len(w.ended) > 0 }, 3*time.Minute, time.Millisecond)
	if len(w.ended) > 0 {
		require.NoError(t, <-w.ended)
	}
	return want
}

// finish closes the log, and requires all its records.
func (w *logWriter) finish(t *testing.T, reader vfs.FS, dir string) {
	t.Helper()
	w.stop.Store(true)
	require.NoError(t, <-w.ended)
	require.NoError(t, w.log.Close())
	var seen recordsSeen
	require.NoError(t, wal.Replay(reader, dir, seen.visit))
	require.EqualValues(t, w.acknowledged.Load(), seen)
}

type recordsSeen uint64

func (s *recordsSeen) visit(seq uint64, record []byte) error {
	if *s++; seq != uint64(*s) || !bytes.Equal(record, logRecord(seq)) {
		return fmt.Errorf("record %d is wrong, or stands where %d should", seq, *s)
	}
	return nil
}

func (d dfs) fence(t *testing.T) {
	disk, dir := d.client(t)
	other, _ := d.client(t)
	// The one rolls often, and the other only crosses blocks.
	var logs sync.WaitGroup
	for _, fileSize := range []int64{100_000, 1 << 30} {
		logs.Go(func() {
			t.Run(fmt.Sprint(fileSize), func(t *testing.T) {
				dir := fmt.Sprint(dir, "/", fileSize)
				w := startLogWriter(t, disk, dir, fileSize)
				var seen recordsSeen
				reader := wal.NewReader(other, dir)
				for range 10 {
					acknowledged := w.awaitMore(t, 50)
					require.NoError(t, reader.ReadOn(seen.visit))
					require.GreaterOrEqual(t, uint64(seen), acknowledged)
				}

				var masters sync.WaitGroup
				for range 3 {
					masters.Go(func() {
						now, err := storage.Seal(other, dir)
						assert.NoError(t, err)
						assert.NoError(t, storage.AwaitFence(t.Context(), other, now, nil))
					})
				}
				masters.Wait()
				require.ErrorIs(t, reader.ReadOn(seen.visit), fs.ErrNotExist)
				reader.MoveTo(dir + storage.SealedSuffix)
				require.NoError(t, reader.Finish(seen.visit))
				var replayed recordsSeen
				require.NoError(t, wal.Replay(other, dir+storage.SealedSuffix, replayed.visit))

				w.stop.Store(true)
				t.Log("the fenced writer ended with:", <-w.ended)
				require.GreaterOrEqual(t, uint64(min(seen, replayed)), w.acknowledged.Load())
				seq, err := w.log.Append(wal.Sync, []byte("late"))
				if err == nil {
					err = w.log.Wait(seq)
				}
				require.Error(t, err)
			})
		})
	}
	logs.Wait()
}

// across requires that a log, a data file and a reader that are all under way outlive a fault.
func (d dfs) across(t *testing.T, fault func()) {
	disk, dir := d.client(t)
	other, _ := d.client(t)
	data := seededBytes(4, 3<<20+99)
	require.NoError(t, storage.WriteFile(disk, dir+"/old", data))
	old, err := other.Open(dir + "/old")
	require.NoError(t, err)
	w, err := storage.Create(disk, dir+"/half")
	require.NoError(t, err)
	_, err = w.Write(data[:1_500_000])
	require.NoError(t, err)
	require.NoError(t, w.Commit(false))
	log := startLogWriter(t, disk, dir+"/log", 500_000)
	log.awaitMore(t, 30)

	// Creating, closing and renaming must also be right when the fault comes in their midst.
	var over atomic.Bool
	busy := make(chan error, 1)
	go func() {
		var err error
		for err == nil && !over.Load() {
			err = storage.WriteFile(disk, dir+"/busy", data[:1000])
		}
		busy <- err
	}()
	fault()
	over.Store(true)
	require.NoError(t, <-busy)

	acknowledged := log.awaitMore(t, 30)
	var seen recordsSeen
	require.NoError(t, wal.NewReader(other, dir+"/log").ReadOn(seen.visit))
	require.GreaterOrEqual(t, uint64(seen), acknowledged)
	_, err = w.Write(data[1_500_000:])
	require.NoError(t, err)
	require.NoError(t, w.Finish())
	requireFile(t, other, dir+"/half", data)
	got, err := io.ReadAll(old)
	require.NoError(t, err)
	require.True(t, bytes.Equal(data, got))
	newcomer, _ := d.client(t)
	for i := range 10 {
		require.NoError(t, storage.WriteFile(newcomer, dir+"/new", data[:i+1]))
		requireFile(t, other, dir+"/new", data[:i+1])
	}
	require.NoError(t, log.log.Roll())
	log.awaitMore(t, 30)
	log.finish(t, other, dir+"/log")
}

func (d dfs) failover(t *testing.T) { d.across(t, d.Failover) }

func (d dfs) loseDataNode(t *testing.T, lose, restore func(int)) {
	d.across(t, func() {
		lose(1)
		t.Cleanup(func() { restore(1) })
	})
}

// comesBack holds a client to using a node again that it has learnt to avoid.
func (d dfs) comesBack(t *testing.T) {
	disk, dir := d.client(t)
	d.StopDataNode(1)
	require.NoError(t, storage.WriteFile(disk, dir+"/file", seededBytes(7, 1000)))
	d.StartDataNode(1)
	// The NameNode adds a missing replica too, but later. So each file is looked at only once.
	for size, deadline := 1001, time.Now().Add(2*time.Minute); ; size++ {
		data := seededBytes(7, size)
		require.NoError(t, storage.WriteFile(disk, dir+"/file", data))
		if len(d.replicas(data)) == 3 {
			return
		}
		require.True(t, time.Now().Before(deadline), "new files still get two replicas")
		time.Sleep(200 * time.Millisecond)
	}
}

// hostDies loses a server together with one of its log's replicas.
func (d dfs) hostDies(t *testing.T) {
	disk, dir := d.client(t)
	other, _ := d.client(t)
	w := startLogWriter(t, disk, dir+"/log", 1<<30)
	w.awaitMore(t, 30)
	w.stop.Store(true)
	require.NoError(t, <-w.ended)
	require.NoError(t, disk.(io.Closer).Close())
	d.StopDataNode(0)
	defer d.StartDataNode(0)

	sealed, err := storage.Seal(other, dir+"/log")
	require.NoError(t, err)
	var early, replayed recordsSeen
	require.NoError(t, wal.NewReader(other, sealed).ReadOn(early.visit))
	require.NoError(t, storage.AwaitFence(t.Context(), other, sealed, nil))
	require.NoError(t, wal.Replay(other, sealed, replayed.visit))
	require.EqualValues(t, w.acknowledged.Load(), early)
	require.Equal(t, early, replayed)
}

// onlyReplicaRestarts takes all replicas from a log, whose file then has to be abandoned.
func (d dfs) onlyReplicaRestarts(t *testing.T) {
	disk, dir := d.client(t)
	d.StopDataNode(0)
	d.StopDataNode(1)
	w := startLogWriter(t, disk, dir+"/log", 1<<30)
	w.awaitMore(t, 10)
	d.StopDataNode(2)
	for i := range 3 {
		d.StartDataNode(i)
	}
	w.awaitMore(t, 10)
	// The NameNode has the size of a file only once it is closed.
	require.Eventually(t, func() bool {
		info, err := disk.Stat(dir + "/log/00000001.log")
		return err == nil && info.Size() > 0
	}, 3*time.Minute, 50*time.Millisecond)
	w.finish(t, disk, dir+"/log")
}

func (d dfs) corruptReplicas(t *testing.T) {
	disk, dir := d.client(t)
	cached, _ := d.client(t, "minke.hdfs.cache.size=8m")
	data := seededBytes(5, 100_000)
	require.NoError(t, storage.WriteFile(cached, dir+"/file", data))
	for _, path := range d.requireReplicas(t, data, 3)[:2] {
		require.NoError(t, os.WriteFile(path, seededBytes(6, len(data)), 0o600))
	}
	for range 5 {
		requireFile(t, disk, dir+"/file", data)
	}

	// A file that was written through the cache needs no replica, and any other does.
	data = seededBytes(7, 100_000)
	require.NoError(t, storage.WriteFile(cached, dir+"/lost", data))
	for _, path := range d.requireReplicas(t, data, 3) {
		require.NoError(t, os.WriteFile(path, seededBytes(6, len(data)), 0o600))
	}
	requireFile(t, cached, dir+"/lost", data)
	_, err := storage.ReadFile(disk, dir+"/lost")
	require.ErrorContains(t, err, "the replica is corrupt")
}
