package regionserver

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/region"
	"github.com/minkedb/minke/internal/schema"
)

// maxHold is how long a call waits for a suspended region's rows to be served again.
const maxHold = 5 * time.Second

// routes finds regions by name and by row. It implements clientservice.Regions.
//
// It remembers the regions that were suspended, so that a client which still
// addresses one is served by its successors instead of being sent into a back-off.
type routes struct {
	server string

	mu sync.RWMutex
	// Both maps have each region under its full and its encoded name.
	named  map[string]*region.Region
	former map[string]*schema.Region
	tables map[schema.TableName]*tableRoutes
	// changed is closed, and replaced, when a region opens or a suspension fails.
	changed chan struct{}
}

type tableRoutes struct {
	// regions are in row order.
	regions []*hosted
	// suspensions counts those under way. Until heldUntil, others' successors may yet open.
	suspensions int
	heldUntil   time.Time
	former      []*schema.Region
}

func newRoutes(server string) *routes {
	return &routes{
		server: server, named: map[string]*region.Region{}, former: map[string]*schema.Region{},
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

func (r *routes) add(h *hosted) {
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
}

func (r *routes) announce() {
	close(r.changed)
	r.changed = make(chan struct{})
}

// remove forgets a closed region, and with a table's last all that came before them.
func (r *routes) remove(h *hosted) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if t := r.unlist(h); len(t.regions) == 0 && t.suspensions == 0 {
		for _, info := range t.former {
			delete(r.former, info.Name())
			delete(r.former, info.Encoded())
		}
		delete(r.tables, h.Info().Table)
	}
}

func (r *routes) unlist(h *hosted) *tableRoutes {
	delete(r.named, h.Info().Name())
	delete(r.named, h.Info().Encoded())
	t := r.tables[h.Info().Table]
	t.regions = slices.DeleteFunc(t.regions, func(other *hosted) bool { return other == h })
	return t
}

// suspend has calls for the region's rows wait from now until they are served again.
func (r *routes) suspend(h *hosted) error {
	r.mu.Lock()
	t := r.tables[h.Info().Table]
	t.suspensions++
	r.mu.Unlock()
	err := h.Suspend()
	r.mu.Lock()
	defer r.mu.Unlock()
	if t.suspensions--; err != nil {
		r.announce()
		return err
	}
	r.unlist(h)
	t.heldUntil = time.Now().Add(maxHold)
	if info := *h.Info(); r.former[info.Name()] == nil {
		t.former, r.former[info.Name()], r.former[info.Encoded()] = append(t.former, &info), &info, &info
	}
	return nil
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
	if t := r.tables[open.Info().Table]; t != nil {
		return t.holding(open.Info().Start)
	}
	return nil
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
	if info := r.former[string(name)]; info != nil {
		return info, nil, nil
	}
	return nil, nil, r.notOnline(name)
}

// Locate implements clientservice.Regions.
func (r *routes) Locate(addressed *schema.Region, row []byte, below bool, beforeWait func()) (*region.Region, error) {
	var timeout <-chan time.Time
	for {
		r.mu.RLock()
		var h *hosted
		t, changed := r.tables[addressed.Table], r.changed
		held := t != nil && (t.suspensions > 0 || time.Now().Before(t.heldUntil))
		if t != nil && below {
			h = t.endingAt(row)
		} else if t != nil {
			h = t.holding(row)
		}
		r.mu.RUnlock()
		if h != nil && !h.Closing() {
			return h.Region, nil
		}
		if !held {
			return nil, r.notOnline([]byte(addressed.Name()))
		}
		if timeout == nil {
			beforeWait()
			timeout = time.After(maxHold)
		}
		select {
		case <-changed:
		case <-timeout:
			return nil, r.notOnline([]byte(addressed.Name()))
		}
	}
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
