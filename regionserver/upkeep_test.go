package regionserver_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/region"
	"github.com/minkedb/minke/internal/rpcclient"
	"github.com/minkedb/minke/internal/scan"
	"github.com/minkedb/minke/regionserver"
)

var raw = client.Scan{Raw: true}

// withTombstones leaves 100 rows, and 100 markers in a second file.
func (g *rig) withTombstones() (compacted func() bool) {
	g.put(0, 200)
	g.flush()
	g.remove(0, 100)
	g.flush()
	require.Equal(g, 200, g.count(raw))
	return func() bool { return g.count(raw) == 100 }
}

// windowIn sets a window that opens so long from now, for an hour.
func (g *rig) windowIn(d time.Duration) {
	opens := g.now().Add(d).UTC()
	require.NoError(g, g.client.SetWindows(g.Context(), "", opens.Format("15:04-")+opens.Add(time.Hour).Format("15:04")))
}

func TestMinorCompactionKeepsFilesFew(t *testing.T) {
	g := newRig(t, nil, nil, nil)
	for i := range 12 {
		g.put(10*i, 10*i+20)
		g.flush()
	}
	g.eventually("a merge", func() bool { return g.region(0).Load().Files < 3 })
	require.Equal(t, 130, g.count(client.Scan{}))
}

func TestMajorCompactionComesWithItsPeriod(t *testing.T) {
	g := newRig(t, nil, nil, nil)
	compacted := g.withTombstones()
	g.never("before the period", compacted)
	g.ahead.Store(int64(11 * 24 * time.Hour))
	g.eventually("after the period", compacted)
}

func TestDueWorkWaitsForItsWindow(t *testing.T) {
	g := newRig(t, map[string]string{"hbase.hregion.majorcompaction": "1"}, nil, nil)
	g.windowIn(6 * time.Hour)
	compacted := g.withTombstones()
	g.put(200, 201)
	g.flush()
	g.eventually("a small merge", func() bool { return g.region(0).Load().Files == 1 })
	g.remove(200, 201)
	g.flush()
	g.never("markers were dropped outside the window", func() bool { return g.count(raw) < 201 })
	g.ahead.Store(int64(6*time.Hour + time.Minute))
	g.eventually("in the window", compacted)
}

func TestAskedCompactionIgnoresWindowsAndRewritesOneFile(t *testing.T) {
	g := newRig(t, nil, nil, nil)
	g.windowIn(6 * time.Hour)
	compacted := g.withTombstones()
	for range 2 {
		before := time.Now().UnixMilli()
		require.NoError(t, g.client.Compact(t.Context(), tableName, client.Compaction{Major: true}, nil))
		files := g.region(0).Store(0).Files
		require.Len(t, files, 1)
		require.GreaterOrEqual(t, files[0].Created, before)
		require.True(t, compacted())
		time.Sleep(2 * time.Millisecond)
	}
}

func TestSwitchStopsCompactions(t *testing.T) {
	g := newRig(t, map[string]string{"hbase.hregion.majorcompaction": "1"}, nil, nil)
	_, err := g.client.SwitchCompactions(t.Context(), false)
	require.NoError(t, err)
	compacted := g.withTombstones()
	require.ErrorContains(t, g.client.StartCompaction(t.Context(), tableName, client.Compaction{Major: true}), "switched off")
	g.never("while switched off", compacted)
	_, err = g.client.SwitchCompactions(t.Context(), true)
	require.NoError(t, err)
	g.eventually("once switched on", compacted)
}

func TestPausedMajorCompactionResumes(t *testing.T) {
	g := newRig(t, nil, map[string]string{"COMPACTION_ENABLED": "false"}, nil)
	g.put(0, 6000)
	g.flush()
	g.remove(500, 600)
	g.remove(5500, 5600)
	g.flush()
	r := g.region(0)
	size := r.Store(0).Size()
	var read int64
	rounds := 0
	for ; r.Store(0).MajorAt == 0; rounds++ {
		require.NoError(t, r.Compact(region.Compaction{Resume: true, Pace: func(bytes int64) error {
			read += bytes
			return scan.ErrPause
		}}))
		require.Equal(t, 5800, g.count(client.Scan{}))
		require.Equal(t, 5800, g.count(client.Scan{Reversed: true}))
		require.Less(t, rounds, 20)
	}
	require.Greater(t, rounds, 3)
	require.Less(t, read, size*5/4, "no round starts again from the first row")
	require.Equal(t, 5800, g.count(raw))
	require.Zero(t, r.Store(0).Reclaimable())
}

