package regionserver_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tsuna/gohbase"
	"github.com/tsuna/gohbase/hrpc"
	"golang.org/x/sync/errgroup"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/compaction"
	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpcclient"
	"github.com/minkedb/minke/regionserver"
)

func TestCallsWaitForAMoveAndLearnWhereTo(t *testing.T) {
	f := newFleet(t)
	a, b := f.start(), f.start()
	r := f.create(a)[0]
	get := f.getter(r)
	require.NoError(t, a.Suspend(r.Encoded(), r.Epoch))
	waiting := inBackground(func() error { return get(key(0)) })
	f.expectWaiting(waiting)
	moved := f.finishMove(r, b)
	want := fmt.Sprintf("RegionMovedException: Region moved to: hostname=127.0.0.1 port=%d startCode=%d. As of locationSeqNum=%d.",
		b.Name().Port, b.Name().StartCode, moved.Epoch)
	require.EqualError(t, <-waiting, want)
	require.EqualError(t, get(key(0)), want)

	back := f.move(moved, a)
	require.NoError(t, get(key(0)))
	require.NoError(t, a.Suspend(back.Encoded(), back.Epoch))
	require.NoError(t, a.Moved(r.Encoded(), b.Name(), moved.Epoch))
	waiting = inBackground(func() error { return get(key(0)) })
	f.expectWaiting(waiting)
	require.NoError(t, a.Open(f.assignment(f.reassign(back, a))))
	require.NoError(t, <-waiting, "the late Moved was of an earlier epoch")

	f.move(f.split(f.regions()[0], key(5))[0], b)
	require.ErrorIs(t, get(key(0)), exception.NotServingRegion)
	require.NoError(t, get(key(5)))
}

func TestMoveCarriesNoncesAndReadsAhead(t *testing.T) {
	f := newFleet(t)
	a, b := f.start(), f.start()
	r := f.create(a)[0]
	increment := func(on *member, nonce uint64) uint64 {
		var response pb.MutateResponse
		_, err := f.dial(on.Name(), rpcclient.ClientService).Call(t.Context(), "Mutate", &pb.MutateRequest{
			Region: pb.FromRegionName(r.Info.Name()), NonceGroup: new(uint64(1)),
			Mutation: &pb.MutationProto{Row: key(0), MutateType: pb.MutationProto_INCREMENT.Enum(), Nonce: &nonce, ColumnValue: []*pb.MutationProto_ColumnValue{{
				Family: family, QualifierValue: []*pb.MutationProto_ColumnValue_QualifierValue{{Value: binary.BigEndian.AppendUint64(nil, 1)}},
			}}},
		}, &response, nil)
		require.NoError(t, err)
		return binary.BigEndian.Uint64(response.Result.Cell[0].Value)
	}
	for nonce := range uint64(2) {
		increment(a, nonce+1)
		require.NoError(t, a.Flush(r.Encoded()))
	}
	require.NoError(t, b.Prepare(f.assignment(r)))
	increment(a, 3)
	require.NoError(t, a.Suspend(r.Encoded(), r.Epoch))
	before := f.opens.Load()
	f.finishMove(r, b)
	require.EqualValues(t, 2, f.opens.Load()-before, "the last flush's data and nonces")
	for nonce := range uint64(4) {
		require.Equal(t, nonce+1, increment(b, nonce+1))
	}
}

func TestAskedCompactionMovesWithItsRegion(t *testing.T) {
	f := newFleet(t)
	var calls atomic.Int64
	crawl := func(o *regionserver.Options) {
		o.SlowestCompaction, o.FastestCompaction = 1, 1
		o.Traffic = func() compaction.Traffic { return compaction.Traffic{Calls: calls.Add(1000)} }
	}
	a, b := f.start(crawl), f.start()
	r := f.create(a)[0]
	for range 2 {
		f.put(0, 100, 10_000)
		require.NoError(t, a.Flush(r.Encoded()))
	}
	_, err := f.dial(a.Name(), rpcclient.AdminService).Call(t.Context(), "CompactRegion",
		&pb.CompactRegionRequest{Region: pb.FromRegionName(r.Info.Name()), Major: new(true)}, &pb.CompactRegionResponse{}, nil)
	require.NoError(t, err)
	time.Sleep(100 * time.Millisecond)
	require.Equal(t, 2, f.files(r))
	f.move(r, b)
	f.eventually("the compaction", func() bool { return f.files(r) == 1 })
}

