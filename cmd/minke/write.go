package main

import (
	"bytes"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cell"
)

const conditionHelp = "If a condition does not hold, the exit status is 3. A call whose reply is lost is sent again,\n" +
	"and its own change can then be the reason."

func putCommand(load loader) *cobra.Command {
	var (
		write                writeFlags
		ttl                  time.Duration
		increment, appending bool
		deleted              []string
		printer              cellPrinter
	)
	cmd := &cobra.Command{
		Use:   "put TABLE ROW FAMILY:QUALIFIER=VALUE...",
		Short: "Write, increment or append to columns of a row",
		Long: "Write columns of a row, all or none. An increment or append prints the new values.\n" +
			conditionHelp + ` Write any byte as \xNN.`,
		Example: `  minke put pets cat f:sound=meow 'f:tag=\x00\xFF' --ttl 24h
  minke put pets cat f:lives=-1 --increment
  minke put pets cat f:owner=me --if f:owner=`,
		Args: arguments(3, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			values, err := parseEach(args[2:], parseValue)
			if err != nil {
				return err
			}
			for i := range values {
				values[i].Timestamp = write.timestamp
			}
			put := client.Put{Row: cell.Unescape(args[1]), Values: values, TTL: ttl, Durability: write.durability}
			mutations := []client.Mutation{put}
			if appending {
				mutations[0] = client.Append(put)
			} else if increment {
				printer.counters = true
				if mutations[0], err = incrementOf(put); err != nil {
					return err
				}
			}
			if len(deleted) > 0 {
				del, err := write.deletion(put.Row, deleted, false)
				if err == nil {
					err = checkUnmasked(values, del.Markers)
				}
				if err != nil {
					return err
				}
				mutations = append(mutations, del)
			}
			row, err := write.apply(cmd, load, args[0], mutations...)
			if err != nil {
				return err
			}
			return printer.printOnly(cmd.OutOrStdout(), row)
		},
	}
	write.add(cmd, "write the version at this time in `ms` (default: the server's time)")
	printer.addFlags(cmd)
	flags := cmd.Flags()
	flags.Func("ttl", "let the cells expire after this `time`, such as 90s or 24h", once(&ttl, parseTTL))
	flags.BoolVar(&increment, "increment", false, "add each VALUE, a whole number, to a counter of eight bytes")
	flags.BoolVar(&appending, "append", false, "add each VALUE to the end of the stored one")
	flags.StringArrayVar(&deleted, "delete", nil, "delete this other `column` or family in the same atomic step; can be repeated")
	cmd.MarkFlagsMutuallyExclusive("increment", "append", "timestamp")
	return cmd
}

// checkUnmasked refuses a marker that would mask a value of its own step, as both get one timestamp.
func checkUnmasked(values []client.Value, markers []client.Marker) error {
	for _, m := range markers {
		for _, v := range values {
			if bytes.Equal(m.Family, v.Family) && (m.Type == client.TypeDeleteFamily || bytes.Equal(m.Qualifier, v.Qualifier)) {
				return exitErrorf(exitUsage, "--delete would also delete %s:%s, which is being written", cell.Escape(v.Family), cell.Escape(v.Qualifier))
			}
		}
	}
	return nil
}

func parseTTL(text string) (time.Duration, error) {
	ttl, err := time.ParseDuration(text)
	if err != nil || ttl < time.Millisecond {
		return 0, errors.New("want a time of at least 1ms with its unit, such as 90s or 24h")
	}
	return ttl, nil
}

// incrementOf reads the values of a put as amounts.
func incrementOf(put client.Put) (client.Increment, error) {
	increment := client.Increment{Row: put.Row, TTL: put.TTL, Durability: put.Durability}
	for _, v := range put.Values {
		by, err := strconv.ParseInt(string(v.Value), 10, 64)
		if err != nil {
			return increment, exitErrorf(exitUsage, "cannot increment by %q: want a whole number of 64 bits", v.Value)
		}
		increment.Amounts = append(increment.Amounts, client.Amount{Family: v.Family, Qualifier: v.Qualifier, By: by})
	}
	return increment, nil
}

