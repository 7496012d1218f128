package client_test

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/minketest"
)

// numbered returns a client whose table t has three regions, and f:n and f:name in each row.
func numbered(t testing.TB, rows int) *client.Client {
	c, err := client.Connect(t.Context(), client.Config{Registry: []string{minketest.Start(t).Address}})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	require.NoError(t, c.CreateTable(t.Context(), client.Table{Name: "t", Families: []client.Family{{Name: "f"}}}, []byte("2"), []byte("5")))
	var puts []client.Operation
	for i := range rows {
		puts = append(puts, client.Put{Row: fmt.Append(nil, i), Values: []client.Value{
			{Family: []byte("f"), Qualifier: []byte("n"), Value: binary.BigEndian.AppendUint64(nil, uint64(i-7))},
			{Family: []byte("f"), Qualifier: []byte("name"), Value: fmt.Append(nil, i%(rows/2))},
		}})
	}
	_, err = c.Batch(t.Context(), "t", puts...)
	require.NoError(t, err)
	return c
}

func TestSummarizeJoinsTheRegions(t *testing.T) {
	const rows = 30_000
	c := numbered(t, rows)
	for range 2 {
		got, err := c.Summarize(t.Context(), "t", client.Scan{},
			client.Measure{Family: []byte("f"), Qualifier: []byte("n"), Type: "bigint"},
			client.Measure{Family: []byte("f"), Qualifier: []byte("name"), Distinct: true})
		require.NoError(t, err)
		require.Equal(t, client.Summary{Values: rows, Sum: fmt.Sprint(rows*(rows-1)/2 - 7*rows), Min: "-7", Max: fmt.Sprint(rows - 8)}, got[0])
		require.InEpsilon(t, rows/2, got[1].Distinct, 0.03)
		require.NoError(t, c.FlushTable(t.Context(), "t"))
	}
}

func TestSummarizeTakesOnlyWhatTheScanWouldReturn(t *testing.T) {
	c := numbered(t, 10)
	f := []byte("f")
	summarize := func(q client.Query) ([]client.Summary, error) {
		return c.Summarize(t.Context(), "t", client.Scan{Query: q}, client.Measure{Family: f, Qualifier: []byte("name")})
	}
	_, err := summarize(client.Query{Columns: []client.Column{{Family: f, Qualifier: []byte("n")}}})
	require.ErrorContains(t, err, "f:name is not among")
	for _, test := range []struct {
		query client.Query
		want  int64
	}{
		{client.Query{Columns: []client.Column{{Family: f}}}, 10},
		{client.Query{Columns: []client.Column{{Family: f, Qualifier: []byte("name")}}}, 10},
		{client.Query{StoreLimit: 1}, 0},
		{client.Query{StoreOffset: 1}, 10},
	} {
		got, err := summarize(test.query)
		require.NoError(t, err)
		require.Equal(t, test.want, got[0].Values, "%+v", test.query)
	}
}

func TestCountStopsAtItsLimit(t *testing.T) {
	c := numbered(t, 100)
	requireCount := func(want int64, scan client.Scan) {
		t.Helper()
		got, err := c.Count(t.Context(), "t", scan)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	requireCount(100, client.Scan{Limit: 1 << 30})
	requireCount(100, client.Scan{Limit: 500, Raw: true})
	requireCount(60, client.Scan{Limit: 60, Reversed: true, Query: client.Query{StoreOffset: 1}})
	requireCount(0, client.Scan{Limit: 60, Query: client.Query{StoreOffset: 2}})
	requireCount(11, client.Scan{Limit: 60, MaxResultSize: 1, Query: client.Query{Filter: "PrefixFilter('3')"}})
	regions, err := c.Regions(t.Context(), "t")
	require.NoError(t, err)
	require.NoError(t, c.Unassign(t.Context(), regions[2].Encoded))
	requireCount(20, client.Scan{Limit: 20})
}

func BenchmarkSummarize(b *testing.B) {
	const rows = 100_000
	c := numbered(b, rows)
	require.NoError(b, c.FlushTable(b.Context(), "t"))
	for b.Loop() {
		_, err := c.Summarize(b.Context(), "t", client.Scan{}, client.Measure{Family: []byte("f"), Qualifier: []byte("n"), Type: "bigint"})
		require.NoError(b, err)
	}
}
