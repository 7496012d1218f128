package main

import (
	"context"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/config"
)

// withClient calls use with a connection to the configured cluster.
func withClient(cmd *cobra.Command, load loader, use func(context.Context, *client.Client) error) error {
	site, err := load()
	if err != nil {
		return err
	}
	settings, err := clientConfig(site)
	if err != nil {
		return err
	}
	c, err := client.Connect(cmd.Context(), settings)
	if err != nil {
		return err
	}
	defer c.Close()
	return use(cmd.Context(), c)
}

func clientConfig(site *config.Config) (client.Config, error) {
	const (
		quorumKey  = "hbase.zookeeper.quorum"
		portKey    = "hbase.zookeeper.property.clientPort"
		retriesKey = "hbase.client.retries.number"
		timeoutKey = "hbase.rpc.timeout"
	)
	// Where a key is not set, zero leaves the choice to the client.
	c := client.Config{ZNode: site.String("zookeeper.znode.parent", ""), Timeout: site.Millis(timeoutKey, 0)}
	if site.Has(timeoutKey) && c.Timeout <= 0 {
		site.Reject(timeoutKey, "want at least 1 millisecond")
	}
	if c.Attempts = 1 + site.Int(retriesKey, -1); site.Has(retriesKey) && c.Attempts < 1 {
		site.Reject(retriesKey, "want 0 or more")
	}
	port := site.Int(portKey, 2181)
	if port < 1 || port > 65535 {
		site.Reject(portKey, "want a port from 1 to 65535")
	}
	for _, member := range strings.Fields(strings.ReplaceAll(site.String(quorumKey, "127.0.0.1"), ",", " ")) {
		if _, _, err := net.SplitHostPort(member); err != nil {
			member = net.JoinHostPort(strings.Trim(member, "[]"), strconv.Itoa(port))
		}
		c.ZooKeeper = append(c.ZooKeeper, member)
	}
	if len(c.ZooKeeper) == 0 {
		site.Reject(quorumKey, "want host or host:port, or several with commas between")
	}
	return c, site.Err()
}
