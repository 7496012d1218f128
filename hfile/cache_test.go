package hfile

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/minkedb/minke/internal/cell"
)

// A cachedFile has one block for each row.
type cachedFile struct {
	t      *testing.T
	reader *Reader
	file   *memFile
}

func newCachedFile(t *testing.T, rows int, cache *Cache) cachedFile {
	r, file := mustOpen(t, table(rows).write(t, WriterOptions{BlockSize: 1500}, indexBlockSize), cache)
	return cachedFile{t, r, file}
}

// cacheFor returns a cache with room for so many blocks of a cachedFile.
func cacheFor(t *testing.T, blocks int64) *Cache {
	cache := NewCache(1 << 20)
	newCachedFile(t, 1, cache).misses(0, 1, false)
	return NewCache(blocks * cache.Size())
}

// misses gets rows [from, to) and returns how many had to be read.
func (f cachedFile) misses(from, to int, inMemory bool) int {
	f.file.reads.Store(0)
	var it Iterator
	for i := from; i < to; i++ {
		it.Reset(f.reader, ReadOptions{Cache: true, InMemory: inMemory})
		run, _, err := it.Seek(cell.FirstOnRow(nil, tableRow(i)))
		require.NoError(f.t, err)
		require.True(f.t, run.Shared)
		require.LessOrEqual(f.t, f.reader.cache.Size(), f.reader.cache.capacity.Load())
	}
	return int(f.file.reads.Load())
}

func TestCacheKeepsHotBlocksThroughAScan(t *testing.T) {
	f := newCachedFile(t, 1000, cacheFor(t, 100))
	require.Equal(t, 70, f.misses(0, 70, false))
	require.Zero(t, f.misses(0, 70, false)+f.misses(0, 70, false))
	// Each call of a scan starts in the block where the last one stopped.
	for i := 70; i < 999; i++ {
		f.misses(i, i+2, false)
	}
	require.Zero(t, f.misses(0, 70, false))
}

func TestCacheTurnsToANewWorkingSet(t *testing.T) {
	f := newCachedFile(t, 200, cacheFor(t, 100))
	for range 3 {
		f.misses(0, 100, false)
	}
	for range 3 {
		f.misses(100, 170, false)
	}
	require.Zero(t, f.misses(100, 170, false))
}

func TestAFullCacheTakesAGetsBlockTheSecondTime(t *testing.T) {
	f := newCachedFile(t, 600, cacheFor(t, 100))
	cached := func(from, to int) (blocks int) {
		var it Iterator
		for i := from; i < to; i++ {
			it.Reset(f.reader, ReadOptions{Cache: true, Row: tableRow(i)})
			run, at, err := it.Seek(cell.FirstOnRow(nil, tableRow(i)))
			require.NoError(t, err)
			if require.Equal(t, tableRow(i), run.Cell(at).Row()); run.Shared {
				blocks++
			}
		}
		return blocks
	}
	require.Equal(t, 50, cached(0, 50), "while there is room")
	f.misses(50, 200, false)
	require.Zero(t, cached(200, 400))
	require.Zero(t, cached(200, 260), "too long ago")
	require.Equal(t, 60, cached(200, 260))
	require.Zero(t, f.misses(200, 260, false))
}

func TestPrefetchReadsAndCachesNothing(t *testing.T) {
	rows := [][]byte{nil, tableRow(0), tableRow(7), tableRow(15), {0xff}}
	for _, m := range []model{nil, table(16)} {
		cache := NewCache(1 << 30)
		r, file := mustOpen(t, m.write(t, WriterOptions{BlockSize: 1500}, 1), cache)
		for range 2 {
			reads, size := file.reads.Load(), cache.Size()
			r.Prefetch(rows)
			require.Equal(t, []int64{reads, size}, []int64{file.reads.Load(), cache.Size()})
			require.NoError(t, m.checkAll(r, ReadOptions{Cache: true}))
		}
		require.NoError(t, r.Close())
		r.Prefetch(rows)
	}
}

func TestCacheEvictsInMemoryBlocksLast(t *testing.T) {
	f := newCachedFile(t, 600, cacheFor(t, 100))
	f.misses(0, 60, true)
	for i := 60; i < 600; i += 20 {
		for range 4 {
			f.misses(i, i+20, false)
		}
	}
	require.Zero(t, f.misses(0, 60, true))

	// But they cannot take all of the cache.
	f.misses(0, 500, true)
	require.Zero(t, f.misses(590, 600, false))
}

func TestEvictAndClose(t *testing.T) {
	cache := NewCache(1 << 30)
	other := newCachedFile(t, 5, cache)
	other.misses(0, 5, false)
	size := cache.Size()

	m := table(16)
	r, _ := mustOpen(t, m.write(t, WriterOptions{BlockSize: 1500, Bloom: true}, 1), cache)
	require.NoError(t, m.checkAll(r, ReadOptions{Cache: true}))
	require.Equal(t, 16+4+1+1, r.Evict(), "data blocks, leaves, the block above them and a bloom chunk")
	require.Equal(t, size, cache.Size())

	var it Iterator
	it.Reset(r, ReadOptions{Cache: true})
	run, _, err := it.Seek(m[0].cell)
	require.NoError(t, err)
	require.NoError(t, r.Close())
	require.Equal(t, size, cache.Size())
	require.Equal(t, m[0].cell, run.Cell(0))
	_, err = it.Next()
	require.ErrorIs(t, err, os.ErrClosed)
	require.Zero(t, other.misses(0, 5, false))
}

func TestCachedBlocksWasteLittle(t *testing.T) {
	m, cache, cellBytes := table(1000), NewCache(1<<30), 0
	for _, s := range m {
		cellBytes += len(s.cell)
	}
	r, _ := mustOpen(t, m.write(t, WriterOptions{}, indexBlockSize), cache)
	require.NoError(t, m.checkAll(r, ReadOptions{Cache: true}))
	require.Greater(t, cache.Size(), int64(cellBytes))
	require.Less(t, cache.Size(), int64(cellBytes*107/100))
}

func TestEvictionUnderConcurrency(t *testing.T) {
	cache := NewCache(100_000)
	var readers []*Reader
	var group errgroup.Group
	for seed := range uint64(3) {
		m := newGenerator(seed).model(300, true)
		r, _ := mustOpen(t, m.write(t, WriterOptions{BlockSize: 300, Bloom: true, Tags: true}, 400), cache)
		readers = append(readers, r)
		for worker := range uint64(3) {
			group.Go(func() error {
				g := newGenerator(seed + 3*worker)
				for range 10 {
					if err := m.exercise(g, r, 40); err != nil {
						return err
					}
					if worker == 0 {
						r.Evict()
					}
				}
				return nil
			})
		}
	}
	require.NoError(t, group.Wait())
	require.LessOrEqual(t, cache.Size(), cache.capacity.Load())
	for _, r := range readers {
		require.NoError(t, r.Close())
	}
	require.Zero(t, cache.Size())
	require.Equal(t, [3]queue{}, [3]queue{cache.probation, cache.proven, cache.inMemory})
}

func TestCacheShrinksAndGrows(t *testing.T) {
	f := newCachedFile(t, 100, NewCache(1<<30))
	f.misses(0, 100, false)
	cache := f.reader.cache
	full := cache.Size()
	cache.Resize(full / 2)
	require.InDelta(t, full/2, cache.Size(), float64(full/20))
	require.LessOrEqual(t, cache.Size(), full/2)
	cache.Resize(2 * full)
	require.Positive(t, f.misses(0, 100, false))
	require.Zero(t, f.misses(0, 100, false))
}
