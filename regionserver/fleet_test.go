package regionserver_test

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"
	"github.com/tsuna/gohbase"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/coord"
	"github.com/minkedb/minke/internal/meta"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpc"
	"github.com/minkedb/minke/internal/rpcclient"
	"github.com/minkedb/minke/internal/schema"
	"github.com/minkedb/minke/regionserver"
)

// A fleet is region servers on one disk, with a catalog and hbase:meta. The test takes
// the master's steps itself, so that it can stop between them.
type fleet struct {
	testing.TB
	fs        vfs.FS
	root      string
	catalog   *catalog.Catalog
	table     *schema.Table
	meta      cluster.ServerName
	zooKeeper string
	client    *client.Client

	// absent makes commits fail; with lossy, after they have counted.
	absent, lossy atomic.Bool
	commits       atomic.Int64
	// opens counts the data files that have been opened for reading.
	opens atomic.Int64
	log   journal

	mu      sync.Mutex
	members map[cluster.ServerName]*member
}

type member struct {
	*regionserver.Server
	failed chan error
	stop   func()
}

// A journal keeps what the servers log.
type journal struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (j *journal) Write(line []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(line)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

func newFleet(t *testing.T) *fleet {
	t.Parallel()
	return newFleetOn(t, vfs.NewMem(), "/root")
}

func newFleetOn(t testing.TB, disk vfs.FS, root string) *fleet {
	f := &fleet{TB: t, fs: disk, root: root, members: map[cluster.ServerName]*member{}}
	if _, inMemory := disk.(*vfs.MemFS); inMemory {
		f.fs = errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpOpen && strings.Contains(op.Path, "/data/") {
				f.opens.Add(1)
			}
			return nil
		}))
	}
	var families []*schema.Family
	for _, name := range []string{"f", "g"} {
		family, err := schema.NewFamily([]byte(name), schema.Descriptor{})
		require.NoError(t, err)
		families = append(families, family)
	}
	var err error
	f.table, err = schema.NewTable(schema.ParseTableName(tableName), schema.Descriptor{}, families)
	require.NoError(t, err)
	f.catalog, err = catalog.Create(catalog.Options{FS: vfs.NewMem(), Root: "/", Logger: f.logger()}, func(e *catalog.Edit) {
		e.PutCluster(catalog.Cluster{ID: "fleet", CreatedAt: 1})
		e.PutNamespace(catalog.Namespace{Name: schema.DefaultNamespace})
		e.PutTable(catalog.Table{Schema: f.table, State: catalog.Enabled})
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, f.catalog.Close()) })

	listener, name := f.listen()
	views := regionserver.NewViews(name, f.logger(), regionserver.Controls{})
	t.Cleanup(views.Close)
	views.Set(meta.Tables(f.catalog.State, name))
	directory := coord.Directory{Parent: "/hbase", ClusterID: "fleet", Master: name, Meta: name}
	t.Cleanup(f.serve(listener, append(views.Services(), coord.Registry(func() coord.Directory { return directory }))))
	f.meta = name

	listener, name = f.listen()
	endpoint := coord.NewEndpoint(directory, nil, f.logger())
	go func() { _ = endpoint.Serve(listener) }() // its clients would fail
	t.Cleanup(endpoint.Close)
	f.zooKeeper = name.Address()
	f.client, err = client.Connect(t.Context(), client.Config{Registry: []string{f.meta.Address()}})
	require.NoError(t, err)
	t.Cleanup(f.client.Close)
	return f
}

func (f *fleet) logger() *slog.Logger { return slog.New(slog.NewTextHandler(&f.log, nil)) }

func (f *fleet) listen() (net.Listener, cluster.ServerName) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(f, err)
	return listener, cluster.ServerName{Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port, StartCode: time.Now().UnixMilli()}
}

func (f *fleet) serve(listener net.Listener, services []rpc.Service) (stop func()) {
	server := rpc.NewServer(rpc.Options{ClusterID: "fleet", Logger: f.logger()}, services...)
	go server.Serve(listener)
	return server.Close
}

