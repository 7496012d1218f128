package catalog

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/schema"
)

// BenchmarkMillionRegions has 1,000 servers, and three files in each region.
func BenchmarkMillionRegions(b *testing.B) {
	const regions = 1_000_000
	o, table := options(vfs.Default, 0), newTable(b, "t")
	o.Root = b.TempDir()
	key := func(i int) []byte { return fmt.Appendf(nil, "user%012d", i) }
	slice := func(r schema.Region, n uint64) cluster.Slice {
		return cluster.Slice{File: cluster.DataFile(r, "f", 1, n), Size: 1 << 30, MaxSeq: n << 30, Rows: []cluster.RowRange{cluster.RowsOf(r)}}
	}
	c, err := Create(o, func(e *Edit) {
		e.PutTable(Table{Schema: table})
		for i := range regions {
			info := schema.Region{Table: table.Name, Start: key(i), End: key(i + 1)}
			server := cluster.ServerName{Host: fmt.Sprintf("server-%04d.example.org", i%1000), Port: 16020}
			stores := map[string]cluster.Store{"f": {Slices: []cluster.Slice{slice(info, 1), slice(info, 2), slice(info, 3)}}}
			e.PutRegion(Region{Info: info, State: Open, Server: server, Epoch: 1, Edits: 3, Stores: PackStores(stores)})
		}
	})
	require.NoError(b, err)
	require.NoError(b, c.Close())
	f := folder{fs: c.fs, dir: c.dir}
	var state *State
	// The collector's work on other cores counts too.
	run := func(name string, once func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			var before, after syscall.Rusage
			require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &before))
			for b.Loop() {
				require.NoError(b, once())
			}
			require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &after))
			b.ReportMetric(float64(after.Utime.Nano()+after.Stime.Nano()-before.Utime.Nano()-before.Stime.Nano())/float64(b.N), "cpu-ns/op")
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.HeapAlloc)/regions, "live-B/region")
		})
	}
	run("read", func() (err error) {
		state, _, err = Read(o.FS, o.Root)
		return err
	})
	run("checkpoint", func() error {
		_, err := f.writeCheckpoint(state, position{generation: 1})
		return err
	})
	run("commit in memory", func() error {
		e := Edit{State: state.clone()}
		r := e.Region(schema.Region{Table: table.Name, Start: key(rand.IntN(regions))}.Encoded())
		added := cluster.StoreEdit{Family: "f", Added: []cluster.Slice{slice(r.Info, r.Edits+1)}}
		_, err := e.Commit(cluster.Edit{Region: r.Encoded(), Epoch: 1, Number: r.Edits + 1, Stores: []cluster.StoreEdit{added}})
		state = e.State
		return err
	})
}
