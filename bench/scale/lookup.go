package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cellblock"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpc"
	"github.com/minkedb/minke/internal/rpcclient"
	"github.com/minkedb/minke/regionserver"
)

// callers is how many look-ups are under way at once. They share a connection.
const callers = 32

// lookUp finds random rows' regions as clients do: by a reversed scan of hbase:meta, over TCP.
// The callers take their share of this process's cores.
func (t *trial) lookUp(period time.Duration) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	tables := t.master.SystemTables()
	views := regionserver.NewViews(cluster.ServerName{Host: "127.0.0.1"}, logger, regionserver.Controls{})
	defer views.Close()
	views.Set(tables)
	server := rpc.NewServer(rpc.Options{MaxRequest: 1 << 20, Logger: logger}, views.Services()...)
	var serving sync.WaitGroup
	serving.Go(func() { server.Serve(listener) })
	defer serving.Wait()
	defer server.Close()
	conn, err := rpcclient.Dial(context.Background(), listener.Addr().String(),
		rpcclient.Options{Service: rpcclient.ClientService, Codec: cellblock.KeyValue})
	if err != nil {
		return err
	}
	defer conn.Close()

	var found atomic.Int64
	var all errgroup.Group
	meta, began := pb.FromRegionName(tables[0].Region.Name()), time.Now()
	for range callers {
		all.Go(func() error {
			for more := true; more; more = time.Since(began) < period {
				if err := findRegion(conn, meta, rand.IntN(t.regions)); err != nil {
					return err
				}
				found.Add(1)
			}
			return nil
		})
	}
	err = all.Wait()
	t.note("meta look-ups a second", "%.0f", float64(found.Load())/time.Since(began).Seconds())
	return err
}

func findRegion(conn *rpcclient.Conn, meta *pb.RegionSpecifier, n int) error {
	table, start := tableName(n/regionsPerTable), startKey(n%regionsPerTable)
	request := &pb.ScanRequest{Region: meta, NumberOfRows: new(uint32(1)), CloseScanner: new(true), Scan: &pb.Scan{
		Column:   []*pb.Column{{Family: []byte("info")}},
		StartRow: fmt.Appendf(nil, "%s,%s-row,99999999999999", table, start),
		StopRow:  []byte(table + ",,"), IncludeStopRow: new(true), Reversed: new(true),
	}}
	cells, err := conn.Call(context.Background(), "Scan", request, new(pb.ScanResponse), nil)
	if err != nil {
		return err
	}
	if n%regionsPerTable == 0 {
		start = nil
	}
	for c := range cells.All {
		if bytes.HasPrefix(c.Row(), fmt.Appendf(nil, "%s,%s,", table, start)) {
			return nil
		}
	}
	return fmt.Errorf("hbase:meta did not give the region of table %s that starts at '%s'", table, cell.Escape(start))
}
