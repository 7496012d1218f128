package regionserver

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/region"
	"github.com/minkedb/minke/internal/schema"
)

// maxHold is how long a call waits for a suspended region's rows to be served again.
const maxHold = 5 * time.Second

// routes finds regions by name and by row. It implements clientservice.Regions.
//
// It remembers the regions that were suspended, so that a client which still
// addresses one is served by its successors, or told its new server, instead of
// being sent into a back-off.
type routes struct {
	server string

	mu sync.RWMutex
	// Both maps have each region under its full and its encoded name.
	named  map[string]*region.Region
	former map[string]*former
	tables map[schema.TableName]*tableRoutes
	system []*region.Region
	// pastRequests are those of the regions that have gone.
	pastRequests uint64
	// changed is closed, and replaced, when calls that wait should look again.
	changed chan struct{}
}

type tableRoutes struct {
	// regions are in row order.
	regions []*hosted
	// former come oldest first.
	former []*former
}

func newRoutes(server string) *routes {
	return &routes{
		server: server, named: map[string]*region.Region{}, former: map[string]*former{},
		tables: map[schema.TableName]*tableRoutes{}, changed: make(chan struct{}),
	}
}

func (t *tableRoutes) search(row []byte) (int, bool) {
	return slices.BinarySearchFunc(t.regions, row, func(h *hosted, row []byte) int { return bytes.Compare(h.Info().Start, row) })
}

func (t *tableRoutes) holding(row []byte) *hosted {
	i, found := t.search(row)
	if !found {
		i--
	}
	if i < 0 || !t.regions[i].Info().Contains(row) {
		return nil
	}
	return t.regions[i]
}

func (r *routes) name(open *region.Region) {
	r.named[open.Info().Name()], r.named[open.Info().Encoded()] = open, open
}

func (r *routes) unname(open *region.Region) {
	r.pastRequests += open.Requests()
	delete(r.named, open.Info().Name())
	delete(r.named, open.Info().Encoded())
}

func (r *routes) setSystem(regions []*region.Region) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, old := range r.system {
		r.unname(old)
	}
	r.system = regions
	for _, open := range regions {
		r.name(open)
	}
}

func (r *routes) allSystem() []*region.Region {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.system
}

// add serves a region, and returns the compactions that were asked of those it succeeds.
func (r *routes) add(h *hosted, from cluster.ServerName) []askedJob {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.name(h.Region)
	t := r.tables[h.Info().Table]
	if t == nil {
		t = &tableRoutes{}
		r.tables[h.Info().Table] = t
	}
	i, _ := t.search(h.Info().Start)
	t.regions = slices.Insert(t.regions, i, h)
	r.announce()
	return r.succeed(t, h, from)
}

func (r *routes) announce() {
	close(r.changed)
	r.changed = make(chan struct{})
}

// remove forgets a closed region, and with a table's last those that it succeeded.
func (r *routes) remove(h *hosted) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if t := r.unlist(h); len(t.regions) == 0 {
		r.forget(h.Info().Table, func(f *former) bool { return f.moved == nil && len(f.pending) == 0 })
	}
}

func (r *routes) unlist(h *hosted) *tableRoutes {
	r.unname(h.Region)
	t := r.tables[h.Info().Table]
	t.regions = slices.DeleteFunc(t.regions, func(other *hosted) bool { return other == h })
	return t
}

// hold says whether the calls that a region refuses are to wait.
func (r *routes) hold(h *hosted, held bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	h.held = held
	r.announce()
}

func (r *routes) all() (regions []*hosted) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, t := range r.tables {
		regions = append(regions, t.regions...)
	}
	return regions
}

func (r *routes) count(table schema.TableName) int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if t := r.tables[table]; t != nil {
		return len(t.regions)
	}
	return 0
}

// hosted returns the upkeep of an open region, or nil for a system table.
func (r *routes) hosted(open *region.Region) *hosted {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.hostedLocked(open)
}

func (r *routes) hostedLocked(open *region.Region) *hosted {
	if open == nil || r.tables[open.Info().Table] == nil {
		return nil
	}
	return r.tables[open.Info().Table].holding(open.Info().Start)
}

func (r *routes) notOnline(name []byte) error {
	return exception.NotServingRegion.New("%.1000s is not online on %s", cell.Escape(name), r.server)
}

// Resolve implements clientservice.Regions.
func (r *routes) Resolve(name []byte) (*schema.Region, *region.Region, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if open := r.named[string(name)]; open != nil {
		return open.Info(), open, nil
	}
	if f := r.former[string(name)]; f != nil {
		return &f.info, nil, f.moved
	}
	return nil, nil, r.notOnline(name)
}

// Locate implements clientservice.Regions.
func (r *routes) Locate(addressed *schema.Region, row []byte, below bool, beforeWait func()) (*region.Region, error) {
	var deadline time.Time
	for {
		open, wait, changed, err := r.look(addressed, row, below)
		if open != nil || wait <= 0 {
			return open, err
		}
		if deadline.IsZero() {
			beforeWait()
			deadline = time.Now().Add(maxHold)
		}
		select {
		case <-changed:
		case <-time.After(min(wait, time.Until(deadline))):
			return nil, err
		}
	}
}

// look returns the region that serves some rows, or else the error for them, and how
// long a change that is better than the error may be waited for.
func (r *routes) look(addressed *schema.Region, row []byte, below bool) (_ *region.Region, wait time.Duration, changed <-chan struct{}, err error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if t := r.tables[addressed.Table]; t != nil {
		find := t.holding
		if below {
			find = t.endingAt
		}
		switch h := find(row); {
		case h == nil:
			wait = t.heldFor(row, below)
		case !h.Closing():
			return h.Region, 0, nil, nil
		case h.held:
			wait = maxHold
		}
	}
	name := addressed.Name()
	if f := r.former[name]; f != nil && f.moved != nil {
		return nil, 0, nil, f.moved
	}
	return nil, wait, r.changed, r.notOnline([]byte(name))
}

// heldFor returns how much longer calls wait for a row, or the rows just below it.
func (t *tableRoutes) heldFor(row []byte, below bool) time.Duration {
	has := func(rows cluster.RowRange) bool {
		toEnd, toStart := bytes.Compare(row, rows.End), bytes.Compare(row, rows.Start)
		switch {
		case !below:
			return toStart >= 0 && (len(rows.End) == 0 || toEnd < 0)
		case len(row) == 0:
			return len(rows.End) == 0
		}
		return toStart > 0 && (len(rows.End) == 0 || toEnd <= 0)
	}
	for _, f := range slices.Backward(t.former) {
		if slices.ContainsFunc(f.pending, has) {
			return maxHold - time.Since(f.since)
		}
	}
	return 0
}

// endingAt returns the region with the rows just below row, or the last if row is empty.
func (t *tableRoutes) endingAt(row []byte) *hosted {
	i := len(t.regions)
	if len(row) > 0 {
		i, _ = t.search(row)
	}
	if i == 0 {
		return nil
	}
	if end := t.regions[i-1].Info().End; len(end) > 0 && (len(row) == 0 || bytes.Compare(end, row) < 0) {
		return nil
	}
	return t.regions[i-1]
}
