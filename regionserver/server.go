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
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/minkedb/minke/compaction"
	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/clientservice"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/region"
	"github.com/minkedb/minke/internal/rpc"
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
	// Compacts is false if only compactions that are asked for run.
	Compacts bool
}

// Defaults returns HBase's settings, for a server with so many bytes of memory.
func Defaults(memory int64) Options {
	return Options{
		Logger: slog.Default(), Failed: func(error) {}, Now: func() int64 { return time.Now().UnixMilli() },
		LogFileSize: 64 << 20, FlushSize: 128 << 20, MemstoreLimit: memory * 4 / 10, CacheSize: memory * 5 / 10,
		MaxCellSize: 10 << 20, MaxRowSize: 1 << 30, MaxReply: 100 << 20,
		FlushAge: time.Hour, ScannerLease: time.Minute, Compaction: compaction.DefaultPolicy, Compacts: true,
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

	mu sync.RWMutex
	// named has each region under its full and its encoded name.
	named   map[string]*region.Region
	regions map[*region.Region]struct{}
}

// Start creates the server's log and starts its background work.
func Start(o Options) (*Server, error) {
	s := &Server{options: o, named: map[string]*region.Region{}, regions: map[*region.Region]struct{}{}}
	s.budget = newBudget(o.MemstoreLimit, o.FlushSize)
	log, err := wal.Create(o.FS, o.FS.PathJoin(o.Root, cluster.LogDir(o.Name)),
		wal.Options{NoSync: o.NoSync, FileSize: o.LogFileSize, Rolled: s.budget.wakeFlusher, Failed: o.Failed})
	if err != nil {
		return nil, err
	}
	s.host = region.Host{
		FS: o.FS, Root: o.Root, Log: log, Catalog: o.Catalog, Cache: hfile.NewCache(o.CacheSize), Memory: s.budget, Now: o.Now,
		MaxCellSize: o.MaxCellSize, MaxRowSize: o.MaxRowSize, TimestampSlop: o.TimestampSlop.Milliseconds(),
	}
	for _, table := range o.System {
		r := region.OpenSystem(&s.host, table)
		s.named[table.Region.Name()], s.named[table.Region.Encoded()] = r, r
	}
	s.client = clientservice.New(clientservice.Options{Find: s.Find, ScannerLease: o.ScannerLease, MaxReply: o.MaxReply})
	s.compactor = newCompactor(o.Compaction, o.Compacts, o.Logger)
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.running.Go(func() { s.flushLoop(ctx) })
	s.running.Go(func() { s.compactor.run(ctx) })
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

// Find returns the region with a full or encoded name.
func (s *Server) Find(name []byte) (*region.Region, error) {
	s.mu.RLock()
	r := s.named[string(name)]
	s.mu.RUnlock()
	if r == nil {
		return nil, exception.NotServingRegion.New("%.1000s is not online on %s", cell.Escape(name), s.options.Name)
	}
	return r, nil
}

// all returns the regions that the master has assigned.
func (s *Server) all() []*region.Region {
	s.mu.RLock()
	defer s.mu.RUnlock()
	regions := make([]*region.Region, 0, len(s.regions))
	for r := range s.regions {
		regions = append(regions, r)
	}
	return regions
}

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
	s.mu.Lock()
	s.named[a.Region.Name()], s.named[a.Region.Encoded()], s.regions[r] = r, r, struct{}{}
	s.mu.Unlock()
	s.compactor.consider(r)
	return nil
}

// Close implements cluster.Server.
func (s *Server) Close(name string) error {
	r, err := s.Find([]byte(name))
	if err != nil {
		return nil
	}
	if err := r.Close(); err != nil {
		return err
	}
	s.mu.Lock()
	delete(s.named, r.Info().Name())
	delete(s.named, r.Info().Encoded())
	delete(s.regions, r)
	s.mu.Unlock()
	s.budget.wakeFlusher()
	return nil
}

// Flush implements cluster.Server.
func (s *Server) Flush(name string) error {
	r, err := s.Find([]byte(name))
	if err != nil {
		return err
	}
	return s.flush(r)
}

func (s *Server) flush(r *region.Region) error {
	err := r.Flush()
	if err == nil {
		s.compactor.consider(r)
		s.budget.wakeFlusher() // to trim the log
	}
	return err
}

// Load implements cluster.Server.
func (s *Server) Load() cluster.ServerLoad {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	load := cluster.ServerLoad{UsedMemory: int64(heap[0].Value.Uint64()), MaxMemory: s.options.MemstoreLimit + s.options.CacheSize}
	for _, r := range s.everyRegion() {
		load.Regions = append(load.Regions, r.Load())
	}
	return load
}

// everyRegion is all, and the system tables.
func (s *Server) everyRegion() []*region.Region {
	regions := s.all()
	for _, table := range s.options.System {
		if r, err := s.Find([]byte(table.Region.Encoded())); err == nil {
			regions = append(regions, r)
		}
	}
	return regions
}

// unlessClosed drops the error of background work on a region that has been closed meanwhile.
func unlessClosed(err error) error {
	if errors.Is(err, exception.NotServingRegion) {
		return nil
	}
	return err
}
