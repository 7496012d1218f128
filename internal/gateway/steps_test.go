package gateway

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/minketest"
)

func TestAMultigetHoldsOneReplyAtATime(t *testing.T) {
	server := minketest.Start(t, "hbase.server.scanner.max.result.size=25000")
	c, err := client.Connect(t.Context(), client.Config{ZooKeeper: []string{server.ZooKeeper}})
	require.NoError(t, err)
	defer c.Close()
	require.NoError(t, c.CreateTable(t.Context(), client.Table{Name: "t", Families: []client.Family{{Name: "f"}}}, []byte("1")))
	var reads []client.Operation
	var want, got []string
	for i := range 20 {
		row := fmt.Appendf(nil, "%d-%d", i%2, i) // the two regions take turns
		require.NoError(t, c.Put(t.Context(), "t", client.Put{Row: row, Values: []client.Value{{Family: []byte("f"), Value: make([]byte, 10_000)}}}))
		reads, want = append(reads, client.Get{Row: row}), append(want, string(row))
	}
	some, err := c.ReadSome(t.Context(), "t", reads...)
	require.NoError(t, err)
	require.Contains(t, []int{1, 2, 3}, len(some))

	read := func(i int) (client.Operation, error) { return reads[i], nil }
	require.NoError(t, Multiget{Table: "t", Count: len(reads), AtOnce: 16}.Run(t.Context(), c, read, func(r client.Result) error {
		got = append(got, string(r.Row.Key))
		return nil
	}))
	require.Equal(t, want, got)
}
