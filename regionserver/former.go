package regionserver

import (
	"slices"
	"time"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/schema"
)

const (
	// A former region none of whose rows are served here is remembered this long, as in HBase.
	formerFor = 2 * time.Minute
	// A region remembers so many of the servers that its rows have come from.
	maxOrigins = 4
)

// A former region was suspended here. All but info is under the lock of routes.
type former struct {
	info  schema.Region
	epoch uint64
	since time.Time
	// origins are as in hosted.
	origins []cluster.ServerName

	// pending are its rows that are not known to be served again. Calls for them wait,
	// and whoever serves them takes over the compactions that were asked.
	pending []cluster.RowRange
	asked   []askedJob

	// moved, unless nil, is the answer to calls, since it went elsewhere under epoch.
	moved error
}

// An askedJob is a compaction that was asked of a region, and that it did not finish.
type askedJob struct {
	family []byte
	kind   kind
}

func (f *former) overlaps(h *hosted) bool {
	return !cluster.RowsOf(f.info).Intersect(cluster.RowsOf(*h.Info())).Empty()
}

// suspend turns a region that has ended into a former one.
func (r *routes) suspend(h *hosted, asked []askedJob) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t, info := r.unlist(h), *h.Info()
	f := &former{info: info, epoch: h.Epoch(), since: time.Now(), origins: h.origins, pending: []cluster.RowRange{cluster.RowsOf(info)}, asked: asked}
	t.former, r.former[info.Name()], r.former[info.Encoded()] = append(t.former, f), f, f
	r.announce() // the wait of its calls now has an end
}

// succeed passes on to a new region what its rows' former regions have left.
func (r *routes) succeed(t *tableRoutes, h *hosted, from cluster.ServerName) (asked []askedJob) {
	rows := cluster.RowsOf(*h.Info())
	if from != (cluster.ServerName{}) {
		h.origins = append(h.origins, from)
	}
	for _, f := range slices.Backward(t.former) {
		if !f.overlaps(h) {
			continue
		}
		for _, origin := range f.origins {
			if len(h.origins) < maxOrigins && !slices.Contains(h.origins, origin) {
				h.origins = append(h.origins, origin)
			}
		}
		if len(cluster.Within(f.pending, rows)) > 0 {
			f.pending, asked = cluster.Without(f.pending, rows), append(asked, f.asked...)
		}
	}
	if f := r.former[h.Info().Name()]; f != nil {
		r.forget(h.Info().Table, func(other *former) bool { return other == f })
	}
	return asked
}

// moved sends the calls for a former region elsewhere, and returns the compactions that go with it.
func (r *routes) moved(name string, to cluster.ServerName, epoch uint64) (asked []askedJob) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := r.former[name]
	if f == nil || f.epoch >= epoch {
		return nil
	}
	// Java finds each part by its first occurrence, so the text has no region name.
	f.moved = exception.RegionMoved.New("Region moved to: hostname=%s port=%d startCode=%d. As of locationSeqNum=%d.", to.Host, to.Port, to.StartCode, epoch)
	asked, f.asked, f.pending, f.epoch, f.since = f.asked, nil, nil, epoch, time.Now()
	r.announce()
	return asked
}

// release ends the wait for a former region that has been closed under an epoch.
func (r *routes) release(name string, epoch uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if f := r.former[name]; f != nil && f.epoch <= epoch {
		f.pending = nil
		r.announce()
	}
}

// forgetOld forgets the former regions whose clients have had time to learn where their rows are.
func (r *routes) forgetOld(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, t := range r.tables {
		r.forget(name, func(f *former) bool {
			// A client that is served by successors never learns of them.
			return now.Sub(f.since) > formerFor && (f.moved != nil || !t.servesAny(f))
		})
	}
}

func (t *tableRoutes) servesAny(f *former) bool {
	i, _ := t.search(f.info.Start)
	return slices.ContainsFunc(t.regions[max(i-1, 0):min(i+1, len(t.regions))], f.overlaps)
}

// forget drops some of a table's former regions, and the table if nothing is left of it.
func (r *routes) forget(table schema.TableName, which func(*former) bool) {
	t := r.tables[table]
	t.former = slices.DeleteFunc(t.former, func(f *former) bool {
		if !which(f) {
			return false
		}
		delete(r.former, f.info.Name())
		delete(r.former, f.info.Encoded())
		return true
	})
	if len(t.regions)+len(t.former) == 0 {
		delete(r.tables, table)
	}
}

// Origins implements clientservice.Regions.
func (r *routes) Origins(name []byte) []cluster.ServerName {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if h := r.hostedLocked(r.named[string(name)]); h != nil {
		return h.origins
	}
	if f := r.former[string(name)]; f != nil {
		return f.origins
	}
	return nil
}
