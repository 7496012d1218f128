package cell

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func fillRun(r *Run, cells []Cell, seq func(i int) uint64) {
	r.Reset()
	for i, c := range cells {
		r.Data = append(r.Data, c...)
		r.Add(seq(i))
	}
	r.Seal()
}

func noSeq(int) uint64 { return 0 }

func TestRunSearchesAsASliceDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var reused Run
	for range 300 {
		prefix := strings.Repeat("p", random.IntN(12))
		cells := make([]Cell, 1+random.IntN([]int{3, 100}[random.IntN(2)]))
		for i := range cells {
			cells[i] = randomCell(random, prefix)
		}
		slices.SortFunc(cells, Compare)
		firstSeq := random.IntN(2 * len(cells))
		seq := func(i int) uint64 { return uint64(max(0, i-firstSeq)) }
		fillRun(&reused, cells, seq)
		run := reused.Share()
		clear(reused.Data)
		require.True(t, run.Sorted() && run.Shared)

		var rows [][]byte
		for i, c := range cells {
			if i == 0 || !bytes.Equal(c.Row(), cells[i-1].Row()) {
				rows = append(rows, c.Row())
			}
			require.True(t, bytes.Equal(c, run.Cell(i)) && seq(i) == run.Seq(i) && len(rows)-1 == run.RowOf(i))
		}
		require.Equal(t, []int{len(cells), len(rows)}, []int{run.Len(), run.RowCount()})
		for range 40 {
			key := randomCell(random, []string{prefix, prefix, prefix[:len(prefix)/2], "a", "z" + prefix}[random.IntN(5)])
			for _, key := range []Cell{key, FirstOnRow(nil, key.Row()), LastOnRow(nil, key.Row()), cells[random.IntN(len(cells))]} {
				wantCell, _ := slices.BinarySearchFunc(cells, key, Compare)
				wantRow, wantFound := slices.BinarySearchFunc(rows, key.Row(), bytes.Compare)
				if row, found := run.SearchRow(key.Row()); row != wantRow || found != wantFound || run.Search(key) != wantCell {
					t.Fatalf("%v is not found in its place among %v", key, cells)
				}
			}
		}
	}
}

func TestRunKnowsWhatItHolds(t *testing.T) {
	first := build("r", "f", "a", 5, Put, "")
	var run Run
	for _, c := range []struct {
		second        Cell
		plain, sorted bool
	}{
		{build("r", "f", "b", 9, Put, ""), true, true},
		{build("s", "f", "a", 9, Put, ""), true, true},
		{build("q", "f", "a", 9, Put, ""), true, false},
		{build("r", "f", "a", 9, Put, ""), false, false},
		{build("s", "f", "a", 9, Delete, ""), false, true},
		{AppendParts(nil, build("s", "f", "a", 9, Put, "").Key(), nil, ttlTag(1)), false, true},
	} {
		fillRun(&run, []Cell{first, c.second}, noSeq)
		require.Equal(t, []any{c.plain, c.sorted, int64(5), int64(9)}, []any{run.Plain, run.Sorted(), run.MinTime, run.MaxTime}, "%v", c.second)
		require.Empty(t, run.Seqs)
	}
}

func TestHeadAndCommonPrefix(t *testing.T) {
	text := []byte("abcdefghijklmnopqrst")
	for size := range len(text) {
		for skip := range len(text) {
			require.Equal(t, be.Uint64(slices.Concat(text[min(skip, size):size], make([]byte, 8))), Head(text[:size], skip))
			require.Equal(t, min(size, skip), CommonPrefix(text[:size], slices.Concat(text[:skip], []byte("--------"))))
		}
	}
}

func TestRopeIsItsBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var rope Rope
	var want []byte
	lengths := []int{0}
	for step := range 2000 {
		piece := bytes.Repeat([]byte{byte(step)}, []int{0, 1, 50, minLink - 1, minLink, 2 * minLink}[random.IntN(6)])
		switch roll := random.IntN(20); {
		case roll < 5:
			rope.Data, want = append(rope.Data, piece...), append(want, piece...)
		case roll < 15:
			rope.Link(piece)
			want = append(want, piece...)
		case roll < 18:
			lengths = lengths[:1+random.IntN(len(lengths))]
			want = want[:lengths[len(lengths)-1]]
			rope.Truncate(len(want))
		case roll < 19:
			require.True(t, bytes.Equal(want, rope.Flatten()))
		default:
			rope.Reset()
			want, lengths = want[:0], lengths[:1]
		}
		lengths = append(lengths, len(want))
		require.Equal(t, len(want), rope.Len())
		require.True(t, bytes.Equal(want, slices.Concat(slices.Collect(rope.Pieces)...)), "step %d", step)
	}
}

func TestRopeDoesNotCopyLongLinks(t *testing.T) {
	var rope Rope
	long := make([]byte, minLink)
	rope.Link(long)
	require.Same(t, &long[0], &slices.Collect(rope.Pieces)[0][0])
}
