package memstore

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/cell"
)

func newCell(row, qualifier string, timestamp int64, value string) cell.Cell {
	return cell.Append(nil, []byte(row), []byte("f"), []byte(qualifier), timestamp, cell.Put, []byte(value))
}

func compareKeys(a, b key) int {
	return cmp.Or(cell.Compare(a.cell, b.cell), cmp.Compare(b.seq, a.seq))
}

// readOn returns at least limit cells from target on, or all that there are.
func readOn(t *testing.T, it *Iterator, target cell.Cell, limit int) (found []key) {
	run, i, err := it.Seek(target)
	for endsRow, midColumn := false, false; run != nil; run, err = it.Next() {
		assert.True(t, run.Len() > 0 && run.Sorted())
		assert.False(t, endsRow && bytes.Equal(run.Row(0), found[len(found)-1].cell.Row()), "a row goes on after its end")
		if midColumn && it.options.ReadPoint == math.MaxUint64 {
			assert.Equal(t, found[len(found)-1].cell.Column(), run.Cell(0).Column())
		}
		for ; i < run.Len(); i++ {
			found = append(found, key{slices.Clone(run.Cell(i)), run.Seq(i)})
		}
		if i, endsRow, midColumn = 0, run.EndsRow, run.MidColumn; len(found) >= limit {
			break
		}
	}
	assert.NoError(t, err)
	return found
}

// Each shape gives the row and qualifier of write n's cell i.
var shapes = map[string]func(r *rand.Rand, n, i int) (row, qualifier string){
	"rising":  func(_ *rand.Rand, n, i int) (string, string) { return fmt.Sprintf("%06d", n), fmt.Sprintf("%02d", i) },
	"falling": func(_ *rand.Rand, n, i int) (string, string) { return fmt.Sprint(999999 - n), fmt.Sprint(-i) },
	"scattered rows": func(r *rand.Rand, _, _ int) (string, string) {
		return fmt.Sprint(r.Uint32()), ""
	},
	"long prefixes": func(_ *rand.Rand, n, i int) (string, string) {
		return fmt.Sprint(n%3, strings.Repeat("/shared", 1+n%5), n*7919%1000), fmt.Sprintf("%02d", i)
	},
	"zeros and ones": func(r *rand.Rand, _, _ int) (string, string) {
		return strings.Repeat("\x00", 1+r.IntN(12)) + strings.Repeat("\xff", r.IntN(7)), fmt.Sprint(r.IntN(20))
	},
	"wide rows": func(r *rand.Rand, n, i int) (string, string) {
		return fmt.Sprint("row", n%2), fmt.Sprintf("%02d.%d", i, r.IntN(100))
	},
	"overwrites": func(r *rand.Rand, n, _ int) (string, string) { return fmt.Sprint("row", n%3), fmt.Sprint(r.IntN(4)) },
}

func TestAgainstASortedSlice(t *testing.T) {
	// The last round makes the tree three levels deep.
	rounds := []int{0, 30, 600}
	if testing.Short() {
		rounds[2] = 100
	}
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 0))
			var m Memstore
			var all []key
			var size int64
			n := 0
			for _, writes := range rounds {
				for ; n < writes; n++ {
					var cells cell.List
					seq := uint64(1 + n - n%7/6) // a write may come in two calls
					for i := range []int{1, 3, 10, 40}[random.IntN(4)] {
						row, qualifier := shape(random, n, i)
						value := fmt.Sprint(len(all))
						if len(all)%4000 == 0 {
							value += strings.Repeat(".", maxChunk/8)
						}
						c := newCell(row, qualifier, random.Int64N(2), value)
						cells, all = append(cells, c...), append(all, key{c, seq})
					}
					size += m.Insert(cells, seq)
				}
				if require.Equal(t, size, m.Size()); m.root != nil {
					checkNode(t, &m, m.root, nil, nil)
				}
				// Of equal keys in one write the last stays.
				sorted := slices.Clone(all)
				slices.Reverse(sorted)
				slices.SortStableFunc(sorted, compareKeys)
				sorted = slices.CompactFunc(sorted, func(a, b key) bool { return compareKeys(a, b) == 0 })
				for _, readPoint := range []uint64{math.MaxUint64, uint64(n / 2), 3} {
					checkReads(t, &m, sorted, ReadOptions{ReadPoint: readPoint, ZeroSeqsTo: uint64(n / 4)}, func() cell.Cell {
						row, qualifier := shape(random, random.IntN(n+9), random.IntN(10))
						return newCell(row[:len(row)-random.IntN(8)/7], qualifier, random.Int64N(2), "")
					})
				}
			}
		})
	}
}

