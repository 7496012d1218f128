package region

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/filter"
	"github.com/minkedb/minke/internal/scan"
)

func long(n uint64) string { return string(be.AppendUint64(nil, n)) }

// churn runs the writers to their end, among flushes, compactions and calls of read.
func churn(g *rig, writers int, write func(s *Session, writer int), read func(s *Session)) {
	var done atomic.Bool
	var background, foreground sync.WaitGroup
	var session Session
	for _, work := range []func(){g.flush, func() { g.compactMinor(2) }, g.compactMajor, func() { read(&session) }} {
		background.Go(func() {
			for !done.Load() {
				work()
				runtime.Gosched()
			}
		})
	}
	for writer := range writers {
		foreground.Go(func() { write(new(Session), writer) })
	}
	foreground.Wait()
	done.Store(true)
	background.Wait()
}

// Each write sets or deletes all of a row's columns, in two families, so a reader
// must find them all alike or all gone, even a cell at a time.
func TestRowsAreAtomic(t *testing.T) {
	g := newRig(t, newTable(t, "f BLOCKSIZE=100", "g VERSIONS=2"), "", "")
	columns := []string{"f:a", "f:b", "g:a", "g:b"}
	check := func(results []result, err error) {
		assert.NoError(t, err)
		for _, row := range groups(cellsOf(results), sameRow) {
			assert.Len(t, row, len(columns))
			assert.Len(t, groups(row, func(a, b cell.Cell) bool { return string(a.Value()) == string(b.Value()) }), 1)
		}
	}
	churn(g, 4, func(s *Session, writer int) {
		for i := range 300 {
			row := fmt.Sprint("r", i%3)
			m := newMutation(Delete, row)
			if i%20 != writer {
				m.Kind = Put
				for _, column := range columns {
					m.Cells = append(m.Cells, newCell(row, column, cell.Latest, cell.Put, fmt.Sprint(writer, i))...)
				}
			}
			assert.NoError(t, g.apply(s, &Write{Mutations: []Mutation{m}, Atomic: true}))
			runtime.Gosched()
		}
	}, func(s *Session) {
		check(g.get(s, &scan.Query{Start: []byte("r1"), Times: scan.AllTime, MaxVersions: 1}))
		for _, reversed := range []bool{false, true} {
			check(g.scan(s, &scan.Query{Reversed: reversed, Times: scan.AllTime, MaxVersions: 1}, scan.Page{MaxSize: 1, Partials: true}))
		}
	})
}

// Every increment is sent twice under its nonce, and each sum is given out once.
func TestCountersLoseNothing(t *testing.T) {
	const writers, each = 4, 200
	g := newRig(t, newTable(t, "f", "g VERSIONS=3"), "", "")
	sums := make([][]uint64, writers)
	var seen uint64
	churn(g, writers, func(s *Session, writer int) {
		for i := range 2 * each {
			w := Write{Atomic: true, NonceGroup: uint64(writer), Nonce: uint64(1 + i/2), Mutations: []Mutation{newMutation(Increment, "r",
				newCell("r", "f:n", cell.Latest, cell.Put, long(1)), newCell("r", "g:n", cell.Latest, cell.Put, long(1)))}}
			assert.NoError(t, g.apply(s, &w))
			sums[writer] = append(sums[writer], be.Uint64(cell.At(w.Mutations[0].Result).Value()))
			runtime.Gosched()
		}
	}, func(s *Session) {
		results, err := g.get(s, &scan.Query{Start: []byte("r"), Times: scan.AllTime, MaxVersions: 1})
		if cells := cellsOf(results); assert.NoError(t, err) && len(cells) > 0 && assert.Len(t, cells, 2) {
			assert.Equal(t, cells[0].Value(), cells[1].Value())
			assert.GreaterOrEqual(t, be.Uint64(cells[0].Value()), seen)
			seen = be.Uint64(cells[0].Value())
		}
	})
	all := slices.Sorted(slices.Values(slices.Concat(sums...)))
	for i, sum := range all {
		require.Equal(t, uint64(1+i/2), sum)
	}
}

// Of those who try to raise a value from n to n+1, exactly one succeeds.
func TestConditionsAdmitOne(t *testing.T) {
	const steps = 200
	g := newRig(t, newTable(t, "f"), "", "")
	put := func(n uint64) []Mutation {
		return []Mutation{newMutation(Put, "r", newCell("r", "f:n", cell.Latest, cell.Put, long(n)))}
	}
	require.NoError(t, g.apply(&g.session, &Write{Mutations: put(0)}))
	var passed atomic.Int64
	churn(g, 4, func(s *Session, _ int) {
		for n := range uint64(steps) {
			w := Write{Mutations: put(n + 1), Atomic: true, Conditions: []Condition{{
				Row: []byte("r"), Family: []byte("f"), Qualifier: []byte("n"), Times: scan.AllTime, Op: filter.Equal, Given: filter.Binary([]byte(long(n))),
			}}}
			if assert.NoError(t, g.apply(s, &w)) && w.Passed {
				passed.Add(1)
			}
			runtime.Gosched()
		}
	}, func(*Session) {})
	require.EqualValues(t, steps, passed.Load())
}

func TestWriteShowsOnlyOnceDurable(t *testing.T) {
	g := newRig(t, newTable(t, "f"), "", "")
	increment := func() *Write {
		w := &Write{Mutations: []Mutation{newMutation(Increment, "r", newCell("r", "f:n", cell.Latest, cell.Put, long(1)))}}
		require.NoError(t, g.session.Apply(g.region, w))
		return w
	}
	read := func() []cell.Cell {
		results, err := g.scan(&g.session, &scan.Query{Times: scan.AllTime, MaxVersions: math.MaxInt32}, scan.Page{})
		require.NoError(t, err)
		return cellsOf(results)
	}
	increment()
	second := increment()
	require.Equal(t, long(2), string(cell.At(second.Mutations[0].Result).Value()), "a write sees the pending ones")
	require.Empty(t, read())

	failed := Write{Mutations: []Mutation{newMutation(Delete, "r")}, Conditions: []Condition{{
		Row: []byte("r"), Family: []byte("f"), Qualifier: []byte("n"), Times: scan.AllTime, Op: filter.Equal, Given: filter.Binary(nil),
	}}}
	require.NoError(t, g.session.Apply(g.region, &failed))
	require.False(t, failed.Passed)
	require.Equal(t, second.Seq, failed.Seq, "a failed check waits for what it saw")

	require.NoError(t, g.host.Log.Wait(second.Seq))
	require.Equal(t, long(2), string(read()[0].Value()))
}
