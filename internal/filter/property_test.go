package filter_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/filter"
	"github.com/minkedb/minke/internal/filter/filtertest"
)

func random(seed uint64) filtertest.Random {
	return filtertest.Random{Rand: rand.New(rand.NewPCG(seed, 0)), Letters: []string{"abc", "\x00\x01\x7F\xFF"}[seed%2]}
}

func TestSeekingChangesNothing(t *testing.T) {
	var spared int
	for seed := range uint64(4000) {
		r := random(seed)
		r.Forgetful = true
		data, spec, reversed := r.Cells(60), r.Filter(3), r.IntN(2) == 0
		want := filtertest.Scan{Reversed: reversed}.Run(filter.WithoutRowHints(build(t, spec, reversed)), data)
		got := scan(t, spec, reversed, data)
		require.Equal(t, want.Cells, got.Cells, "seed %d", seed)
		if got.Shown < want.Shown {
			spared++
		}
	}
	require.Greater(t, spared, 500)
}

// A filter that counts cells can tell a Hint from stepping, in HBase too. But no
// filter may be able to tell that the scanner uses RowHint and Gate.
func TestRowHintsAndGatesChangeNothing(t *testing.T) {
	var spared int
	for seed := range uint64(8000) {
		r := random(seed)
		data, spec, reversed := r.Cells(60), r.Filter(1+r.IntN(3)), r.IntN(2) == 0
		want := filtertest.Scan{Reversed: reversed, Seeks: true}.Run(filter.WithoutRowHints(build(t, spec, reversed)), data)
		got := scan(t, spec, reversed, data)
		require.Equal(t, want.Cells, got.Cells, "seed %d", seed)
		if got.Rows < want.Rows {
			spared++
		}
	}
	require.Greater(t, spared, 300)
}