func checkReads(t *testing.T, m *Memstore, sorted []key, o ReadOptions, somewhere func() cell.Cell) {
	var visible []key
	for _, k := range sorted {
		if k.seq > o.ReadPoint {
			continue
		} else if k.seq <= o.ZeroSeqsTo {
			k.seq = 0
		}
		visible = append(visible, k)
	}
	place := func(target cell.Cell) int {
		i, _ := slices.BinarySearchFunc(visible, target, func(k key, c cell.Cell) int { return cell.Compare(k.cell, c) })
		return i
	}
	var it Iterator
	requireRead := func(want []key, target cell.Cell, limit int) {
		got := readOn(t, &it, target, limit)
		require.True(t, slices.EqualFunc(want[:min(limit, len(want))], got[:min(limit, len(got))], func(a, b key) bool {
			return a.seq == b.seq && bytes.Equal(a.cell, b.cell)
		}), "from %v with %+v", target, o)
	}
	requireRowBefore := func(row []byte, end int) {
		var want []byte
		if end > 0 {
			want = visible[end-1].cell.Row()
		}
		got, err := it.RowBefore(row)
		require.NoError(t, err)
		require.Equal(t, want, got, "before %q with %+v", row, o)
	}
	it.Reset(m, o)
	requireRead(visible, cell.FirstOnRow(nil, nil), math.MaxInt)
	requireRowBefore(nil, len(visible))
	for range 30 {
		target := somewhere()
		from, to := place(cell.FirstOnRow(nil, target.Row())), place(cell.LastOnRow(nil, target.Row()))
		it.Reset(m, o)
		requireRead(visible[place(target):], target, 20)
		// From column to column, as a get does, and now and then to the same place again.
		for hop, next := 0, target; hop < 6 && place(next) < len(visible); hop++ {
			requireRead(visible[place(next):], next, 1)
			if c := visible[place(next)].cell; hop != 3 {
				next = cell.LastOnColumn(nil, c.Row(), c.Family(), c.Qualifier())
			}
		}
		m.Prefetch([][]byte{target.Row(), nil, {0xff}})
		requireRowBefore(target.Row(), from)
		it.Reset(m, ReadOptions{ReadPoint: o.ReadPoint, ZeroSeqsTo: o.ZeroSeqsTo, Row: target.Row()})
		requireRead(visible[place(target):to], target, 200)
	}
}

func TestASeekCopiesNoPileOfOldVersions(t *testing.T) {
	var m Memstore
	for n := range 3000 {
		m.Insert(cell.List(newCell("hot", fmt.Sprint(n%3), int64(n), "")), uint64(n+1))
	}
	var it Iterator
	it.Reset(&m, ReadOptions{ReadPoint: math.MaxUint64})
	target := cell.FirstOnRow(nil, []byte("hot"))
	for column := range 3 {
		run, _, err := it.Seek(target)
		require.NoError(t, err)
		newest := run.Cell(0)
		require.EqualValues(t, 2997+column, newest.Timestamp())
		require.True(t, run.MidColumn && run.Len() <= 3, "%d cells", run.Len())
		target = cell.LastOnColumn(nil, newest.Row(), newest.Family(), newest.Qualifier())
	}
}

