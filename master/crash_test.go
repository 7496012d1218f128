package master

import (
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/schema"
	"github.com/minkedb/minke/internal/storage"
)

// A model is what clients have been told about each table.
type model map[schema.TableName]tableModel

type tableModel struct {
	enabled, hasG bool
	f, g          []uint64
	// cuts has a bit for each row at which a region starts, apart from the first.
	cuts uint
}

func cutsOf(regions []schema.Region) (cuts uint) {
	for _, r := range regions[1:] {
		cuts |= 1 << r.Start[0]
	}
	return cuts
}

func (t tableModel) without(gap cluster.RowRange) tableModel {
	keep := func(writes []uint64) (kept []uint64) {
		for _, n := range writes {
			if !holds([]cluster.RowRange{gap}, n) {
				kept = append(kept, n)
			}
		}
		return kept
	}
	t.f, t.g = keep(t.f), keep(t.g)
	return t
}

// observe reads the model back from a world that has just started.
func observe(w *world) model {
	found, state, open := model{}, w.catalog.State(), 0
	var listed []string
	for t := range state.Tables("") {
		name := t.Schema.Name
		require.False(w.t, mustClose(t), "table %s is unfinished", name)
		found[name] = tableModel{t.State == catalog.Enabled, len(t.Schema.Families) == 2, w.stored(name, "f"), w.stored(name, "g"), cutsOf(w.Regions(name))}
		for _, r := range state.RegionsOf(name) {
			listed = append(listed, r.Files()...)
			require.Equal(w.t, w.server.name.Address(), r.Server.Address())
			if t.State == catalog.Enabled {
				open++
			}
		}
	}
	for s := range state.Snapshots() {
		listed = append(listed, s.Files()...)
	}
	require.Len(w.t, w.server.load().Regions, open)
	require.NoError(w.t, w.Tidy())
	slices.Sort(listed)
	listed = slices.Compact(listed)
	// A temporary file that a cut left behind is not a data file.
	require.ElementsMatch(w.t, listed, slices.DeleteFunc(w.files(cluster.DataDir), func(file string) bool { return strings.HasSuffix(file, ".tmp") }))
	logs, err := storage.List(w.options.FS, w.path(cluster.LogsDir))
	require.NoError(w.t, err)
	require.Equal(w.t, []string{w.server.name.String()}, logs)
	return found
}

// plan picks a legal operation, and returns it with the models that it may pass
// through, of which the last is its result.
func plan(w *world, before model, random *rand.Rand, n uint64) (stages []model, run func() error) {
	name := schema.ParseTableName(fmt.Sprint("t", random.IntN(2)))
	t, exists := before[name]
	if !exists || random.IntN(4) > 0 {
		after, run := planOther(w, before, name, random, n)
		return []model{before, after}, run
	}
	regions, row, tables := w.Regions(name), random.Uint64N(rows), []tableModel{t}
	switch roll := random.IntN(4); {
	case t.enabled && roll < 2 && row > 0 && t.cuts&(1<<row) == 0:
		t.cuts |= 1 << row
		tables, run = append(tables, t), func() error { return w.SplitRegion(w.served(name, row).Region.Encoded(), rowOf(row)) }
	case t.enabled && roll < 3 && len(regions) > 1:
		first := random.IntN(len(regions) - 1)
		merged := regions[first : first+2+random.IntN(len(regions)-first-1)]
		t.cuts &^= cutsOf(merged)
		tables, run = append(tables, t), func() error { return w.MergeRegions(namesOfRegions(merged), false) }
	default:
		gap := cluster.RowRange{Start: rowOf(row), End: []byte{byte(row + 1 + random.Uint64N(3))}}
		for _, r := range regions {
			for _, t := range tables {
				tables = append(tables, t.without(gap.Intersect(cluster.RowsOf(r))))
			}
		}
		run = func() error { return w.DropRange(name, gap.Start, gap.End) }
	}
	for _, t := range tables {
		stage := maps.Clone(before)
		stage[name], stages = t, append(stages, stage)
	}
	return stages, run
}

