package main

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/spf13/cobra"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/check"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/region"
	"github.com/minkedb/minke/wal"
)

// These commands read a folder directly, and need no server.

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [DIR]",
		Short: "Verify every checksum in a data folder (default ./minke-data), and its catalog against its files",
		Long: `Verify every checksum in a data folder (default ./minke-data), and its catalog against its files.
It changes nothing, and a server may be running. The exit status is 3 if it finds a problem.`,
		Example: "  minke check /var/lib/minke",
		Args:    arguments(0, 1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir := append(args, "minke-data")[0]
		p := showProgress(cmd.ErrOrStderr(), "checking")
		found, err := check.Folder(vfs.Default, dir, p.bytes)
		p.stop()
		if err != nil {
			return err
		}
		found.Problems, found.Unlisted = append([]check.Problem{}, found.Problems...), append([]string{}, found.Unlisted...)
		text := strings.Join(mapped(found.Problems, func(p check.Problem) string { return oneLine(p.String()) + "\n" }), "")
		text += fmt.Sprintf("checked %s, %s, %s of %s and %s: %s\n", counted(found.Tables, "table"), counted(found.Regions, "region"),
			counted(found.Files, "file"), inUnits(found.Bytes), counted(int(found.LogRecords), "log record"), counted(len(found.Problems), "problem"))
		if err := (report{found, text}).print(cmd.OutOrStdout(), *asJSON); err != nil || len(found.Problems) == 0 {
			return err
		}
		return exitErrorf(exitNo, "%s is damaged", dir)
	}
	return cmd
}

func walCommand() *cobra.Command {
	const example = "  minke wal dump minke-data"
	dump := &cobra.Command{
		Use:   "dump DIR",
		Short: "Print the cells in a log",
		Long: `Print a line for each cell in a server's log folder, or in every log of a data folder:
its sequence number, region and epoch, and then the cell. A server that stopped cleanly leaves no log.`,
		Example: example,
		Args:    arguments(1, 1),
	}
	asJSON := dump.Flags().Bool("json", false, "print JSON Lines: one object for each cell")
	dump.RunE = func(cmd *cobra.Command, args []string) error {
		logs, err := logFolders(args[0])
		if err != nil {
			return err
		}
		out := buffered(cmd.OutOrStdout())
		for _, dir := range logs {
			err := wal.Replay(vfs.Default, dir, func(seq uint64, data []byte) error {
				if err := printLogRecord(out, seq, data, *asJSON); err != nil {
					return fmt.Errorf("log %s: record %d: %w", dir, seq, err)
				}
				return cmd.Context().Err()
			})
			if err != nil {
				return errors.Join(err, out.Flush())
			}
		}
		return out.Flush()
	}
	return group("wal", "Look into write-ahead logs", example, dump)
}

// logFolders takes a data folder, the folder of its logs, or one log.
func logFolders(dir string) ([]string, error) {
	names, err := vfs.Default.List(dir)
	_, _, noCatalog := catalog.Locate(vfs.Default, dir)
	switch {
	case err != nil:
		return nil, err
	case !errors.Is(noCatalog, catalog.ErrMissing):
		logs, err := logFolders(filepath.Join(dir, cluster.LogsDir))
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		return logs, err
	case slices.ContainsFunc(names, func(name string) bool { return filepath.Ext(name) == ".log" }):
		return []string{dir}, nil
	case filepath.Base(dir) == cluster.LogsDir:
		slices.Sort(names)
		return mapped(names, func(name string) string { return filepath.Join(dir, name) }), nil
	}
	return nil, fmt.Errorf("%s is neither a data folder nor a server's log", dir)
}

func printLogRecord(out *bufio.Writer, seq uint64, data []byte, asJSON bool) error {
	record, err := region.ParseRecord(data)
	format := "%d %x %d "
	if asJSON {
		format = `{"seq":%d,"region":"%x","epoch":%d,`
	}
	start := fmt.Sprintf(format, seq, record.Region, record.Epoch)
	for rest := []byte(record.Cells); len(rest) > 0 && err == nil; {
		var c cell.Cell
		if c, rest, err = cell.Parse(rest); err == nil {
			_, err = out.Write(appendStored(append(out.AvailableBuffer(), start...), c, asJSON))
		}
	}
	return err
}
