package clientservice

import (
	"errors"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/region"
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
	// gone is why some of its rows were not found. The rest of a batch gets the same
	// answer, so that it waits only once and a retry keeps its order.
	gone error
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
		if r == nil && t.gone == nil {
			r, t.gone = x.options.Regions.Locate(t.info, row, below, x.detach)
		}
		if r == nil {
			return t.gone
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
