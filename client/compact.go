package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/minkedb/minke/internal/concur"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
)

// A Compaction says how to compact a table.
type Compaction struct {
	// Major rewrites all files. Otherwise the servers merge what their policy picks, which may be nothing.
	Major bool
	// Family, unless empty, is the only family to compact.
	Family string
}

// ErrNotCompacted is returned when the servers have stopped short of a compaction.
var ErrNotCompacted = errors.New("the compaction did not finish")

// idleLimit is how long a table may go without a compaction before those still missing count as
// dropped. HBase does not report one that is only queued.
const idleLimit = 2 * time.Second

// StartCompaction asks for a compaction of each of a table's regions, and does not wait for it.
func (c *Client) StartCompaction(ctx context.Context, table string, how Compaction) error {
	_, err := c.newCompactionWatch(table, how).ask(ctx)
	return err
}

// StartRegionCompaction asks for a compaction of one region, and does not wait for it.
func (c *Client) StartRegionCompaction(ctx context.Context, region Region, how Compaction) error {
	request := &pb.CompactRegionRequest{Region: region.specifier(), Major: &how.Major}
	if how.Family != "" {
		request.Family = []byte(how.Family)
	}
	return c.callRegion(ctx, region, "CompactRegion", request, &pb.CompactRegionResponse{})
}

// Compact compacts a table and waits for the end, following regions through splits, merges and moves.
// Ending the context ends only the wait. HBase tells only when a region was last compacted, so
// there ErrNotCompacted is noticed only in a major compaction of all families.
func (c *Client) Compact(ctx context.Context, table string, how Compaction, progress Progress) error {
	w := c.newCompactionWatch(table, how)
	if _, err := w.ask(ctx); err != nil {
		return err
	}
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		if err := concur.Sleep(ctx, pause); err != nil {
			return err
		}
		if finished, err := w.round(ctx, progress); finished || err != nil {
			return err
		}
	}
}

// A compactionWatch follows the compaction of a table's regions, by their encoded names.
type compactionWatch struct {
	client *Client
	table  string
	how    Compaction
	// asked holds each region's figures from before it was asked.
	asked map[string]RegionLoad
	done  map[string]bool
	// active is when a region was last asked, seen busy, or found done.
	active time.Time
	now    func() time.Time
}

func (c *Client) newCompactionWatch(table string, how Compaction) *compactionWatch {
	return &compactionWatch{client: c, table: table, how: how, asked: map[string]RegionLoad{}, done: map[string]bool{}, now: time.Now}
}

// round looks at each region once.
func (w *compactionWatch) round(ctx context.Context, progress Progress) (finished bool, err error) {
	// The loads are as old as the round, however long that takes.
	start := w.now()
	loads, err := w.ask(ctx)
	if err != nil {
		return false, err
	}
	missing, done := 0, 0.0
	for _, load := range loads {
		if !w.done[load.Encoded] {
			busy, err := w.check(ctx, load)
			if err != nil {
				return false, err
			}
			if busy || w.done[load.Encoded] {
				w.active = w.now()
			}
		}
		if w.done[load.Encoded] {
			done++
			continue
		}
		if missing++; load.Compacted < load.Compacting {
			done += float64(load.Compacted) / float64(load.Compacting)
		}
	}
	progress.report(done, len(loads))
	if missing > 0 && start.Sub(w.active) > idleLimit {
		return false, fmt.Errorf("%d of the %d regions of table %s were not compacted: %w", missing, len(loads), w.table, ErrNotCompacted)
	}
	return missing == 0, nil
}

// ask asks each region that has not been asked yet, and returns the table's regions.
func (w *compactionWatch) ask(ctx context.Context) ([]RegionLoad, error) {
	loads, err := w.client.RegionLoads(ctx, w.table)
	if err != nil {
		return nil, err
	}
	for _, load := range loads {
		// A compaction does not move with its region.
		if before, ok := w.asked[load.Encoded]; ok && (before.Server == load.Server || w.done[load.Encoded]) {
			continue
		}
		err := w.client.StartRegionCompaction(ctx, load.Region, w.how)
		if errors.Is(err, ErrRegionGone) {
			return w.ask(ctx)
		}
		if err != nil {
			return nil, err
		}
		w.asked[load.Encoded], w.active = load, w.now()
	}
	return loads, nil
}

// check marks a region that is done, and reports whether it is still being worked on.
func (w *compactionWatch) check(ctx context.Context, load RegionLoad) (busy bool, err error) {
	var info pb.GetRegionInfoResponse
	request := &pb.GetRegionInfoRequest{Region: load.specifier(), CompactionState: new(true)}
	if err = w.client.callRegion(ctx, load.Region, "GetRegionInfo", request, &info); errors.Is(err, ErrRegionGone) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	if state := info.GetCompactionState(); state != pb.GetRegionInfoResponse_NONE && (!w.how.Major || state != pb.GetRegionInfoResponse_MINOR) {
		return true, nil
	}
	var failure pb.GetCompactionFailureResponse
	err = w.client.callRegion(ctx, load.Region, "GetCompactionFailure", &pb.GetCompactionFailureRequest{Region: load.specifier()}, &failure)
	switch {
	case errors.Is(err, ErrRegionGone):
		return true, nil
	case err != nil && !errors.Is(err, exception.DoNotRetry): // which is how HBase refuses a call that it lacks
		return false, err
	case failure.Cause != nil:
		return false, fmt.Errorf("%w in region %s: %s", ErrNotCompacted, load.Encoded, failure.GetCause())
	}
	before := w.asked[load.Encoded]
	rewritten := before.Online && before.Files == 0 || load.Online && (load.Files == 0 || !load.MajorCompactedAt.Equal(before.MajorCompactedAt))
	w.done[load.Encoded] = rewritten || !w.how.Major || w.how.Family != ""
	return info.GetCompactionState() != pb.GetRegionInfoResponse_NONE, nil
}

// CancelCompactions cancels the queued and running compactions of a table, or of all if
// table is empty, and returns how many there were. HBase does not have this call.
func (c *Client) CancelCompactions(ctx context.Context, table string) (cancelled int, err error) {
	request := &pb.CancelCompactionsRequest{Table: optionalTableName(table)}
	if table != "" {
		// A region server cannot tell a mistyped table from one that lies elsewhere.
		if _, err := c.DescribeTable(ctx, table); err != nil {
			return 0, err
		}
	}
	var total atomic.Int64
	err = c.eachServer(ctx, func(ctx context.Context, address string) error {
		var response pb.CancelCompactionsResponse
		err := c.callServer(ctx, address, "CancelCompactions", request, &response)
		total.Add(int64(response.GetCancelled()))
		return err
	})
	return int(total.Load()), err
}

// SwitchCompactions switches compaction on or off on every live region server, until that
// restarts. It returns each one's former position, by address.
func (c *Client) SwitchCompactions(ctx context.Context, on bool) (wasOn map[string]bool, err error) {
	var mu sync.Mutex
	wasOn = map[string]bool{}
	err = c.eachServer(ctx, func(ctx context.Context, address string) error {
		var response pb.CompactionSwitchResponse
		if err := c.callServer(ctx, address, "CompactionSwitch", &pb.CompactionSwitchRequest{Enabled: &on}, &response); err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		wasOn[address] = response.GetPrevState()
		return nil
	})
	return wasOn, err
}
