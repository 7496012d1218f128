package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/minkedb/minke/client"
)

func compactCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compact [TABLE]",
		Short: "Compact a table now, or cancel or switch compactions",
		Long: `Compact a table now, whatever its windows, and wait for the end. Ctrl-C ends only the wait.
Without --major the servers merge what their policy picks, which may be nothing.`,
		Example: `  minke compact pets --major
  minke compact pets --cancel
  minke compact --switch off`,
		Args: arguments(0, 1),
	}
	var how client.Compaction
	flags := cmd.Flags()
	flags.BoolVar(&how.Major, "major", false, "rewrite all files, dropping deleted and expired cells")
	flags.Func("family", "compact only this `family`", once(&how.Family, parseName))
	noWait := flags.Bool("no-wait", false, "return once the servers have been asked")
	cancel := flags.Bool("cancel", false, "cancel the queued and running compactions of the table, or of all tables")
	position := switchFlag(cmd, "compaction on every server, until it restarts")
	for _, flag := range []string{"major", "family", "no-wait"} {
		cmd.MarkFlagsMutuallyExclusive(flag, "cancel", "switch")
	}
	completeFlag(cmd, "family", fromCluster(load, familyNames))
	return operator(load, cmd, func(args []string) (action, error) {
		table := append(args, "")[0]
		switch {
		case flags.Changed("switch"):
			return switchCompactions(*position), noTableWithSwitch(args)
		case table == "" && (len(args) > 0 || !*cancel):
			return nil, exitErrorf(exitUsage, "name the table to compact")
		case *cancel:
			return func(ctx context.Context, c *client.Client) (report, error) {
				n, err := c.CancelCompactions(ctx, table)
				return report{map[string]int{"cancelled": n}, "cancelled " + counted(n, "compaction") + "\n"}, err
			}, nil
		}
		return func(ctx context.Context, c *client.Client) (report, error) {
			if *noWait {
				return done(table, "compaction requested"), c.StartCompaction(ctx, table, how)
			}
			p := showProgress(cmd.ErrOrStderr(), "compacting "+escape(table))
			defer p.stop()
			err := c.Compact(ctx, table, how, p.regions)
			if errors.Is(err, context.Canceled) {
				err = fmt.Errorf("stopped waiting, but the compaction goes on; to end it run: minke compact %s --cancel", table)
			}
			return done(table, "compact"), err
		}, nil
	})
}

func switchCompactions(on bool) action {
	return func(ctx context.Context, c *client.Client) (report, error) {
		wasOn, err := c.SwitchCompactions(ctx, on)
		lines := mapped(slices.Sorted(maps.Keys(wasOn)), func(server string) string {
			return fmt.Sprintf("compaction on %s is %s (was %s)\n", escape(server), onOrOff(on), onOrOff(wasOn[server]))
		})
		return report{map[string]any{"on": on, "was_on": wasOn}, strings.Join(lines, "")}, err
	}
}

// switchFlag defines --switch on|off.
func switchFlag(cmd *cobra.Command, what string) *bool {
	var on bool
	cmd.Flags().Func("switch", "turn `on|off` "+what, once(&on, func(text string) (bool, error) {
		if text = strings.ToLower(text); text != "on" && text != "off" {
			return false, errors.New("want on or off")
		}
		return text == "on", nil
	}))
	completeFlag(cmd, "switch", oneOf("on", "off"))
	return &on
}

func noTableWithSwitch(args []string) error {
	if len(args) > 0 {
		return exitErrorf(exitUsage, "--switch is for the whole cluster, and takes no table")
	}
	return nil
}
