package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cell"
)

func tableCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "table COMMAND",
		Short:   "Create, list, describe, disable, enable and drop tables",
		Example: "  minke table create pets f\n  minke table list",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return exitErrorf(exitUsage, "table needs a command") },
	}
	cmd.AddCommand(createCommand(load), listCommand(load), describeCommand(load),
		tableAction(load, "table ", "disable", "Stop serving a table", (*client.Client).DisableTable),
		tableAction(load, "table ", "enable", "Serve a disabled table again", (*client.Client).EnableTable),
		tableAction(load, "table ", "drop", "Remove a disabled table and its data", (*client.Client).DeleteTable))
	return cmd
}

func flushCommand(load loader) *cobra.Command {
	return tableAction(load, "", "flush", "Write a table's memstores to data files", (*client.Client).FlushTable)
}

// tableAction returns a command that takes only a table, and prints nothing.
func tableAction(load loader, parent, name, short string, act func(*client.Client, context.Context, string) error) *cobra.Command {
	return &cobra.Command{
		Use: name + " TABLE", Short: short, Example: "  minke " + parent + name + " pets",
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			err := withClient(cmd, load, func(ctx context.Context, c *client.Client) error { return act(c, ctx, args[0]) })
			if name == "drop" && errors.Is(err, client.ErrTableNotDisabled) {
				return fmt.Errorf("the table %s is enabled; first run: minke table disable %[1]s", args[0])
			}
			return err
		},
	}
}

func createCommand(load loader) *cobra.Command {
	var splits, settings []string
	cmd := &cobra.Command{
		Use:   "create TABLE FAMILY[:KEY=VALUE,...]...",
		Short: "Create a table",
		Long:  "Create a table. The keys are HBase's, such as VERSIONS, TTL (in seconds) and BLOOMFILTER.",
		Example: `  minke table create pets f
  minke table create events d:VERSIONS=3,TTL=86400 meta --split g --split '\x80' --set DURABILITY=ASYNC_WAL`,
		Args: arguments(2, -1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			table := client.Table{Name: args[0]}
			if table.Families, err = parseEach(args[1:], parseFamily); err != nil {
				return err
			}
			if table.Attributes, err = parseAttributes(settings); err != nil {
				return err
			}
			keys, err := parseEach(splits, parseKey)
			if err != nil {
				return err
			}
			return withClient(cmd, load, func(ctx context.Context, c *client.Client) error { return c.CreateTable(ctx, table, keys...) })
		},
	}
	cmd.Flags().StringArrayVar(&splits, "split", nil, "start a region at this `row`; can be repeated")
	cmd.Flags().StringArrayVar(&settings, "set", nil, "give the table a `KEY=VALUE`; can be repeated")
	return cmd
}

func parseFamily(text string) (family client.Family, err error) {
	name, settings, ok := strings.Cut(text, ":")
	if strings.ContainsAny(name, "=,") {
		return family, exitErrorf(exitUsage, "%q is not FAMILY or FAMILY:KEY=VALUE,...", text)
	}
	if family.Name = string(cell.Unescape(name)); ok {
		family.Attributes, err = parseAttributes(strings.Split(settings, ","))
	}
	return family, err
}

func parseAttributes(pairs []string) (map[string]string, error) {
	attributes := map[string]string{}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if key = string(cell.Unescape(strings.TrimSpace(key))); !ok || key == "" {
			return nil, exitErrorf(exitUsage, "%q is not KEY=VALUE", pair)
		}
		// A server would keep versions=3 as an application's own attribute, without effect.
		if !strings.Contains(key, ".") {
			key = strings.ToUpper(key)
		}
		attributes[key] = string(cell.Unescape(value))
	}
	return attributes, nil
}

func listCommand(load loader) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "Print the names of the tables", Example: "  minke table list",
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return withClient(cmd, load, func(ctx context.Context, c *client.Client) error {
				names, err := c.ListTables(ctx)
				if err != nil {
					return err
				}
				for _, name := range names {
					if _, err := fmt.Fprintln(cmd.OutOrStdout(), escape(name)); err != nil {
						return err
					}
				}
				return nil
			})
		},
	}
}

func describeCommand(load loader) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "describe TABLE", Short: "Print a table's settings, families and regions", Example: "  minke table describe pets --json",
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withClient(cmd, load, func(ctx context.Context, c *client.Client) error {
				table, err := c.DescribeTable(ctx, args[0])
				if err != nil {
					return err
				}
				regions, err := c.Regions(ctx, args[0])
				if err != nil {
					return err
				}
				if asJSON {
					return printJSON(cmd.OutOrStdout(), describe(table, regions))
				}
				return describe(table, regions).print(cmd.OutOrStdout())
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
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
	for _, r := range regions {
		d.Regions = append(d.Regions, regionRecord{cell.Escape(r.Start), cell.Escape(r.End), escape(r.Server)})
	}
	return d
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

func (d description) print(w io.Writer) error {
	text := fmt.Appendf(nil, "table   %s\n", d.namedSettings)
	for _, f := range d.Families {
		text = fmt.Appendf(text, "family  %s\n", f)
	}
	for _, r := range d.Regions {
		text = fmt.Appendf(text, "region  '%s' to '%s' on %s\n", r.Start, r.End, r.Server)
	}
	_, err := w.Write(text)
	return err
}

func escape(text string) string { return cell.Escape([]byte(text)) }
