package catalog

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/schema"
)

func TestTreesMatchSortedListsAndCopiesStay(t *testing.T) {
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		const keys = 4000
		var want []int
		for key := 1; key < keys && seed > 0; key += 1 + random.IntN(int(seed*seed)) {
			want = append(want, key)
		}
		got := tree[int]{compare: cmp.Compare[int]}
		got.build(want)
		var copies []tree[int]
		var copied [][]int
		for round := range 40 {
			copies, copied = append(copies, got), append(copied, slices.Clone(want))
			o := newOwner()
			for range random.IntN(800) {
				key, remove := 1+random.IntN(keys), random.IntN(4) == 0
				if round >= 20 && round < 35 && len(want) > 0 {
					key, remove = want[random.IntN(len(want))], true
				}
				i, had := slices.BinarySearch(want, key)
				if (got.get(key) == key) != had || (got.change(o, key, remove) == key) != had {
					t.Fatalf("seed %d: key %d was there: %v", seed, key, had)
				}
				if had && remove {
					want = slices.Delete(want, i, i+1)
				} else if !had && !remove {
					want = slices.Insert(want, i, key)
				}
			}
		}
		for i, tree := range copies {
			want := copied[i]
			require.Equal(t, len(want), tree.size)
			require.True(t, slices.Equal(want, slices.Collect(tree.all)), "seed %d", seed)
			for _, key := range []int{0, random.IntN(keys), random.IntN(keys), keys + 1} {
				from, _ := slices.BinarySearch(want, key)
				require.True(t, slices.Equal(want[from:], slices.Collect(tree.upward(key))), "seed %d", seed)
				to, _ := slices.BinarySearch(want, key+1)
				down := slices.Collect(tree.downward(key))
				slices.Reverse(down)
				require.True(t, slices.Equal(want[:to], down), "seed %d", seed)
			}
		}
	}
}

// The indexes are kept up edit by edit, and built in bulk from a checkpoint of several parts.
func TestIndexesAgreeWithTheRegions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	server := func(i int) cluster.ServerName {
		return cluster.ServerName{Host: fmt.Sprint("h", i%2), Port: i / 2 % 2, StartCode: int64(i / 4)}
	}
	const servers, files = 8, 3000
	edit := func(e *Edit) error {
		for range 3000 {
			table := schema.ParseTableName([]string{"t", "n:t"}[random.IntN(2)])
			r := Region{
				Info:  schema.Region{Table: table, Start: fmt.Append(nil, random.IntN(1500)), End: make([]byte, 1500), ID: random.Int64N(2)},
				State: RegionState(random.IntN(3)), Server: server(random.IntN(servers)),
			}
			var store cluster.Store
			for range random.IntN(3) {
				store.Slices = append(store.Slices, cluster.Slice{File: fmt.Sprint("data/", random.IntN(files))})
			}
			r.Stores = PackStores(map[string]cluster.Store{"f": store, "g": {}})
			if random.IntN(3) == 0 {
				r.Nonces = []cluster.NonceFile{{File: fmt.Sprint(random.IntN(files))}}
			}
			if random.IntN(5) == 0 {
				e.RemoveRegion(r.Info)
			} else {
				e.PutRegion(r)
			}
		}
		return nil
	}
	verify := func(s *State) {
		holdings, on, listings := map[cluster.ServerName]int{}, map[cluster.ServerName][]*Region{}, map[string]int{}
		for r := range s.Regions("", nil) {
			require.Same(t, r, s.Region(r.Info.Encoded()))
			if r.State != Closed {
				holdings[r.Server]++
				on[r.Server] = append(on[r.Server], r)
			}
			for _, file := range r.Files() {
				listings[file]++
			}
		}
		require.Equal(t, s.regions.size, s.byEncoded.size)
		require.Equal(t, holdings, s.Holdings())
		for i := range servers + 1 {
			require.True(t, slices.Equal(on[server(i)], s.RegionsOn(server(i))))
		}
		for i := range files {
			require.Equal(t, listings[fmt.Sprint("data/", i)]+listings[fmt.Sprint(i)], s.Listings(fmt.Sprint("DATA/", i)))
		}
	}
	o := options(vfs.NewMem(), 1<<30)
	c := create(t, o)
	for range 2 {
		require.NoError(t, c.Update(edit))
		before := c.State()
		require.NoError(t, c.Update(edit))
		verify(before)
		verify(c.State())
		require.NoError(t, c.Close())
		var err error
		c, err = Load(o)
		require.NoError(t, err)
	}
	require.NoError(t, c.Update(func(e *Edit) error {
		e.RemoveTable(schema.ParseTableName("t"))
		e.RemoveTable(schema.ParseTableName("n:t"))
		return nil
	}))
	require.Empty(t, c.State().Holdings())
	require.Zero(t, c.State().listings.size)
	require.NoError(t, c.Close())
}
