package catalog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/storage"
)

func always() error { return nil }

func takeOver(t testing.TB, o Options, standby *Follower) *Catalog {
	c, err := TakeOver(t.Context(), o, standby, always, func(e *Edit) { e.PutCluster(Cluster{ID: "id"}) })
	require.NoError(t, err)
	return c
}

func emptyRoot(t testing.TB) *vfs.MemFS {
	disk := vfs.NewCrashableMem()
	require.NoError(t, storage.MkdirAll(disk, root))
	return disk
}

// An election is masters that depose each other, and all that any of them has seen.
// Each edit adds its maker's letter to the cluster's id, so that is the state's history.
type election struct {
	t *testing.T
	// leader is the master that was elected last.
	leader atomic.Int32

	mu      sync.Mutex
	seen    []string
	longest int
	terms   map[uint64]bool
}

func (e *election) saw(s *State) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.seen, e.longest = append(e.seen, s.Cluster().ID), max(e.longest, len(s.Cluster().ID))
}

// follow returns a follower that has been refreshed some times.
func (e *election) follow(p *process, refreshes int) *Follower {
	f, length := Follow(p, root), 0
	for range refreshes {
		if f.Refresh() == nil {
			assert.GreaterOrEqual(e.t, len(f.State().Cluster().ID), length, "a follower went back")
			length = len(f.State().Cluster().ID)
			e.saw(f.State())
		}
	}
	return f
}

func (e *election) serve(p *process, me int32, standby *Follower) {
	lost := errors.New("not elected")
	elected := func() (err error) {
		p.do(func() {
			if e.leader.Load() != me {
				err = lost
			}
		})
		return err
	}
	p.do(func() { e.leader.Store(me) })
	c, err := TakeOver(e.t.Context(), options(p, 100), standby, elected, func(e *Edit) { e.PutCluster(Cluster{ID: string('A' + me)}) })
	if err == nil {
		err = errors.Join(e.edit(c, string('a'+me)), c.Close())
	}
	if err != nil {
		assert.NotEqual(e.t, me, e.leader.Load(), "the elected master failed: %v", err)
		assert.True(e.t, errors.Is(err, ErrDeposed) || errors.Is(err, lost) || c != nil, "%v", err)
	}
}

func (e *election) edit(c *Catalog, letter string) error {
	e.saw(c.State())
	e.mu.Lock()
	assert.False(e.t, e.terms[c.Term()], "two masters had one term")
	e.terms[c.Term()] = true
	e.mu.Unlock()
	for i := range 16 {
		err := c.Update(func(e *Edit) error {
			e.PutCluster(Cluster{ID: e.Cluster().ID + letter})
			return nil
		})
		if err != nil {
			assert.ErrorIs(e.t, err, ErrDeposed)
			continue
		}
		e.saw(c.State())
		if i%3 == 0 {
			c.fs.(*process).do(func() {})
			e.mu.Lock()
			longest := e.longest
			e.mu.Unlock()
			if s, err := c.Settled(); err == nil {
				assert.GreaterOrEqual(e.t, len(s.Cluster().ID), longest, "a settled state lacks a successor's edits")
			}
		}
	}
	return c.unlessDeposed(nil)
}

func TestMastersPausedAtAnyStep(t *testing.T) {
	cuts := 0
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := &stage{disk: emptyRoot(t), random: rand.New(rand.NewPCG(seed, 1))}
		e := &election{t: t, terms: map[uint64]bool{}}
		var watcher *Follower
		scripts := []func(*process){func(p *process) { watcher = e.follow(p, 40) }}
		for me := range int32(4) {
			refreshes, warm := random.IntN(1+int(me)*int(seed%4)*8), random.IntN(3) > 0
			scripts = append(scripts, func(p *process) {
				standby := e.follow(p, refreshes)
				if !warm {
					standby = nil
				}
				e.serve(p, me, standby)
			})
		}
		s.play(scripts...)
		cuts += s.cuts

		final, passedOver, err := Read(s.disk, root)
		require.NoError(t, errors.Join(err, passedOver), "seed %d", seed)
		history := final.Cluster().ID
		require.True(t, strings.HasSuffix(history, strings.Repeat(string('a'+e.leader.Load()), 16)), "seed %d: %s", seed, history)
		for _, seen := range e.seen {
			require.True(t, strings.HasPrefix(history, seen), "seed %d: %s was seen, and is not part of %s", seed, seen, history)
		}
		require.NoError(t, watcher.Refresh(), "seed %d", seed)
		require.Equal(t, history, watcher.State().Cluster().ID, "seed %d", seed)
		require.False(t, t.Failed(), "seed %d", seed)
	}
	require.Positive(t, cuts)
}

