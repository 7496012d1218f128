package rowsort

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

type place struct {
	key, qualifier string
	family         int
	timestamp      int64
}

func TestRowsComeOutSortedAndTheLastDuplicateWins(t *testing.T) {
	for seed := range uint64(40) {
		random, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		s, err := New(Options{Dir: dir, RunSize: 1 + random.IntN(20_000), FanIn: 2 + random.IntN(8)})
		require.NoError(t, err)
		model := map[place]string{}
		for i := range random.IntN(2000) {
			// Keys share long prefixes, and differ in trailing zeros, which pad a head.
			key := strings.Repeat("prefix/", random.IntN(3)) + string(rune('a'+random.IntN(20))) + strings.Repeat("\x00", random.IntN(11))
			var cells []Cell
			for j := range 1 + random.IntN(4) {
				p := place{key, strings.Repeat("q", random.IntN(3)), random.IntN(2) * 100, random.Int64N(2)}
				model[p] = strings.Repeat(fmt.Sprint(i, j), random.IntN(30))
				cells = append(cells, Cell{p.family, []byte(p.qualifier), []byte(model[p]), p.timestamp})
			}
			require.NoError(t, s.Add([]byte(key), cells))
		}
		want := slices.SortedFunc(maps.Keys(model), func(a, b place) int {
			return cmp.Or(cmp.Compare(a.key, b.key), a.family-b.family, cmp.Compare(a.qualifier, b.qualifier), int(b.timestamp-a.timestamp))
		})
		for range 2 {
			var got []place
			values := map[place]string{}
			require.NoError(t, s.Each(t.Context(), func(key []byte, cells []Cell) error {
				for _, c := range cells {
					got = append(got, place{string(key), string(c.Qualifier), c.Family, c.Timestamp})
					values[got[len(got)-1]] = string(c.Value)
				}
				return nil
			}))
			require.True(t, slices.Equal(want, got) && maps.Equal(model, values), "seed %d", seed)
		}
		left, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.Empty(t, left)
		require.NoError(t, s.Close())
	}
}

func TestARowThatIsSetOverAndOverStaysSmall(t *testing.T) {
	var row gathering
	var value []byte
	for i := range 20_000 {
		value = bytes.Repeat([]byte{byte(i)}, 1000)
		require.NoError(t, row.add(appendRecord(nil, []byte("r"), []Cell{{Value: value}})))
	}
	require.Less(t, cap(row.data), 2<<20)
	require.Equal(t, []Cell{{Qualifier: []byte{}, Value: value}}, row.take())
}
