package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/concur"
	"github.com/minkedb/minke/internal/config"
	"github.com/minkedb/minke/internal/lake"
	"github.com/minkedb/minke/internal/transfer"
)

const (
	parquetFormat = "parquet"
	hudiFormat    = "hudi"
	lakeHelp      = "Parquet and Hudi have typed columns, so they take a mapping in place of COLUMNs: entries of\n" +
		"NAME TYPE FAMILY:QUALIFIER, with :key for the row key, and then the word text if values are\n" +
		"spelled out. A Hudi export to a folder that holds an earlier one commits what has changed."
)

// lakeFlags are those of an export to Parquet or Hudi.
type lakeFlags struct {
	format         string
	mapping        lake.Mapping
	fileSize       int64
	follow, rescan bool
	every          time.Duration
	keep           int
}

func (l *lakeFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Func("columns", "the `mapping` for Parquet or Hudi, such as '"+lake.MappingExample+"'", once(&l.mapping, lake.ParseMapping))
	flags.Func("columns-file", "read the mapping from this `file`", once(&l.mapping, func(name string) (lake.Mapping, error) {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }() // It is only read.
		return lake.ReadMapping(file)
	}))
	cmd.MarkFlagsMutuallyExclusive("columns", "columns-file")
	flags.Func("file-size", "end a file at about this `size` (default 128m; for Hudi, a 64th of the table before compression)", once(&l.fileSize, parseFileSize))
	flags.BoolVar(&l.follow, "follow", false, "keep the Hudi table up to date, until interrupted")
	flags.DurationVar(&l.every, "every", time.Minute, "with --follow, the pause between commits")
	flags.Func("keep", fmt.Sprintf("keep the files of the last `N` Hudi commits (default %d)", lake.DefaultKeep), once(&l.keep, parseCount))
	flags.BoolVar(&l.rescan, "rescan", false, "compare every row with the Hudi table, not only those that have changed")
}

func parseFileSize(text string) (int64, error) {
	const least = 16 << 10
	if size := config.New(map[string]string{"size": text}).Int64("size", 0); size >= least && size <= 1<<40 {
		return size, nil
	}
	return 0, errors.New("want a size from 16k to 1t, such as 64m")
}

// check refuses the flags that the format has no use for.
func (l *lakeFlags) check(cmd *cobra.Command, columns []string, output string) error {
	for _, rule := range []struct {
		flags, with string
		allowed     bool
	}{
		{"columns columns-file file-size", "--format parquet or hudi", l.format != ""},
		{"follow keep rescan", "--format hudi", l.format == hudiFormat},
		{"every", "--follow", l.follow},
		{"start stop prefix limit time-range filter", "every format but hudi", l.format != hudiFormat},
	} {
		for flag := range strings.FieldsSeq(rule.flags) {
			if cmd.Flags().Changed(flag) && !rule.allowed {
				return exitErrorf(exitUsage, "--%s goes with %s", flag, rule.with)
			}
		}
	}
	switch {
	case l.format == "":
	case output == "":
		return exitErrorf(exitUsage, "--format %s writes a folder, which --output must name", l.format)
	case len(columns) > 0 || l.format == parquetFormat && l.mapping == nil:
		return l.askForMapping()
	case l.every <= 0:
		return exitErrorf(exitUsage, "--every takes a time above zero, such as 30s")
	}
	return nil
}

func (l *lakeFlags) askForMapping() error {
	return exitErrorf(exitUsage, "--format %s takes its columns from --columns-file, or from such as --columns '%s'", l.format, lake.MappingExample)
}

func (l *lakeFlags) export(cmd *cobra.Command, load loader, table string, scan client.Scan, output string) error {
	folder, release, err := openTyped(output, load)
	if err != nil {
		return err
	}
	defer release()
	return withClient(cmd, load, func(ctx context.Context, c *client.Client) error {
		e := lake.Export{Client: c, Table: table, Mapping: l.mapping, FS: folder.FS, Folder: path.Clean(folder.Root), FileSize: l.fileSize}
		if l.format == hudiFormat {
			return l.exportHudi(ctx, cmd, e, output)
		}
		stop := showExport(cmd, &e)
		result, err := e.Parquet(ctx, scan)
		if stop(); err != nil {
			return err
		}
		warnOfMapping(cmd.ErrOrStderr(), result)
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Exported %s to %s: %s, %s.\n", counted(int(result.Rows), "row"), output, counted(result.Files, "file"), inUnits(result.Bytes))
		return err
	})
}

func showExport(cmd *cobra.Command, e *lake.Export) (stop func()) {
	p := showProgress(cmd.ErrOrStderr(), "Exporting")
	e.Progress = func(rows int64) { p.transfer(transfer.Writing, rows, 0) }
	return p.stop
}

func warnOfMapping(w io.Writer, result lake.Result) {
	if len(result.Unfound) > 0 {
		_, _ = fmt.Fprintf(w, "minke: no row has %s\n", strings.Join(result.Unfound, ", ")) // The export has succeeded.
	}
	for _, name := range result.Textual {
		_, _ = fmt.Fprintf(w, "minke: column %s was read as binary, but all its values look like text; if they are, its numbers are wrong: "+
			"end its entry with the word text, and export to a new folder\n", name)
	}
}

func (l *lakeFlags) exportHudi(ctx context.Context, cmd *cobra.Command, e lake.Export, output string) (err error) {
	advice := fmt.Sprintf("minke table alter %s --set %s=7d", e.Table, client.KeepChanges)
	if l.follow {
		for _, err := range e.Client.Changes(ctx, e.Table, client.Feed{SkipPresent: true}) {
			if errors.Is(err, client.ErrNoChanges) {
				return fmt.Errorf("--follow needs a table that keeps its changes: %s", advice)
			}
		}
	}
	h, err := e.OpenHudi(ctx)
	if errors.Is(err, lake.ErrNoMapping) {
		return l.askForMapping()
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.Close()) }()
	h.Keep = cmp.Or(l.keep, h.Keep)
	for first := true; ; first = false {
		stop := showExport(cmd, &h.Export)
		u, err := h.Update(ctx, l.rescan && first)
		if stop(); err != nil && !first && ctx.Err() != nil {
			return nil // That is how following ends.
		} else if err != nil {
			return err
		}
		if why := u.Blind; why != nil {
			if errors.Is(why, client.ErrNoChanges) {
				why = fmt.Errorf("the table does not keep its changes (%s)", advice)
			}
			_, _ = fmt.Fprintln(cmd.ErrOrStderr(), "minke: every row was read and no old file version is kept:", oneLine(why.Error()))
		}
		if warnOfMapping(cmd.ErrOrStderr(), u.Result); u.Instant != "" {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Committed %s to %s: %d inserted, %d updated, %d deleted; wrote %s, %s.\n",
				u.Instant, output, u.Inserted, u.Updated, u.Deleted, counted(u.Files, "file"), inUnits(u.Bytes))
		} else if first {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is up to date.\n", output)
		}
		if err != nil || !l.follow || concur.Sleep(ctx, l.every) != nil {
			return err
		}
	}
}
