package region

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/compaction"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/scan"
)

// A flaky catalog fails half its calls, before or after they have counted.
type flaky struct {
	*rig
	random *rand.Rand
	last   uint64
}

func (c *flaky) Commit(edit cluster.Edit) error {
	outcome := c.random.IntN(4)
	require.LessOrEqual(c.t, edit.Number, c.last+1)
	if outcome > 0 && edit.Number > c.last {
		c.last = edit.Number
		require.NoError(c.t, c.rig.Commit(edit))
	}
	if outcome < 2 {
		return errors.New("no answer")
	}
	return nil
}

func TestQueuedEditsLeaveTheCatalogWithTheFilesThatAreServed(t *testing.T) {
	for seed := range uint64(20) {
		g, random := newRig(t, newTable(t, "f", "g"), "", ""), rand.New(rand.NewPCG(seed, 0))
		g.host.Catalog = &flaky{rig: g, random: random}
		const rows = 40
		for i := range rows {
			row, family := fmt.Sprint(i), random.IntN(2)
			w := &Write{Mutations: []Mutation{newMutation(Put, row, newCell(row, []string{"f:q", "g:q"}[family], 1, cell.Put, "v"))}}
			require.NoError(t, g.apply(&g.session, w))
			require.NoError(t, g.region.Spill())
			require.Zero(t, g.region.MemstoreSize())
			require.NotZero(t, g.region.LogNeeded())
			require.LessOrEqual(t, g.region.LogNeeded(), w.Seq)
			if random.IntN(2) == 0 {
				continue
			}
			err := g.region.Compact(Compaction{Family: family, Pick: func(s compaction.Store) compaction.Pick {
				return compaction.Pick{From: random.IntN(len(s.Files)), To: len(s.Files)}
			}})
			if err != nil {
				require.ErrorIs(t, err, ErrUncommitted)
			}
		}
		for g.region.Uncommitted() {
			_ = g.region.Commit() // it is repeated
		}
		require.Zero(t, g.region.LogNeeded())
		for i, s := range g.region.view.Load().stores {
			require.Equal(t, g.assignment.Stores[string(g.region.table.Families[i].Name)].Slices, slicesOf(s.files...))
		}
		g.reopen()
		results, err := g.scan(&g.session, &scan.Query{Times: scan.AllTime, MaxVersions: 1}, scan.Page{})
		require.NoError(t, err)
		require.Len(t, results, rows)
	}
}

// A refusing catalog runs a function in each commit, and takes none.
type refusing struct {
	*rig
	meanwhile func()
}

func (c refusing) Commit(cluster.Edit) error {
	c.meanwhile()
	return cluster.ErrStale
}

func TestFailedCloseDoesNotReviveAnAbandonedRegion(t *testing.T) {
	g := newRig(t, newTable(t, "f"), "", "")
	put := func() error {
		return g.apply(&g.session, &Write{Mutations: []Mutation{newMutation(Put, "r", newCell("r", "f:q", 1, cell.Put, "v"))}})
	}
	require.NoError(t, errors.Join(put(), g.region.Spill()))
	var abandoning sync.WaitGroup
	g.host.Catalog = refusing{g, func() {
		abandoning.Go(g.region.Abandon)
		require.Eventually(t, g.region.Closing, time.Minute, time.Millisecond)
	}}
	require.ErrorIs(t, g.region.Close(), cluster.ErrStale)
	abandoning.Wait()
	require.ErrorIs(t, put(), exception.NotServingRegion)
}
