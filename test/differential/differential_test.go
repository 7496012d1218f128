//go:build outside

package differential

import (
	"flag"
	"fmt"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/minkedb/minke/internal/hbasetest"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first program's seed")
	programs  = flag.Uint64("programs", 12, "how many programs to run, with rising seeds")
	length    = flag.Int("length", 1000, "operations in each program")
	running   = flag.String("hbase", "", "the ZooKeeper address of a running HBase to use, which gets tables named differential_*")
)

// Programs spend much of their time waiting for a table or for the clock.
const atOnce = 8

func TestAgreesWithHBase(t *testing.T) {
	address := *running
	if address == "" {
		address = hbasetest.StartHBase(t, "hbase.wal.hsync=false",
			"hbase.coprocessor.region.classes=org.apache.hadoop.hbase.coprocessor.MultiRowMutationEndpoint").ZooKeeper()
	}
	hbase := connect(t, address)
	minke := connect(t, hbasetest.StartMinke(t, "hbase.wal.hsync=false", "hbase.hstore.compaction.min=1000", "hbase.hstore.compaction.max=1000").ZooKeeper())

	var agreed atomic.Int64
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range *programs {
		group.Go(func() error {
			t.Run(fmt.Sprint("seed", *firstSeed+i), func(t *testing.T) {
				p := newProgram(t, *firstSeed+i, hbase, minke)
				defer func() { agreed.Add(int64(p.agreed)) }()
				for range *length {
					p.step()
				}
			})
			return nil
		})
	}
	_ = group.Wait() // Failures go to t.
	t.Logf("%d operations agreed", agreed.Load())
}
