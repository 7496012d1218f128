package master

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/schema"
	"github.com/minkedb/minke/wal"
)

// A fleet is a master with several servers, over a network that can lose and delay calls.
type fleet struct {
	*world
	servers []*server
	// One call in so many goes wrong; 0 is none.
	lossiness atomic.Int64
	mu        sync.Mutex
	luck      *rand.Rand
	late      []func() error
}

func startFleet(t *testing.T, seed uint64, servers int) *fleet {
	f := &fleet{world: open(t, vfs.NewMem()), luck: rand.New(rand.NewPCG(seed, 1))}
	for range servers {
		f.add()
	}
	return f
}

func (f *fleet) carry(run func() error) error {
	f.mu.Lock()
	fate := int64(-1)
	if n := f.lossiness.Load(); n > 0 {
		fate = f.luck.Int64N(2 * n)
	}
	if fate == 0 {
		f.late = append(f.late, run)
	}
	f.mu.Unlock()
	switch fate {
	case 0:
		return errors.New("the call is late")
	case 1:
		return errors.Join(run(), errors.New("the reply is lost"))
	}
	return run()
}

func (f *fleet) deliverLateCalls() {
	f.mu.Lock()
	late := f.late
	f.late = nil
	f.mu.Unlock()
	for _, run := range late {
		_ = run()
	}
}

func (f *fleet) announce() {
	var servers []cluster.Server
	for _, s := range f.servers {
		servers = append(servers, s)
	}
	f.SetServers(servers)
}

func (f *fleet) await(what string, done func() bool) {
	f.t.Helper()
	require.Eventually(f.t, func() bool {
		// Both save waiting for the next round.
		f.failures.Clear()
		f.tendSoon()
		return done()
	}, time.Minute, time.Millisecond, what)
}

func (f *fleet) add() *server {
	code := startCodes.Add(1)
	s := newServer(f.t, f.Master, cluster.ServerName{Host: "host", Port: int(code), StartCode: code})
	s.network, f.servers = f.carry, append(f.servers, s)
	f.announce()
	f.await("a server joins", f.roster.all()[s.name].able)
	return s
}

func (f *fleet) remove(s *server) {
	s.mu.Lock()
	s.dead = true
	s.mu.Unlock()
	require.NoError(f.t, s.log.Close())
	f.servers = slices.DeleteFunc(f.servers, func(other *server) bool { return other == s })
	f.announce()
}

// suspect has a server's log rehearsed, unless another's is.
func (f *fleet) suspect(s *server) {
	f.rehearse(f.roster.all()[s.name])
	if r := f.rehearsal.Load(); r != nil {
		<-r.done
	}
}

func (f *fleet) failOver() {
	f.kill()
	f.world = open(f.t, f.options.FS)
	for _, s := range f.servers {
		s.m.Store(f.Master)
	}
	f.announce()
	for _, s := range f.roster.all() {
		f.await("a server is audited", s.able)
	}
}

// settle waits until every region is served where the catalog says, and nowhere else.
func (f *fleet) settle(table schema.TableName) {
	f.t.Helper()
	f.await("the table is served", func() bool {
		served, state := 0, f.catalog.State()
		for _, s := range f.servers {
			_ = f.audit(f.roster.all()[s.name])
			for _, load := range s.load().Regions {
				if r := state.Region(load.Region.Encoded()); r == nil || r.Server != s.name || r.Epoch != load.Epoch {
					return false
				}
				served++
			}
		}
		return served == len(state.RegionsOf(table)) && state.Table(table).Altered == nil
	})
}

// write acknowledges a write if a server serves its row. No two may.
func (f *fleet) write(n uint64) bool {
	for _, s := range f.servers {
		s.mu.Lock()
		defer s.mu.Unlock()
	}
	owners := 0
	for _, s := range f.servers {
		for name, r := range s.regions {
			if r.Region.Contains(rowOf(n)) {
				seq, err := s.log.Append(wal.Fsync, fmt.Appendln(nil, name, r.Epoch, "f", n))
				require.NoError(f.t, errors.Join(err, s.log.Wait(seq)))
				r.unflushed["f"] = append(r.unflushed["f"], n)
				owners++
			}
		}
	}
	require.LessOrEqual(f.t, owners, 1)
	return owners == 1
}

func (f *fleet) counts() []int {
	return slices.Sorted(maps.Values(f.catalog.State().Holdings()))
}

