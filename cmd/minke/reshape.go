package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cell"
)

const regionHelp = "A REGION is its name as \"minke regions\" prints it, or @ROW for the one that holds that row."

func splitCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "split TABLE [REGION]",
		Short: "Split a region at a row or at its midpoint, or split every region",
		Long:  "Split the region that holds the row of --at, or a REGION at the midpoint of its data, or with --all\neach region in turn. " + regionHelp,
		Example: `  minke split pets --at dog
  minke split pets @cat
  minke split pets --all
  minke split --switch off`,
		Args: arguments(0, 2),
	}
	var at string
	cmd.Flags().Func("at", "start the upper half at this `row`", once(&at, parseName))
	all := cmd.Flags().Bool("all", false, "split every region that has a midpoint, one after the other")
	position := switchFlag(cmd, "all splits, automatic ones too")
	cmd.MarkFlagsMutuallyExclusive("at", "all", "switch")
	return operator(load, cmd, func(args []string) (action, error) {
		if cmd.Flags().Changed("switch") {
			return switchAction("splits are %s (were %s)\n", (*client.Client).SwitchSplits, *position), noTableWithSwitch(args)
		}
		if len(args) == 0 || (len(args) == 2) == (at != "" || *all) {
			return nil, exitErrorf(exitUsage, "want a TABLE and one of REGION, --at ROW and --all")
		}
		return func(ctx context.Context, c *client.Client) (r report, err error) {
			p := showProgress(cmd.ErrOrStderr(), "splitting "+escape(args[0]))
			defer p.stop()
			rows := [][]byte{[]byte(at)}
			switch {
			case at != "":
				err = c.Split(ctx, args[0], rows[0])
			case *all:
				rows, err = splitAll(ctx, c, args[0], p)
			default:
				rows[0], err = splitAtMidpoint(ctx, c, args[0], args[1])
			}
			if errors.Is(err, client.ErrNoMidpoint) {
				err = exitError{err, exitNo}
			}
			keys := mapped(rows, cell.Escape)
			lines := mapped(keys, func(key string) string { return "split at " + quoted(key) + "\n" })
			return report{map[string]any{"table": escape(args[0]), "split_at": keys}, strings.Join(lines, "")}, err
		}, nil
	})
}

func splitAll(ctx context.Context, c *client.Client, table string, p *progress) ([][]byte, error) {
	rows, err := c.SplitAll(ctx, table, p.regions)
	switch {
	case err != nil && len(rows) > 0:
		err = fmt.Errorf("after splitting %s: %w", counted(len(rows), "region"), err)
	case err == nil && len(rows) == 0:
		err = exitErrorf(exitNo, "no region of table %s has a midpoint; nothing was split", table)
	}
	return rows, err
}

func splitAtMidpoint(ctx context.Context, c *client.Client, table, name string) ([]byte, error) {
	regions, err := findRegions(ctx, c, table, name)
	if err != nil {
		return nil, err
	}
	return c.SplitRegion(ctx, regions[0])
}

func mergeCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "merge TABLE REGION REGION...",
		Short: "Merge adjacent regions into one",
		Long:  "Merge adjacent regions into one.\n" + regionHelp,
		Example: `  minke merge pets @cat @dog
  minke merge --switch off`,
	}
	position := switchFlag(cmd, "all merges")
	return operator(load, cmd, func(args []string) (action, error) {
		if cmd.Flags().Changed("switch") {
			return switchAction("merges are %s (were %s)\n", (*client.Client).SwitchMerges, *position), noTableWithSwitch(args)
		}
		if err := arguments(3, -1)(cmd, args); err != nil {
			return nil, exitError{err, exitUsage}
		}
		return func(ctx context.Context, c *client.Client) (report, error) {
			defer showProgress(cmd.ErrOrStderr(), "merging").stop()
			regions, err := findRegions(ctx, c, args[0], args[1:]...)
			if err != nil {
				return report{}, err
			}
			slices.SortFunc(regions, func(a, b client.Region) int { return slices.Compare(a.Start, b.Start) })
			start, end := cell.Escape(regions[0].Start), cell.Escape(regions[len(regions)-1].End)
			return report{
				map[string]any{"table": escape(args[0]), "merged": len(regions), "start": start, "end": end},
				fmt.Sprintf("merged %d regions into one from '%s' to '%s'\n", len(regions), start, end),
			}, c.Merge(ctx, regions...)
		}, nil
	})
}

// findRegions returns a different region for each name, as regionHelp explains them.
func findRegions(ctx context.Context, c *client.Client, table string, names ...string) ([]client.Region, error) {
	all, err := c.Regions(ctx, table)
	if err != nil {
		return nil, err
	}
	var found []client.Region
	namedAs := map[int]string{}
	for _, name := range names {
		row, byRow := strings.CutPrefix(name, "@")
		i := slices.IndexFunc(all, func(r client.Region) bool {
			return byRow && r.Contains(cell.Unescape(row)) || r.Encoded == name || cell.Escape(r.Name) == name
		})
		if i < 0 {
			return nil, fmt.Errorf("table %s has no region %q; see: minke regions %[1]s", table, name)
		}
		if earlier, ok := namedAs[i]; ok {
			return nil, fmt.Errorf("%s and %s are the same region", earlier, name)
		}
		found, namedAs[i] = append(found, all[i]), name
	}
	return found, nil
}

// switchAction reports in a format that takes the new position and the old.
func switchAction(format string, set func(*client.Client, context.Context, bool) (bool, error), on bool) action {
	return func(ctx context.Context, c *client.Client) (report, error) {
		wasOn, err := set(c, ctx, on)
		return report{map[string]bool{"on": on, "was_on": wasOn}, fmt.Sprintf(format, onOrOff(on), onOrOff(wasOn))}, err
	}
}