// Power is cut under a master that has gone on from the log of one that was killed, perhaps
// between a write and its sync.
func TestPowerCutsAfterATakeover(t *testing.T) {
	for seed := range uint64(60) {
		random, disk := rand.New(rand.NewPCG(seed, 0)), emptyRoot(t)
		var life atomic.Int64
		life.Store(1 + random.Int64N(150))
		mortal := errorfs.Wrap(disk, errorfs.InjectorFunc(func(errorfs.Op) error {
			if life.Add(-1) < 0 {
				return errorfs.ErrInjected
			}
			return nil
		}))
		if c, err := TakeOver(t.Context(), options(mortal, 600), nil, always, func(e *Edit) { e.PutCluster(Cluster{ID: "id"}) }); err == nil {
			for advance(t, c) == nil {
				continue
			}
			_ = c.Close()
		}
		// The successor's checkpoint would make up for a tail that it had not forced.
		var started atomic.Bool
		if _, _, err := Read(disk, root); err == nil {
			started.Store(true)
		}
		c := takeOver(t, options(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if started.Load() && strings.HasSuffix(op.Path, ".sst.tmp") {
				return errorfs.ErrInjected
			}
			return nil
		})), 600), nil)
		require.NoError(t, advance(t, c))
		after, _, err := Read(disk.CrashClone(vfs.CrashCloneCfg{}), root)
		require.NoError(t, err, "seed %d", seed)
		require.Equal(t, requireHistory(t, c.State()), requireHistory(t, after), "seed %d", seed)
		require.NoError(t, c.Close())
	}
}

// onLine is a log's destination.
type onLine func(string)

func (f onLine) Write(line []byte) (int, error) {
	f(string(line))
	return len(line), nil
}

func TestALiveWriterKeepsItsLocalFolder(t *testing.T) {
	o := options(vfs.Default, 0)
	o.Root = t.TempDir()
	requireTerm := func(name string, term uint64) {
		dir, found, err := Locate(o.FS, o.Root)
		require.NoError(t, err)
		require.Equal(t, fmt.Sprint(o.FS.PathJoin(o.Root, name), term), fmt.Sprint(dir, found))
	}
	requireWait := func() {
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		waiter := o
		waiter.Logger = slog.New(slog.NewTextHandler(onLine(func(line string) { cancel(errors.New(line)) }), nil))
		_, err := TakeOver(ctx, waiter, nil, always, nil)
		require.ErrorContains(t, err, "waiting to take over")
		require.ErrorContains(t, err, "is in use")
	}
	lock, err := storage.Lock(o.FS, o.Root)
	require.NoError(t, err)
	c := create(t, o)
	requireWait()
	requireTerm("catalog", 0)
	require.NoError(t, errors.Join(advance(t, c), c.Close(), lock.Close()))

	c = takeOver(t, o, nil)
	requireWait()
	requireTerm("catalog.1", 1)
	require.NoError(t, errors.Join(advance(t, c), c.Close(), c.Close()))

	c, err = Load(o)
	require.NoError(t, err)
	require.EqualValues(t, 1, c.Term())
	require.EqualValues(t, 2, requireHistory(t, c.State()))
	require.NoError(t, c.Close())
	requireTerm("catalog.1", 1)
}

func TestRootsThatAreRefused(t *testing.T) {
	for cause, folders := range map[string][]string{
		"several catalogs (catalog, catalog.12)": {"catalog", "catalog.12", "catalog.bak", "catalog.0", "catalog.03"},
		"files in data/ but no catalog":          {"data/default", "catalog.old"},
	} {
		disk := emptyRoot(t)
		for _, name := range folders {
			require.NoError(t, storage.MkdirAll(disk, root+"/"+name))
		}
		_, err := TakeOver(t.Context(), options(disk, 0), nil, always, nil)
		require.ErrorContains(t, err, cause)
		_, err = Create(options(disk, 0), nil)
		require.ErrorContains(t, err, cause)
		names, err := disk.List(root)
		require.NoError(t, err)
		require.Len(t, names, len(folders)+1, "they and the lock")
	}
}

func TestAStandbyReadsOnlyWhatIsNew(t *testing.T) {
	disk := emptyRoot(t)
	var checkpointsRead atomic.Int32
	watched := errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpOpen && strings.HasSuffix(op.Path, ".sst") {
			checkpointsRead.Add(1)
		}
		return nil
	}))
	f := Follow(watched, root)
	require.ErrorIs(t, f.Refresh(), ErrMissing)
	require.Nil(t, f.State())
	catchUp := func(c *Catalog) {
		require.Eventually(t, func() bool { return f.Refresh() == nil && dump(f.State()) == dump(c.State()) }, time.Minute, time.Millisecond)
	}
	c := takeOver(t, options(watched, 600), f)
	for i := range 30 {
		catchUp(c)
		if i%10 == 9 {
			require.NoError(t, c.Close())
			c = takeOver(t, options(watched, 600), f)
			catchUp(c)
		}
		c.checkpointing.Lock() // so that the edit can begin a generation
		require.NotZero(t, c.base)
		c.checkpointing.Unlock()
		require.NoError(t, advance(t, c))
	}
	catchUp(c)
	same := f.State()
	require.NoError(t, f.Refresh())
	require.Same(t, same, f.State())
	require.Greater(t, c.position.generation, c.Term())
	require.EqualValues(t, 1, checkpointsRead.Load())

	// The logs that it would need are removed meanwhile.
	for range 3 {
		require.NoError(t, errors.Join(advance(t, c), c.Close()))
		c = takeOver(t, options(disk, 600), nil)
	}
	require.NoError(t, c.Close())
	c = takeOver(t, options(disk, 600), f)
	require.EqualValues(t, 33, requireHistory(t, c.State()))
	require.NoError(t, c.Close())
	catchUp(c)
	require.EqualValues(t, 2, checkpointsRead.Load())
}