func everyRow() (splits [][]byte) {
	for n := range uint64(rows - 1) {
		splits = append(splits, rowOf(n+1))
	}
	return splits
}

func TestServersShareTablesAndRecoveries(t *testing.T) {
	f := startFleet(t, 0, 4)
	table := f.create("t", everyRow()...)
	require.Equal(t, []int{2, 2, 2, 2}, f.counts())
	for n := range uint64(rows) {
		require.True(t, f.write(n+1))
	}
	victim := f.servers[0]
	f.remove(victim)
	f.settle(table)
	require.Equal(t, []int{2, 3, 3}, f.counts())
	require.NoError(t, f.FlushTable(table))
	require.Len(t, f.stored(table, "f"), rows)
	f.await("the log goes", func() bool { return len(f.files(cluster.LogDir(victim.name))) == 0 })

	s := service{f.Master}
	dead := []*pb.ServerName{pb.FromServerName(victim.name)}
	require.Len(t, reply(t, s.getClusterStatus, &pb.GetClusterStatusRequest{}).ClusterStatus.DeadServers, 1)
	require.Empty(t, reply(t, s.clearDeadServers, &pb.ClearDeadServersRequest{ServerName: dead}).ServerName)
	require.Empty(t, reply(t, s.getClusterStatus, &pb.GetClusterStatusRequest{}).ClusterStatus.DeadServers)

	f.servers = append(f.servers, victim)
	f.announce()
	require.Len(t, f.roster.all(), 3, "the dead stay dead")
}

func TestRehearsalCountsOnlyForRegionsThatHaveNotChanged(t *testing.T) {
	f := startFleet(t, 0, 1)
	table, victim := f.create("t", rowOf(4)), f.servers[0]
	_, err := f.switchBalancer(false)
	require.NoError(t, err)
	f.add()
	require.True(t, f.write(1) && f.write(5))
	f.suspect(victim)
	rehearsed := f.rehearsal.Load().edits
	require.Len(t, rehearsed, 2)
	require.True(t, f.write(2) && f.write(6))
	require.NoError(t, victim.Flush(rehearsed[1].Region))
	f.remove(victim)
	f.settle(table)
	require.Equal(t, []uint64{1, 2, 5, 6}, f.stored(table, "f"))
	require.True(t, f.catalog.State().Lists(rehearsed[0].Files()[0]))
	f.await("the other file goes", func() bool { return !slices.Contains(f.files(cluster.DataDir), rehearsed[1].Files()[0]) })
}

func TestRehearsalIsDroppedWhenTheServerAnswers(t *testing.T) {
	f := startFleet(t, 0, 2)
	f.create("t", rowOf(4))
	require.True(t, f.write(1) && f.write(5))
	silent := f.servers[0]
	silent.refuse.Store("Load")
	require.Error(t, f.audit(f.roster.all()[silent.name]))
	f.await("a file is written", func() bool { return len(f.files(cluster.DataDir)) > 0 })
	silent.refuse.Store("")
	require.NoError(t, f.audit(f.roster.all()[silent.name]))
	f.await("it goes", func() bool { return len(f.files(cluster.DataDir)) == 0 })
}

func TestMovesDrainsAndBalance(t *testing.T) {
	f := startFleet(t, 0, 1)
	_, err := f.switchBalancer(false)
	require.NoError(t, err)
	table, first := f.create("t", everyRow()...), f.servers[0]
	require.ErrorContains(t, f.Drain([]cluster.ServerName{first.name}, true), "nowhere to go")
	second, region := f.add(), f.names(table)[0]
	require.True(t, f.write(rows))
	require.NoError(t, f.MoveRegion(region, cluster.ServerName{}))
	require.Equal(t, second.name, first.moved[region])
	require.Equal(t, first.name, second.regions[region].MovedFrom)
	require.Equal(t, []uint64{rows}, f.stored(table, "f"))

	for dryRun, want := range map[bool]Balancing{false: {}, true: {Ran: true, Planned: 3}} {
		outcome, err := f.Balance(dryRun)
		require.NoError(t, err)
		require.Equal(t, want, outcome)
	}
	require.NoError(t, f.Drain([]cluster.ServerName{first.name}, true))
	f.failOver()
	require.ErrorContains(t, f.MoveRegion(region, first.name), "is drained")
	f.create("u", []byte("m"))
	require.Empty(t, first.load().Regions)

	_, err = f.switchBalancer(true)
	require.NoError(t, errors.Join(err, f.Undrain(first.name)))
	_, err = f.Balance(false)
	require.NoError(t, err)
	require.Equal(t, []int{5, 5}, f.counts())

	require.NoError(t, f.Retire(second.name))
	require.Len(t, first.load().Regions, 10)
	require.NoError(t, f.Retire(first.name))
	require.Empty(t, f.counts(), "the last server's regions are closed")
	third := f.add()
	f.await("they open again", func() bool { return len(third.load().Regions) == 10 })
}