func TestExpiredFilesGoUnread(t *testing.T) {
	g := newRig(t, nil, nil, map[string]string{"TTL": "3600"})
	g.put(0, 100)
	g.flush()
	g.ahead.Store(int64(50 * time.Minute))
	g.put(100, 150)
	g.flush()
	younger := g.region(0).Store(0).Files[1:]
	g.ahead.Store(int64(70 * time.Minute))
	g.eventually("the old file goes", func() bool { return g.region(0).Load().Files == 1 })
	require.Equal(t, younger, g.region(0).Store(0).Files)
}

func TestTombstonesThatSlowScansAreSweptEvenOutsideWindows(t *testing.T) {
	g := newRig(t, nil, nil, nil)
	g.windowIn(6 * time.Hour)
	g.put(0, 7000)
	g.flush()
	g.remove(1000, 6000)
	g.remove(6900, 6901)
	for range 41 {
		for row, err := range g.client.Scan(t.Context(), tableName, client.Scan{Start: key(1000), Limit: 1}) {
			require.NoError(t, err)
			require.Equal(t, key(6000), row.Key)
		}
	}
	g.eventually("the sweep", func() bool { return g.count(raw) == 2000 })
	require.Equal(t, 1999, g.count(client.Scan{}))
	require.Zero(t, g.region(0).Store(0).MajorAt)
}

func TestRegionsSplitBySizeAndKeepPrefixesTogether(t *testing.T) {
	g := newRig(t, nil, map[string]string{
		"MAX_FILESIZE": "100000", "SPLIT_POLICY": "org.apache.hadoop.hbase.regionserver.KeyPrefixRegionSplitPolicy",
		"KeyPrefixRegionSplitPolicy.prefix_length": "7",
	}, nil)
	g.put(0, 2000)
	g.flush()
	g.eventually("splits", func() bool { return len(g.regions()) >= 4 })
	for _, r := range g.regions()[1:] {
		require.Len(t, r.Start, 7)
	}
	require.Equal(t, 2000, g.count(client.Scan{}))
}

func TestRegionsSplitByLoad(t *testing.T) {
	g := newRig(t, nil, map[string]string{"minke.split.load.requests": "50", "minke.split.load.seconds": "1"}, nil)
	g.put(0, 2000)
	g.eventually("a split", func() bool {
		g.put(1800, 2000)
		return len(g.regions()) > 1
	})
	cut := string(g.regions()[1].Start)
	require.True(t, string(key(1800)) < cut && cut < string(key(2000)), cut)
}

func TestMemstoresStayWithinTheirLimit(t *testing.T) {
	g := newRig(t, map[string]string{"minke.memory": "16m"}, nil, nil)
	const limit, batch = 16 << 20 * 4 / 10, 200 * 2000
	for i := range 60 {
		g.each(200*i, 200*i+200, func(row []byte) client.Operation {
			return client.Put{Row: row, Values: []client.Value{{Family: family, Value: make([]byte, 1900)}}}
		})
		require.Less(t, g.region(0).MemstoreSize(), int64(limit+2*batch))
	}
	require.Equal(t, 12000, g.count(client.Scan{}))
}

func TestFailedCompactionIsReportedWithItsCause(t *testing.T) {
	g := newRig(t, nil, nil, nil)
	compacted := g.withTombstones()
	how := client.Compaction{Major: true, Family: "f"}
	g.full.Store(true)
	err := g.client.Compact(t.Context(), tableName, how, nil)
	require.ErrorIs(t, err, client.ErrNotCompacted)
	require.ErrorContains(t, err, "no space left")
	g.full.Store(false)
	require.NoError(t, g.client.Compact(t.Context(), tableName, how, nil))
	require.True(t, compacted())
}

