package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/schema"
)

func undeleteCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undelete [NAME]",
		Short: "Bring back a table that was lately dropped, truncated or restored",
		Long: `Bring back what a table held when it was last dropped, truncated or restored, or with no NAME list
what can be brought back. NAME is the table's, or one from that list. A table is kept for
hbase.master.hfilecleaner.ttl, by default five minutes.

If a table of that name exists, use --as, or disable it to have its rows replaced. They can be
brought back in turn.`,
		Example: "  minke table undelete\n  minke table undelete pets\n  minke table undelete pets --as old_pets",
		Args:    arguments(0, 1),
	}
	var as string
	cmd.Flags().Func("as", "bring it back as this new `table`", once(&as, parseName))
	return operator(load, cmd, func(args []string) (action, error) {
		if len(args) == 0 && as != "" {
			return nil, exitErrorf(exitUsage, "--as needs the NAME of what to bring back")
		}
		return func(ctx context.Context, c *client.Client) (report, error) {
			discarded, err := c.DiscardedTables(ctx)
			if err != nil || len(args) == 0 {
				return snapshotsReport(discarded, "REMOVED"), err
			}
			for _, s := range slices.Backward(discarded) {
				switch {
				case s.Name != args[0] && s.Table != schema.ParseTableName(args[0]).String():
				case as != "":
					return done(as, "undelete"), c.CloneSnapshot(ctx, s.Name, as)
				default:
					return done(s.Table, "undelete"), restore(ctx, c, s.Name, s.Table)
				}
			}
			return report{}, fmt.Errorf("the trash has no table %s; minke table undelete lists what it has", escape(args[0]))
		}, nil
	})
}
