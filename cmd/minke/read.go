package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cell"
)

const columnsHelp = `A COLUMN is FAMILY:QUALIFIER, or FAMILY for all its columns. Write any byte as \xNN.`

func getCommand(load loader) *cobra.Command {
	var (
		get     client.Get
		exists  bool
		printer cellPrinter
	)
	cmd := &cobra.Command{
		Use:   "get TABLE ROW [COLUMN...]",
		Short: "Read a row",
		Long:  "Read a row. If no cell is found, the exit status is 3.\n" + columnsHelp,
		Example: `  minke get pets cat
  minke get pets 'cat\x00' f:sound --versions all --json`,
		Args: arguments(2, -1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			get.Row = cell.Unescape(args[1])
			if get.Columns, err = parseEach(args[2:], parseColumn); err != nil {
				return err
			}
			return withClient(cmd, load, func(ctx context.Context, c *client.Client) (err error) {
				var row client.Row
				var found bool
				if exists {
					found, err = c.Exists(ctx, args[0], get)
				} else {
					row, err = c.Get(ctx, args[0], get)
					found = len(row.Cells) > 0
				}
				if err != nil {
					return err
				} else if !found {
					return exitErrorf(exitNo, "no cell found in the row '%s'", cell.Escape(get.Row))
				}
				return printer.printOnly(cmd.OutOrStdout(), row)
			})
		},
	}
	addQueryFlags(cmd, &get.Query)
	printer.addFlags(cmd)
	cmd.Flags().BoolVar(&exists, "exists", false, "fetch and print nothing; only set the exit status")
	return cmd
}

func scanCommand(load loader) *cobra.Command {
	var (
		rows    scanFlags
		printer cellPrinter
	)
	cmd := &cobra.Command{
		Use:   "scan TABLE [COLUMN...]",
		Short: "Read a range of rows",
		Long:  "Read a range of rows, printing them as they arrive.\n" + columnsHelp,
		Example: `  minke scan pets --prefix ca --reversed --limit 10
  minke scan pets f --filter "ValueFilter(=, 'substring:meow')" --json
  minke scan pets --raw --versions all`,
		Args: arguments(1, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			scan, err := rows.scan(args[1:])
			if err != nil {
				return err
			}
			scan.AllowPartial = true // No row need fit in memory.
			scan.Reuse, printer.types = true, scan.Raw
			return withClient(cmd, load, func(ctx context.Context, c *client.Client) error {
				return printer.printAll(cmd.OutOrStdout(), c.Scan(ctx, args[0], scan))
			})
		},
	}
	rows.add(cmd)
	printer.addFlags(cmd)
	flags := cmd.Flags()
	flags.Func("caching", "fetch at most `N` rows in one call", once(&rows.Caching, parseCount))
	flags.Func("batch", "fetch rows in parts of at most `N` cells", once(&rows.Batch, parseCount))
	flags.Func("max-result-size", "fetch about this many `bytes` in one call (default 2 MiB)", once(&rows.MaxResultSize, parseCount))
	return cmd
}

// addQueryFlags adds the flags that say which cells of a row to read.
func addQueryFlags(cmd *cobra.Command, q *client.Query) {
	flags := cmd.Flags()
	flags.Func("versions", "read up to `N` versions of each column, or all (default 1)", once(&q.Versions, func(text string) (int, error) {
		if text == "all" {
			return client.AllVersions, nil
		}
		return parseCount(text)
	}))
	flags.Func("timestamp", "read only the versions at this time in `ms`", once(&q.TimeRange, func(text string) (client.TimeRange, error) {
		timestamp, err := parseTimestamp(text)
		return client.TimeRange{From: timestamp, To: timestamp + 1}, err
	}))
	flags.Func("time-range", "read only the versions in `FROM..TO`, in ms; TO is excluded", once(&q.TimeRange, parseTimeRange))
	cmd.MarkFlagsMutuallyExclusive("timestamp", "time-range")
	q.FamilyTimeRanges = map[string]client.TimeRange{}
	flags.Func("family-time-range", "give one family its own range, as `FAMILY=FROM..TO`; can be repeated", func(text string) (err error) {
		family, times, ok := strings.Cut(text, "=")
		if !ok {
			return errors.New("want FAMILY=FROM..TO")
		}
		q.FamilyTimeRanges[string(cell.Unescape(family))], err = parseTimeRange(times)
		return err
	})
	flags.Func("filter", "apply this `text` in HBase's filter language", once(&q.Filter, parseFilter))
	flags.IntVar(&q.StoreOffset, "store-offset", 0, "skip the first `N` cells in each family of a row")
	flags.Func("store-limit", "read at most `N` cells in each family of a row", once(&q.StoreLimit, parseCount))
	flags.BoolVar(&q.NoCacheBlocks, "no-cache", false, "keep what is read out of the server's block cache")
}

// scanFlags say which rows to read.
type scanFlags struct {
	client.Scan
	prefix []byte
}

func (s *scanFlags) add(cmd *cobra.Command) {
	addQueryFlags(cmd, &s.Query)
	flags := cmd.Flags()
	flags.Func("start", "start at this `row`; if reversed, it is the greater one", once(&s.Start, parseKey))
	flags.Func("stop", "stop before this `row`", once(&s.Stop, parseKey))
	flags.BoolVar(&s.ExcludeStart, "exclude-start", false, "leave out the start row")
	flags.BoolVar(&s.IncludeStop, "include-stop", false, "take in the stop row")
	flags.Func("prefix", "take only the rows that start with these `bytes`", once(&s.prefix, parseKey))
	for _, bound := range []string{"start", "stop", "exclude-start", "include-stop"} {
		cmd.MarkFlagsMutuallyExclusive("prefix", bound)
	}
	flags.BoolVar(&s.Reversed, "reversed", false, "go from greater rows to lesser")
	flags.BoolVar(&s.Raw, "raw", false, "also take delete markers, and the cells that they mask")
	flags.Func("limit", "stop after `N` rows", once(&s.Limit, parseCount))
}

func (s *scanFlags) scan(columns []string) (scan client.Scan, err error) {
	scan = s.Scan
	if len(s.prefix) > 0 {
		scan.Start, scan.Stop = s.prefix, client.PrefixEnd(s.prefix)
		if scan.Reversed {
			scan.Start, scan.Stop, scan.ExcludeStart, scan.IncludeStop = scan.Stop, scan.Start, scan.Stop != nil, true
		}
	}
	scan.Columns, err = parseEach(columns, parseColumn)
	return scan, err
}
