package client_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/minketest"
)

func (f fixture) starts() string {
	regions, err := f.Regions(f.ctx, f.table)
	require.NoError(f.t, err)
	var starts []string
	for _, r := range regions {
		starts = append(starts, string(r.Start))
	}
	return fmt.Sprintf("%q", starts)
}

func TestAScanGoesOnThroughSplitsAndMerges(t *testing.T) {
	f := newFixture(t)
	f.fill()
	for _, reversed := range []bool{false, true} {
		scan := client.Scan{Caching: 1, Reversed: reversed}
		require.Equal(t, f.scan(scan, nil), f.scan(scan, func(n int) {
			if n%2 == 0 {
				require.NoError(t, f.Split(f.ctx, f.table, b("e")))
				return
			}
			regions, err := f.Regions(f.ctx, f.table)
			require.NoError(t, err)
			require.NoError(t, f.Merge(f.ctx, regions...))
		}))
	}
	require.Equal(t, `["" "e"]`, f.starts())
}

func TestARegionIsNotTakenForItsSuccessor(t *testing.T) {
	f := newFixture(t)
	f.fill()
	before, err := f.Regions(f.ctx, f.table)
	require.NoError(t, err)
	require.NoError(t, f.Merge(f.ctx, before[0], before[1]))
	after, err := f.Regions(f.ctx, f.table)
	require.NoError(t, err)
	_, err = f.SplitRegion(f.ctx, after[0])
	require.NotErrorIs(t, err, client.ErrRegionGone)
	_, err = f.SplitRegion(f.ctx, before[0])
	require.ErrorIs(t, err, client.ErrRegionGone)
}

func TestCompactWaitsForEveryRegion(t *testing.T) {
	f := newFixture(t)
	for range 2 {
		f.fill()
		require.NoError(t, f.FlushTable(f.ctx, f.table))
	}
	require.NoError(t, f.StartCompaction(f.ctx, f.table, client.Compaction{Major: true}))
	require.NoError(t, f.Split(f.ctx, f.table, b("d")))
	var last string
	require.NoError(t, f.Compact(f.ctx, f.table, client.Compaction{Major: true}, func(done float64, total int) { last = fmt.Sprint(done, total) }))
	require.Equal(t, "4 4", last)
	loads, err := f.RegionLoads(f.ctx, f.table)
	require.NoError(t, err)
	for _, load := range loads {
		require.Equal(t, 2, load.Files, "one for each family")
		require.NotZero(t, load.MajorCompactedAt)
	}
}

func TestDropRange(t *testing.T) {
	f := newFixture(t)
	f.fill()
	all := f.scan(client.Scan{}, nil)
	_, err := f.DropRange(f.ctx, f.table, nil, client.PrefixEnd(nil))
	require.ErrorContains(t, err, "needs a start or a stop")
	drops, err := f.PreviewDropRange(f.ctx, f.table, b("b"), b("f"))
	require.NoError(t, err)
	require.Len(t, drops, 2)
	require.Equal(t, all, f.scan(client.Scan{}, nil))
	_, err = f.DropRange(f.ctx, f.table, b("b"), b("g"))
	require.NoError(t, err)
	require.Equal(t, "a123 g123 h123", f.scan(client.Scan{Raw: true}, nil))
}

func TestACancelledCompactionIsNotReportedAsDone(t *testing.T) {
	t.Parallel()
	const bound = "hbase.hstore.compaction.throughput."
	server := minketest.Start(t, bound+"lower.bound=200000", bound+"higher.bound=200000")
	c, ctx := connect(t, client.Config{ZooKeeper: []string{server.ZooKeeper}}), t.Context()
	require.NoError(t, c.CreateTable(ctx, client.Table{Name: "t", Families: []client.Family{{Name: "f"}}}))
	for i := range 40 {
		require.NoError(t, c.Put(ctx, "t", client.Put{Row: fmt.Append(nil, i), Values: []client.Value{{Family: b("f"), Value: make([]byte, 100<<10)}}}))
	}
	require.NoError(t, c.FlushTable(ctx, "t"))
	cancelled := 0
	err := c.Compact(ctx, "t", client.Compaction{Major: true}, func(float64, int) {
		if cancelled == 0 {
			var err error
			cancelled, err = c.CancelCompactions(ctx, "t")
			require.NoError(t, err)
		}
	})
	require.ErrorIs(t, err, client.ErrNotCompacted)
	require.Equal(t, 1, cancelled)
}
