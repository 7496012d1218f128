// Package regionserver hosts regions: it opens and closes them for the master, keeps
// their memstores within a budget, flushes and compacts them in the background, and
// serves ClientService and AdminService.
//
// Invariants:
//   - All regions share one log. A file of it is removed only once every region has
//     committed a flush that covers it.
//   - A region is in the map from before its first write until after its last flush.
//   - Memstores stay within their limit, give or take the writes under way: writers
//     are slowed, then made to wait, then refused.
package regionserver

import (
	"context"
	"errors"
	"log/slog"
	"runtime/metrics"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/minkedb/minke/compaction"
	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/clientservice"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/region"
	"github.com/minkedb/minke/internal/rpc"
	"github.com/minkedb/minke/internal/schema"
	"github.com/minkedb/minke/split"
	"github.com/minkedb/minke/internal/storage"
	"github.com/minkedb/minke/wal"
)

// Options configure a Server. Start from Defaults.
type Options struct {
	FS      vfs.FS
	Root    string
	Name    cluster.ServerName
	Catalog cluster.Catalog
	// System are served beside the regions that the master assigns.
	System []*cluster.SystemTable
	Logger *slog.Logger
	// Failed is called if the log stops, after which no write succeeds.
	Failed func(error)
	// Now returns the time in milliseconds.
	Now func() int64

	// NoSync acknowledges writes once they are in the page cache.
	NoSync bool
	// Sizes are in bytes. A limit of 0 on a cell or a row is none.
	LogFileSize, FlushSize   int64
	MemstoreLimit, CacheSize int64
	MaxCellSize, MaxRowSize  int64
	MaxReply                 int64
	// FlushAge is how long a write may stay in a memstore alone; 0 is for ever.
	FlushAge      time.Duration
	TimestampSlop time.Duration
	ScannerLease  time.Duration
	Compaction    compaction.Policy
	// Compacts is how the compaction switch stands at first.
	Compacts bool
	// Beside requests, a compaction reads between these many bytes a second.
	SlowestCompaction, FastestCompaction float64
	// Traffic counts the calls served so far.
	Traffic func() compaction.Traffic
	Split   split.Defaults
	// Setting, unless nil, gives the keys of hbase-site.xml that shape files.
	Setting func(key string) (string, bool)
}

// Defaults returns HBase's settings, for a server with so many bytes of memory.
func Defaults(memory int64) Options {
	const flushSize = 128 << 20
	return Options{
		Logger: slog.Default(), Failed: func(error) {}, Now: func() int64 { return time.Now().UnixMilli() },
		LogFileSize: 64 << 20, FlushSize: flushSize, MemstoreLimit: memory * 4 / 10, CacheSize: memory * 5 / 10,
		MaxCellSize: 10 << 20, MaxRowSize: 1 << 30, MaxReply: 100 << 20,
		FlushAge: time.Hour, ScannerLease: time.Minute, Compaction: compaction.DefaultPolicy(flushSize), Compacts: true,
		SlowestCompaction: 50 << 20, FastestCompaction: 100 << 20, Traffic: func() (none compaction.Traffic) { return none },
	}
}

// A Server implements cluster.Server. It is safe for concurrent use.
type Server struct {
	options   Options
	host      region.Host
	client    *clientservice.Service
	budget    *budget
	compactor *compactor
	stop      context.CancelFunc
	running   sync.WaitGroup
	routes    *routes
	schedules schedules
	system    []*region.Region

	// owed are the compactions that were asked of regions since suspended.
	owedMu sync.Mutex
	owed   []owedJob
}

type owedJob struct {
	region schema.Region
	family []byte
	kind   kind
	until  time.Time
}

// Start creates the server's log and starts its background work.
func Start(o Options) (*Server, error) {
	s := &Server{options: o, routes: newRoutes(o.Name.String())}
	s.schedules.byTable = map[schema.TableName]parsedSchedule{}
	s.budget = newBudget(o.MemstoreLimit, o.FlushSize)
	if err := storage.MkdirAll(o.FS, o.FS.PathJoin(o.Root, cluster.LogsDir)); err != nil {
		return nil, err
	}
	log, err := wal.Create(o.FS, o.FS.PathJoin(o.Root, cluster.LogDir(o.Name)),
		wal.Options{NoSync: o.NoSync, FileSize: o.LogFileSize, Rolled: s.budget.wakeFlusher, Failed: o.Failed})
	if err != nil {
		return nil, err
	}
	s.host = region.Host{
		FS: o.FS, Root: o.Root, Log: log, Catalog: o.Catalog, Cache: hfile.NewCache(o.CacheSize), Memory: s.budget, Now: o.Now,
		MaxCellSize: o.MaxCellSize, MaxRowSize: o.MaxRowSize, TimestampSlop: o.TimestampSlop.Milliseconds(), Setting: o.Setting,
	}
	for _, table := range o.System {
		r := region.OpenSystem(&s.host, table)
		s.routes.name(r)
		s.system = append(s.system, r)
	}
	s.client = clientservice.New(clientservice.Options{Regions: s.routes, ScannerLease: o.ScannerLease, MaxReply: o.MaxReply})
	s.compactor = newCompactor(&s.options, s.moment, func(h *hosted) { s.startDueMajor(h) })
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.running.Go(func() { s.flushLoop(ctx) })
	s.running.Go(func() { s.upkeepLoop(ctx) })
	s.running.Go(func() { s.compactor.runLane(ctx, false) })
	s.running.Go(func() { s.compactor.runLane(ctx, true) })
	return s, nil
}

