package regionserver_test

import (
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/config"
	"github.com/minkedb/minke/internal/region"
	"github.com/minkedb/minke/internal/schema"
	"github.com/minkedb/minke/internal/standalone"
)

const tableName = "t"

var family = []byte("f")

// A rig is a server on a file system in memory, with one table and a clock that can jump.
type rig struct {
	*testing.T
	*standalone.Server
	client *client.Client
	ahead  atomic.Int64
	// full makes writes to data files fail.
	full atomic.Bool
}

func newRig(t *testing.T, settings, table, familySettings map[string]string) *rig {
	values := map[string]string{
		"hbase.master.port": "0", "hbase.zookeeper.property.clientPort": "0", "hbase.table.sanity.checks": "false", "hbase.wal.hsync": "false",
	}
	maps.Copy(values, settings)
	return newRigWith(t, config.New(values), table, familySettings)
}

func newRigWith(t *testing.T, site *config.Config, table, familySettings map[string]string) *rig {
	t.Parallel()
	options, err := standalone.Configure(site, "/root")
	require.NoError(t, err)
	g := &rig{T: t}
	options.Server.FS = errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if g.full.Load() && op.Kind == errorfs.OpFileWriteAt && strings.HasPrefix(op.Path, "/root/data/") {
			return syscall.ENOSPC
		}
		return nil
	}))
	options.Server.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	options.Server.Now = func() int64 { return g.now().UnixMilli() }
	g.Server, err = standalone.Start(options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, g.Stop()) })
	g.client, err = client.Connect(t.Context(), client.Config{Registry: []string{g.Address}})
	require.NoError(t, err)
	t.Cleanup(g.client.Close)
	attributes := map[string]string{"BLOCKSIZE": "1024"}
	maps.Copy(attributes, familySettings)
	require.NoError(t, g.client.CreateTable(t.Context(), client.Table{
		Name: tableName, Attributes: table, Families: []client.Family{{Name: "f", Attributes: attributes}},
	}))
	return g
}

func (g *rig) now() time.Time { return time.Now().Add(time.Duration(g.ahead.Load())) }

func key(i int) []byte { return fmt.Appendf(nil, "row%06d", i) }

func (g *rig) each(from, to int, operation func(row []byte) client.Operation) {
	var operations []client.Operation
	for i := from; i < to; i++ {
		operations = append(operations, operation(key(i)))
	}
	results, err := g.client.Batch(g.Context(), tableName, operations...)
	require.NoError(g, err)
	for _, result := range results {
		require.NoError(g, result.Err)
	}
}

func (g *rig) put(from, to int) {
	g.each(from, to, func(row []byte) client.Operation {
		return client.Put{Row: row, Values: []client.Value{{Family: family, Value: make([]byte, 100)}}}
	})
}

func (g *rig) remove(from, to int) {
	g.each(from, to, func(row []byte) client.Operation { return client.Delete{Row: row} })
}

func (g *rig) flush() { require.NoError(g, g.client.FlushTable(g.Context(), tableName)) }

func (g *rig) count(scan client.Scan) int {
	n, err := g.client.Count(g.Context(), tableName, scan)
	require.NoError(g, err)
	return int(n)
}

func (g *rig) regions() []schema.Region { return g.Master.Regions(schema.ParseTableName(tableName)) }

func (g *rig) region(i int) *region.Region {
	r, err := g.Regions.Find([]byte(g.regions()[i].Encoded()))
	require.NoError(g, err)
	return r
}

// eventually waits for background work.
func (g *rig) eventually(what string, done func() bool) {
	g.Helper()
	require.Eventually(g, done, time.Minute, 10*time.Millisecond, what)
}

// never gives background work, which looks once a second, the chance to go wrong.
func (g *rig) never(what string, happened func() bool) {
	g.Helper()
	time.Sleep(1500 * time.Millisecond)
	require.False(g, happened(), what)
}
