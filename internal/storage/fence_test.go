package storage

import (
	"context"
	"io/fs"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func onLocalDisks(t *testing.T, test func(disk vfs.FS, dir string)) {
	for _, disk := range []vfs.FS{vfs.Default, vfs.NewMem()} {
		dir := t.TempDir()
		require.NoError(t, MkdirAll(disk, dir))
		test(disk, dir)
	}
}

func TestOnlyMkdirAllMakesParents(t *testing.T) {
	onLocalDisks(t, func(disk vfs.FS, dir string) {
		require.ErrorIs(t, Mkdir(disk, dir+"/a/b"), fs.ErrNotExist)
		require.ErrorIs(t, WriteFile(disk, dir+"/a/b", nil), fs.ErrNotExist)
		require.ErrorIs(t, AwaitFence(t.Context(), disk, dir+"/a", nil), fs.ErrNotExist)
		for _, name := range []string{"/a", "/a", "/a/b"} {
			require.NoError(t, Mkdir(disk, dir+name))
		}
		require.NoError(t, WriteFile(disk, dir+"/a/b/c", nil))
	})
}

func TestAwaitFenceWaitsForTheWriter(t *testing.T) {
	onLocalDisks(t, func(disk vfs.FS, dir string) {
		lock, err := Lock(disk, dir)
		require.NoError(t, err)
		now, err := Seal(disk, dir)
		require.NoError(t, err)
		require.Equal(t, dir, now)

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		require.ErrorIs(t, AwaitFence(ctx, disk, dir, func(error) { cancel() }), context.Canceled)

		const waiters = 8
		reasons := make(chan error, 100*waiters)
		var all sync.WaitGroup
		for range waiters {
			all.Go(func() {
				assert.NoError(t, AwaitFence(t.Context(), disk, dir, func(reason error) { reasons <- reason }))
			})
		}
		for range waiters {
			require.ErrorContains(t, <-reasons, "in use")
		}
		require.NoError(t, lock.Close())
		all.Wait()
	})
}