func TestRewriteStopsAtItsMaxOutput(t *testing.T) {
	g := newRig(t, nil, map[string]string{"COMPACTION_ENABLED": "false"}, nil)
	g.put(0, 2000)
	g.flush()
	require.NoError(t, g.region(0).Compact(region.Compaction{Rows: cluster.RowRange{Start: key(100)}, MaxOutput: 10_000}))
	require.InDelta(t, 10_000/137, g.region(0).Store(0).Files[1].Cells, 10)
	require.Equal(t, 2000, g.count(client.Scan{}))
}

func TestCompactionKeepsCachedRowsCached(t *testing.T) {
	g := newRig(t, nil, nil, nil)
	g.put(0, 2000)
	g.flush()
	require.Equal(t, 500, g.count(client.Scan{Stop: key(500)}))
	require.NoError(t, g.region(0).Compact(region.Compaction{Family: 0}))
	kept := g.region(0).EvictBlocks()
	require.Equal(t, 500, g.count(client.Scan{Stop: key(500)}))
	require.InDelta(t, g.region(0).EvictBlocks(), kept, 3)
	require.Greater(t, kept, 50)
}

func TestMajorCompactionOfAMergedRegionStartsAtItsFirstRow(t *testing.T) {
	g := newRig(t, nil, map[string]string{"COMPACTION_ENABLED": "false"}, nil)
	require.NoError(t, g.client.Split(t.Context(), tableName, key(100)))
	g.put(0, 200)
	g.flush()
	require.NoError(t, g.region(1).Compact(region.Compaction{Family: 0}))
	g.remove(50, 150)
	require.NoError(t, g.Master.MergeRegions([]string{g.regions()[0].Encoded(), g.regions()[1].Encoded()}, false))
	require.NoError(t, g.region(0).Compact(region.Compaction{Resume: true}))
	require.Equal(t, 100, g.count(raw))
}

func TestCancelHoldsBackWhatIsDue(t *testing.T) {
	g := newRig(t, nil, nil, nil)
	compacted := g.withTombstones()
	_, err := g.client.CancelCompactions(t.Context(), tableName)
	require.NoError(t, err)
	g.ahead.Store(int64(11 * 24 * time.Hour))
	g.never("after a cancel", compacted)
}

func TestNoncesTakeTheirMemoryFromTheCache(t *testing.T) {
	const cacheSize = 1 << 20
	f := newFleet(t)
	s := f.start(func(o *regionserver.Options) { o.CacheSize = cacheSize })
	r := f.create(s)[0]
	f.put(0, 2000, 1000)
	require.NoError(t, s.Flush(r.Encoded()))
	get := f.getter(r)
	for i := range 2000 {
		require.NoError(t, get(key(i)))
	}
	cached := func() int64 {
		report, err := s.Report(&pb.ReportRequest{})
		require.NoError(t, err)
		return report.Figures.GetCacheSize()
	}
	require.Greater(t, cached(), int64(cacheSize*3/4))

	// Each column adds 16 bytes to what its increment remembers.
	columns := &pb.MutationProto_ColumnValue{Family: family}
	for i := range 1000 {
		columns.QualifierValue = append(columns.QualifierValue, &pb.MutationProto_ColumnValue_QualifierValue{Qualifier: key(i), Value: []byte{7: 1}})
	}
	conn := f.dial(s.Name(), rpcclient.ClientService)
	for nonce := range uint64(40) {
		_, err := conn.Call(t.Context(), "Mutate", &pb.MutateRequest{
			Region: pb.FromRegionName(r.Info.Name()), NonceGroup: new(uint64(1)),
			Mutation: &pb.MutationProto{
				Row: []byte("counters"), MutateType: pb.MutationProto_INCREMENT.Enum(), Nonce: new(nonce + 1), ColumnValue: []*pb.MutationProto_ColumnValue{columns},
			},
		}, &pb.MutateResponse{}, nil)
		require.NoError(t, err)
	}
	f.eventually("the cache's giving way", func() bool { return cached() <= cacheSize/2 })
}
