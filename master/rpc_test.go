package master_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/minketest"
)

const rowCount = 200

var family = []byte("f")

func key(i int) []byte { return fmt.Appendf(nil, "%03d", i) }

// filled returns a client of a real server whose table t has rowCount rows, unflushed.
func filled(t *testing.T) *client.Client {
	t.Parallel()
	c, err := client.Connect(t.Context(), client.Config{Registry: []string{minketest.Start(t).Address}})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	table := client.Table{Name: "t", Families: []client.Family{{Name: "f", Attributes: map[string]string{"BLOCKSIZE": "1024"}}}}
	require.NoError(t, c.CreateTable(t.Context(), table))
	var puts []client.Operation
	for i := range rowCount {
		puts = append(puts, client.Put{Row: key(i), Values: []client.Value{{Family: family, Value: make([]byte, 100)}}})
	}
	_, err = c.Batch(t.Context(), "t", puts...)
	require.NoError(t, err)
	return c
}

// survey returns the table's keys, and the sum of its counters.
func survey(ctx context.Context, c *client.Client) (keys []string, sum uint64, err error) {
	for row, err := range c.Scan(ctx, "t", client.Scan{Caching: 20}) {
		if err != nil {
			return nil, 0, err
		}
		if keys = append(keys, string(row.Key)); row.Value("f", "n") != nil {
			sum += binary.BigEndian.Uint64(row.Value("f", "n"))
		}
	}
	return keys, sum, nil
}

func TestClientsNoticeNoSplitOrMerge(t *testing.T) {
	c, ctx := filled(t), t.Context()
	busy, stop := context.WithCancel(ctx)
	defer stop()
	var clients errgroup.Group
	var counted uint64
	clients.Go(func() error {
		for ; busy.Err() == nil; counted++ {
			one := client.Increment{Row: key(int(counted * 7 % rowCount)), Amounts: []client.Amount{{Family: family, Qualifier: []byte("n"), By: 1}}}
			if _, err := c.Increment(ctx, "t", one); err != nil {
				return err
			}
		}
		return nil
	})
	clients.Go(func() error {
		for busy.Err() == nil {
			if keys, _, err := survey(ctx, c); err != nil || len(keys) != rowCount {
				return fmt.Errorf("a scan gave %d rows: %w", len(keys), err)
			}
		}
		return nil
	})
	random, want := rand.New(rand.NewPCG(1, 1)), 1
	for _, row := range random.Perm(rowCount - 1)[:12] {
		require.NoError(t, c.Split(ctx, "t", key(row+1)))
		want++
		regions, err := c.Regions(ctx, "t")
		require.NoError(t, err)
		require.Len(t, regions, want)
		if want > 3 {
			first := random.IntN(want - 2)
			require.NoError(t, c.Merge(ctx, regions[first:first+3]...))
			want -= 2
		}
	}
	stop()
	require.NoError(t, clients.Wait())
	_, sum, err := survey(ctx, c)
	require.NoError(t, err)
	require.Equal(t, counted, sum)
}

func TestDroppedRowsStayDropped(t *testing.T) {
	c, ctx := filled(t), t.Context()
	_, err := c.SplitAll(ctx, "t", nil)
	require.NoError(t, err)
	preview, err := c.PreviewDropRange(ctx, "t", key(10), key(rowCount-10))
	require.NoError(t, err)
	require.Len(t, preview, 2)
	require.InEpsilon(t, (rowCount-20)*130, preview[0].DroppedBytes+preview[1].DroppedBytes, 0.3)
	require.Zero(t, preview[0].FreedBytes)

	_, err = c.DropRange(ctx, "t", key(1), key(rowCount-1))
	require.NoError(t, err)
	// No marker is left to mask a write with an old timestamp.
	require.NoError(t, c.Put(ctx, "t", client.Put{Row: key(50), Values: []client.Value{{Family: family, Timestamp: new(int64(1))}}}))
	for _, next := range []func() error{
		func() error { return c.FlushTable(ctx, "t") },
		func() error { return c.Merge(ctx, preview[0].Region, preview[1].Region) },
		func() error { return c.Compact(ctx, "t", client.Compaction{Major: true}, nil) },
	} {
		require.NoError(t, next())
		keys, _, err := survey(ctx, c)
		require.NoError(t, err)
		require.Equal(t, []string{"000", "050", "199"}, keys)
	}
}
