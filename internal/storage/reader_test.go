package storage

import (
	"io"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
)

// The real file system, because only there must direct reads be aligned.
func TestBulkReaderReadsAnyRange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, size := range []int{0, 1, pageSize, 3*bufferSize + 17} {
		path, data := filepath.Join(t.TempDir(), "file"), make([]byte, size)
		for i := range data {
			data[i] = byte(random.Uint32())
		}
		require.NoError(t, WriteFile(vfs.Default, path, data))
		r, err := OpenBulk(vfs.Default, path)
		require.NoError(t, err)
		for range 30 {
			from := random.IntN(size + 1)
			got := make([]byte, []int{size - from, random.IntN(size - from + 1)}[random.IntN(2)])
			n, err := r.ReadAt(got, int64(from))
			require.NoError(t, err)
			require.Equal(t, data[from:from+len(got)], got[:n])
		}
		n, err := r.ReadAt(make([]byte, size+1), 0)
		require.Equal(t, size, n)
		require.ErrorIs(t, err, io.EOF)
		require.NoError(t, r.Close())
	}
}