func namesOfRegions(regions []schema.Region) (names []string) {
	for _, r := range regions {
		names = append(names, r.Encoded())
	}
	return names
}

// planOther is plan for operations that keep a table's regions or replace them all.
func planOther(w *world, before model, name schema.TableName, random *rand.Rand, n uint64) (after model, run func() error) {
	t, exists := before[name]
	after = maps.Clone(before)
	switch roll := random.IntN(16); {
	case !exists:
		t, run = tableModel{enabled: true, hasG: true, cuts: 1 << 1}, func() error { return w.CreateTable(newTable(name.String(), "f", "g"), [][]byte{{1}}) }
	case roll == 0 && t.hasG:
		t.hasG, t.g, run = false, nil, func() error { return w.DeleteFamily(name, []byte("g")) }
	case roll <= 1 && !t.hasG:
		t.hasG, run = true, func() error { return w.AddFamily(name, newFamily("g")) }
	case !t.enabled && roll < 4:
		delete(after, name)
		return after, func() error { return w.DeleteTable(name) }
	case !t.enabled && roll < 6:
		if roll != 4 {
			t.cuts = 0
		}
		t, run = tableModel{enabled: true, hasG: t.hasG, cuts: t.cuts}, func() error { return w.TruncateTable(name, roll == 4) }
	case !t.enabled:
		t.enabled, run = true, func() error { return w.EnableTable(name) }
	case roll < 4:
		t.enabled, run = false, func() error { return w.DisableTable(name) }
	case roll < 6:
		run = func() error { return w.FlushTable(name) }
	case roll < 8:
		run = func() error {
			w.Release(w.compact(w.served(name, n), "f"))
			return w.Tidy()
		}
	default:
		family, writes := "f", &t.f
		if t.hasG && roll%2 == 0 {
			family, writes = "g", &t.g
		}
		*writes, run = append(slices.Clone(*writes), n), func() error {
			w.put(name, family, n)
			return nil
		}
	}
	after[name] = t
	return after, run
}

// A guardedDisk keeps Lock apart from a CrashClone made under mu: within MemFS they can deadlock.
type guardedDisk struct {
	vfs.FS
	mu *sync.Mutex
}

func (d guardedDisk) Lock(name string) (io.Closer, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.FS.Lock(name)
}

// Power is cut before a random operation of the disk: in a first start, a recovery,
// a table operation, a split, a merge, a range drop, a sweep or a stop. The next start
// must find the model from just before or just after the request that was running, or
// for a range drop one in which each region is before or after.
func TestPowerCuts(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			random, luck := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1))
			disk, possible, writes := vfs.NewCrashableMem(), []model{{}}, uint64(0)
			for range 6 {
				var mu sync.Mutex
				var countdown atomic.Int64
				var survivor *vfs.MemFS
				var promised []model
				current := possible
				promise := func(models ...model) {
					mu.Lock()
					defer mu.Unlock()
					current = models
				}
				cut := sync.OnceFunc(func() {
					mu.Lock()
					defer mu.Unlock()
					survivor, promised = disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: luck.IntN(3) * 50, RNG: luck}), current
				})
				countdown.Store(1 + random.Int64N([]int64{150, 600}[random.IntN(2)]))
				w := start(t, errorfs.Wrap(guardedDisk{disk, &mu}, errorfs.InjectorFunc(func(op errorfs.Op) error {
					if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && countdown.Add(-1) == 0 {
						cut()
					}
					return nil
				})))
				now := observe(w)
				require.Contains(t, possible, now)
				for i := 0; i < 50 && countdown.Load() > 0; i++ {
					writes++
					stages, run := plan(w, now, random, writes)
					promise(stages...)
					require.NoError(t, run())
					now = stages[len(stages)-1]
					promise(now)
				}
				w.shutDown()
				cut()
				disk, possible = survivor, promised
			}
		})
	}
}