func (f *fleet) start(tune ...func(*regionserver.Options)) *member {
	listener, name := f.listen()
	m, o := &member{failed: make(chan error, 1)}, regionserver.Defaults(1<<30)
	o.FS, o.Root, o.Name, o.Catalog, o.Logger, o.NoSync = f.fs, f.root, name, f, f.logger(), true
	o.Failed, o.Meta = func(err error) { m.failed <- err }, func() cluster.ServerName { return f.meta }
	for _, change := range tune {
		change(&o)
	}
	var err error
	m.Server, err = regionserver.Start(o)
	require.NoError(f, err)
	stopCalls := f.serve(listener, m.Services())
	m.stop = sync.OnceFunc(func() {
		stopCalls()
		require.NoError(f, m.Stop())
	})
	f.Cleanup(m.stop)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.members[name] = m
	return m
}

var errNoMaster = errors.New("no master answers")

func (f *fleet) Commit(edit cluster.Edit) error {
	absent := f.absent.Load()
	if absent && !f.lossy.Load() {
		return errNoMaster
	}
	err := f.catalog.Update(func(e *catalog.Edit) error {
		_, err := e.Commit(edit)
		return err
	})
	if f.commits.Add(1); absent {
		return errNoMaster
	}
	return err
}

func (f *fleet) Release([]string)                  {}
func (f *fleet) Windows(schema.TableName) []string { return nil }
func (f *fleet) ProposeSplit(string, []byte)       {}

func (f *fleet) regions() []*catalog.Region { return f.catalog.State().RegionsOf(f.table.Name) }

func (f *fleet) owner(r *catalog.Region) *member {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.members[r.Server]
}

func (f *fleet) assignment(r *catalog.Region) cluster.Assignment {
	r = f.catalog.State().Region(r.Encoded())
	return cluster.Assignment{Region: r.Info, Table: f.table, Epoch: r.Epoch, Stores: r.Stores.Unpack(), Clock: r.Clock, Nonces: r.Nonces}
}

// assign records new epochs on a server for what build makes of a region, which may be nil.
func (f *fleet) assign(old *catalog.Region, to *member, build func(*catalog.Edit, *catalog.Region) []catalog.Region) (made []*catalog.Region) {
	require.NoError(f, f.catalog.Update(func(e *catalog.Edit) error {
		if old != nil {
			old = e.Region(old.Encoded())
			e.RemoveRegion(old.Info)
		}
		for _, r := range build(e, old) {
			r.State, r.Server, r.Epoch, r.Edits = catalog.Open, to.Name(), e.NewEpoch(), 0
			e.PutRegion(r)
			made = append(made, e.Region(r.Info.Encoded()))
		}
		return nil
	}))
	return made
}

func (f *fleet) reassign(r *catalog.Region, to *member) *catalog.Region {
	return f.assign(r, to, func(_ *catalog.Edit, old *catalog.Region) []catalog.Region { return []catalog.Region{*old} })[0]
}

// create opens the table's regions on a server.
func (f *fleet) create(on *member, splits ...[]byte) []*catalog.Region {
	regions := f.assign(nil, on, func(e *catalog.Edit, _ *catalog.Region) (all []catalog.Region) {
		bounds := slices.Concat([][]byte{nil}, splits, [][]byte{nil})
		for i, start := range bounds[:len(bounds)-1] {
			all = append(all, catalog.Region{Info: schema.Region{Table: f.table.Name, Start: start, End: bounds[i+1], ID: e.NewRegionID(1000)}})
		}
		return all
	})
	for _, r := range regions {
		require.NoError(f, on.Open(f.assignment(r)))
	}
	return regions
}

func (f *fleet) move(r *catalog.Region, to *member) *catalog.Region {
	require.NoError(f, to.Prepare(f.assignment(r)))
	require.NoError(f, f.owner(r).Suspend(r.Encoded(), r.Epoch))
	return f.finishMove(r, to)
}

