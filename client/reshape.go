package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/pb"
)

// ErrNoMidpoint is returned for a region that its server finds no place to split.
var ErrNoMidpoint = errors.New("it has no midpoint: it holds too few rows, or its split policy keeps them together")

// Split splits the region that holds a row, so that the row starts the upper half,
// and returns once both halves are served.
func (c *Client) Split(ctx context.Context, table string, row []byte) error {
	regions, err := c.Regions(ctx, table)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(regions, func(r Region) bool { return r.Contains(row) })
	switch {
	case i < 0:
		return fmt.Errorf("no region of table %s holds row '%s'", table, cell.Escape(row))
	case bytes.Equal(regions[i].Start, row):
		return fmt.Errorf("a region of table %s already starts at '%s'", table, cell.Escape(row))
	}
	return c.split(ctx, regions[i], row)
}

// SplitRegion splits a region at the midpoint of its data, and returns that row.
func (c *Client) SplitRegion(ctx context.Context, region Region) ([]byte, error) {
	var info pb.GetRegionInfoResponse
	err := c.callRegion(ctx, region, "GetRegionInfo", &pb.GetRegionInfoRequest{Region: region.specifier(), BestSplitRow: new(true)}, &info)
	if err == nil && len(info.BestSplitRow) == 0 {
		err = ErrNoMidpoint
	}
	if err == nil {
		err = c.split(ctx, region, info.BestSplitRow)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot split region %s: %w", region.Encoded, err)
	}
	return info.BestSplitRow, nil
}

func (c *Client) split(ctx context.Context, region Region, row []byte) error {
	request := &pb.SplitTableRegionRequest{
		RegionInfo: pb.FromRegion(region.schema()), SplitRow: row, NonceGroup: &c.nonceGroup, Nonce: new(newNonce()),
	}
	return c.runProcedure(ctx, "SplitRegion", request, &pb.SplitTableRegionResponse{})
}

// Progress is told how many of a table's regions a long call has dealt with. A fraction
// is a region that is under way. It may be nil.
type Progress func(done float64, total int)

func (p Progress) report(done float64, total int) {
	if p != nil {
		p(done, total)
	}
}

// SplitAll splits each of a table's regions at its midpoint, one after the other, and passes
// over those that have none or are gone. It returns the rows that it has split at, even with an error.
func (c *Client) SplitAll(ctx context.Context, table string, progress Progress) (rows [][]byte, err error) {
	regions, err := c.Regions(ctx, table)
	if err != nil {
		return nil, err
	}
	for i, region := range regions {
		progress.report(float64(i), len(regions))
		switch row, err := c.SplitRegion(ctx, region); {
		case err == nil:
			rows = append(rows, row)
		case !errors.Is(err, ErrNoMidpoint) && !errors.Is(err, ErrRegionGone):
			return rows, err
		}
	}
	progress.report(float64(len(regions)), len(regions))
	return rows, nil
}

// Merge joins two or more adjacent regions, and returns once the result is served.
func (c *Client) Merge(ctx context.Context, regions ...Region) error {
	request := &pb.MergeTableRegionsRequest{NonceGroup: &c.nonceGroup, Nonce: new(newNonce())}
	for _, r := range regions {
		request.Region = append(request.Region, encodedRegion(r.Encoded))
	}
	return c.runProcedure(ctx, "MergeTableRegions", request, &pb.MergeTableRegionsResponse{})
}

// SwitchSplits allows or forbids all splits, automatic or asked for, and returns the former position.
func (c *Client) SwitchSplits(ctx context.Context, on bool) (wasOn bool, err error) {
	return c.setSwitch(ctx, pb.MasterSwitchType_SPLIT, on)
}

// SwitchMerges allows or forbids all merges, and returns the former position.
func (c *Client) SwitchMerges(ctx context.Context, on bool) (wasOn bool, err error) {
	return c.setSwitch(ctx, pb.MasterSwitchType_MERGE, on)
}

func (c *Client) setSwitch(ctx context.Context, which pb.MasterSwitchType, on bool) (wasOn bool, err error) {
	var response pb.SetSplitOrMergeEnabledResponse
	request := &pb.SetSplitOrMergeEnabledRequest{Enabled: &on, Synchronous: new(true), SwitchTypes: []pb.MasterSwitchType{which}}
	err = c.callMaster(ctx, "SetSplitOrMergeEnabled", request, &response)
	return slices.Contains(response.PrevValue, true), err
}

func (c *Client) getSwitch(ctx context.Context, which pb.MasterSwitchType) (on bool, err error) {
	var response pb.IsSplitOrMergeEnabledResponse
	err = c.callMaster(ctx, "IsSplitOrMergeEnabled", &pb.IsSplitOrMergeEnabledRequest{SwitchType: &which}, &response)
	return response.GetEnabled(), err
}

// A RegionDrop is what a range drop takes from one region, whose Server is not given.
// Both sizes are estimates.
type RegionDrop struct {
	Region
	DroppedBytes int64
	// FreedBytes are in files that are no longer needed at all. The rest waits for compactions.
	FreedBytes int64
}

// DropRange removes the rows from start to before stop, without writing delete markers.
// It is atomic in each region. One bound may be empty, and is then open; for the rows
// with a prefix, stop is PrefixEnd(prefix). HBase does not have this call.
func (c *Client) DropRange(ctx context.Context, table string, start, stop []byte) ([]RegionDrop, error) {
	return c.dropRange(ctx, &pb.DropRangeRequest{
		Table: tableName(table), Start: start, Stop: stop, NonceGroup: &c.nonceGroup, Nonce: new(newNonce()),
	})
}

// PreviewDropRange returns what DropRange would, and drops nothing.
func (c *Client) PreviewDropRange(ctx context.Context, table string, start, stop []byte) ([]RegionDrop, error) {
	return c.dropRange(ctx, &pb.DropRangeRequest{Table: tableName(table), Start: start, Stop: stop, DryRun: new(true)})
}

func (c *Client) dropRange(ctx context.Context, request *pb.DropRangeRequest) ([]RegionDrop, error) {
	if len(request.Start) == 0 && len(request.Stop) == 0 {
		return nil, errors.New("a range to drop needs a start or a stop; to drop every row, truncate the table")
	}
	var response pb.DropRangeResponse
	if err := c.callMinke(ctx, "DropRange", request, &response); err != nil {
		return nil, err
	}
	drops := make([]RegionDrop, len(response.Regions))
	for i, d := range response.Regions {
		drops[i] = RegionDrop{publicRegion(d.Region.Schema(), ""), int64(d.GetDroppedBytes()), int64(d.GetFreedBytes())}
	}
	return drops, nil
}
