//go:build outside && linux

package faults

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"
)

const (
	activeRows = 24
	// A row gives way to a new one after this many writes, or while this many are under way
	// or of unknown outcome, each of which doubles the checker's work. Scans go on reading it.
	writesPerRow = 150
	doubtsPerRow = 6

	notLinearizable = "is not linearizable"
)

type row struct {
	key            string
	history        []operation
	writes, doubts int
	// writing counts the writes that are under way.
	writing atomic.Int64
	// latest is probably its value, and so worth a check-and-put.
	latest int64
}

// A ledger holds every row that has been used, and what was done to it.
type ledger struct {
	began time.Time

	mu     sync.Mutex
	sorted []*row
	active [activeRows]*row
	counts map[string]int
}

func newLedger() *ledger { return &ledger{began: time.Now(), counts: map[string]int{}} }

func (l *ledger) now() time.Duration { return time.Since(l.began) }

// keyAt returns a key that is a fraction of the way through the table.
func keyAt(fraction float64) string { return fmt.Sprintf("%06x", int(fraction*(1<<24))) }

// pick returns one of the rows in use, and its likely value.
func (l *ledger) pick(random *rand.Rand) (*row, int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := random.IntN(activeRows)
	if r := l.active[i]; r == nil || r.writes >= writesPerRow || r.doubts+int(r.writing.Load()) >= doubtsPerRow {
		// The rows in use stay evenly spread, so that every server has some.
		r = &row{key: fmt.Sprintf("%s-%d", keyAt((float64(i)+random.Float64())/activeRows), len(l.sorted))}
		l.active[i], l.sorted = r, slices.Insert(l.sorted, l.index(r.key), r)
	}
	return l.active[i], l.active[i].latest
}

func (l *ledger) index(key string) int {
	return sort.Search(len(l.sorted), func(i int) bool { return l.sorted[i].key >= key })
}

// around returns up to n rows on either side of a key, in order.
func (l *ledger) around(key string, n int) []*row {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := l.index(key)
	return slices.Clone(l.sorted[max(0, i-n):min(len(l.sorted), i+n)])
}

func (l *ledger) find(key string) *row {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := l.index(key); i < len(l.sorted) && l.sorted[i].key == key {
		return l.sorted[i]
	}
	return nil
}

// record adds an operation that has just ended.
func (l *ledger) record(r *row, o operation) {
	o.returned = l.now()
	l.mu.Lock()
	defer l.mu.Unlock()
	name := fmt.Sprintf("%s, %s", o.kind, o.client)
	if o.unknown {
		name = o.kind.String() + " without an answer"
	}
	l.counts[name]++
	switch {
	case o.unknown && o.kind == get:
		return
	case o.unknown:
		r.doubts++
	case o.kind == get || o.kind == scanned:
		r.latest = o.got.value
	case o.kind == put || o.kind == remove || o.applied:
		r.latest = o.argument
		fallthrough
	default:
		r.writes++
	}
	r.history = append(r.history, o)
}

func (l *ledger) count(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts[name]++
}

// check runs once the clients have ended. It writes the histories that fail to a folder.
func (l *ledger) check(t *testing.T, dir string) {
	operations, failures := 0, 0
	for _, r := range l.sorted {
		operations += len(r.history)
		result := checkRow(r.history)
		if result == porcupine.Ok {
			continue
		}
		slices.SortFunc(r.history, func(a, b operation) int { return cmp.Compare(a.called, b.called) })
		var text strings.Builder
		for _, o := range r.history {
			fmt.Fprintln(&text, o)
		}
		file := filepath.Join(dir, "row-"+r.key)
		require.NoError(t, os.WriteFile(file, []byte(text.String()), 0o644))
		if result == porcupine.Illegal {
			t.Errorf("the history of row %s %s: see %s", r.key, notLinearizable, file)
		} else {
			t.Errorf("the checker ran out of time on row %s: see %s", r.key, file)
		}
		if failures++; failures == 10 {
			return
		}
	}
	t.Logf("checked %d operations on %d rows", operations, len(l.sorted))
}

func formatCounts(counts map[string]int) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&text, "\n%9d  %s", counts[name], name)
	}
	return text.String()
}