func (f *fleet) finishMove(r *catalog.Region, to *member) *catalog.Region {
	moved := f.reassign(r, to)
	a := f.assignment(moved)
	a.MovedFrom = r.Server
	require.NoError(f, to.Open(a))
	require.NoError(f, f.owner(r).Moved(r.Encoded(), to.Name(), moved.Epoch))
	return moved
}

func (f *fleet) split(r *catalog.Region, row []byte) []*catalog.Region {
	on := f.owner(r)
	require.NoError(f, on.Suspend(r.Encoded(), r.Epoch))
	daughters := f.assign(r, on, func(e *catalog.Edit, old *catalog.Region) []catalog.Region {
		return old.Split(row, e.NewRegionID(1000))
	})
	for _, d := range daughters {
		require.NoError(f, on.Open(f.assignment(d)))
	}
	return daughters
}

// condemn ends the epochs of regions whose server is held for dead.
func (f *fleet) condemn(regions ...*catalog.Region) (work []cluster.Recovery) {
	require.NoError(f, f.catalog.Update(func(e *catalog.Edit) error {
		for _, held := range regions {
			r := *e.Region(held.Encoded())
			r.State, r.LoggedEpoch, r.Epoch, r.Edits = catalog.Recovering, held.Epoch, e.NewEpoch(), 0
			e.PutRegion(r)
		}
		return nil
	}))
	for _, r := range regions {
		work = append(work, cluster.Recovery{Assignment: f.assignment(r), LoggedEpoch: r.Epoch})
	}
	return work
}

func (f *fleet) reopen(on *member) {
	for _, r := range f.regions() {
		require.NoError(f, on.Open(f.assignment(f.reassign(r, on))))
	}
}

func (f *fleet) files(r *catalog.Region) int { return len(f.assignment(r).Stores["f"].Slices) }

func (f *fleet) put(from, to, size int) {
	for ; from < to; from += 100 {
		var operations []client.Operation
		for i := from; i < min(to, from+100); i++ {
			operations = append(operations, client.Put{Row: key(i), Values: []client.Value{{Family: family, Value: make([]byte, size)}}})
		}
		results, err := f.client.Batch(f.Context(), tableName, operations...)
		for _, result := range results {
			err = errors.Join(err, result.Err)
		}
		require.NoError(f, err)
	}
}

func (f *fleet) expectRows(rows int) {
	require.NoError(f, scanWithClient(f.Context(), f.client, rows, false))
}

func (f *fleet) gohbase() gohbase.Client {
	logrus.SetOutput(io.Discard)
	c := gohbase.NewClient(f.zooKeeper, gohbase.FlushInterval(time.Millisecond))
	f.Cleanup(c.Close)
	return c
}

func (f *fleet) dial(name cluster.ServerName, service string) *rpcclient.Conn {
	conn, err := rpcclient.Dial(f.Context(), name.Address(), rpcclient.Options{Service: service})
	require.NoError(f, err)
	f.Cleanup(conn.Close)
	return conn
}

// getter returns a Get of one attempt at a region as its server was.
func (f *fleet) getter(r *catalog.Region) func(row []byte) error {
	conn := f.dial(r.Server, rpcclient.ClientService)
	return func(row []byte) error {
		_, err := conn.Call(f.Context(), "Get", &pb.GetRequest{Region: pb.FromRegionName(r.Info.Name()), Get: &pb.Get{Row: row}}, &pb.GetResponse{}, nil)
		return err
	}
}

func (f *fleet) eventually(what string, done func() bool) {
	f.Helper()
	require.Eventually(f, done, time.Minute, 5*time.Millisecond, what)
}

func inBackground(do func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- do() }()
	return result
}

// expectWaiting gives a call the chance to end too early.
func (f *fleet) expectWaiting(result <-chan error) {
	f.Helper()
	select {
	case err := <-result:
		require.Fail(f, "the call has not waited", "%v", err)
	case <-time.After(100 * time.Millisecond):
	}
}
