package clientservice

import (
	"bytes"
	"errors"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/region"
	"github.com/minkedb/minke/internal/scan"
	"github.com/minkedb/minke/internal/schema"
	"github.com/minkedb/minke/internal/wire"
)

// Regions finds the regions of a server.
type Regions interface {
	// Resolve returns the rows of the region with a full or encoded name. The region
	// itself is nil if it has been split or merged since. The rows of one that has
	// moved come with the error that says where to.
	Resolve(name []byte) (*schema.Region, *region.Region, error)
	// Locate returns the region of addressed's table that now has a row or, with
	// below, the rows just before it. If those rows are between regions it waits,
	// after calling beforeWait.
	Locate(addressed *schema.Region, row []byte, below bool, beforeWait func()) (*region.Region, error)
	// Origins returns the servers from which the rows of a region have come, the latest first.
	Origins(name []byte) []cluster.ServerName
}

// A target is the region that a client has addressed.
type target struct {
	info *schema.Region
	// open is nil once its rows are known to be served by successors.
	open *region.Region
}

// find returns what a RegionSpecifier names.
func (x *exchange) find(specifier []byte) (t target, err error) {
	r := wire.Read(specifier)
	for r.Next() {
		if r.Tag == 2<<3|wire.Bytes {
			t.info, t.open, err = x.options.Regions.Resolve(r.Bytes)
			return t, err
		}
	}
	return t, exception.DoNotRetry.New("the request names no region")
}

// route calls do with the region that serves a row, or the rows below it, and again
// with its successor if it has just closed. Do has then changed nothing.
func (x *exchange) route(t *target, row []byte, below bool, do func(*region.Region) error) (err error) {
	for r := t.open; ; r, t.open = nil, nil {
		if r == nil {
			if r, err = x.options.Regions.Locate(t.info, row, below, x.detach); err != nil {
				return err
			}
		}
		if err = do(r); err == nil || !errors.Is(err, exception.NotServingRegion) {
			return err
		}
	}
}

// Marks, in a Mutation's Err, while a batch is shared out among regions.
var errWaiting, errDone = errors.New("waiting"), errors.New("done")

// applyEach writes mutations that succeed or fail one by one, and sets their Err.
func (x *exchange) applyEach(t *target, mutations []region.Mutation) {
	mark := func(from, to error, r *region.Region) {
		for i := range mutations {
			if m := &mutations[i]; m.Err == from && (r == nil || r.Info().Contains(m.Row)) {
				m.Err = to
			}
		}
	}
	x.write = region.Write{Mutations: mutations}
	if t.open != nil {
		if err := x.apply(t.open); !errors.Is(err, exception.NotServingRegion) {
			mark(nil, err, nil)
			return
		}
		t.open = nil
	}
	mark(nil, errWaiting, nil)
	for i := range mutations {
		if !errors.Is(mutations[i].Err, errWaiting) {
			continue
		}
		err := x.route(t, mutations[i].Row, false, func(r *region.Region) error {
			mark(errWaiting, nil, r)
			err := x.apply(r)
			if err == nil {
				mark(nil, errDone, nil)
			}
			mark(nil, errWaiting, nil)
			return err
		})
		if err != nil {
			mark(errWaiting, err, nil)
		}
	}
	mark(errDone, nil, nil)
}

// A walk is a scan of the rows that a client has addressed. If their region has
// been split, it goes through the successors in turn.
type walk struct {
	target
	query   scan.Query
	columns [][]byte
	// scanner reads one region, and is nil once the walk is closed.
	scanner *region.Scanner
	// rest is the rows beyond it.
	rest cluster.RowRange
	// unbound says that the walk goes on to the end of the scan, not of the region.
	unbound bool
}

// atLast reports that the scanner reads the last region of the walk.
func (w *walk) atLast() bool {
	stop := w.query.Stop
	if w.query.Reversed {
		return len(w.rest.End) == 0 || w.rest.Empty() || bytes.Compare(stop, w.rest.End) >= 0
	}
	return len(w.rest.Start) == 0 || w.rest.Empty() || len(stop) > 0 && bytes.Compare(stop, w.rest.Start) < 0
}

// follow notes which region a later call of the scan names. gohbase looks that up
// afresh for each call, and when told that the region has ended goes on from the
// bound of the one that it named. If a split or merge has changed that bound, the
// walk may be past it, so it must never say so and serves the whole rest of the scan.
func (w *walk) follow(named *schema.Region) {
	if named == nil || cluster.RowsOf(*named).Equal(cluster.RowsOf(*w.info)) {
		return
	}
	if w.unbound, w.open = true, nil; w.query.Reversed {
		w.rest.Start = nil
	} else {
		w.rest.End = nil
	}
}

func (x *exchange) startWalk(w *walk, t target) error {
	w.target, w.rest = t, cluster.RowsOf(*t.info)
	if start := w.query.Start; len(start) > 0 && t.info.Contains(start) {
		return x.openAt(w, start, false)
	}
	return x.openNext(w)
}

func (x *exchange) openNext(w *walk) error {
	if w.query.Reversed {
		return x.openAt(w, w.rest.End, true)
	}
	return x.openAt(w, w.rest.Start, false)
}

func (x *exchange) openAt(w *walk, row []byte, below bool) error {
	return x.route(&w.target, row, below, func(r *region.Region) (err error) {
		rows := w.rest.Intersect(cluster.RowsOf(*r.Info()))
		if w.scanner, err = r.OpenScanner(&w.query, rows); err != nil {
			return err
		}
		if w.query.Reversed {
			w.rest.End = rows.Start
		} else {
			w.rest.Start = rows.End
		}
		return nil
	})
}

// walkOn fills the walk's next page.
func (x *exchange) walkOn(w *walk, p *scan.Page) error {
	for {
		if err := x.session.Scan(w.scanner, p); err != nil || p.More || p.RowsReached || w.atLast() || w.scanner.FilterDone() {
			return err
		}
		w.close()
		if err := x.openNext(w); err != nil {
			return err
		}
		// An empty page would tell the client that its region has ended.
		if p.More = true; len(p.Results) > 0 {
			return nil
		}
	}
}

func (w *walk) close() {
	if w.scanner != nil {
		w.scanner.Close()
		w.scanner = nil
	}
}
