package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/rowtext"
	"github.com/minkedb/minke/internal/transfer"
)

func importCommand(load loader) *cobra.Command {
	im := transfer.Import{Text: rowtext.Options{Timestamp: -1}}
	cmd := &cobra.Command{
		Use:   "import TABLE FILE...",
		Short: "Load CSV, TSV or JSON Lines into a table",
		Long: `Load CSV, TSV or JSON Lines into a table: all of the files, or nothing.
A FILE may be gzipped, and - is standard input. The header, or each object, names the
columns as FAMILY:QUALIFIER or QUALIFIER. The row key is the field HBASE_ROW_KEY, else
one named id or key, else the first. A field HBASE_TS_KEY has the line's timestamp.`,
		Example: `  minke import pets pets.csv --create
  minke import events 2026-*.jsonl.gz --key id --family d
  minke import t data.tsv --columns HBASE_ROW_KEY,f:name,-,f:age`,
		Args: arguments(2, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			im.Table, im.Files, im.Stdin = args[0], args[1:], cmd.InOrStdin()
			if im.Text.Timestamp < 0 {
				im.Text.Timestamp = time.Now().UnixMilli()
			}
			return withClient(cmd, load, func(ctx context.Context, c *client.Client) error {
				p := showProgress(cmd.ErrOrStderr(), "Importing")
				im.Progress = p.transfer
				done, err := im.Run(ctx, c)
				if p.stop(); err != nil {
					return err
				}
				keyed := ""
				if done.Key != "" {
					keyed = fmt.Sprintf(", with row keys from the field %q", done.Key)
				}
				replaced := ""
				if done.Replaced > 0 {
					replaced = fmt.Sprintf("Row keys repeat, so later lines replaced %s. If that is not meant, --key names another field.\n", counted(int(done.Replaced), "value"))
				}
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "Imported %s (%s) into %s%s.\n%s",
					counted(int(done.Rows), "row"), counted(int(done.Cells), "cell"), im.Table, keyed, replaced)
				return err
			})
		},
	}
	flags, text := cmd.Flags(), &im.Text
	flags.BoolVar(&im.Create, "create", false, "make the table if it does not exist")
	flags.Func("family", "put the columns that name no family into this `family`", once(&im.Family, parseName))
	flags.Func("key", "take the row key from this `field`", once(&text.Key, parseText))
	flags.Func("columns", "the files have no header, and these `names` with commas between; - leaves a field out",
		once(&text.Columns, func(names string) ([]string, error) { return strings.Split(names, ","), nil }))
	flags.Func("format", "the `format`: csv, tsv or jsonl (default from each file's name or first line)", once(&text.Format, rowtext.ParseFormat))
	flags.Func("separator", "the `character` between fields (default from the first line)", once(&text.Separator, parseSeparator))
	flags.Func("skip", "pass over the first `N` lines of each file", once(&text.Skip, parseCount))
	flags.Func("timestamp", "the time in `ms` of lines without HBASE_TS_KEY (default now)", once(&text.Timestamp, parseTimestamp))
	flags.BoolVar(&text.NoQuotes, "no-quotes", false, "take a double quote as any other character, as ImportTsv does")
	flags.BoolVar(&text.KeepEmpty, "keep-empty", false, "store an empty field as an empty value, as ImportTsv does")
	flags.BoolVar(&text.AllowShort, "allow-short", false, "take lines that lack their last fields, as ImportTsv does")
	flags.BoolVar(&text.Binary, "binary", false, "take bytes that are not UTF-8 as they are")
	flags.Func("temp-dir", "sort in this `folder` (default $TMPDIR)", once(&im.Sort.Dir, parseText))
	return cmd
}

func parseSeparator(text string) (byte, error) {
	separator, _ := parseKey(strings.NewReplacer(`\t`, "\t", "tab", "\t").Replace(text))
	if len(separator) != 1 || strings.Contains("\x00\"\r\n", string(separator)) {
		return 0, errors.New(`want one byte other than a quote or a line end, such as ';', '\t' or '\x01'`)
	}
	return separator[0], nil
}

func (p *progress) transfer(stage string, done, total int64) {
	detail := ": " + stage
	switch {
	case total > 0:
		detail += fmt.Sprintf(", %d%%", 100*done/total)
	case stage == transfer.Reading:
		detail += ", " + inUnits(done)
	case stage == transfer.Writing:
		detail += ", " + counted(int(done), "row")
	}
	p.detail.Store(detail)
}

func loadCommand(load loader) *cobra.Command {
	return &cobra.Command{
		Use:   "load TABLE DIR",
		Short: "Load a folder of HFiles into a table",
		Long: `Load the HFiles in DIR/FAMILY/ into a table: all of them, or none. A file may have
rows of any number of regions. DIR is a local folder or an hdfs: URL, and is left as it is.`,
		Example: `  minke load events ./out
  minke load events hdfs://namenode:8020/user/etl/out`,
		Args: arguments(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			folder, release, err := openTyped(args[1], load)
			if err != nil {
				return err
			}
			defer release()
			return withClient(cmd, load, func(ctx context.Context, c *client.Client) error {
				p := showProgress(cmd.ErrOrStderr(), "Loading")
				files, size, err := transfer.LoadFolder(ctx, c, args[0], folder.FS, folder.Root, p.transfer)
				if p.stop(); err != nil {
					return err
				}
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "Loaded %s (%s) into %s.\n", counted(files, "file"), inUnits(size), args[0])
				return err
			})
		},
	}
}
