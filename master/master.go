// Package master owns the catalog: it carries out table operations, assigns regions,
// recovers dead servers and deletes files that nothing needs. It serves
// MasterService, MinkeService, the RPC registry and the system tables.
//
// Invariants:
//   - The wanted state is durable before any server hears of it, and servers are
//     driven to it by calls that can be repeated. So whatever a crash or an error
//     cuts short is finished later, from the catalog alone. A split, a merge and a
//     region's range drop are one edit each, so they leave nothing to finish.
//   - A region is marked Closed only once all its writes are in committed files, and
//     a log is removed only once no region that is not Closed names its server.
//   - A region that has been closed or suspended is opened again only under a new epoch.
//   - A data file leaves its folder only for the trash, and only when a settled
//     catalog does not list it and nobody can commit it or is reading it.
//   - Commit and Release need no lock that is held while a server is called.
package master

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/minkedb/minke/internal/bulk"
	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/meta"
	"github.com/minkedb/minke/internal/schema"
)

const defaultTrashDelay = 5 * time.Minute

// Options configure a Master. All but FS, Root and Name may be zero.
type Options struct {
	FS vfs.FS
	// Root is a folder that exists and that no other master uses.
	Root string
	// Name is where clients reach the master and its system tables.
	Name cluster.ServerName
	// SanityChecks is hbase.table.sanity.checks.
	SanityChecks bool
	// TrashDelay is how long a deleted file stays in the trash; 0 means five minutes.
	TrashDelay time.Duration
	// CatalogLogSize is catalog.Options.LogSize.
	CatalogLogSize int64
	// Now replaces time.Now.
	Now    func() time.Time
	Logger *slog.Logger
}

// A Master is safe for concurrent use. The order of calls is Open, Join, Leave, Close.
type Master struct {
	options Options
	catalog *catalog.Catalog
	system  []*cluster.SystemTable
	janitor *janitor
	uploads *bulk.Uploads

	// membership is shared by operations, and held alone to change server.
	membership sync.RWMutex
	server     cluster.Server
	// left is the last server to have left. It cannot come back: it may have closed
	// regions whose epochs have not ended.
	left cluster.ServerName

	busy tableLocks
	// unfinished has the tables whose reconciliation failed, as keys.
	unfinished sync.Map
	// suspended has, as keys, the regions that the server has let go of while the
	// catalog may not say so yet.
	suspended sync.Map

	proposals proposals

	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open loads the catalog of a root folder, or starts one if the folder has no data.
func Open(o Options) (*Master, error) {
	o.Logger, o.TrashDelay = cmp.Or(o.Logger, slog.Default()), cmp.Or(o.TrashDelay, defaultTrashDelay)
	if o.Now == nil {
		o.Now = time.Now
	}
	if err := CheckRoot(o.FS, o.Root); err != nil {
		return nil, err
	}
	m := &Master{options: o, proposals: proposals{wake: make(chan struct{}, 1)}}
	where := catalog.Options{FS: o.FS, Root: o.Root, LogSize: o.CatalogLogSize, Logger: o.Logger}
	var err error
	if m.catalog, err = catalog.Load(where); errors.Is(err, catalog.ErrMissing) {
		m.catalog, err = catalog.Create(where, m.foundCluster)
	}
	if err != nil {
		return nil, err
	}
	m.system = meta.Tables(m.catalog.State, o.Name)
	m.janitor = newJanitor(m)
	m.uploads = bulk.NewUploads(o.FS, o.Root)
	ctx, stop := context.WithCancel(context.Background())
	m.stop = stop
	m.background.Go(func() { m.janitor.run(ctx) })
	m.background.Go(func() { m.uploads.Run(ctx, o.Logger) })
	m.background.Go(func() { m.retryUnfinished(ctx) })
	m.background.Go(func() { m.splitProposed(ctx) })
	return m, nil
}

func (m *Master) foundCluster(e *catalog.Edit) {
	var id [16]byte // a random UUID
	_, _ = rand.Read(id[:])
	id[6], id[8] = id[6]&0x0F|0x40, id[8]&0x3F|0x80
	e.PutCluster(catalog.Cluster{ID: fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]), CreatedAt: m.now()})
	for _, name := range []string{schema.DefaultNamespace, schema.SystemNamespace} {
		e.PutNamespace(catalog.Namespace{Name: name, ChangedAt: m.now()})
	}
}

// Close stops the master, and removes the closed logs of servers that have left. A
// server that has not left is recovered at the next start.
func (m *Master) Close() error {
	m.stop()
	m.background.Wait()
	m.membership.Lock()
	defer m.membership.Unlock()
	m.removeIdleLogs(m.server)
	m.server = nil
	return m.catalog.Close()
}

// ClusterID returns the id that the root folder got at its first start.
func (m *Master) ClusterID() string { return m.catalog.State().Cluster().ID }

// SystemTables returns hbase:meta and hbase:namespace, to be served at Options.Name.
func (m *Master) SystemTables() []*cluster.SystemTable { return m.system }

// Commit implements cluster.Catalog. An edit that is refused does not use up its
// number. After any other error it may yet take effect, so it is to be repeated as it was.
func (m *Master) Commit(edit cluster.Edit) error {
	return m.catalog.Update(func(e *catalog.Edit) error {
		unlisted, err := e.Commit(edit)
		m.janitor.hold(unlisted, edit.Region, edit.Epoch)
		return err
	})
}

// Release implements cluster.Catalog. The files move to the trash in the background.
func (m *Master) Release(files []string) { m.janitor.release(files) }

// Tidy does at once what otherwise happens in the background: it moves every file
// that nothing needs to the trash, and deletes what has been there long enough.
func (m *Master) Tidy() error { return m.janitor.tidy(context.Background()) }

func (m *Master) now() int64 { return m.options.Now().UnixMilli() }

// path turns a path below the root into one for the file system.
func (m *Master) path(below string) string { return m.options.FS.PathJoin(m.options.Root, below) }
