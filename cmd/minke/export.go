package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/pgzip"
	"github.com/spf13/cobra"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/rowtext"
	"github.com/minkedb/minke/internal/transfer"
)

func exportCommand(load loader) *cobra.Command {
	var (
		rows   scanFlags
		format rowtext.Format
		output string
		lake   lakeFlags
	)
	cmd := &cobra.Command{
		Use:   "export TABLE [COLUMN...]",
		Short: "Write a table's rows as CSV, TSV, JSON Lines, Parquet or a Hudi table",
		Long: "Write a line for each row, with the newest value of each column, in a form that\n" +
			"minke import reads back byte for byte.\n" + columnsHelp + "\n\n" + lakeHelp,
		Example: `  minke export pets >pets.csv
  minke export events d --start 2026 --stop 2027 --output 2026.jsonl.gz
  minke export orders --format parquet --output orders --columns 'id string :key, qty int d:qty text'
  minke export orders --format hudi --output hdfs:///lake/orders --columns-file orders.columns --follow`,
		Args: arguments(1, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			scan, err := rows.scan(args[1:])
			if err != nil {
				return err
			}
			if lake.format == "" && format == "" && strings.EqualFold(filepath.Ext(output), ".parquet") {
				lake.format = parquetFormat
			}
			if err := lake.check(cmd, args[1:], output); err != nil {
				return err
			} else if lake.format != "" {
				return lake.export(cmd, load, args[0], scan, output)
			}
			format := cmp.Or(format, rowtext.FormatOf(output), rowtext.CSV)
			return withClient(cmd, load, func(ctx context.Context, c *client.Client) error {
				if output == "" {
					_, err := transfer.Export(ctx, c, args[0], scan, format, cmd.OutOrStdout(), func(string, int64, int64) {})
					return err
				}
				var count int64
				p := showProgress(cmd.ErrOrStderr(), "Exporting")
				err := writeWhole(output, func(out io.Writer) (err error) {
					count, err = transfer.Export(ctx, c, args[0], scan, format, out, p.transfer)
					return err
				})
				if p.stop(); err != nil {
					return err
				}
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "Exported %s to %s.\n", counted(int(count), "row"), output)
				return err
			})
		},
	}
	flags := cmd.Flags()
	lake.add(cmd)
	flags.Func("format", "the `format`: csv, tsv, jsonl, parquet or hudi (default from the output's name, or csv)", once(&format, func(text string) (rowtext.Format, error) {
		if name := strings.ToLower(text); name == parquetFormat || name == hudiFormat {
			lake.format = name
			return "", nil
		}
		parsed, err := rowtext.ParseFormat(text)
		if err != nil {
			err = errors.New("want csv, tsv, jsonl, parquet or hudi")
		}
		return parsed, err
	}))
	flags.Func("output", "write this `file`, gzipped if its name ends in .gz, instead of standard output; for Parquet and Hudi, a folder", once(&output, parseText))
	flags.Func("start", "start at this `row`", once(&rows.Start, parseKey))
	flags.Func("stop", "stop before this `row`", once(&rows.Stop, parseKey))
	flags.Func("prefix", "take only the rows that start with these `bytes`", once(&rows.prefix, parseKey))
	cmd.MarkFlagsMutuallyExclusive("prefix", "start")
	cmd.MarkFlagsMutuallyExclusive("prefix", "stop")
	flags.Func("limit", "stop after `N` rows", once(&rows.Limit, parseCount))
	flags.Func("time-range", "read only the versions in `FROM..TO`, in ms; TO is excluded", once(&rows.TimeRange, parseTimeRange))
	flags.Func("filter", "apply this `text` in HBase's filter language", once(&rows.Filter, parseFilter))
	return cmd
}

// writeWhole gives a file its name only once it is complete, so a part never passes for an export.
func writeWhole(path string, fill func(io.Writer) error) error {
	mode := os.FileMode(0o666)
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a file that can be replaced; redirect standard output instead", path)
	} else if err == nil {
		mode = info.Mode().Perm() // A file that was kept from others stays so.
	}
	partial := filepath.Join(filepath.Dir(path), fmt.Sprintf(".%s.%d", filepath.Base(path), os.Getpid()))
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	if strings.HasSuffix(strings.ToLower(path), ".gz") {
		zipped := pgzip.NewWriter(file)
		err = cmp.Or(fill(zipped), zipped.Close())
	} else {
		err = fill(file)
	}
	if err = cmp.Or(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(partial))
	}
	return nil
}
