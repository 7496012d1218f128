package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/schema"
	"github.com/minkedb/minke/internal/wire"
)

// A Result is the outcome of one operation of a batch.
type Result struct {
	// Row is what a get, increment or append returned.
	Row Row
	// Exists is the answer to an Exists.
	Exists bool
	Err    error
}

// Batch runs operations with one request to each server, and returns a result for
// each. They succeed or fail one by one, and in no promised order. The error is that
// of the first to have failed.
func (c *Client) Batch(ctx context.Context, table string, operations ...Operation) ([]Result, error) {
	return c.runBatch(ctx, table, operations, false)
}

// ReadSome is Batch for gets whose rows may not fit in memory together. Where a server's reply
// is full, it does not ask for the rest: it returns the results of the first few, at least one.
// It is not for writes, since an operation that has no result may have run.
func (c *Client) ReadSome(ctx context.Context, table string, reads ...Operation) ([]Result, error) {
	return c.runBatch(ctx, table, reads, true)
}

func (c *Client) runBatch(ctx context.Context, table string, operations []Operation, endWhenFull bool) ([]Result, error) {
	e := newEncoder()
	defer e.release()
	e.actions = slices.Grow(e.actions, len(operations))[:len(operations)]
	b := &batch{client: c, table: schema.ParseTableName(table), actions: e.actions, results: make([]Result, len(operations))}
	pending := make([]int, 0, len(operations))
	for i, operation := range operations {
		if b.actions[i], b.results[i].Err = operation.encode(e); b.results[i].Err == nil {
			pending = append(pending, i)
		}
	}
	for len(pending) > 0 {
		// A round that settles anything is progress, so the count of attempts starts again.
		err := c.retry(ctx, func() error {
			before := len(pending)
			if b.round(ctx, pending); endWhenFull {
				b.endWhereFull()
			}
			pending = slices.DeleteFunc(pending, func(i int) bool { return i >= len(b.results) || !retryable(b.results[i].Err) })
			if len(pending) < before {
				return nil
			}
			return b.results[pending[0]].Err
		})
		if err != nil {
			b.fail(pending, err)
			break
		}
	}
	for i, result := range b.results {
		if result.Err != nil {
			return b.results, fmt.Errorf("operation %d of the batch: %w", i, result.Err)
		}
	}
	return b.results, nil
}

// A batch refers to its operations by their index.
type batch struct {
	client  *Client
	table   schema.TableName
	actions []action
	results []Result
}

// A share is the operations that go to one region.
type share struct {
	region  *location
	indexes []int
}

func (b *batch) fail(indexes []int, err error) {
	for _, i := range indexes {
		b.results[i] = Result{Err: err}
	}
}

// endWhereFull drops the operations from the first for which a reply had no room, but never the very first.
func (b *batch) endWhereFull() {
	end := slices.IndexFunc(b.results, func(r Result) bool {
		return r.Err != nil && exception.ClassOf(r.Err) == exception.MultiActionResultTooLarge
	})
	if end >= 0 {
		b.results = slices.Delete(b.results, max(end, 1), len(b.results))
	}
}

// round makes one attempt at each pending operation, and records its result.
func (b *batch) round(ctx context.Context, pending []int) {
	shares, servers := map[*location]*share{}, map[endpoint][]*share{}
	var last *share
	for n, i := range pending {
		if last != nil && last.region.Contains(b.actions[i].row) {
			last.indexes = append(last.indexes, i)
			continue
		}
		l, err := b.client.locate(ctx, b.table, position{row: b.actions[i].row})
		if err != nil {
			// Asking again for each of the rest would flood hbase:meta, or wait for it each time.
			b.fail(pending[n:], err)
			break
		}
		if shares[l] == nil {
			shares[l] = &share{region: l}
			servers[l.endpoint()] = append(servers[l.endpoint()], shares[l])
		}
		last = shares[l]
		last.indexes = append(last.indexes, i)
	}
	var sending sync.WaitGroup
	for server, its := range servers {
		if len(servers) == 1 {
			b.send(ctx, server, its)
		} else {
			sending.Go(func() { b.send(ctx, server, its) })
		}
	}
	sending.Wait()
}

var errUnanswered = errors.New("the server's reply leaves out this operation")

func (b *batch) send(ctx context.Context, server endpoint, shares []*share) {
	room := newEncoder()
	defer room.release()
	request := &room.request
	request.reset()
	for _, s := range shares {
		encoded, at := wire.Begin(request.encoded, 1)
		request.encoded = appendRegion(encoded, s.region)
		for n, i := range s.indexes {
			request.appendAction(n, &b.actions[i])
		}
		request.encoded = wire.End(request.encoded, at)
	}
	outcomes, block, callErr := b.client.multi(ctx, server, request, len(shares))
	for n, s := range shares {
		err := callErr
		if err == nil {
			err = outcomes[n].failure
		}
		if err != nil {
			b.fail(s.indexes, b.client.learn(ctx, s.region, err))
			continue
		}
		b.fail(s.indexes, errUnanswered)
		outcomes[n].takeResults(&block, func(index int, result Result) {
			if retryable(result.Err) && !inPlace(result.Err) {
				b.client.regions.correct(s.region, result.Err)
			}
			if index < len(s.indexes) {
				b.results[s.indexes[index]] = result
			}
		})
	}
}

// multi makes one call with the shares of so many regions, and returns an outcome for each.
func (c *Client) multi(ctx context.Context, server endpoint, request *message, shares int) ([]outcome, cell.List, error) {
	request.encoded = wire.AppendUint(request.encoded, 2, c.nonceGroup)
	reply, err := c.exchange(ctx, c.config.Timeout, server, "Multi", *request)
	if err != nil {
		return nil, nil, err
	}
	outcomes, err := readOutcomes(reply.encoded)
	if err == nil && len(outcomes) != shares {
		err = fmt.Errorf("%s answered for %d regions, not %d", server.address, len(outcomes), shares)
	}
	return outcomes, reply.cells, err
}
