package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/schema"
)

const (
	countParallelism = 16
	// fewRows is the highest Limit up to which fetching the rows beats counting whole regions.
	fewRows = 100_000
)

// Count returns how many rows a scan would return. The servers count, several regions
// at once, and take as long as ctx allows. On HBase the table needs the coprocessor
// AggregateImplementation, which Minke has built in. With a low Limit the rows are fetched instead.
func (c *Client) Count(ctx context.Context, table string, scan Scan) (int64, error) {
	if scan.Limit > 0 && scan.Limit <= fewRows {
		return c.countByScan(ctx, table, scan)
	}
	var total atomic.Int64
	enough := func() bool { return scan.Limit > 0 && total.Load() >= int64(scan.Limit) }
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err := c.aggregate(ctx, table, scan, func(ctx context.Context, l *location, part *pb.Scan) error {
		request := &pb.AggregateRequest{InterpreterClassName: new(hbase + "client.coprocessor.LongColumnInterpreter"), Scan: part}
		var counted pb.AggregateResponse
		if err := c.callAggregate(ctx, l, part, "GetRowNum", request, &counted); err != nil {
			return err
		}
		count := bytes.Join(counted.FirstPart, nil)
		if len(count) != 8 {
			return fmt.Errorf("the count from %s has %d bytes, not 8", l.server, len(count))
		}
		if total.Add(int64(binary.BigEndian.Uint64(count))); enough() {
			cancel()
		}
		return nil
	})
	switch {
	case enough():
		return int64(scan.Limit), nil
	case errors.Is(err, exception.UnknownProtocol):
		return 0, fmt.Errorf("table %s needs the coprocessor %scoprocessor.AggregateImplementation to be counted: %w", table, hbase, err)
	case err != nil:
		return 0, err
	}
	return total.Load(), nil
}

func (c *Client) countByScan(ctx context.Context, table string, scan Scan) (rows int64, _ error) {
	scan.Batch, scan.AllowPartial, scan.Reuse = 0, true, true
	if !scan.filtered() { // A filter may need every cell.
		scan.Filter, scan.StoreLimit = "KeyOnlyFilter()", 1
	}
	var last []byte
	for part, err := range c.Scan(ctx, table, scan) {
		if err != nil {
			return 0, err
		}
		if !bytes.Equal(part.Key, last) {
			rows, last = rows+1, append(last[:0], part.Key...)
		}
	}
	return rows, nil
}

// aggregate calls visit for each region's part of a scan, several at once. It calls it
// again after an error that can be retried.
func (c *Client) aggregate(ctx context.Context, table string, scan Scan, visit func(context.Context, *location, *pb.Scan) error) error {
	if scan.Reversed {
		scan.Start, scan.Stop, scan.ExcludeStart, scan.IncludeStop = scan.Stop, scan.Start, !scan.IncludeStop, !scan.ExcludeStart
	}
	// A server would count each part of a row.
	scan.Reversed, scan.Batch, scan.AllowPartial = false, 0, false
	rest, err := scan.message()
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(countParallelism)
	var unlocated error
	for more := true; more; {
		var region schema.Region
		if unlocated = c.onRow(ctx, table, rest.StartRow, func(l *location) error { region = l.Region; return nil }); unlocated != nil {
			break
		}
		part := proto.CloneOf(rest)
		if more = advance(rest, region); more {
			part.StopRow, part.IncludeStopRow = region.End, new(false)
		}
		group.Go(func() (err error) {
			// The region may since have been split or merged.
			for more := true; more && err == nil; {
				err = c.onRow(ctx, table, part.StartRow, func(l *location) error {
					err := visit(ctx, l, part)
					more = err != nil || advance(part, l.Region)
					return err
				})
			}
			return err
		})
	}
	return cmp.Or(group.Wait(), unlocated)
}

// callAggregate calls a method of AggregateService for a region's part of a scan.
func (c *Client) callAggregate(ctx context.Context, l *location, part *pb.Scan, method string, request, response proto.Message) error {
	inner, err := proto.Marshal(request)
	if err != nil {
		return err
	}
	outer := &pb.CoprocessorServiceRequest{Region: l.specifier, Call: &pb.CoprocessorServiceCall{
		Row: pb.Present(part.StartRow), ServiceName: new("AggregateService"), MethodName: &method, Request: inner,
	}}
	// Config.Timeout does not apply: a large region would be read again and again.
	var reply pb.CoprocessorServiceResponse
	if _, err := c.await(ctx, l.endpoint(), "ExecService", outer, &reply, nil); err != nil {
		return err
	}
	if err := proto.Unmarshal(reply.Value.GetValue(), response); err != nil {
		return fmt.Errorf("the answer from %s: %w", l.server, err)
	}
	return nil
}
