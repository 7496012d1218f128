package region

import (
	"sync"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/scan"
)

// A Session is the working memory of one goroutine's reads and writes, on any
// regions. The zero value is ready.
type Session struct {
	sources sources
	scanner scan.Scanner
	staging
}

func (r *Region) readPoint() uint64 {
	if r.system != nil {
		return 0
	}
	return min(r.applied.Load(), r.host.Log.Settled())
}

func (r *Region) scope(readPoint uint64) scan.Scope {
	scope := scan.Scope{Table: r.table, ReadPoint: readPoint, Now: r.host.Now()}
	if r.system != nil {
		scope.CompareRows = r.system.CompareRows
	}
	return scope
}

func (r *Region) checkRow(row []byte) error {
	if len(row) == 0 || len(row) > cell.MaxRowLen {
		return exception.DoNotRetry.New("a row key of %d bytes; it must have 1 to %d", len(row), cell.MaxRowLen)
	}
	if !r.info.Contains(row) {
		return exception.WrongRegion.New("row %s is outside region %s", cell.Escape(row), r)
	}
	return nil
}

// Get reads the row q.Start into page. It sees at least the writes up to ownSeq,
// for which the caller's reply must then wait.
func (s *Session) Get(r *Region, q *scan.Query, page *scan.Page, ownSeq uint64) error {
	if err := r.checkRow(q.Start); err != nil {
		return err
	}
	r.reads.Add(1)
	r.traffic.sample(q.Start)
	return s.get(r, q, page, func() uint64 { return max(r.readPoint(), min(ownSeq, r.applied.Load())) })
}

// With more families than this, a get is likely to want only some.
const maxPrefetchedFamilies = 2

// Prefetch makes the gets of some rows quicker, at most cell.PrefetchGroup, if they follow at once.
func (r *Region) Prefetch(rows [][]byte) {
	v, err := r.acquire()
	if err != nil {
		return
	}
	defer v.unref()
	if len(v.stores) > maxPrefetchedFamilies {
		return
	}
	for i := range v.stores {
		store := &v.stores[i]
		if store.active != nil {
			store.active.Prefetch(rows)
		}
		if len(store.files) > 0 { // The oldest is the largest, and the likeliest to have a row.
			store.files[0].reader.Prefetch(rows)
		}
	}
}

func (s *Session) get(r *Region, q *scan.Query, page *scan.Page, readPoint func() uint64) error {
	q.OneRow = true
	v, err := r.acquire()
	if err != nil {
		return err
	}
	s.sources.open(r, v, q)
	defer s.sources.close()
	// Taken after the view, the read point is no older than any of its files, so no
	// flush has dropped a version that it needs.
	s.sources.readPoint = readPoint()
	if err := s.scanner.Open(q, r.scope(s.sources.readPoint)); err != nil {
		return err
	}
	return s.fill(&s.scanner, page, false)
}

func (s *Session) fill(scanner *scan.Scanner, page *scan.Page, keep bool) error {
	page.MaxRowSize = s.sources.region.maxRowSize
	err := scanner.Attach(&s.sources)
	if err == nil {
		err = scanner.Next(page)
	}
	if detached := scanner.Detach(keep && err == nil && page.More && !page.RowsReached); err == nil {
		err = detached
	}
	return err
}

// A Scanner is a scan at one read point, for one goroutine at a time.
type Scanner struct {
	scan.Scanner
	region    *Region
	query     *scan.Query
	readPoint uint64
}

// OpenScanner starts a scan of some of the region's rows. It must be closed.
func (r *Region) OpenScanner(q *scan.Query, rows cluster.RowRange) (*Scanner, error) {
	if len(q.Start) > cell.MaxRowLen || len(q.Stop) > cell.MaxRowLen {
		return nil, exception.DoNotRetry.New("a scan's bounds must have at most %d bytes", cell.MaxRowLen)
	}
	readPoint, err := r.scanners.open(r)
	if err != nil {
		return nil, err
	}
	r.traffic.sample(q.Start)
	sc := &Scanner{region: r, query: q, readPoint: readPoint}
	scope := r.scope(sc.readPoint)
	scope.Start, scope.End = rows.Start, rows.End
	if err := sc.Open(q, scope); err != nil {
		sc.Close()
		return nil, err
	}
	return sc, nil
}

// Scan fills the scanner's next page. After an error, or a page that ends the
// scan, the scanner can only be closed.
func (s *Session) Scan(sc *Scanner, page *scan.Page) error {
	r := sc.region
	v, err := r.acquire()
	if err != nil {
		if v = r.scanners.lastView(); v == nil {
			return err
		}
	}
	s.sources.open(r, v, sc.query)
	defer s.sources.close()
	s.sources.readPoint = sc.readPoint
	err = s.fill(&sc.Scanner, page, true)
	if dead := page.Tombstones; dead >= manyTombstones && dead >= tombstonesPerResult*int64(len(page.Results)) && 2*dead >= page.Scanned {
		r.graveyard.note(sc.FirstTombstone(), sc.Cursor(), dead)
	}
	r.reads.Add(uint64(len(page.Results)))
	r.filteredReads.Add(uint64(page.Filtered))
	return err
}

// Close lets flushes and compactions drop what only this scanner could see.
func (sc *Scanner) Close() { sc.region.scanners.close(sc.readPoint) }

// readPoints counts the open scanners at each read point.
type readPoints struct {
	mu    sync.Mutex
	count map[uint64]int
	// last is the view that a suspended region has left to the scanners that were open.
	last *view
}

func (p *readPoints) open(r *Region) (uint64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.view.Load() == nil {
		return 0, r.notServing()
	}
	if p.count == nil {
		p.count = map[uint64]int{}
	}
	point := r.readPoint()
	p.count[point]++
	return point, nil
}

func (p *readPoints) close(point uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.count[point]--; p.count[point] == 0 {
		delete(p.count, point)
	}
	if len(p.count) == 0 && p.last != nil {
		p.last.unref()
		p.last = nil
	}
}

// lastView returns last, if any, for the caller to unref.
func (p *readPoints) lastView() *view {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.last != nil {
		p.last.refs.Add(1)
	}
	return p.last
}

// oldest returns a read point that no scanner, open now or later, is below.
func (p *readPoints) oldest(r *Region) uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	oldest := r.readPoint()
	for point := range p.count {
		oldest = min(oldest, point)
	}
	return oldest
}
