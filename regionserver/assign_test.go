package regionserver_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/meta"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpcclient"
	"github.com/minkedb/minke/internal/schema"
)

func (m *member) servedEpoch(name string) uint64 {
	if r, err := m.Find([]byte(name)); err == nil {
		return r.Epoch()
	}
	return 0
}

func TestLateCallsLeaveAHigherEpochAlone(t *testing.T) {
	f := newFleet(t)
	s, other := f.start(), f.start()
	first := f.create(s)[0]
	name, old := first.Encoded(), f.assignment(first)
	require.NoError(t, s.Open(old))
	f.put(0, 10, 1)
	require.NoError(t, s.Suspend(name, first.Epoch))
	require.ErrorIs(t, s.Open(old), cluster.ErrEnded)

	second := f.reassign(first, s)
	require.NoError(t, s.Open(f.assignment(second)))
	require.ErrorIs(t, s.Open(old), cluster.ErrEnded)
	require.NoError(t, errors.Join(s.Close(name, first.Epoch), s.Suspend(name, first.Epoch), s.Prepare(old), s.Moved(name, other.Name(), second.Epoch)))
	require.NoError(t, f.getter(second)(key(0)))

	require.NoError(t, other.Close(name, second.Epoch))
	require.ErrorIs(t, other.Open(f.assignment(second)), cluster.ErrEnded, "it was never opened there")
	f.expectRows(10)

	s.stop()
	require.ErrorIs(t, s.Close(name, second.Epoch), exception.RegionServerStopped, "it could not say that all is flushed")
}

func TestCallsInAnyOrderLeaveTheLastEpochServed(t *testing.T) {
	f := newFleet(t)
	s, random := f.start(), rand.New(rand.NewPCG(2, 2))
	for id := range int64(50) {
		const last = 5
		info := schema.Region{Table: f.table.Name, Start: key(int(id)), End: key(int(id) + 1), ID: id}
		var calls []func() error
		for epoch := uint64(1); epoch <= last; epoch++ {
			calls = append(calls, func() error {
				err := s.Open(cluster.Assignment{Region: info, Table: f.table, Epoch: epoch})
				if epoch < last && errors.Is(err, cluster.ErrEnded) {
					return nil
				}
				return err
			})
			if end := []func(string, uint64) error{s.Close, s.Suspend}[random.IntN(2)]; epoch < last {
				calls = append(calls, func() error { return end(info.Encoded(), epoch) })
			}
		}
		calls = slices.Repeat(calls, 2)
		random.Shuffle(len(calls), func(i, j int) { calls[i], calls[j] = calls[j], calls[i] })
		var group errgroup.Group
		for _, call := range calls {
			group.Go(call)
		}
		require.NoError(t, group.Wait())
		require.EqualValues(t, last, s.servedEpoch(info.Encoded()))
	}
}

func TestServerStandsInForMeta(t *testing.T) {
	f := newFleet(t)
	s := f.start()
	f.create(s)
	past := f.catalog.State()
	f.split(f.regions()[0], key(5))
	regionsSeenBy := func(name cluster.ServerName) (int, error) {
		var response pb.ScanResponse
		_, err := f.dial(name, rpcclient.ClientService).Call(t.Context(), "Scan", &pb.ScanRequest{
			Region: pb.FromRegionName("hbase:meta,,1"), Scan: &pb.Scan{StartRow: []byte("t,,")}, NumberOfRows: new(uint32(9)),
		}, &response, nil)
		return len(response.Results), err
	}
	for want, state := range []func() *catalog.State{func() *catalog.State { return past }, f.catalog.State} {
		s.SetSystem(meta.Tables(state, s.Name()))
		got, err := regionsSeenBy(s.Name())
		require.NoError(t, err)
		require.Equal(t, want+1, got)
	}
	s.SetSystem(nil)
	_, err := regionsSeenBy(s.Name())
	require.ErrorIs(t, err, exception.NotServingRegion)

	admin, online := f.dial(f.meta, rpcclient.AdminService), new(pb.GetOnlineRegionResponse)
	_, err = admin.Call(t.Context(), "GetOnlineRegion", &pb.GetOnlineRegionRequest{}, online, nil)
	require.NoError(t, err)
	require.Len(t, online.RegionInfo, 2)
	_, err = admin.Call(t.Context(), "FlushRegion", &pb.FlushRegionRequest{Region: pb.FromRegionName("hbase:meta,,1")}, &pb.FlushRegionResponse{}, nil)
	require.NoError(t, err)
	_, err = admin.Call(t.Context(), "RollWALWriter", &pb.RollWALWriterRequest{}, &pb.RollWALWriterResponse{}, nil)
	require.ErrorContains(t, err, "has no log")
}
