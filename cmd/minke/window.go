package main

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/compaction"
)

// shownOpenings is how many openings are listed unless more are asked for.
const shownOpenings = 3

func windowCommand(load loader) *cobra.Command {
	return group("window", "Set, list and clear the times at which major compactions may run",
		"  minke window set 'Sat,Sun 01:00-05:00 Europe/Berlin'\n  minke window list",
		windowSetCommand(load), windowListCommand(load), windowClearCommand(load))
}

// tableFlag defines --table, which is empty unless it is given.
func tableFlag(cmd *cobra.Command, load loader, usage string) *string {
	var table string
	cmd.Flags().Func("table", usage, once(&table, parseName))
	completeFlag(cmd, "table", fromCluster(load, tableNames))
	return &table
}

func windowSetCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set WINDOW...",
		Short: "Replace the compaction windows of the cluster or of a table",
		Long: `Replace the compaction windows of the cluster or of a table, and print their next openings.
A WINDOW is '[DAYS] HH:MM-HH:MM [ZONE]', in quotes. The days are those on which it opens, by
default all. The default zone is UTC. A table's own windows take the place of the cluster's.`,
		Example: `  minke window set 'Sat,Sun 01:00-05:00 Europe/Berlin' 'Mon-Fri 02:00-03:00 Europe/Berlin'
  minke window set --table pets 22:00-02:00`,
		Args: arguments(1, -1),
	}
	table := tableFlag(cmd, load, "set the windows of this `table`")
	return operator(load, cmd, func(args []string) (action, error) {
		record, err := windowsAt(time.Now(), client.WindowSet{Table: *table, Windows: args}, shownOpenings)
		if _, joined := compaction.ParseWindow(strings.Join(args, " ")); err != nil && joined == nil {
			return nil, exitErrorf(exitUsage, "a window is one argument: put '%s' in quotes", strings.Join(args, " "))
		}
		if err != nil {
			return nil, exitError{err, exitUsage}
		}
		return func(ctx context.Context, c *client.Client) (report, error) {
			return report{record, record.text()}, c.SetWindows(ctx, *table, record.Windows...)
		}, nil
	})
}

func windowClearCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "clear",
		Short:   "Remove the compaction windows of the cluster or of a table",
		Example: "  minke window clear\n  minke window clear --table pets",
		Args:    arguments(0, 0),
	}
	table := tableFlag(cmd, load, "clear the windows of this `table`, so that the cluster's apply to it")
	return operator(load, cmd, func([]string) (action, error) {
		return func(ctx context.Context, c *client.Client) (report, error) {
			return done(*table, "clear windows"), c.SetWindows(ctx, *table)
		}, nil
	})
}

func windowListCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "Print the compaction windows and their next openings",
		Example: "  minke window list\n  minke window list --table pets --next 10",
		Args:    arguments(0, 0),
	}
	table := tableFlag(cmd, load, "list only the windows that apply to this `table`")
	next := shownOpenings
	cmd.Flags().Func("next", "show this `many` openings (default 3)", once(&next, parseCount))
	return operator(load, cmd, func([]string) (action, error) {
		if next > 1000 {
			return nil, exitErrorf(exitUsage, "--next is at most 1000")
		}
		return func(ctx context.Context, c *client.Client) (report, error) {
			sets, err := windowsOf(ctx, c, *table)
			if err != nil {
				return report{}, err
			}
			records := make([]windowRecord, len(sets))
			for i, set := range sets {
				if records[i], err = windowsAt(time.Now(), set, next); err != nil {
					return report{}, err
				}
			}
			text := strings.Join(mapped(records, windowRecord.text), "")
			return report{records, cmp.Or(text, "no windows: major compactions run whenever they are due\n")}, nil
		}, nil
	})
}

// windowsOf returns the set that applies to a table, if any does, or for no table every set.
func windowsOf(ctx context.Context, c *client.Client, table string) ([]client.WindowSet, error) {
	sets, err := c.Windows(ctx)
	if err != nil || table == "" {
		return sets, err
	}
	described, err := c.DescribeTable(ctx, table)
	// The cluster's set comes first, so the last that is left is the one that counts.
	sets = slices.DeleteFunc(sets, func(s client.WindowSet) bool { return s.Table != "" && s.Table != described.Name })
	return sets[max(0, len(sets)-1):], err
}

type windowRecord struct {
	// Table is empty for the cluster.
	Table    string          `json:"table"`
	Windows  []string        `json:"windows"`
	Open     bool            `json:"open"`
	Openings []openingRecord `json:"openings"`
}

type openingRecord struct {
	Opens  time.Time `json:"opens"`
	Closes time.Time `json:"closes"`
}

func windowsAt(now time.Time, set client.WindowSet, openings int) (windowRecord, error) {
	schedule, err := compaction.ParseSchedule(set.Windows)
	open, until := schedule.Open(now)
	// Windows repeat weekly, so an opening of more than a week has no end to list.
	if open && until.Sub(now) > 8*24*time.Hour {
		openings = 0
	}
	return windowRecord{
		escape(set.Table), mapped(schedule, compaction.Window.String), open,
		mapped(schedule.Openings(now, openings), func(o compaction.Opening) openingRecord { return openingRecord(o) }),
	}, err
}

func (r windowRecord) text() string {
	const layout = "Mon 2006-01-02 15:04 MST"
	owner := "cluster"
	if r.Table != "" {
		owner = "table " + r.Table
	}
	lines := []string{owner + ": " + strings.Join(r.Windows, "; ") + "\n"}
	if r.Open && len(r.Openings) == 0 {
		lines = append(lines, "  open  at all times\n")
	}
	for i, o := range r.Openings {
		when := "next"
		if i == 0 && r.Open {
			when = "open"
		}
		lines = append(lines, "  "+when+"  "+o.Opens.Format(layout)+" to "+o.Closes.Format(layout)+"\n")
	}
	return strings.Join(lines, "")
}
