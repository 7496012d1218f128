package client

import (
	"bytes"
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

const countParallelism = 16

// Count returns how many rows a scan would return. The servers count, several regions
// at once, and take as long as ctx allows. On HBase the table needs the coprocessor
// AggregateImplementation, which Minke has built in.
func (c *Client) Count(ctx context.Context, table string, scan Scan) (int64, error) {
	if scan.Reversed {
		scan.Start, scan.Stop, scan.ExcludeStart, scan.IncludeStop = scan.Stop, scan.Start, !scan.IncludeStop, !scan.ExcludeStart
	}
	// A server would count each part of a row.
	scan.Reversed, scan.Batch, scan.AllowPartial = false, 0, false
	rest, err := scan.message()
	if err != nil {
		return 0, err
	}
	var total atomic.Int64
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
		group.Go(func() error { return c.countRange(ctx, table, part, &total) })
	}
	if err = group.Wait(); err == nil {
		err = unlocated
	}
	switch {
	case errors.Is(err, exception.UnknownProtocol):
		return 0, fmt.Errorf("table %s needs the coprocessor %scoprocessor.AggregateImplementation to be counted: %w", table, hbase, err)
	case err != nil:
		return 0, err
	case scan.Limit > 0:
		return min(total.Load(), int64(scan.Limit)), nil
	}
	return total.Load(), nil
}

// countRange counts what was one region's rows, and may since have been split or merged.
func (c *Client) countRange(ctx context.Context, table string, scan *pb.Scan, total *atomic.Int64) error {
	for more := true; more; {
		err := c.onRow(ctx, table, scan.StartRow, func(l *location) error {
			n, err := c.countRegion(ctx, l, scan)
			if err == nil {
				total.Add(n)
				more = advance(scan, l.Region)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) countRegion(ctx context.Context, l *location, scan *pb.Scan) (int64, error) {
	inner, err := proto.Marshal(&pb.AggregateRequest{InterpreterClassName: new(hbase + "client.coprocessor.LongColumnInterpreter"), Scan: scan})
	if err != nil {
		return 0, err
	}
	request := &pb.CoprocessorServiceRequest{Region: l.specifier, Call: &pb.CoprocessorServiceCall{
		Row: pb.Present(scan.StartRow), ServiceName: new("AggregateService"), MethodName: new("GetRowNum"), Request: inner,
	}}
	// Config.Timeout does not apply: a large region would be counted again and again.
	var response pb.CoprocessorServiceResponse
	if _, err := c.await(ctx, l.endpoint(), "ExecService", request, &response, nil); err != nil {
		return 0, err
	}
	var counted pb.AggregateResponse
	if err := proto.Unmarshal(response.Value.GetValue(), &counted); err != nil {
		return 0, fmt.Errorf("the count from %s: %w", l.server, err)
	}
	count := bytes.Join(counted.FirstPart, nil)
	if len(count) != 8 {
		return 0, fmt.Errorf("the count from %s has %d bytes, not 8", l.server, len(count))
	}
	return int64(binary.BigEndian.Uint64(count)), nil
}
