package regionserver_test

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpcclient"
	"github.com/minkedb/minke/regionserver"
)

func cramped(o *regionserver.Options) { o.MemstoreLimit, o.LogFileSize = 512<<10, 128<<10 }

func (f *fleet) logDir(m *member) string { return path.Join(f.root, cluster.LogDir(m.Name())) }

func (f *fleet) logFiles(m *member) int {
	names, err := f.fs.List(f.logDir(m))
	require.NoError(f, err)
	return len(names)
}

func TestServerGoesOnWithoutAMaster(t *testing.T) {
	const rows = 4000
	for _, lossy := range []bool{false, true} {
		t.Run(fmt.Sprint("lossy=", lossy), func(t *testing.T) {
			f := newFleet(t)
			s := f.start(cramped)
			r := f.create(s, key(rows/2))[0]
			f.lossy.Store(lossy)
			f.absent.Store(true)
			f.put(0, rows, 1000)
			_, err := f.dial(s.Name(), rpcclient.AdminService).Call(t.Context(), "CompactRegion",
				&pb.CompactRegionRequest{Region: pb.FromRegionName(r.Info.Name()), Major: new(true)}, &pb.CompactRegionResponse{}, nil)
			require.NoError(t, err)
			require.ErrorIs(t, s.Flush(r.Encoded()), errNoMaster)
			require.ErrorIs(t, s.Close(r.Encoded(), r.Epoch), errNoMaster)
			require.ErrorIs(t, s.Suspend(r.Encoded(), r.Epoch), errNoMaster)
			f.put(0, 1, 1)
			f.expectRows(rows)
			kept := f.logFiles(s)

			f.absent.Store(false)
			f.eventually("the log is trimmed", func() bool { return f.logFiles(s) < kept/2 })
			f.eventually("the compaction", func() bool { return f.assignment(r).Stores["f"].MajorCompactedAt > 0 })
			for _, r := range f.regions() {
				require.NoError(t, s.Close(r.Encoded(), r.Epoch))
			}
			f.reopen(f.start())
			f.expectRows(rows)
			require.Equal(t, 1, strings.Count(f.log.String(), "\n"), f.log.String())
			require.Contains(t, f.log.String(), "level=INFO")
		})
	}
}

func TestLogIsKeptForUncommittedFlushes(t *testing.T) {
	f := newFleet(t)
	s, next := f.start(cramped), f.start()
	r := f.create(s)[0]
	f.absent.Store(true)
	f.put(0, 2000, 1000)
	s.stop()
	f.absent.Store(false)
	require.NoError(t, next.Recover(s.Name(), f.condemn(r)))
	f.reopen(next)
	f.expectRows(2000)
}

func TestServerDeclaredDeadStopsServingAndKeepsItsLog(t *testing.T) {
	f := newFleet(t)
	s, next := f.start(cramped), f.start()
	regions := f.create(s, key(10))
	f.put(0, 10, 1)
	lost, old := regions[0], f.assignment(regions[0])
	work := f.condemn(lost)
	require.ErrorIs(t, s.Flush(lost.Encoded()), cluster.ErrStale)
	require.ErrorContains(t, <-s.failed, "declared dead")
	require.ErrorIs(t, f.getter(lost)(key(0)), exception.NotServingRegion)
	require.ErrorIs(t, s.Open(old), cluster.ErrStale)
	require.ErrorIs(t, s.Close(lost.Encoded(), lost.Epoch), cluster.ErrStale)

	f.put(10, 2000, 1000)
	require.NoError(t, s.Close(regions[1].Encoded(), regions[1].Epoch))
	s.stop()
	require.NoError(t, next.Recover(s.Name(), work))
	f.reopen(next)
	f.expectRows(2000)
}