func deleteCommand(load loader) *cobra.Command {
	var (
		write      writeFlags
		oneVersion bool
	)
	cmd := &cobra.Command{
		Use:   "delete TABLE ROW [COLUMN...]",
		Short: "Delete a row, or families, columns or versions of it",
		Long:  "Delete columns of a row, all or none, or without a COLUMN the whole row.\n" + conditionHelp + "\n" + columnsHelp,
		Example: `  minke delete pets cat
  minke delete pets cat f:sound --one-version --timestamp 1700000000000
  minke delete pets cat f --if 'f:sound!=meow'`,
		Args: arguments(2, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			del, err := write.deletion(cell.Unescape(args[1]), args[2:], oneVersion)
			if err == nil {
				_, err = write.apply(cmd, load, args[0], del)
			}
			return err
		},
	}
	write.add(cmd, "delete the versions up to this time in `ms` (default: the server's time)")
	cmd.Flags().BoolVar(&oneVersion, "one-version", false, "delete only the version at --timestamp, or without that a column's newest")
	return cmd
}

// writeFlags are what put and delete share.
type writeFlags struct {
	timestamp  *int64
	durability client.Durability
	condition  client.Condition
	// conditionTimes is kept apart, as --if replaces the whole condition.
	conditionTimes client.TimeRange
}

func (w *writeFlags) add(cmd *cobra.Command, timestampHelp string) {
	flags := cmd.Flags()
	flags.Func("timestamp", timestampHelp, once(&w.timestamp, func(text string) (*int64, error) {
		timestamp, err := parseTimestamp(text)
		return &timestamp, err
	}))
	flags.Func("durability", "the `level`: SKIP_WAL, ASYNC_WAL, SYNC_WAL or FSYNC_WAL (default: the table's)", once(&w.durability, parseDurability))
	flags.Func("if", "only if this `test` holds: FAMILY:QUALIFIER, one of = != < <= > >=, and a value; an empty value equals an absent one",
		once(&w.condition, parseCondition))
	flags.Func("if-filter", "only if this `text` in HBase's filter language lets a cell of the row through", once(&w.condition.Filter, parseFilter))
	cmd.MarkFlagsMutuallyExclusive("if", "if-filter")
	flags.Func("if-time-range", "let the condition see only the versions in `FROM..TO`", once(&w.conditionTimes, parseTimeRange))
}

func (w *writeFlags) deletion(row []byte, names []string, oneVersion bool) (client.Delete, error) {
	del := client.Delete{Row: row, Timestamp: w.timestamp, Durability: w.durability}
	columns, err := parseEach(names, parseColumn)
	if err != nil {
		return del, err
	}
	if oneVersion && len(columns) == 0 {
		return del, exitErrorf(exitUsage, "--one-version needs a column or a family")
	}
	for _, c := range columns {
		marker := client.Marker{Family: c.Family, Qualifier: c.Qualifier}
		switch {
		case c.Qualifier != nil && oneVersion:
			marker.Type = client.TypeDelete
		case c.Qualifier != nil:
			marker.Type = client.TypeDeleteColumn
		case !oneVersion:
			marker.Type = client.TypeDeleteFamily
		case w.timestamp != nil:
			marker.Type = client.TypeDeleteFamilyVersion
		default:
			return del, exitErrorf(exitUsage, "--one-version of the whole family %s needs --timestamp", cell.Escape(c.Family))
		}
		del.Markers = append(del.Markers, marker)
	}
	return del, nil
}

// apply makes the mutations in one atomic step, under the condition if there is one.
func (w *writeFlags) apply(cmd *cobra.Command, load loader, table string, mutations ...client.Mutation) (row client.Row, err error) {
	flags := cmd.Flags()
	conditional := flags.Changed("if") || flags.Changed("if-filter")
	if !conditional && flags.Changed("if-time-range") {
		return row, exitErrorf(exitUsage, "--if-time-range needs --if or --if-filter")
	}
	w.condition.TimeRange = w.conditionTimes
	err = withClient(cmd, load, func(ctx context.Context, c *client.Client) (err error) {
		if !conditional {
			row, err = c.MutateRow(ctx, table, mutations...)
			return err
		}
		var applied bool
		if applied, row, err = c.CheckAndMutate(ctx, table, w.condition, mutations...); err == nil && !applied {
			return exitErrorf(exitNo, "the condition does not hold")
		}
		return err
	})
	return row, err
}
