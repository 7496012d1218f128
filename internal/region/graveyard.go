package region

import (
	"bytes"
	"slices"
	"sync"

	"github.com/minkedb/minke/internal/cluster"
)

const (
	// A page of a scan counts if it has passed this many tombstones, and many for each result.
	manyTombstones, tombstonesPerResult = 1000, 4
	// The rows are worth a rewrite once scans have passed this many in them.
	tooManyTombstones = 200_000
)

// A graveyard is the rows in which scans have lately spent their time on tombstones.
type graveyard struct {
	mu     sync.Mutex
	rows   cluster.RowRange
	passed int64
}

// note records that a page passed so many tombstones between two rows, both included.
func (g *graveyard) note(a, b []byte, tombstones int64) {
	if bytes.Compare(a, b) > 0 {
		a, b = b, a
	}
	rows := cluster.RowRange{Start: slices.Clone(a), End: slices.Concat(b, []byte{0})}
	g.mu.Lock()
	defer g.mu.Unlock()
	if rows.Intersect(g.rows).Empty() || g.passed == 0 {
		// Where scans suffer in several places, the worst wins in the end.
		if g.passed -= tombstones; g.passed <= 0 {
			g.rows, g.passed = rows, -g.passed
		}
		return
	}
	g.passed += tombstones
	g.rows = cluster.Union([]cluster.RowRange{g.rows}, []cluster.RowRange{rows})[0]
}

// TakeGraveyard returns, once, rows whose tombstones have cost scans more than
// removing them would.
func (r *Region) TakeGraveyard() (cluster.RowRange, bool) {
	g := &r.graveyard
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.passed < tooManyTombstones {
		return cluster.RowRange{}, false
	}
	g.passed = 0
	return g.rows, true
}
