package main

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/minkedb/minke/internal/localcluster"
)

func clusterCommand(load loader) *cobra.Command {
	var o localcluster.Options
	cmd := &cobra.Command{
		Use:   "cluster [DIR]",
		Short: "Run a whole cluster on this machine, to try it (default ./minke-cluster)",
		Long: `Runs ZooKeeper, masters and region servers as child processes on loopback, until SIGTERM
or Ctrl-C. It prints each one's process id, and starts it again if you kill -9 it.

ZooKeeper and HDFS are the real ones, which a script in Minke's repository fetches with Maven
and runs with Java 17. With --zookeeper and without --hdfs, none of that is needed.`,
		Example: `  minke cluster
  minke cluster --hdfs /tmp/try
  minke cluster --zookeeper zk1:2181 -Dzookeeper.znode.parent=/try`,
		Args: arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.Masters < 1 || o.Servers < 1 {
				return exitErrorf(exitUsage, "a cluster needs a master and a region server")
			}
			site, err := load()
			if err != nil {
				return err
			}
			if o.Dir, err = filepath.Abs(append(args, "minke-cluster")[0]); err != nil {
				return err
			}
			if o.Minke, err = os.Executable(); err != nil {
				return err
			}
			overrides, err := cmd.Flags().GetStringArray("define")
			if err != nil {
				return err
			}
			for _, override := range overrides {
				o.Flags = append(o.Flags, "-D"+override)
			}
			if file := cmd.Flag("config"); file.Changed {
				o.Flags = append(o.Flags, "--config="+file.Value.String())
			}
			o.Out = cmd.OutOrStdout()
			return localcluster.Run(cmd.Context(), o, site)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&o.Masters, "masters", 2, "how many masters to run")
	flags.IntVar(&o.Servers, "servers", 3, "how many region servers to run")
	flags.BoolVar(&o.HDFS, "hdfs", false, "keep the data in an HDFS of three DataNodes, not in a plain folder")
	flags.Func("zookeeper", "use the ZooKeeper at this `host:port`, and start none", once(&o.ZooKeeper, parseText))
	flags.StringVar(&o.Script, "script", "./test/hbase/hbase", "the `path` of the script that starts ZooKeeper and HDFS")
	return cmd
}