// A paging is a scan by gohbase, of ten rows a call.
type paging struct {
	*fleet
	client     gohbase.Client
	scanner    hrpc.Scanner
	next, step int
}

func (f *fleet) page(c gohbase.Client, from, step int) *paging {
	options := []func(hrpc.Call) error{hrpc.NumberOfRows(10)}
	if step < 0 {
		options = append(options, hrpc.Reversed())
	}
	request, err := hrpc.NewScanRange(f.Context(), []byte(tableName), key(from), nil, options...)
	require.NoError(f, err)
	return &paging{f, c, c.Scan(request), from, step}
}

func (p *paging) read(rows int) {
	for range rows {
		result, err := p.scanner.Next()
		require.NoError(p, err)
		require.NoError(p, expectRow(p.next, result.Cells[0].Row))
		p.next += p.step
	}
}

func (p *paging) end(rows int) {
	p.read(rows)
	_, err := p.scanner.Next()
	require.ErrorIs(p, err, io.EOF)
}

// learn has the client find out where a row is now.
func (p *paging) learn(row int) {
	request, err := hrpc.NewGet(p.Context(), []byte(tableName), key(row))
	require.NoError(p, err)
	_, err = p.client.Get(request)
	require.NoError(p, err)
}

func TestGohbaseScanFollowsItsRegionAndHoldsItsServers(t *testing.T) {
	f := newFleet(t)
	a, b, c := f.start(), f.start(), f.start()
	r := f.create(a)[0]
	f.put(0, 100, 1)
	scan := f.page(f.gohbase(), 0, 1)
	scan.read(10)
	for _, to := range []*member{b, c, a, b, c} {
		r = f.move(r, to)
		if to != b {
			scan.learn(0)
		}
		scan.read(10)
	}
	soon, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, a.AwaitScanners(soon), context.DeadlineExceeded)
	require.ErrorIs(t, c.AwaitScanners(soon), context.DeadlineExceeded)
	scan.end(40)
	require.NoError(t, errors.Join(a.AwaitScanners(t.Context()), b.AwaitScanners(t.Context()), c.AwaitScanners(t.Context())))
}

func TestGohbaseScanFailsIfItsScannerIsGone(t *testing.T) {
	f := newFleet(t)
	a, b := f.start(), f.start()
	r := f.create(a)[0]
	f.put(0, 100, 1)
	c := f.gohbase()
	relayed, unknown := f.page(c, 0, 1), f.page(c, 0, 1)
	relayed.read(10)
	unknown.read(10)
	f.move(r, b)
	relayed.learn(0)
	relayed.read(10)
	a.stop()
	_, err := relayed.scanner.Next()
	require.ErrorContains(t, err, "its rows are now on another server")
	_, err = unknown.scanner.Next()
	require.ErrorContains(t, err, "UnknownScannerException")
}

func TestUnknownScannerIsNotPassedRoundForEver(t *testing.T) {
	f := newFleet(t)
	a, b := f.start(), f.start()
	r := f.move(f.move(f.create(a)[0], b), a)
	_, err := f.dial(a.Name(), rpcclient.ClientService).Call(t.Context(), "Scan",
		&pb.ScanRequest{Region: pb.FromRegionName(r.Info.Name()), ScannerId: new(uint64(2))}, &pb.ScanResponse{}, nil)
	require.ErrorIs(t, err, exception.UnknownScanner)
}

