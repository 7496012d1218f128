package hfile

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/cell"
)

func TestRangesAgreeWithTheBlocks(t *testing.T) {
	for seed := range uint64(40) {
		g := newGenerator(seed)
		m := g.model(pick(g, 0, 1, 2, 5, 100), false)
		r, _ := mustOpen(t, m.write(t, WriterOptions{BlockSize: pick(g, 1, 300, 3000)}, pick(g, 1, indexBlockSize)), nil)
		type span struct {
			rows [][]byte
			size int64
		}
		var blocks []span
		it := Iterator{reader: r}
		for run, _, _ := it.Seek(cell.FirstOnRow(nil, nil)); run != nil; run, _ = it.Next() {
			b := span{size: int64(it.slot.size)}
			for i := range run.RowCount() {
				b.rows = append(b.rows, bytes.Clone(run.Row(i)))
			}
			blocks = append(blocks, b)
		}
		// within counts the blocks that have rows in a range, and those rows.
		within := func(start, end []byte) (size int64, count int, rows map[string]bool) {
			rows = map[string]bool{}
			for _, b := range blocks {
				found := false
				for _, row := range b.rows {
					if bytes.Compare(row, start) >= 0 && (len(end) == 0 || bytes.Compare(row, end) < 0) {
						rows[string(row)], found = true, true
					}
				}
				if found {
					size, count = size+b.size, count+1
				}
			}
			return size, count, rows
		}
		var largest int64
		for _, b := range blocks {
			largest = max(largest, b.size)
		}
		for range 60 {
			start, end := pick(g, nil, g.key(m).Row(), g.key(m).Row()), pick(g, nil, []byte{}, g.key(m).Row(), g.key(m).Row())
			want, count, rows := within(start, end)
			size, err := r.SizeBetween(start, end)
			require.NoError(t, err)
			require.True(t, want <= size && size <= want+2*largest, "seed %d: %d for %d", seed, size, want)

			middle, err := r.Midpoint(start, end)
			require.NoError(t, err)
			require.Equal(t, count > 1 && len(rows) > 1, middle != nil, "seed %d", seed)
			if middle != nil {
				_, _, below := within(start, middle)
				_, _, above := within(middle, end)
				require.True(t, len(below) > 0 && len(above) > 0 && len(below)+len(above) == len(rows), "seed %d", seed)
			}
		}
	}
}

func TestMidpointHalves(t *testing.T) {
	r, _ := mustOpen(t, table(1000).write(t, WriterOptions{BlockSize: 1500}, 500), nil)
	for _, rows := range [][2]int{{0, 1000}, {100, 200}, {998, 1000}} {
		middle, err := r.Midpoint(tableRow(rows[0]), tableRow(rows[1]))
		require.NoError(t, err)
		// Row 500 and row 150 shorten to their first digits that differ from the row before.
		require.True(t, bytes.HasPrefix(tableRow((rows[0]+rows[1])/2), middle), "%s", middle)
		left, err := r.SizeBetween(tableRow(rows[0]), middle)
		require.NoError(t, err)
		right, err := r.SizeBetween(middle, tableRow(rows[1]))
		require.NoError(t, err)
		require.InDelta(t, left, right, 1500)
	}
}
