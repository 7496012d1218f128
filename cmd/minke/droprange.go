package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cell"
)

func dropRangeCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drop-range TABLE",
		Short: "Remove a range of rows at once, with no delete markers and no compaction",
		Long: `Remove the rows with a prefix, or from --start to before --stop, in all families and versions.
It shows what it will drop and asks first. The drop is atomic in each region, and cannot be undone.`,
		Example: `  minke drop-range events --prefix task42/
  minke drop-range events --stop 2026-01 --yes`,
		Args: arguments(1, 1),
	}
	var prefix, start, stop string
	flags := cmd.Flags()
	flags.Func("prefix", "drop the rows that start with these `bytes`", once(&prefix, parseName))
	flags.Func("start", "drop from this `row` on", once(&start, parseName))
	flags.Func("stop", "drop up to this `row`, which stays", once(&stop, parseName))
	yes := flags.BoolP("yes", "y", false, "drop without asking")
	dryRun := flags.Bool("dry-run", false, "show what would be dropped, and drop nothing")
	cmd.MarkFlagsOneRequired("prefix", "start", "stop")
	cmd.MarkFlagsMutuallyExclusive("prefix", "start")
	cmd.MarkFlagsMutuallyExclusive("prefix", "stop")
	return operator(load, cmd, func(args []string) (action, error) {
		r := rowRange{args[0], []byte(start), []byte(stop)}
		if prefix != "" {
			r.start, r.stop = []byte(prefix), client.PrefixEnd([]byte(prefix))
		} else if stop != "" && start >= stop {
			return nil, exitErrorf(exitUsage, "the range is empty: it holds --start and ends before --stop")
		}
		return func(ctx context.Context, c *client.Client) (report, error) {
			if *dryRun {
				return r.preview(ctx, c)
			}
			if !*yes {
				if err := r.ask(ctx, c, cmd); err != nil {
					return report{}, err
				}
			}
			defer showProgress(cmd.ErrOrStderr(), "dropping").stop()
			drops, err := c.DropRange(ctx, r.table, r.start, r.stop)
			record := r.record(drops)
			record.Dropped = true
			return report{record, "dropped " + record.summary()}, err
		}, nil
	})
}

type rowRange struct {
	table       string
	start, stop []byte
}

// ask returns nil only if somebody at a terminal has seen the preview and agreed.
func (r rowRange) ask(ctx context.Context, c *client.Client, cmd *cobra.Command) error {
	preview, err := r.preview(ctx, c)
	if err != nil {
		return err
	}
	if err := preview.print(cmd.ErrOrStderr(), false); err != nil {
		return err
	}
	if !isTerminal(cmd.InOrStdin()) {
		return exitErrorf(exitNo, "nothing was dropped: there is no terminal to ask at; give --yes to drop without asking")
	}
	if !confirm(ctx, cmd.InOrStdin(), cmd.ErrOrStderr(), "Drop these rows for good?") {
		return exitErrorf(exitNo, "nothing was dropped; answer yes, or give --yes")
	}
	return nil
}

// preview names the first and the last row too, by which a mistaken bound is best noticed.
func (r rowRange) preview(ctx context.Context, c *client.Client) (report, error) {
	drops, err := c.PreviewDropRange(ctx, r.table, r.start, r.stop)
	if err != nil {
		return report{}, err
	}
	record := r.record(drops)
	if record.FirstRow, err = r.firstRow(ctx, c, client.Scan{Start: r.start, Stop: r.stop}); err != nil {
		return report{}, err
	}
	ends := "the range holds no rows at present\n"
	if record.FirstRow != "" {
		backwards := client.Scan{Start: r.stop, ExcludeStart: len(r.stop) > 0, Stop: r.start, IncludeStop: true, Reversed: true}
		record.LastRow, err = r.firstRow(ctx, c, backwards)
		ends = fmt.Sprintf("the first row is '%s' and the last '%s'\n", record.FirstRow, record.LastRow)
	}
	regions := mapped(record.Regions, func(d regionDropRecord) string {
		return columns(d.Region, quoted(d.Start), quoted(d.End), inUnits(d.DroppedBytes), inUnits(d.FreedBytes))
	})
	return report{record, columns("REGION", "START", "END", "DROPPED", "FREED") + strings.Join(regions, "") + "would drop " + record.summary() + ends}, err
}

func (r rowRange) firstRow(ctx context.Context, c *client.Client, scan client.Scan) (string, error) {
	scan.Limit, scan.Filter = 1, "FirstKeyOnlyFilter() AND KeyOnlyFilter()"
	for row, err := range c.Scan(ctx, r.table, scan) {
		return cell.Escape(row.Key), err
	}
	return "", nil
}

type dropRecord struct {
	Table    string `json:"table"`
	Start    string `json:"start"`
	Stop     string `json:"stop"`
	Dropped  bool   `json:"dropped"`
	FirstRow string `json:"first_row,omitempty"`
	LastRow  string `json:"last_row,omitempty"`
	dropSizes
	Regions []regionDropRecord `json:"regions"`
}

type regionDropRecord struct {
	Region string `json:"region"`
	Start  string `json:"start"`
	End    string `json:"end"`
	dropSizes
}

type dropSizes struct {
	DroppedBytes int64 `json:"dropped_bytes"`
	FreedBytes   int64 `json:"freed_bytes"`
}

func (r rowRange) record(drops []client.RegionDrop) dropRecord {
	record := dropRecord{Table: escape(r.table), Start: cell.Escape(r.start), Stop: cell.Escape(r.stop)}
	record.Regions = mapped(drops, func(d client.RegionDrop) regionDropRecord {
		record.DroppedBytes += d.DroppedBytes
		record.FreedBytes += d.FreedBytes
		return regionDropRecord{d.Encoded, cell.Escape(d.Start), cell.Escape(d.End), dropSizes{d.DroppedBytes, d.FreedBytes}}
	})
	return record
}

func (r dropRecord) summary() string {
	from, to := "the start", "the end"
	if r.Start != "" {
		from = quoted(r.Start)
	}
	if r.Stop != "" {
		to = "before " + quoted(r.Stop)
	}
	return fmt.Sprintf("the rows of %s from %s to %s: about %s in %s, of which %s is freed without a compaction\n",
		r.Table, from, to, inUnits(r.DroppedBytes), counted(len(r.Regions), "region"), inUnits(r.FreedBytes))
}