// Stop ends the background work and closes the log. Regions that the master has not
// closed are dropped, to be recovered from the log.
func (s *Server) Stop() error {
	s.stop()
	s.client.Close()
	for _, r := range s.all() {
		r.Abandon()
	}
	s.running.Wait()
	return s.host.Log.Close()
}

// Services returns ClientService and AdminService.
func (s *Server) Services() []rpc.Service { return []rpc.Service{s.client.RPC(), s.adminService()} }

// Name implements cluster.Server.
func (s *Server) Name() cluster.ServerName { return s.options.Name }

// Find returns the open region with a full or encoded name.
func (s *Server) Find(name []byte) (*region.Region, error) {
	if _, r, _ := s.routes.Resolve(name); r != nil {
		return r, nil
	}
	return nil, s.routes.notOnline(name)
}

// findHosted is Find among the regions that the master has assigned.
func (s *Server) findHosted(name string) (*hosted, error) {
	if r, err := s.Find([]byte(name)); err == nil {
		if h := s.routes.hosted(r); h != nil {
			return h, nil
		}
	}
	return nil, s.routes.notOnline([]byte(name))
}

func (s *Server) all() []*hosted { return s.routes.all() }

// Open implements cluster.Server.
func (s *Server) Open(a cluster.Assignment) error {
	if r, err := s.Find([]byte(a.Region.Encoded())); err == nil {
		if r.Epoch() == a.Epoch {
			return nil
		}
		return exception.IO.New("region %s is open under epoch %d, not %d", r, r.Epoch(), a.Epoch)
	}
	r, err := region.Open(&s.host, a)
	if err != nil {
		return err
	}
	h := s.newHosted(r)
	s.routes.add(h)
	s.inherit(h)
	return nil
}

// Close implements cluster.Server.
func (s *Server) Close(name string, _ uint64) error {
	h, err := s.findHosted(name)
	if err != nil {
		return nil
	}
	if err := h.Close(); err != nil {
		return err
	}
	s.routes.remove(h)
	s.compactor.cancel(func(j *job) bool { return j.hosted == h })
	s.budget.wakeFlusher()
	return nil
}

// Suspend implements cluster.Server.
func (s *Server) Suspend(name string, _ uint64) error {
	h, err := s.findHosted(name)
	if err != nil {
		return nil
	}
	asked := s.compactor.matching(func(j *job) bool { return j.hosted == h && j.kind.isAsked() })
	if err := s.routes.suspend(h); err != nil {
		return err
	}
	s.compactor.cancel(func(j *job) bool { return j.hosted == h })
	s.owedMu.Lock()
	defer s.owedMu.Unlock()
	for _, j := range asked {
		s.owed = append(s.owed, owedJob{*h.Info(), h.Table().Families[j.family].Name, j.kind, time.Now().Add(maxHold)})
	}
	return nil
}

// inherit queues the compactions that were asked of the regions which h succeeds.
func (s *Server) inherit(h *hosted) {
	s.owedMu.Lock()
	defer s.owedMu.Unlock()
	s.owed = slices.DeleteFunc(s.owed, func(o owedJob) bool { return time.Now().After(o.until) })
	for _, o := range s.owed {
		family, info := h.Table().FamilyIndex(o.family), h.Info()
		if family >= 0 && o.region.Table == info.Table && !cluster.RowsOf(o.region).Intersect(cluster.RowsOf(*info)).Empty() {
			_ = s.compactor.add(&job{hosted: h, family: family, kind: o.kind}) // as in queue
		}
	}
}

// Flush implements cluster.Server.
func (s *Server) Flush(name string) error {
	h, err := s.findHosted(name)
	if err != nil {
		return err
	}
	return s.flush(h)
}

func (s *Server) flush(h *hosted) error {
	err := h.Flush()
	if err == nil {
		s.review(h)
		s.budget.wakeFlusher() // to trim the log
	}
	return err
}

// Load implements cluster.Server.
func (s *Server) Load() (cluster.ServerLoad, error) { return s.load(), nil }

// Prepare implements cluster.Server.
func (s *Server) Prepare(cluster.Assignment) error { return errors.ErrUnsupported }

// Moved implements cluster.Server.
func (s *Server) Moved(string, cluster.ServerName, uint64) error { return errors.ErrUnsupported }

func (s *Server) load() cluster.ServerLoad {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	load := cluster.ServerLoad{UsedMemory: int64(heap[0].Value.Uint64()), MaxMemory: s.options.MemstoreLimit + s.options.CacheSize}
	jobs := map[*hosted][]*job{}
	for _, j := range s.compactor.matching(func(*job) bool { return true }) {
		jobs[j.hosted] = append(jobs[j.hosted], j)
	}
	for _, r := range s.system {
		load.Regions = append(load.Regions, r.Load())
	}
	for _, h := range s.all() {
		figures := h.Load()
		for _, j := range jobs[h] {
			figures.Compacting += j.size.Load()
			figures.Compacted += min(j.read.Load(), j.size.Load())
		}
		load.Regions = append(load.Regions, figures)
	}
	return load
}

// unlessClosed drops the error of background work on a region that has been closed meanwhile.
func unlessClosed(err error) error {
	if errors.Is(err, exception.NotServingRegion) {
		return nil
	}
	return err
}
