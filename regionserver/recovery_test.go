package regionserver_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/storage"
	"github.com/minkedb/minke/regionserver"
)

func TestRecoveryWorksAheadOfTheFence(t *testing.T) {
	f := newFleet(t)
	dead, a, b := f.start(), f.start(), f.start()
	regions := f.create(dead, key(100))
	f.put(0, 200, 10)
	work := f.condemn(regions...)
	first := inBackground(func() error { return a.Recover(dead.Name(), work[:1]) })
	second := inBackground(func() error { return b.Recover(dead.Name(), work[1:]) })
	f.eventually("the early flushes", func() bool { return f.files(regions[0]) == 1 && f.files(regions[1]) == 1 })
	f.eventually("the reason is logged", func() bool { return strings.Contains(f.log.String(), "is in use") })
	f.put(200, 300, 10) // it is still acknowledged
	f.expectWaiting(first)
	dead.stop()
	require.NoError(t, errors.Join(<-first, <-second))
	require.Equal(t, []int{1, 2}, []int{f.files(regions[0]), f.files(regions[1])})
	f.reopen(a)
	f.expectRows(300)
	require.Regexp(t, "replayed the log.* fenced=.* ended=", f.log.String())
}

func TestRehearsalLeavesItsServerAloneAndSavesTheRecoveryItsWork(t *testing.T) {
	f := newFleet(t)
	suspect, s := f.start(), f.start()
	r := f.create(suspect)[0]
	f.put(0, 200, 10)
	a := f.assignment(r)
	edits, err := s.Rehearse(suspect.Name(), []cluster.Recovery{{Assignment: a, LoggedEpoch: a.Epoch}})
	require.NoError(t, err)
	require.Len(t, edits, 1)
	require.Zero(t, f.commits.Load())
	f.put(200, 300, 10)
	suspect.stop()
	require.NoError(t, errors.Join(f.Commit(edits[0]), s.Recover(suspect.Name(), f.condemn(r))))
	require.Equal(t, 2, f.files(r))
	f.reopen(s)
	f.expectRows(300)
}

func TestRecoveryFlushesOnceAndCannotReuseItsEpoch(t *testing.T) {
	f := newFleet(t)
	dead, s := f.start(), f.start()
	r := f.create(dead)[0]
	f.put(0, 2000, 1000)
	dead.stop()
	work := f.condemn(r)
	require.NoError(t, s.Recover(dead.Name(), work))
	require.ErrorContains(t, s.Recover(dead.Name(), work), "needs a new epoch")
	require.NoError(t, s.Recover(dead.Name(), f.condemn(r)))
	require.EqualValues(t, 1, f.commits.Load())
	f.reopen(s)
	f.expectRows(2000)
}

func TestRecoveryKeepsWithinMemoryAndCanStartOver(t *testing.T) {
	const rows = 12_000
	f := newFleet(t)
	dead, s := f.start(), f.start(cramped)
	regions := f.create(dead, key(1000), key(2000))
	f.put(0, rows, 1000)
	dead.stop()
	f.lossy.Store(true)
	f.absent.Store(true)
	require.ErrorIs(t, s.Recover(dead.Name(), f.condemn(regions...)), errNoMaster)
	f.absent.Store(false)
	require.NoError(t, s.Recover(dead.Name(), f.condemn(regions...)))
	require.Greater(t, f.files(regions[2]), 3)
	f.reopen(s)
	count, err := f.client.Count(t.Context(), tableName, client.Scan{})
	require.NoError(t, err)
	require.EqualValues(t, rows, count)
}

func TestRecoveryEndsWithItsServer(t *testing.T) {
	f := newFleet(t)
	alive, s := f.start(), f.start()
	work := f.condemn(f.create(alive)...)
	result := inBackground(func() error { return s.Recover(alive.Name(), work) })
	f.eventually("the wait", func() bool { return strings.Contains(f.log.String(), "waiting") })
	s.stop()
	require.ErrorIs(t, <-result, context.Canceled)
}

func TestLostLogIsRefusedUntilGivenUp(t *testing.T) {
	f := newFleet(t)
	dead, s := f.start(), f.start()
	work, dir := f.condemn(f.create(dead)...), f.logDir(dead)
	dead.stop()
	want := dir + " is missing; restore it, or acknowledged writes are lost"
	require.NoError(t, f.fs.RemoveAll(dir))
	require.ErrorContains(t, s.Recover(dead.Name(), work), want)
	require.NoError(t, errors.Join(storage.MkdirAll(f.fs, dir), storage.Fence(f.fs, dir)))
	require.ErrorContains(t, s.Recover(dead.Name(), work), want)
	require.NoError(t, errors.Join(storage.WriteFile(f.fs, dir+"/LOST", nil), s.Recover(dead.Name(), work)))
}

// uncommitted lets a recovery be repeated on the same log.
type uncommitted struct{ *fleet }

func (uncommitted) Commit(cluster.Edit) error { return nil }

// The log has 128 MB of rows of ten cells, in random order.
func BenchmarkRecovery(b *testing.B) {
	const rows, columns, valueSize = 100_000, 10, 100
	for _, regions := range []int{1, 8} {
		b.Run(fmt.Sprint("regions=", regions), func(b *testing.B) {
			f := newFleetOn(b, vfs.Default, b.TempDir())
			dead := f.start(func(o *regionserver.Options) { o.FlushSize = 1 << 30 })
			var splits [][]byte
			for i := 1; i < regions; i++ {
				splits = append(splits, key(i*rows/regions))
			}
			held := f.create(dead, splits...)
			var values []client.Value
			for i := range columns {
				values = append(values, client.Value{Family: family, Qualifier: fmt.Append(nil, "field", i), Value: make([]byte, valueSize)})
			}
			var batch []client.Operation
			for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(rows) {
				if batch = append(batch, client.Put{Row: key(i), Values: values}); len(batch) == 20 {
					_, err := f.client.Batch(b.Context(), tableName, batch...)
					require.NoError(b, err)
					batch = batch[:0]
				}
			}
			dead.stop()
			s := f.start(func(o *regionserver.Options) { o.Catalog = uncommitted{f} })
			b.SetBytes(rows * columns * (valueSize + 40))
			for b.Loop() {
				require.NoError(b, s.Recover(dead.Name(), f.condemn(held...)))
			}
		})
	}
}
