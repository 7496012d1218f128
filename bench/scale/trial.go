package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/schema"
	"github.com/minkedb/minke/master"
)

const (
	family         = "f"
	filesPerRegion = 3
	// regionsPerTable makes a hundred tables at the largest size.
	regionsPerTable = 10_000
	// committers is how many commits are under way at once.
	committers = 64
	// unreadCommits is how many a warm standby has yet to read when it takes over.
	unreadCommits = 1000
	patience      = 10 * time.Minute
)

var logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))

// A trial is one cluster, from its first master to its third.
type trial struct {
	size
	root    string
	master  *master.Master
	masters int
	live    []*server
	// served counts the regions that live servers serve, and asked the servers that the
	// present master has asked for their load.
	served, asked atomic.Int64
	figures       []figure
}

type figure struct{ name, value string }

func (t *trial) note(name, format string, value any) {
	t.figures = append(t.figures, figure{name, fmt.Sprintf(format, value)})
	fmt.Fprintf(os.Stderr, "  %s: "+format+"\n", name, value)
}

func (t *trial) noteTime(name string, began time.Time) {
	t.note(name+", ms", "%.1f", time.Since(began).Seconds()*1000)
}

func measure(s size, dir string, lookUpFor time.Duration) (_ []figure, err error) {
	t := &trial{size: s}
	if t.root, err = os.MkdirTemp(dir, "minke-scale-"); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.stopMaster(), os.RemoveAll(t.root)) }()
	t.note("servers", "%d", s.servers)
	t.note("regions", "%d", s.regions)
	for i := range s.servers {
		name := cluster.ServerName{Host: fmt.Sprintf("server-%04d.example.org", i), Port: 16020, StartCode: time.Now().UnixMilli()}
		t.live = append(t.live, &server{name: name, cluster: t, regions: map[string]*region{}})
	}
	lookUp := func() error { return t.lookUp(lookUpFor) }
	for _, step := range []func() error{t.assign, t.commit, lookUp, t.recoverOne, t.failOverWarm, t.failOverCold, t.weigh} {
		runtime.GC() // so that no step pays for the one before
		if err := step(); err != nil {
			return nil, err
		}
	}
	return t.figures, nil
}

func (t *trial) startMaster(standby *catalog.Follower) (err error) {
	t.masters++
	// The balancer still plans after servers have come, but not again at moments that differ from run to run.
	t.master, err = master.TakeOver(context.Background(), master.Options{
		FS: vfs.Default, Root: t.root, Logger: logger, BalancePeriod: 24 * time.Hour,
		Name: cluster.ServerName{Host: "master.example.org", Port: 16000, StartCode: int64(t.masters)},
	}, standby, func() error { return nil })
	return err
}

func (t *trial) stopMaster() error {
	if t.master == nil {
		return nil
	}
	defer func() { t.master = nil }()
	t.asked.Store(0)
	err := t.master.Close()
	for _, s := range t.live {
		s.mu.Lock()
		s.asked = false
		s.mu.Unlock()
	}
	return err
}

func (t *trial) setServers() {
	servers := make([]cluster.Server, len(t.live))
	for i, s := range t.live {
		servers[i] = s
	}
	t.master.SetServers(servers)
}

func await(what string, count *atomic.Int64, want int) error {
	for began := time.Now(); count.Load() != int64(want); time.Sleep(time.Millisecond) {
		if time.Since(began) > patience {
			return fmt.Errorf("%d %s after %s, not %d", count.Load(), what, patience, want)
		}
	}
	return nil
}

func tableName(i int) string { return fmt.Sprintf("table%d", i) }

// startKey is that of a table's ith region, unless i is 0.
func startKey(i int) []byte { return fmt.Appendf(nil, "user%012d", i) }

func (t *trial) createTable(name string, regions int) error {
	f, err := schema.NewFamily([]byte(family), schema.Descriptor{})
	if err != nil {
		return err
	}
	table, err := schema.NewTable(schema.ParseTableName(name), schema.Descriptor{}, []*schema.Family{f})
	if err != nil {
		return err
	}
	var splits [][]byte
	for i := 1; i < regions; i++ {
		splits = append(splits, startKey(i))
	}
	return t.master.CreateTable(table, splits)
}