// checkNode checks the heads under a node, between two rows or nil, and returns its height.
func checkNode(t *testing.T, m *Memstore, n *node, below, above []byte) (height int) {
	rows := [][]byte{below}
	for i, r := range n.refs[:n.count] {
		row := m.cell(r).Row()
		rows = append(rows, row)
		if n.heads[i] != n.head(row) || !bytes.HasPrefix(row, n.prefix) {
			t.Fatalf("row %q has head %x under the prefix %q", row, n.heads[i], n.prefix)
		}
		if n.children == nil && r&overOlder != 0 && i+1 < int(n.count) {
			require.Equal(t, m.cell(r).Column(), m.cell(n.refs[i+1]).Column())
		}
	}
	require.EqualValues(t, max(cell.CommonPrefix(below, above), len(n.prefix)), n.skip)
	for i, rows := 0, append(rows, above); n.children != nil && i <= int(n.count); i++ {
		height = checkNode(t, m, n.children[i], rows[i], rows[i+1])
	}
	return height + 1
}

func TestADeepTreeFindsEveryRow(t *testing.T) {
	const rows = 140_000
	for name, number := range map[string]func(int) int{
		"falling": func(i int) int { return rows - 1 - i },
		"outward": func(i int) int { return rows/2 + (i+1)/2*(1-i%2*2) },
	} {
		if testing.Short() && name != "falling" {
			continue
		}
		var m Memstore
		row := func(n int) string { return fmt.Sprintf("user%07d", 930_000+n) }
		for i := range rows {
			m.Insert(cell.List(newCell(row(number(i)), "", 1, "")), 1)
		}
		require.Equal(t, 4, checkNode(t, &m, m.root, nil, nil), name)
		var it Iterator
		for n := 0; n < rows; n += 97 {
			it.Reset(&m, ReadOptions{ReadPoint: 1})
			run, _, _ := it.Seek(cell.FirstOnRow(nil, []byte(row(n))))
			require.Equal(t, row(n), string(run.Row(0)), name)
		}
	}
}

func TestAnIteratorFindsItsPlaceAfterInserts(t *testing.T) {
	for inserts := range 2 * fanout {
		var m Memstore
		for n := range 8 {
			m.Insert(cell.List(newCell("r", fmt.Sprint(n%2), int64(n), "")), 1)
		}
		var it Iterator
		it.Reset(&m, ReadOptions{ReadPoint: 1})
		_, _, _ = it.Seek(cell.FirstOnRow(nil, []byte("r")))
		for n := range inserts {
			m.Insert(cell.List(newCell("r", fmt.Sprint(n%2), int64(100+n), "")), 2)
		}
		run, _, _ := it.Seek(cell.LastOnColumn(nil, []byte("r"), []byte("f"), []byte("0")))
		require.Equal(t, newCell("r", "1", 7, ""), run.Cell(0))
	}
}

func TestReadersKeepTheirReadPointBesideAWriter(t *testing.T) {
	const writes, width = 600, 5
	var m Memstore
	var applied atomic.Uint64
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() {
			var it Iterator
			for seq := uint64(0); seq < writes; runtime.Gosched() {
				seq = applied.Load()
				it.Reset(&m, ReadOptions{ReadPoint: seq})
				found := readOn(t, &it, cell.FirstOnRow(nil, nil), math.MaxInt)
				assert.Equal(t, int(seq)*width, len(found))
				assert.True(t, slices.IsSortedFunc(found, compareKeys))
			}
		})
	}
	for seq := uint64(1); seq <= writes; seq++ {
		var cells cell.List
		for i := range width {
			cells = append(cells, newCell(fmt.Sprint(seq*7919%400), fmt.Sprint(i), 1, "value")...)
		}
		m.Insert(cells, seq)
		if applied.Store(seq); seq%50 == 0 {
			runtime.Gosched()
		}
	}
	readers.Wait()
}

func TestNotesTagsAndFamilyMarkers(t *testing.T) {
	var m Memstore
	c := newCell("r", "", 1, "")
	m.Insert(cell.Append(slices.Clone(c), c.Row(), c.Family(), nil, 1, cell.DeleteColumn, nil), 1)
	require.False(t, m.HasTags() || m.HasFamilyMarkers())
	m.Insert(cell.AppendParts(nil, c.Key(), nil, cell.AppendTag(nil, 64, nil)), 2)
	require.True(t, m.HasTags() && !m.HasFamilyMarkers())
	m.Insert(cell.Append(nil, c.Row(), c.Family(), nil, 1, cell.DeleteFamilyVersion, nil), 3)
	require.True(t, m.HasFamilyMarkers())
}