func TestScansGoOnWhenDaughtersLeave(t *testing.T) {
	for _, step := range []int{1, -1} {
		for _, learns := range []bool{false, true} {
			for _, splitFirst := range []bool{false, true} {
				t.Run(fmt.Sprint(step, learns, splitFirst), func(t *testing.T) {
					f := newFleet(t)
					a, b := f.start(), f.start()
					regions := f.create(a, key(10), key(20), key(80), key(90))
					f.put(0, 100, 1)
					from := 50 - step*25
					scan := f.page(f.gohbase(), from, step)
					scan.learn(from)
					var daughters []*catalog.Region
					if splitFirst {
						daughters = f.split(regions[2], key(50-step*20))
					}
					if scan.read(15); !splitFirst {
						daughters = f.split(regions[2], key(50-step*20))
					}
					f.split(daughters[(1+step)/2], key(50+step*10))
					for _, r := range f.regions() {
						f.move(r, b)
					}
					if learns {
						scan.learn(from)
					}
					scan.end(60 + (1-step)/2)
					require.NoError(t, errors.Join(a.AwaitScanners(t.Context()), b.AwaitScanners(t.Context())))
				})
			}
		}
	}
}

func TestClientsSeeNothingOfMovesAndSplits(t *testing.T) {
	const rows = 300
	f := newFleet(t)
	servers := []*member{f.start(), f.start(), f.start()}
	f.create(servers[0], key(rows/2))
	f.put(0, rows, 10)
	theirs := f.gohbase()

	var stop atomic.Bool
	var ours, gohbases atomic.Int64
	group, ctx := errgroup.WithContext(t.Context())
	var turns []*atomic.Int64
	repeat := func(do func() error) {
		done := new(atomic.Int64)
		turns = append(turns, done)
		group.Go(func() (err error) {
			for ; err == nil && !stop.Load(); done.Add(1) {
				err = do()
			}
			return err
		})
	}
	repeat(func() error { return scanWithGohbase(ctx, theirs, rows) })
	repeat(func() error { return scanWithClient(ctx, f.client, rows, true) })
	counters, stamp := []int{0, 100, 200, 299}, []byte("stamp")
	repeat(func() error {
		turn := []byte(fmt.Sprint(ours.Add(1)))
		var operations []client.Operation
		for _, i := range counters {
			operations = append(operations, client.Put{Row: key(i), Values: []client.Value{{Family: family, Qualifier: stamp, Value: turn}}},
				client.Increment{Row: key(i), Amounts: []client.Amount{{Family: []byte("g"), Qualifier: []byte("n"), By: 1}}})
		}
		results, err := f.client.Batch(ctx, tableName, operations...)
		for _, result := range results {
			err = errors.Join(err, result.Err)
		}
		return err
	})
	// gohbase batches the calls that come together, and they have no nonces.
	repeat(func() error {
		gohbases.Add(1)
		var batch errgroup.Group
		for _, i := range counters {
			batch.Go(func() error {
				request, err := hrpc.NewIncSingle(ctx, []byte(tableName), key(i), "g", "n", 1)
				if err == nil {
					_, err = theirs.Increment(request)
				}
				return err
			})
		}
		return batch.Wait()
	})

	random := rand.New(rand.NewPCG(3, 3))
	for step := 0; step < 40 && ctx.Err() == nil; step++ {
		regions := f.regions()
		r, to, row := regions[random.IntN(len(regions))], servers[random.IntN(len(servers))], append(key(random.IntN(rows)), byte(step))
		if step%3 == 0 && r.Info.Contains(row) {
			f.split(r, row)
		} else if r.Server != to.Name() {
			f.move(r, to)
		}
		// Each client in turn gets on, so that none is starved into giving up.
		done := turns[step%len(turns)]
		for before := done.Load(); done.Load() == before && ctx.Err() == nil; {
			time.Sleep(time.Millisecond)
		}
	}
	stop.Store(true)
	require.NoError(t, group.Wait())
	for _, i := range counters {
		row, err := f.client.Get(t.Context(), tableName, client.Get{Row: key(i)})
		require.NoError(t, err)
		require.EqualValues(t, ours.Load()+gohbases.Load(), binary.BigEndian.Uint64(row.Value("g", "n")))
		require.Equal(t, fmt.Sprint(ours.Load()), string(row.Value("f", "stamp")))
	}
	require.Empty(t, f.log.String())
}