func TestDrainedServerIsBetterThanNone(t *testing.T) {
	f := startFleet(t, 0, 2)
	table := f.create("t", everyRow()...)
	require.NoError(t, f.Drain([]cluster.ServerName{f.servers[0].name}, true))
	f.remove(f.servers[1])
	f.settle(table)
}

func TestUnassignedRegionStaysClosed(t *testing.T) {
	f := startFleet(t, 0, 2)
	table := f.create("t", rowOf(4))
	region := f.names(table)[0]
	require.ErrorIs(t, f.AssignRegion(region), wrongRegionState)
	require.NoError(t, f.UnassignRegion(region))
	f.failOver()
	require.NoError(t, f.AddFamily(table, newFamily("h")))
	require.False(t, f.write(1))
	require.ErrorIs(t, f.MoveRegion(region, cluster.ServerName{}), wrongRegionState)
	require.ErrorIs(t, f.MergeRegions(f.names(table), false), mergeRefused)
	require.NoError(t, f.AssignRegion(region))
	require.True(t, f.write(1))
	require.NoError(t, errors.Join(f.UnassignRegion(region), f.DisableTable(table), f.EnableTable(table)))
	require.True(t, f.write(2))
}

func TestDisabledTableNamesALiveServer(t *testing.T) {
	f := startFleet(t, 0, 2)
	table := f.create("t", rowOf(4))
	require.NoError(t, f.DisableTable(table))
	require.ErrorIs(t, f.UnassignRegion(f.names(table)[0]), exception.TableNotEnabled)
	f.remove(f.servers[0])
	f.await("its regions name the other", func() bool {
		return !slices.ContainsFunc(f.catalog.State().RegionsOf(table), func(r *catalog.Region) bool { return r.Server != f.servers[0].name })
	})
}

// Requests run while servers die, masters change, and calls are lost or come late. No row
// is ever served twice, no acknowledged write is lost, and in the end all are served.
func TestFaults(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			f, random := startFleet(t, seed, 3), rand.New(rand.NewPCG(seed, 0))
			table := f.create("t", rowOf(2), rowOf(5))
			var acknowledged []uint64
			var requests sync.WaitGroup
			f.lossiness.Store(12)
			for n := uint64(1); n <= 300; n++ {
				if f.write(n) {
					acknowledged = append(acknowledged, n)
				}
				m, names, s := f.Master, f.names(table), f.servers[random.IntN(len(f.servers))]
				at, row := random.IntN(len(names)), rowOf(random.Uint64())
				ask := func(request func() error) { requests.Go(func() { _ = request() }) }
				switch random.IntN(40) {
				case 0, 1, 2, 3, 4, 5:
					ask(func() error { return m.MoveRegion(names[at], s.name) })
				case 6, 7, 8, 9:
					ask(func() error { return m.SplitRegion(names[at], row) })
				case 10, 11:
					ask(func() error { return m.MergeRegions(names[at:min(at+2, len(names))], false) })
				case 12:
					ask(func() error { return m.ModifyFamily(table, newFamily("g")) })
				case 13:
					ask(m.Tidy)
				case 14, 15:
					f.deliverLateCalls()
				case 16:
					f.suspect(f.servers[random.IntN(len(f.servers))])
					f.remove(s)
					f.add()
				case 23, 24:
					f.suspect(s)
				case 17:
					f.failOver()
				case 18, 19, 20, 21, 22:
					requests.Wait()
				}
			}
			f.lossiness.Store(0)
			requests.Wait()
			f.deliverLateCalls()
			f.settle(table)
			require.NoError(t, errors.Join(f.FlushTable(table), f.Tidy()))
			require.Equal(t, acknowledged, f.stored(table, "f"))
			require.Greater(t, len(acknowledged), 10)
		})
	}
}
