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
	// itself is nil if it has been split, merged or reopened since.
	Resolve(name []byte) (*schema.Region, *region.Region, error)
	// Locate returns the region of addressed's table that now has a row or, with
	// below, the rows just before it. If those rows are between regions it waits,
	// after calling beforeWait.
	Locate(addressed *schema.Region, row []byte, below bool, beforeWait func()) (*region.Region, error)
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
	// rest is the rows beyond it, unless last.
	rest cluster.RowRange
	last bool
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
		rows, stop := w.rest.Intersect(cluster.RowsOf(*r.Info())), w.query.Stop
		if w.scanner, err = r.OpenScanner(&w.query, rows); err != nil {
			return err
		}
		if w.query.Reversed {
			w.last = bytes.Equal(rows.Start, w.rest.Start) || bytes.Compare(stop, rows.Start) >= 0
			w.rest.End = rows.Start
		} else {
			w.last = bytes.Equal(rows.End, w.rest.End) || len(stop) > 0 && bytes.Compare(stop, rows.End) < 0
			w.rest.Start = rows.End
		}
		return nil
	})
}

// walkOn fills the walk's next page.
func (x *exchange) walkOn(w *walk, p *scan.Page) error {
	for {
		if err := x.session.Scan(w.scanner, p); err != nil || p.More || p.RowsReached || w.last || w.scanner.FilterDone() {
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
