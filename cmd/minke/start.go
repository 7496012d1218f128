package main

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/minkedb/minke/internal/memory"
	"github.com/minkedb/minke/internal/standalone"
)

func startCommand(load loader) *cobra.Command {
	return &cobra.Command{
		Use:   "start [DIR]",
		Short: "Run a database on a local folder (default ./minke-data)",
		Long: `Runs a master and a region server in this process, until SIGTERM or Ctrl-C.
It prints a line that starts with "ready" once clients can connect.`,
		Example: `  minke start
  minke start /var/lib/minke -Dhbase.zookeeper.property.clientPort=2182 -Dhbase.master.port=16001`,
		Args: arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := filepath.Abs(append(args, "minke-data")[0])
			if err != nil {
				return err
			}
			settings, err := load()
			if err != nil {
				return err
			}
			options, err := standalone.Configure(settings, dir)
			if err != nil {
				return err
			}
			options.Server.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			memory.CollectOften()
			askForShortSlices()
			server, err := standalone.Start(options)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "ready: connect with ZooKeeper quorum %s, or RPC registry %s; data in %q\n",
				server.ZooKeeper, server.Address, dir)
			if err == nil {
				select {
				case <-cmd.Context().Done():
				case <-server.Stopped():
				case err = <-server.Failed():
				}
			}
			return errors.Join(err, server.Stop())
		},
	}
}
