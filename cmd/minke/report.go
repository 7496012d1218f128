package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/minkedb/minke/client"
)

// A report is what an operator's command has to say, for programs and for people.
type report struct {
	json any
	// text is whole lines, and may be empty. Tabs in it separate columns.
	text string
}

// An action carries out a command on a cluster.
type action = func(ctx context.Context, c *client.Client) (report, error)

// operator completes a command that prints one report. prepare checks the command line,
// before any server is asked, and returns what to do.
func operator(load loader, cmd *cobra.Command, prepare func(args []string) (action, error)) *cobra.Command {
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		act, err := prepare(args)
		if err != nil {
			return err
		}
		return withClient(cmd, load, func(ctx context.Context, c *client.Client) error {
			r, err := act(ctx, c)
			if err != nil {
				return err
			}
			return r.print(cmd.OutOrStdout(), *asJSON)
		})
	}
	return cmd
}

func jsonFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print the result as one line of JSON")
}

func (r report) print(w io.Writer, asJSON bool) error {
	if asJSON {
		return printJSON(w, r.json)
	}
	out := buffered(w) // A tabwriter writes each cell and gap by itself.
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, r.text); err != nil {
		return err
	}
	return cmp.Or(table.Flush(), out.Flush())
}

// done is the report of a change that has nothing to tell but that it was made.
func done(table, what string) report {
	return report{json: map[string]string{"table": escape(table), "done": what}}
}

// group returns a command that only holds others.
func group(name, short, example string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name + " COMMAND", Short: short, Example: example, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return exitErrorf(exitUsage, "%s needs a command", name) },
	}
	cmd.AddCommand(children...)
	return cmd
}

// columns returns one line of a report's text.
func columns(values ...any) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = fmt.Sprint(value)
	}
	return strings.Join(texts, "\t") + "\n"
}

// mapped is never nil, so that JSON has an empty list and not null.
func mapped[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func quoted(escaped string) string { return "'" + escaped + "'" }

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func inUnits(bytes int64) string {
	size, unit := float64(bytes), ""
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if size >= 1024 {
			size, unit = size/1024, larger
		}
	}
	if unit == "" {
		return fmt.Sprint(bytes, " B")
	}
	return fmt.Sprintf("%.1f %s", size, unit)
}

func onOrOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}
