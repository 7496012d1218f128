package regionserver_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"
	"github.com/tsuna/gohbase"
	"github.com/tsuna/gohbase/hrpc"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpcclient"
	"github.com/minkedb/minke/internal/schema"
)

// Neither client retries here: gohbase cannot resume a scan, and ours is given one attempt.
func TestClientsSeeNothingOfSplitsMergesAndDrops(t *testing.T) {
	const rows = 600
	g := newRig(t, nil, nil, nil)
	g.put(0, rows)
	require.NoError(t, g.client.Split(t.Context(), tableName, key(300)))
	once, err := client.Connect(t.Context(), client.Config{Registry: []string{g.Address}, Attempts: 1})
	require.NoError(t, err)
	defer once.Close()
	logrus.SetOutput(io.Discard)
	theirs := gohbase.NewClient(g.ZooKeeper)
	defer theirs.Close()

	var stop atomic.Bool
	var turns, added atomic.Int64
	group, ctx := errgroup.WithContext(t.Context())
	repeat := func(do func() error) {
		require.NoError(t, do())
		group.Go(func() (err error) {
			for ; err == nil && !stop.Load() && ctx.Err() == nil; turns.Add(1) {
				err = do()
			}
			return err
		})
	}
	repeat(func() error { return scanWithGohbase(ctx, theirs, rows) })
	for _, reversed := range []bool{false, true} {
		repeat(func() error { return scanWithClient(ctx, once, rows, reversed) })
	}
	counter := client.Increment{Row: key(rows / 3), Amounts: []client.Amount{{Family: family, Qualifier: []byte("n"), By: 1}}}
	repeat(func() error {
		operations := []client.Operation{counter}
		for i := 0; i < rows; i += 37 {
			operations = append(operations, client.Get{Row: key(i)}, client.Put{Row: key(i), Values: []client.Value{{Family: family}}})
		}
		results, err := once.Batch(ctx, tableName, operations...)
		for _, result := range results {
			err = errors.Join(err, result.Err)
		}
		added.Add(1)
		return err
	})

	random := rand.New(rand.NewPCG(1, 1))
	for step := 0; (step < 60 || turns.Load() < 40) && ctx.Err() == nil; step++ {
		regions := g.regions()
		i, row := random.IntN(len(regions)), append(key(random.IntN(rows)), byte(step), byte(step>>8))
		switch {
		case step%5 == 4:
			require.NoError(t, g.Master.DropRange(schema.ParseTableName(tableName), row, append(row[:len(row):len(row)], 0xFF)))
		case i > 0 && len(regions) > 5:
			require.NoError(t, g.Master.MergeRegions([]string{regions[i-1].Encoded(), regions[i].Encoded()}, false))
		default:
			require.NoError(t, g.client.Split(t.Context(), tableName, row))
		}
	}
	stop.Store(true)
	require.NoError(t, group.Wait())
	counter.Amounts[0].By = 0
	total, err := g.client.Increment(t.Context(), tableName, counter)
	require.NoError(t, err)
	require.Equal(t, fmt.Sprintf("%016x", added.Load()), fmt.Sprintf("%x", total.Value("f", "n")))
}

func expectRow(i int, row []byte) error {
	if string(row) != string(key(i)) {
		return fmt.Errorf("got row %q, want %q", row, key(i))
	}
	return nil
}

func scanWithGohbase(ctx context.Context, c gohbase.Client, rows int) error {
	request, err := hrpc.NewScanStr(ctx, tableName, hrpc.NumberOfRows(50))
	if err != nil {
		return err
	}
	scanner := c.Scan(request)
	for i := range rows {
		result, err := scanner.Next()
		if err == nil {
			err = expectRow(i, result.Cells[0].Row)
		}
		if err != nil {
			return err
		}
	}
	if _, err := scanner.Next(); !errors.Is(err, io.EOF) {
		return fmt.Errorf("after the last row: %w", err)
	}
	return nil
}

func scanWithClient(ctx context.Context, c *client.Client, rows int, reversed bool) error {
	seen := 0
	for row, err := range c.Scan(ctx, tableName, client.Scan{Reversed: reversed, Caching: 23}) {
		want := seen
		if seen++; reversed {
			want = rows - seen
		}
		if err == nil {
			err = expectRow(want, row.Key)
		}
		if err != nil {
			return err
		}
	}
	if seen != rows {
		return fmt.Errorf("got %d rows, want %d", seen, rows)
	}
	return nil
}

// gohbase names, in each call of a scan, the region that its cache then has for the scan's first row.
func TestScanGoesOnWhenItsCallsNameAnotherRegion(t *testing.T) {
	g := newRig(t, nil, nil, nil)
	g.put(0, 100)
	require.NoError(t, g.client.Split(t.Context(), tableName, key(60)))
	conn, err := rpcclient.Dial(t.Context(), g.Address, rpcclient.Options{Service: "ClientService"})
	require.NoError(t, err)
	defer conn.Close()
	request := &pb.ScanRequest{Region: pb.FromRegionName(g.regions()[0].Name()), Scan: &pb.Scan{}, NumberOfRows: proto.Uint32(30)}
	seen := 0
	for {
		var response pb.ScanResponse
		_, err := conn.Call(t.Context(), "Scan", request, &response, nil)
		require.NoError(t, err)
		for _, result := range response.Results {
			require.NoError(t, expectRow(seen, result.Cell[0].Row))
			seen++
		}
		if !response.GetMoreResultsInRegion() {
			require.False(t, response.GetMoreResults(), "the client would go on from row 10")
			break
		}
		if request.ScannerId == nil {
			require.NoError(t, g.client.Split(t.Context(), tableName, key(10)))
		}
		request.Region, request.ScannerId = pb.FromRegionName(g.regions()[0].Name()), response.ScannerId
	}
	require.Equal(t, 100, seen)
}
