package client

import (
	"context"

	"github.com/minkedb/minke/internal/pb"
)

// A WindowSet is the compaction windows of a table, or of the cluster if Table is empty.
// A table's own take the place of the cluster's. compaction.ParseSchedule reads them.
type WindowSet struct {
	Table   string
	Windows []string
}

// SetWindows replaces the compaction windows of a table, or of the cluster if table is
// empty. A window is such as "Sat,Sun 01:00-05:00 Europe/Berlin", and none clear them.
// HBase does not have this call.
func (c *Client) SetWindows(ctx context.Context, table string, windows ...string) error {
	request := &pb.SetWindowsRequest{Table: optionalTableName(table), Windows: windows}
	return c.callMinke(ctx, "SetWindows", request, &pb.SetWindowsResponse{})
}

// Windows returns the cluster's windows, if it has any, and then those of the tables that have their own.
func (c *Client) Windows(ctx context.Context) ([]WindowSet, error) {
	var response pb.GetWindowsResponse
	if err := c.callMinke(ctx, "GetWindows", &pb.GetWindowsRequest{}, &response); err != nil {
		return nil, err
	}
	sets := make([]WindowSet, len(response.Sets))
	for i, set := range response.Sets {
		if sets[i].Windows = set.Windows; set.Table != nil {
			sets[i].Table = set.Table.Schema().String()
		}
	}
	return sets, nil
}
