package storage

import (
	"bytes"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"
)

func randomBytes(source *rand.ChaCha8, size int) []byte {
	data := make([]byte, size)
	_, _ = source.Read(data)
	return data
}

func mustRead(t *testing.T, fs vfs.FS, path string) []byte {
	data, err := ReadFile(fs, path)
	require.NoError(t, err)
	return data
}

// A real disk refuses direct writes that are not aligned.
func TestFinishedFileHasItsExactBytes(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	path := t.TempDir() + "/file"
	for _, sizes := range [][]int{{}, {1}, {pageSize}, {pageSize - 1, 2}, {bufferSize}, {5, 2 * bufferSize, pageSize}} {
		w, err := Create(vfs.Default, path)
		require.NoError(t, err)
		var want []byte
		for _, size := range sizes {
			data := randomBytes(source, size)
			n, err := w.Write(data)
			require.NoError(t, err)
			require.Equal(t, size, n)
			want = append(want, data...)
		}
		require.NoError(t, w.Finish())
		require.NoError(t, w.Close())
		require.EqualValues(t, len(want), w.Size())
		require.True(t, bytes.Equal(want, mustRead(t, vfs.Default, path)), "%v", sizes)
	}
}

func TestFlushedFileHasItsBytesAndThenZeros(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	for _, cached := range []bool{false, true} {
		path := t.TempDir() + "/log"
		w, err := Create(vfs.Default, path)
		require.NoError(t, err)
		if cached {
			w.useCache()
		}
		var want []byte
		for _, size := range []int{28, 0, pageSize - 28, 1, pageSize, 3 * pageSize, smallWrite, 10, logBufferSize, 10, 10} {
			want = append(want, randomBytes(source, size)...)
			_, err := w.Write(want[len(want)-size:])
			require.NoError(t, err)
			require.NoError(t, w.Commit(false))
			rest, ok := bytes.CutPrefix(mustRead(t, vfs.Default, path), want)
			require.True(t, ok && len(bytes.Trim(rest, "\x00")) == 0, "after %d bytes", len(want))
		}
		require.NoError(t, w.Commit(true))
		require.NoError(t, w.Close())
	}
}

func TestWriteFileIsAllOrNothing(t *testing.T) {
	const path = "/a/b/file"
	disk, random := vfs.NewCrashableMem(), rand.New(rand.NewPCG(1, 0))
	// The folders exist already, but a power cut would take them.
	require.NoError(t, disk.MkdirAll("/a/b", folderMode))
	require.NoError(t, MkdirAll(disk, "/a/b"))
	require.NoError(t, WriteFile(disk, path, []byte("old")))
	for failAt := 1; ; failAt++ {
		left := failAt
		err := WriteFile(errorfs.Wrap(disk, errorfs.InjectorFunc(func(errorfs.Op) error {
			cut := disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: random})
			require.Contains(t, []string{"old", "new"}, string(mustRead(t, cut, path)))
			if left--; left == 0 {
				return syscall.EIO
			}
			return nil
		})), path, []byte("new"))
		if left > 0 {
			require.NoError(t, err)
			break
		}
		require.ErrorIs(t, err, syscall.EIO)
	}
	require.Equal(t, "new", string(mustRead(t, disk.CrashClone(vfs.CrashCloneCfg{}), path)))
}

func TestMkdirAllPassesOverFoldersThatAreNotOurs(t *testing.T) {
	for cause, want := range map[error]error{syscall.EACCES: nil, syscall.EIO: syscall.EIO} {
		require.ErrorIs(t, MkdirAll(errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpOpenDir && op.Path == "/home" {
				return cause
			}
			return nil
		})), "/home/me/data"), want)
	}
}

// The test runs itself again, to have a second process that wants the lock.
func TestLockNamesItsHolder(t *testing.T) {
	const variable = "MINKE_TEST_LOCKED_FOLDER"
	if dir := os.Getenv(variable); dir != "" {
		require.EqualError(t, Fence(vfs.Default, dir), "folder "+dir+" is in use by process "+strconv.Itoa(os.Getppid()))
		return
	}
	dir := t.TempDir()
	lock, err := Lock(vfs.Default, dir)
	require.NoError(t, err)
	// A refusal within the process must not give up the lock.
	require.ErrorContains(t, Fence(vfs.Default, dir), "in use")
	other := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	other.Env = append(os.Environ(), variable+"="+dir)
	output, err := other.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.NoError(t, lock.Close())
	require.NoError(t, Fence(vfs.Default, dir))
}
