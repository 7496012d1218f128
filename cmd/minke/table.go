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
	"github.com/minkedb/minke/internal/cell"
)

func tableCommand(load loader) *cobra.Command {
	return group("table", "Create, list, describe, alter, disable, enable, truncate, drop and undelete tables",
		"  minke table create pets f\n  minke table list",
		createCommand(load), listCommand(load), describeCommand(load), alterCommand(load), truncateCommand(load), undeleteCommand(load),
		tableAction(load, "table ", "disable", "Stop serving a table", (*client.Client).DisableTable),
		tableAction(load, "table ", "enable", "Serve a disabled table again", (*client.Client).EnableTable),
		tableAction(load, "table ", "drop", "Remove a disabled table and its data", (*client.Client).DeleteTable))
}

func flushCommand(load loader) *cobra.Command {
	return tableAction(load, "", "flush", "Write a table's memstores to data files", (*client.Client).FlushTable)
}

func truncateCommand(load loader) *cobra.Command {
	var keepSplits bool
	cmd := tableAction(load, "table ", "truncate", "Remove all rows of a disabled table, and enable it",
		func(c *client.Client, ctx context.Context, table string) error {
			return c.TruncateTable(ctx, table, keepSplits)
		})
	cmd.Flags().BoolVar(&keepSplits, "keep-splits", false, "keep the regions' bounds; otherwise one region is left")
	return cmd
}

// tableAction returns a command that takes only a table, and has nothing to tell.
func tableAction(load loader, parent, name, short string, act func(*client.Client, context.Context, string) error) *cobra.Command {
	cmd := &cobra.Command{Use: name + " TABLE", Short: short, Example: "  minke " + parent + name + " pets", Args: arguments(1, 1)}
	return operator(load, cmd, func(args []string) (action, error) {
		return func(ctx context.Context, c *client.Client) (report, error) {
			defer showProgress(cmd.ErrOrStderr(), name+" "+escape(args[0])).stop()
			err := act(c, ctx, args[0])
			if name != "enable" && errors.Is(err, client.ErrTableNotDisabled) {
				err = fmt.Errorf("the table %s is enabled; first run: minke table disable %[1]s", args[0])
			}
			return done(args[0], name), err
		}, nil
	})
}

func listCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "Print the names of the tables", Example: "  minke table list", Args: arguments(0, 0)}
	return operator(load, cmd, func([]string) (action, error) {
		return func(ctx context.Context, c *client.Client) (report, error) {
			names, err := c.ListTables(ctx)
			names = mapped(names, escape)
			return report{names, strings.Join(append(names, ""), "\n")}, err
		}, nil
	})
}

func describeCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{
		Use: "describe TABLE", Short: "Print a table's settings, families and regions", Example: "  minke table describe pets --json",
		Args: arguments(1, 1),
	}
	return operator(load, cmd, func(args []string) (action, error) {
		return func(ctx context.Context, c *client.Client) (report, error) {
			table, err := c.DescribeTable(ctx, args[0])
			if err != nil {
				return report{}, err
			}
			regions, err := c.Regions(ctx, args[0])
			d := describe(table, regions)
			return report{d, d.text()}, err
		}, nil
	})
}

// A description is a table with every string escaped.
type description struct {
	namedSettings
	Families []namedSettings `json:"families"`
	Regions  []regionRecord  `json:"regions"`
}

type namedSettings struct {
	Name     string            `json:"name"`
	Settings map[string]string `json:"settings"`
}

type regionRecord struct {
	Start  string `json:"start"`
	End    string `json:"end"`
	Server string `json:"server"`
}

func describe(table client.Table, regions []client.Region) description {
	d := description{namedSettings: settingsOf(table.Name, table.Configuration, table.Attributes)}
	for _, f := range table.Families {
		d.Families = append(d.Families, settingsOf(f.Name, f.Configuration, f.Attributes))
	}
	d.Regions = mapped(regions, recordOf)
	return d
}

func recordOf(r client.Region) regionRecord {
	return regionRecord{cell.Escape(r.Start), cell.Escape(r.End), escape(r.Server)}
}

// settingsOf merges layers of settings, of which the later wins.
func settingsOf(name string, layers ...map[string]string) namedSettings {
	s := namedSettings{escape(name), map[string]string{}}
	for _, layer := range layers {
		for key, value := range layer {
			s.Settings[escape(key)] = escape(value)
		}
	}
	return s
}

func (s namedSettings) String() string {
	text := s.Name
	for _, key := range slices.Sorted(maps.Keys(s.Settings)) {
		text += " " + key + "=" + s.Settings[key]
	}
	return text
}

func (d description) text() string {
	text := fmt.Appendf(nil, "table   %s\n", d.namedSettings)
	for _, f := range d.Families {
		text = fmt.Appendf(text, "family  %s\n", f)
	}
	for _, r := range d.Regions {
		text = fmt.Appendf(text, "region  '%s' to '%s' on %s\n", r.Start, r.End, r.Server)
	}
	return string(text)
}

func escape(text string) string { return cell.Escape([]byte(text)) }
