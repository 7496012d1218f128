package client

import (
	"context"
	"strings"

	"github.com/minkedb/minke/internal/pb"
)

// Identify returns the ID of the cluster, and whether it is Minke.
func (c *Client) Identify(ctx context.Context) (clusterID string, isMinke bool, err error) {
	status, err := c.clusterStatus(ctx, pb.Option_HBASE_VERSION, pb.Option_CLUSTER_ID)
	return status.GetClusterId().GetClusterId(), namesMinke(status.GetHbaseVersion().GetVersion()), err
}

func namesMinke(version string) bool { return strings.Contains(version, "-minke") }
