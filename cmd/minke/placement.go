package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/exception"
)

const (
	serverHelp    = "A SERVER is host, host:port or host,port,startcode."
	anyRegionHelp = "A REGION is its name as \"minke regions\" prints it, or with --table @ROW for the one that holds that row."
)

func drainCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain SERVER...",
		Short: "Move all regions off servers, and give them no more",
		Long:  "Move all regions off servers, and wait until they are empty. They are given no more until --cancel.\n" + serverHelp,
		Example: `  minke drain db3:16020
  minke drain db3:16020 --cancel`,
		Args: arguments(1, -1),
	}
	cancel := cmd.Flags().Bool("cancel", false, "let the servers be given regions again")
	return operator(load, cmd, func(args []string) (action, error) {
		return func(ctx context.Context, c *client.Client) (report, error) {
			change, outcome := c.Drain, " is drained\n"
			if *cancel {
				change, outcome = c.Undrain, " takes regions again\n"
			}
			defer showProgress(cmd.ErrOrStderr(), "draining").stop()
			servers, err := change(ctx, args...)
			if errors.Is(err, context.Canceled) && !*cancel {
				err = errors.New("stopped waiting, but the drain may go on; minke status shows it, and --cancel ends it")
			}
			servers = mapped(servers, escape)
			return report{map[string]any{"servers": servers, "drained": !*cancel}, strings.Join(servers, outcome) + outcome}, err
		}, nil
	})
}

func moveCommand(load loader) *cobra.Command {
	return regionCommand(load, &cobra.Command{
		Use:   "move REGION [SERVER]",
		Short: "Move a region to a server, or to one that the master picks",
		Long:  "Move a region to a server, or to one that the master picks.\n" + anyRegionHelp + "\n" + serverHelp,
		Example: `  minke move 5f1c0c6e2d8b4a7f9e3d1b0a6c4e8f27 db3:16020
  minke move --table pets @cat`,
		Args: arguments(1, 2),
	}, func(ctx context.Context, c *client.Client, region string, rest []string) error {
		return c.Move(ctx, region, append(rest, "")[0])
	})
}

func unassignCommand(load loader) *cobra.Command {
	return regionCommand(load, &cobra.Command{
		Use: "unassign REGION", Short: "Close a region until it is assigned", Long: "Close a region until it is assigned.\n" + anyRegionHelp,
		Example: "  minke unassign --table pets @cat", Args: arguments(1, 1),
	}, func(ctx context.Context, c *client.Client, region string, _ []string) error {
		return c.Unassign(ctx, region)
	})
}

func assignCommand(load loader) *cobra.Command {
	return regionCommand(load, &cobra.Command{
		Use: "assign REGION", Short: "Serve an unassigned region again", Long: "Serve an unassigned region again.\n" + anyRegionHelp,
		Example: "  minke assign --table pets @cat", Args: arguments(1, 1),
	}, func(ctx context.Context, c *client.Client, region string, _ []string) error {
		return c.Assign(ctx, region)
	})
}

// regionCommand completes a command whose first argument is a region of any table.
func regionCommand(load loader, cmd *cobra.Command, change func(ctx context.Context, c *client.Client, encoded string, rest []string) error) *cobra.Command {
	given := tableFlag(cmd, load, "look for the region in this `table`")
	cmd.ValidArgsFunction = fromCluster(load, func(ctx context.Context, c *client.Client, args []string) ([]string, error) {
		switch {
		case len(args) == 0 && *given != "":
			return regionNames(ctx, c, []string{*given})
		case len(args) == 1 && strings.Contains(cmd.Use, "SERVER"):
			return serverNames(ctx, c, args)
		}
		return nil, nil
	})
	return operator(load, cmd, func(args []string) (action, error) {
		table, region := *given, args[0]
		if name, _, full := strings.Cut(region, ","); full && table == "" && !strings.HasPrefix(region, "@") {
			table = name
		}
		switch {
		case region == "" || args[len(args)-1] == "":
			return nil, exitErrorf(exitUsage, "an argument is empty")
		case strings.HasPrefix(region, "@") && table == "":
			return nil, exitErrorf(exitUsage, "a region given as @ROW needs --table")
		}
		return func(ctx context.Context, c *client.Client) (report, error) {
			if table != "" {
				found, err := findRegions(ctx, c, table, region)
				if err != nil {
					return report{}, err
				}
				region = found[0].Encoded
			}
			defer showProgress(cmd.ErrOrStderr(), "waiting for region "+escape(region)).stop()
			err := change(ctx, c, region, args[1:])
			if errors.Is(err, exception.UnknownRegion) {
				err = fmt.Errorf("there is no region %q; see: minke regions TABLE", region)
			}
			return report{json: map[string]string{"region": escape(region), "done": cmd.Name()}}, err
		}, nil
	})
}

func balanceCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "balance [on|off]",
		Short: "Even out the servers' regions now, or switch the balancer",
		Long:  "Run the balancer now and wait for its moves, or switch it on or off for the cluster.",
		Example: `  minke balance
  minke balance --dry-run
  minke balance off`,
		Args: arguments(0, 1), ValidArgsFunction: oneOf("on", "off"),
	}
	flags := cmd.Flags()
	dryRun := flags.Bool("dry-run", false, "only count the moves")
	position := switchFlag(cmd, "the balancer, as the argument does")
	return operator(load, cmd, func(args []string) (action, error) {
		for _, arg := range args {
			if err := flags.Set("switch", arg); err != nil {
				return nil, exitErrorf(exitUsage, "unexpected argument %q: want on or off, once", arg)
			}
		}
		switch {
		case flags.Changed("switch") && *dryRun:
			return nil, exitErrorf(exitUsage, "--dry-run does not go with on or off")
		case flags.Changed("switch"):
			return switchAction("the balancer is %s (was %s)\n", (*client.Client).SwitchBalancer, *position), nil
		}
		return func(ctx context.Context, c *client.Client) (r report, err error) {
			defer showProgress(cmd.ErrOrStderr(), "balancing").stop()
			var planned, moved int
			if *dryRun {
				planned, err = c.PreviewBalance(ctx)
				r.text = "would move " + counted(planned, "region") + "\n"
			} else {
				planned, moved, err = c.Balance(ctx)
				r.text = "moved " + counted(moved, "region") + "\n"
			}
			switch {
			case errors.Is(err, client.ErrNotBalanced):
				err = exitError{err, exitNo}
			case err == nil && !*dryRun && moved < planned:
				err = fmt.Errorf("made only %d of %s; the master's log says why", moved, counted(planned, "planned move"))
			}
			r.json = map[string]int{"planned": planned, "moved": moved}
			return r, err
		}, nil
	})
}
