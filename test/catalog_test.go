//go:build outside

package test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/catalog"
)

// takeOver deposes a master that goes on editing, through several generations of its catalog.
func (d dfs) takeOver(t *testing.T) {
	first, root := d.client(t)
	second, _ := d.client(t)
	elected := func() error { return nil }
	count := func(e *catalog.Edit) error {
		e.NewEpoch()
		return nil
	}
	former, err := catalog.TakeOver(t.Context(), catalog.Options{FS: first, Root: root, LogSize: 500}, nil, elected, func(*catalog.Edit) {})
	require.NoError(t, err)
	var acknowledged uint64
	stopped := make(chan error, 1)
	go func() {
		err := former.Update(count)
		for ; err == nil; err = former.Update(count) {
			acknowledged++
		}
		stopped <- err
	}()
	standby := catalog.Follow(second, root)
	require.Eventually(t, func() bool {
		return standby.Refresh() == nil && standby.State().Cluster().LastEpoch > 200
	}, 5*time.Minute, 10*time.Millisecond)

	next, err := catalog.TakeOver(t.Context(), catalog.Options{FS: second, Root: root}, standby, elected, nil)
	require.NoError(t, err)
	require.ErrorIs(t, <-stopped, catalog.ErrDeposed)
	require.ErrorIs(t, former.Update(count), catalog.ErrDeposed)
	_ = former.Close() // it has nothing left to close
	require.EqualValues(t, 2, next.Term())
	require.Contains(t, []uint64{acknowledged, acknowledged + 1}, next.State().Cluster().LastEpoch)

	require.NoError(t, next.Update(count))
	require.NoError(t, next.Close())
	require.NoError(t, standby.Refresh())
	require.Equal(t, next.State().Cluster(), standby.State().Cluster())
	stored, _, err := catalog.Read(first, root)
	require.NoError(t, err)
	require.Equal(t, next.State().Cluster(), stored.Cluster())
}
