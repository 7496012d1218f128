package regionserver

import (
	"context"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/minkedb/minke/internal/concur"
	"github.com/minkedb/minke/internal/monitor"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/schema"
)

// monitorLoop seals the monitor's slots.
func (s *Server) monitorLoop(ctx context.Context) {
	for concur.Sleep(ctx, time.Until(time.Now().Truncate(monitor.Period).Add(monitor.Period+time.Millisecond))) == nil {
		now := time.Now()
		s.monitor.Tick(now)
		s.paces.note(now, s.all())
	}
}

// paces keeps two earlier counts of each region's reads and writes, the older first.
type paces struct {
	mu    sync.Mutex
	marks [2]paceMark
}

type paceMark struct {
	at time.Time
	// A region that has been opened since is absent, as it has counted from zero.
	counts map[*hosted][2]uint64
}

func (p *paces) note(now time.Time, regions []*hosted) {
	mark := paceMark{now, map[*hosted][2]uint64{}}
	for _, h := range regions {
		if reads, writes := h.ReadsAndWrites(); reads+writes > 0 {
			mark.counts[h] = [2]uint64{reads, writes}
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.marks = [2]paceMark{p.marks[1], mark}
}

func (p *paces) older() paceMark {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.marks[0]
}

// Report implements monitor.Reporter. It leaves out the system tables.
func (s *Server) Report(request *pb.ReportRequest) (*pb.Report, error) {
	report := s.monitor.Report(request, time.Now())
	report.Server = s.Name().Address()
	s.describe(report, request)
	return report, nil
}

// describe adds the server's present state to a report.
func (s *Server) describe(report *pb.Report, request *pb.ReportRequest) {
	table := schema.ParseTableName(request.Table)
	wanted := func(h *hosted) bool { return request.Table == "" || h.Info().Table == table }
	since := s.paces.older()
	seconds := max(time.Since(since.at), time.Second).Seconds()
	for _, h := range s.all() {
		if wanted(h) {
			r, before := s.describeRegion(h, request.FilesOf), since.counts[h]
			r.ReadRate, r.WriteRate = float64(r.Reads-before[0])/seconds, float64(r.Writes-before[1])/seconds
			report.Regions = append(report.Regions, r)
		}
	}
	c := s.compactor
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, j := range c.jobs {
		if size := j.size.Load(); wanted(j.hosted) {
			report.Compactions = append(report.Compactions, &pb.CompactionReport{
				Table: j.Info().Table.String(), Region: j.Info().Encoded(), Family: j.Table().Families[j.family].Name,
				Kind: j.kind.describe(), Running: j.running, QueuedAt: j.queuedAt, Size: size, Read: min(j.read.Load(), size),
			})
		}
	}
	if request.Table == "" {
		report.Figures = s.figures()
		report.Figures.CompactionsOff = c.off
	}
}

func (s *Server) figures() *pb.ServerReport {
	o := &s.options
	f := &pb.ServerReport{
		StartedAt: o.Name.StartCode, PageUrl: o.PageURL,
		MemstoreSize: s.budget.used.Load(), MemstoreLimit: o.MemstoreLimit, CacheSize: s.host.Cache.Size(), CacheLimit: o.CacheSize,
	}
	if o.Arbiter != nil && o.Door != nil {
		calls := o.Arbiter.Figures()
		f.Connections, f.CallMemory, f.CallMemoryLimit = int32(o.Door.Open()), calls.Memory, calls.MaxMemory
		f.AwaitingMemory, f.AwaitingTurn = int32(calls.AwaitingMemory), int32(calls.AwaitingTurn)
	}
	return f
}

func (k kind) describe() string {
	switch {
	case k.isMajor():
		return "major"
	case k == sweep:
		return "tombstones"
	}
	return "minor"
}

func (s *Server) describeRegion(h *hosted, filesOf string) *pb.RegionReport {
	info := h.Info()
	r := &pb.RegionReport{Table: info.Table.String(), Encoded: info.Encoded(), Start: info.Start, End: info.End}
	r.Reads, r.Writes = h.ReadsAndWrites()
	for i, store := range h.Stores() {
		family := h.Table().Families[i]
		sum := &pb.StoreReport{
			Family: family.Name, MemstoreSize: store.MemstoreSize, FileSize: store.Size(), FileCount: int32(len(store.Files)), MajorCompactedAt: store.MajorAt,
			Crowded: len(store.Files) >= h.rules().compaction[i].BlockingFiles, KeepsDeleted: family.KeepDeleted != schema.KeepDeletedNever,
		}
		for j, f := range store.Files {
			if sum.Markers += f.Markers; r.Encoded == filesOf {
				sum.Files = append(sum.Files, &pb.FileReport{
					Name: s.options.FS.PathBase(store.Paths[j]), Size: f.Size, Cells: f.Cells, Markers: f.Markers, CreatedAt: f.Created,
				})
			}
		}
		r.Stores = append(r.Stores, sum)
	}
	return r
}

// infoPort returns the port of the web page, or 0.
func (s *Server) infoPort() (port int) {
	if page, err := url.Parse(s.options.PageURL); err == nil {
		port, _ = strconv.Atoi(page.Port()) // there may be no page
	}
	return port
}

// Measure gives the server's figures to Prometheus.
func (s *Server) Measure(to monitor.Metrics) {
	s.monitor.Measure(to)
	report := new(pb.Report)
	s.describe(report, new(pb.ReportRequest))
	to.Report(report)
}
