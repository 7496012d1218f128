package cluster

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// Bounds and rows are drawn from these, so that a set of rows is a set of bits.
var keys = [][]byte{{}, {0}, {0, 0}, {0, 1}, {1}, {1, 0}, {2}, {0xFF}, {0xFF, 0xFF}}

func bitsOf(rows ...RowRange) (bits uint) {
	for _, r := range rows {
		for i, key := range keys {
			if bytes.Compare(r.Start, key) <= 0 && (len(r.End) == 0 || bytes.Compare(key, r.End) < 0) {
				bits |= 1 << i
			}
		}
	}
	return bits
}

// listOf returns the one list of ranges that do not touch for a set of bits.
func listOf(bits uint) (rows []RowRange) {
	for i, key := range keys {
		in, wasIn := bits>>i&1 == 1, bits<<1>>i&1 == 1
		if in && !wasIn {
			rows = append(rows, RowRange{Start: key})
		} else if wasIn && !in {
			rows[len(rows)-1].End = key
		}
	}
	return rows
}

func TestRowArithmeticIsThatOfSets(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	requireRows := func(want uint, got []RowRange) {
		t.Helper()
		require.Len(t, got, len(listOf(want)))
		for i, r := range listOf(want) {
			require.True(t, r.Equal(got[i]), "%v is not %v", got, listOf(want))
		}
	}
	for range 5000 {
		x, y := random.UintN(1<<len(keys)), random.UintN(1<<len(keys))&random.UintN(1<<len(keys))
		a, b := listOf(x), listOf(y)
		r := RowRange{keys[random.IntN(len(keys))], keys[random.IntN(len(keys))]}
		require.Equal(t, bitsOf(r) == 0, r.Empty())
		require.Equal(t, x&y != 0, Overlap(a, b))
		requireRows(x|y, Union(a, b))
		requireRows(x&bitsOf(r), Within(a, r))
		if !r.Empty() {
			requireRows(x&^bitsOf(r), Without(a, r))
		}
		require.Equal(t, listOf(x), a, "an argument was changed")
	}
}
