package main

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/memory"
	"github.com/minkedb/minke/internal/settings"
	"github.com/minkedb/minke/internal/standalone"
)

func startCommand(load loader) *cobra.Command {
	var wanted []string
	cmd := &cobra.Command{
		Use:   "start [DIR]",
		Short: "Run a database on a local folder (default ./minke-data)",
		Long: `Runs a master and a region server in this process, until SIGTERM or Ctrl-C.
It prints a line that starts with "ready" once clients can connect.`,
		Example: `  minke start
  minke start --gateway rest,thrift,thrift2:9091
  minke start /var/lib/minke -Dhbase.zookeeper.property.clientPort=2182 -Dhbase.master.port=16001`,
		Args: arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := filepath.Abs(append(args, "minke-data")[0])
			if err != nil {
				return err
			}
			site, err := load()
			if err != nil {
				return err
			}
			options, err := standalone.Configure(site, dir)
			if err != nil {
				return err
			}
			if options.Server.Logger, err = settings.Logger(site, cmd.ErrOrStderr()); err != nil {
				return err
			}
			gateways, err := listenForGateways(site, wanted, options.Server.Logger)
			defer gateways.close()
			if err != nil {
				return err
			}
			options.BoundConnections(site, len(gateways))
			memory.CollectOften(options.Memory)
			askForShortSlices()
			server, err := standalone.Start(options)
			if err != nil {
				return err
			}
			ctx, stopGateways := gateways.run(cmd.Context(), client.Config{Registry: []string{server.Address}})
			page := ""
			if url := server.Info.URL(); url != "" {
				page = "; web page at " + url
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "ready: connect with ZooKeeper quorum %s, or RPC registry %s%s%s; data in %q\n",
				server.ZooKeeper, server.Address, gateways, page, dir)
			if err == nil {
				select {
				case <-ctx.Done():
				case <-server.Stopped():
				case err = <-server.Failed():
				}
			}
			return errors.Join(err, stopGateways(), server.Stop())
		},
	}
	cmd.Flags().StringSliceVar(&wanted, "gateway", nil, "also run a gateway of this `kind`: rest, thrift or thrift2, each alone or with :PORT")
	return cmd
}
