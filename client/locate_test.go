package client

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/schema"
)

func TestTheCacheKeepsTheNewestOfRegionsThatOverlap(t *testing.T) {
	const keys = 20
	random := rand.New(rand.NewPCG(1, 2))
	key := func(i int) []byte {
		if i == 0 || i >= keys {
			return nil
		}
		return []byte{byte(i)}
	}
	var cache regionCache
	var want, all []*location
	for range 2000 {
		start := random.IntN(keys)
		l := &location{Region: schema.Region{Start: key(start), End: key(start + 1 + random.IntN(4))}}
		cache.add(l)
		want = append(slices.DeleteFunc(want, func(old *location) bool { return old.Contains(l.Start) || l.Contains(old.Start) }), l)
		slices.SortFunc(want, func(a, b *location) int { return bytes.Compare(a.Start, b.Start) })

		all = append(all, l)
		gone := all[max(0, len(all)-1-random.IntN(30))]
		cache.forget(gone)
		want = slices.DeleteFunc(want, func(old *location) bool { return old == gone })
		require.True(t, slices.Equal(want, cache.tables[l.Table]))
	}
}
