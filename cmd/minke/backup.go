package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/config"
	"github.com/minkedb/minke/internal/hbasedir"
	"github.com/minkedb/minke/internal/hdfs"
	"github.com/minkedb/minke/internal/migrate"
)

// openFolder resolves a path or URL, and returns how to let go of it.
func openFolder(location string, load loader) (folder hbasedir.Folder, release func(), err error) {
	var site *config.Config
	if site, err = load(); err == nil {
		folder.FS, folder.Root, err = hdfs.ResolveUncached(location, site)
	}
	return folder, func() {
		if closer, ok := folder.FS.(io.Closer); ok {
			_ = closer.Close() // every file has been closed
		}
	}, err
}

// openTyped is openFolder for an argument, in which a bare path is local whatever
// fs.defaultFS says: a backup must not land unasked beside the data that it is a backup of.
func openTyped(location string, load loader) (hbasedir.Folder, func(), error) {
	if location != "" && !strings.Contains(location, ":/") {
		absolute, err := filepath.Abs(location)
		if err != nil {
			return hbasedir.Folder{}, nil, err
		}
		location = "file://" + absolute
	}
	return openFolder(location, load)
}

type filesRecord struct {
	Files       int   `json:"files"`
	Bytes       int64 `json:"bytes"`
	CopiedFiles int   `json:"copied_files"`
	CopiedBytes int64 `json:"copied_bytes"`
}

func filesRecordOf(t hbasedir.Totals) filesRecord {
	return filesRecord{t.Files, t.Bytes, t.CopiedFiles, t.CopiedBytes}
}

func (r filesRecord) String() string {
	text := fmt.Sprintf("%s, %s", counted(r.Files, "file"), inUnits(r.Bytes))
	if r.CopiedFiles < r.Files {
		text += fmt.Sprintf(" (%d already there; %s copied)", r.Files-r.CopiedFiles, inUnits(r.CopiedBytes))
	}
	return text
}

type backupRecord struct {
	Snapshot string `json:"snapshot"`
	Table    string `json:"table,omitempty"`
	filesRecord
}

func snapshotExportCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{
		Use: "export SNAPSHOT DEST", Short: "Copy a snapshot to a folder or HDFS, in HBase's own layout",
		Long: `Copy a snapshot to a folder or HDFS in HBase's own layout: a backup, and the way back to HBase.
Files that DEST has already are verified, not copied. The snapshot shows there only once it is
whole; if the command is cut short, run it again.`,
		Example: "  minke snapshot export pets-monday /backup\n  minke snapshot export pets-monday hdfs://namenode:8020/hbase",
		Args:    arguments(2, 2),
	}
	return operator(load, cmd, func(args []string) (action, error) {
		return func(ctx context.Context, c *client.Client) (report, error) {
			folder, release, err := openTyped(args[1], load)
			if err != nil {
				return report{}, err
			}
			defer release()
			progress := showProgress(cmd.ErrOrStderr(), "exporting")
			defer progress.stop()
			totals, err := migrate.Export(ctx, c, args[0], folder, progress.bytes)
			r := backupRecord{Snapshot: escape(args[0]), filesRecord: filesRecordOf(totals)}
			return report{r, fmt.Sprintf("exported %s: %s\n", r.Snapshot, r.filesRecord)}, err
		}, nil
	})
}

func unsetFlag(cmd *cobra.Command, keys *[]string) {
	cmd.Flags().StringArrayVar(keys, "unset", nil, "leave behind the table's or families' setting with this `key`, such as 'coprocessor$1'")
}

// An importing is the command line of snapshot import.
type importing struct {
	as, clone string
	restore   bool
	unset     []string
}

func snapshotImportCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{
		Use: "import SOURCE NAME", Short: "Bring in a snapshot that Minke or HBase has exported",
		Long: `Bring in a snapshot from a folder or HDFS: an export by Minke or HBase, or HBase's root folder.
Every file is verified, and the snapshot is added whole or not at all. If the command is cut
short, run it again.`,
		Example: "  minke snapshot import /backup pets-monday --restore\n  minke snapshot import hdfs://namenode:8020/hbase monday --clone old_pets",
		Args:    arguments(2, 2),
	}
	var im importing
	cmd.Flags().Func("as", "give the snapshot this `name` in Minke", once(&im.as, parseText))
	cmd.Flags().Func("clone", "then make this new `table` from it", once(&im.clone, parseText))
	cmd.Flags().BoolVar(&im.restore, "restore", false, "then put its own table back; if that exists it must be disabled")
	unsetFlag(cmd, &im.unset)
	cmd.MarkFlagsMutuallyExclusive("clone", "restore")
	return operator(load, cmd, func(args []string) (action, error) {
		return func(ctx context.Context, c *client.Client) (report, error) {
			folder, release, err := openTyped(args[0], load)
			if err != nil {
				return report{}, err
			}
			defer release()
			progress := showProgress(cmd.ErrOrStderr(), "importing")
			defer progress.stop()
			source, err := folder.Open(ctx, args[1])
			if err != nil {
				return report{}, err
			}
			return im.run(ctx, c, source, progress)
		}, nil
	})
}

func (im importing) run(ctx context.Context, c *client.Client, source *hbasedir.Source, progress *progress) (_ report, err error) {
	s, table := &source.Snapshot, im.clone
	if s.Name = cmp.Or(im.as, s.Name); im.restore {
		table = s.Table.Name.String()
	}
	if s.Table, err = migrate.Without(s.Table, im.unset); err != nil {
		return report{}, err
	}
	if im.clone != "" {
		if _, err := c.DescribeTable(ctx, table); !errors.Is(err, client.ErrTableNotFound) {
			return report{}, cmp.Or(err, fmt.Errorf("the table %s exists already; nothing was imported", table))
		}
	}
	totals, err := migrate.Import(ctx, c, source, progress.bytes)
	r := backupRecord{escape(s.Name), escape(table), filesRecordOf(totals)}
	text := fmt.Sprintf("imported %s: %s\n", r.Snapshot, r.filesRecord)
	if err != nil || table == "" {
		return report{r, text}, err
	}
	if err = migrate.EnsureNamespace(ctx, c, table, nil); err == nil && im.restore {
		err = restore(ctx, c, s.Name, table)
	} else if err == nil {
		err = c.CloneSnapshot(ctx, s.Name, table)
	}
	if err != nil {
		return report{}, fmt.Errorf("the snapshot %s was imported, for minke snapshot clone or restore, but no table was made: %w", s.Name, err)
	}
	return report{r, text + fmt.Sprintf("the table %s has its rows\n", r.Table)}, nil
}