func (t *trial) assign() error {
	if err := t.startMaster(nil); err != nil {
		return err
	}
	t.setServers()
	if err := await("servers were asked", &t.asked, t.servers); err != nil {
		return err
	}
	began := time.Now()
	for made := 0; made < t.regions; made += regionsPerTable {
		if err := t.createTable(tableName(made/regionsPerTable), min(regionsPerTable, t.regions-made)); err != nil {
			return err
		}
	}
	defer t.noteTime("create and assign all regions", began)
	return await("regions are served", &t.served, t.regions)
}

// someRegions returns up to n of those that are served, in random order.
func (t *trial) someRegions(n int) []*region {
	var regions []*region
	for _, s := range t.live {
		if len(regions) >= n {
			break
		}
		s.mu.Lock()
		regions = slices.AppendSeq(regions, maps.Values(s.regions))
		s.mu.Unlock()
	}
	rand.Shuffle(len(regions), func(i, j int) { regions[i], regions[j] = regions[j], regions[i] })
	return regions[:min(n, len(regions))]
}

func (t *trial) flushAll(regions []*region, files uint64) error {
	var all errgroup.Group
	for first := range committers {
		all.Go(func() error {
			for i := first; i < len(regions); i += committers {
				if err := t.flush(regions[i], files); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return all.Wait()
}

// commit gives each region its files. That takes long enough to include checkpoints.
func (t *trial) commit() error {
	regions := t.someRegions(t.regions)
	began := time.Now()
	err := t.flushAll(regions, filesPerRegion)
	t.note("catalog commits a second", "%.0f", float64(len(regions))/time.Since(began).Seconds())
	return err
}

func (t *trial) recoverOne() error {
	dead := t.live[0]
	t.live = t.live[1:]
	dead.mu.Lock()
	t.served.Add(-int64(len(dead.regions)))
	dead.mu.Unlock()
	defer t.noteTime("recover one server", time.Now())
	t.setServers()
	return await("regions are served", &t.served, t.regions)
}

func (t *trial) failOverWarm() error {
	standby := catalog.Follow(vfs.Default, t.root)
	if err := standby.Refresh(); err != nil {
		return err
	}
	if err := t.flushAll(t.someRegions(unreadCommits), 1); err != nil {
		return err
	}
	return t.failOver("warm", standby)
}

func (t *trial) failOverCold() error { return t.failOver("cold", nil) }

// failOver times the next master from when the last one's lock is free: until it has taken
// a commit, until it has made a table, and until it has asked every server for its regions.
func (t *trial) failOver(kind string, standby *catalog.Follower) error {
	if err := t.stopMaster(); err != nil {
		return err
	}
	flushing := t.someRegions(1)[0]
	runtime.GC()
	began := time.Now()
	if err := t.startMaster(standby); err != nil {
		return err
	}
	t.setServers()
	if err := t.flush(flushing, 1); err != nil {
		return err
	}
	t.noteTime("fail over "+kind+": first commit", began)
	if err := t.createTable(kind, 1); err != nil {
		return err
	}
	t.regions++
	t.noteTime("fail over "+kind+": first table made", began)
	if err := await("servers were asked", &t.asked, len(t.live)); err != nil {
		return err
	}
	t.noteTime("fail over "+kind+": all servers asked", began)
	return await("regions are served", &t.served, t.regions)
}

// weigh takes the master's memory to be what is freed with it, which leaves out the servers'.
func (t *trial) weigh() error {
	m := t.master
	if err := t.stopMaster(); err != nil {
		return err
	}
	with := liveHeap()
	runtime.KeepAlive(m)
	held := with - liveHeap()
	runtime.KeepAlive(t.live)
	t.note("master's live heap, MB", "%.1f", held/1e6)
	t.note("master's live heap, bytes a region", "%.0f", held/float64(t.regions))
	return nil
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // pools are emptied in two steps
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
