package client

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/schema"
)

// However rows are cut into parts, and wherever the scanner is lost, the caller sees each cell once.
func TestAssemblerNeitherRepeatsNorSkips(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		scan := Scan{Limit: random.IntN(7), Batch: random.IntN(4), AllowPartial: random.IntN(2) == 0}
		var stored []Row
		for key := range byte(5) {
			row := Row{Key: []byte{key}}
			for i := range 1 + random.IntN(7) {
				row.Cells = append(row.Cells, Cell{Family: []byte{byte(i / 4)}, Qualifier: []byte{byte(i / 2)}, Timestamp: int64(9 - i)})
			}
			stored = append(stored, row)
		}

		a := newAssembler(scan)
		for row, at := 0, 0; row < len(stored) && !a.full(); {
			if random.IntN(5) == 0 {
				key, within := a.rewind()
				if row, at = 0, 0; key != nil {
					if row = int(key[0]); !within {
						row++
					}
				}
				continue
			}
			cells := stored[row].Cells
			end := min(len(cells), at+1+random.IntN(4))
			a.add(Row{Key: stored[row].Key, Cells: slices.Clone(cells[at:end]), Partial: end < len(cells) || random.IntN(2) == 0})
			if at = end; at == len(cells) {
				row, at = row+1, 0
			}
		}
		a.endRegion()

		var joined []Row
		parts := a.take()
		for i, part := range parts {
			require.NotEmpty(t, part.Cells, seed)
			require.True(t, scan.Batch == 0 || len(part.Cells) <= scan.Batch, seed)
			if i > 0 && bytes.Equal(parts[i-1].Key, part.Key) {
				require.True(t, parts[i-1].Partial, seed)
				require.True(t, scan.AllowPartial || len(parts[i-1].Cells) == scan.Batch, seed)
				joined[len(joined)-1].Cells = append(joined[len(joined)-1].Cells, part.Cells...)
			} else {
				joined = append(joined, Row{Key: part.Key, Cells: part.Cells})
			}
		}
		if scan.Limit > 0 {
			stored = stored[:min(scan.Limit, len(stored))]
		}
		require.Equal(t, stored, joined, seed)
	}
}

func TestRegionCache(t *testing.T) {
	table := schema.ParseTableName("t")
	region := func(start, end string) *location {
		return &location{Region: schema.Region{Table: table, Start: []byte(start), End: []byte(end)}}
	}
	var cache regionCache
	find := func(row string, before bool) *location { return cache.find(table, position{[]byte(row), before}) }
	first, middle, last := region("", "c"), region("c", "f"), region("f", "")
	cache.add(middle)
	require.Nil(t, find("", true))
	require.Nil(t, find("f", false))
	cache.add(last)
	cache.add(first)
	require.Same(t, first, find("", false))
	require.Same(t, first, find("c", true))
	require.Same(t, middle, find("c", false))
	require.Same(t, last, find("", true))

	daughter := region("d", "f")
	cache.add(daughter)
	require.Nil(t, find("c", false))
	cache.forget(middle)
	require.Same(t, daughter, find("f", true))
	merged := region("", "f")
	cache.add(merged)
	require.Equal(t, []*location{merged, last}, cache.tables[table])
}

func TestPrefixEnd(t *testing.T) {
	for prefix, want := range map[string]string{"": "", "ab": "ac", "a\xff": "b", "\xff\xff": ""} {
		require.Equal(t, want, string(PrefixEnd([]byte(prefix))))
	}
}
