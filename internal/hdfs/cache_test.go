package hdfs

import (
	"bytes"
	"math/rand/v2"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newCache(t *testing.T, pieces int64) *cache {
	dir := t.TempDir()
	c := openCache(dir, pieces*pieceSize)
	t.Cleanup(c.close)
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, left, "a killed process would leave it behind")
	return c
}

func contents(file int64, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(file)}).Read(data)
	return data
}

func (c *cache) holds(file int64) bool { return c.read(pieceKey{file: file}, make([]byte, 1), 0) }

func TestCacheIsRightAndBoundedUnderConcurrency(t *testing.T) {
	const slots = 4
	c := newCache(t, slots)
	var pieces [][]byte
	for file := range int64(10) {
		pieces = append(pieces, contents(file, int(file)*9001+1))
	}
	var all sync.WaitGroup
	for seed := range uint64(8) {
		all.Go(func() {
			random, hits := rand.New(rand.NewPCG(seed, 0)), 0
			for range 500 {
				file := random.Int64N(int64(len(pieces)))
				want := pieces[file]
				offset := random.IntN(len(want))
				got := make([]byte, 1+random.IntN(len(want)-offset))
				if !c.read(pieceKey{file: file}, got, offset) {
					c.add(pieceKey{file: file}, want)
				} else if hits++; !assert.True(t, bytes.HasPrefix(want[offset:], got)) || hits%10 == 0 {
					c.retire(file, 1)
				}
			}
		})
	}
	all.Wait()
	info, err := c.file.Stat()
	require.NoError(t, err)
	require.LessOrEqual(t, info.Size(), int64(slots*pieceSize))
	require.EqualValues(t, c.used, len(c.pieces)+len(c.free), "no slot is lost")
}

func TestCacheEvictsRetiredThenOldest(t *testing.T) {
	c := newCache(t, 3)
	add := func(file int64) { c.add(pieceKey{file: file}, []byte{1}) }
	add(1)
	add(2)
	c.retire(2, 1)
	add(3)
	require.False(t, c.holds(2))
	add(4)
	require.True(t, c.holds(1))
	add(5)
	require.Equal(t, []bool{true, false, true, true}, []bool{c.holds(1), c.holds(3), c.holds(4), c.holds(5)})
}

func TestFailingCacheDiskOnlyMisses(t *testing.T) {
	require.Nil(t, openCache(os.DevNull, pieceSize))
	c := newCache(t, 2)
	data := contents(1, 3*pageSize)
	c.add(pieceKey{file: 1}, data)
	_, err := c.file.WriteAt([]byte{^data[100]}, 100)
	require.NoError(t, err)
	require.False(t, c.holds(1))
	c.add(pieceKey{file: 1}, data)
	require.True(t, c.holds(1))

	c.close()
	c.add(pieceKey{file: 2}, data)
	require.False(t, c.holds(1) || c.holds(2))
}
