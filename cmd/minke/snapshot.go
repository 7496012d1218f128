package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/minkedb/minke/client"
)

func snapshotCommand(load loader) *cobra.Command {
	return group("snapshot", "Take, list, clone, restore, delete, export and import snapshots of tables",
		"  minke snapshot take pets pets-monday\n  minke snapshot clone pets-monday old_pets",
		takeCommand(load), snapshotListCommand(load), cloneCommand(load), restoreCommand(load), snapshotDeleteCommand(load),
		snapshotExportCommand(load), snapshotImportCommand(load))
}

func takeCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{
		Use: "take TABLE NAME", Short: "Keep a table as it is now, without copying its data",
		Example: "  minke snapshot take pets pets-monday --ttl 168h", Args: arguments(2, 2),
	}
	ttl := cmd.Flags().Duration("ttl", 0, "remove the snapshot after this `time`, such as 36h")
	return operator(load, cmd, func(args []string) (action, error) {
		if *ttl < 0 {
			return nil, exitErrorf(exitUsage, "--ttl must not be negative")
		}
		return func(ctx context.Context, c *client.Client) (report, error) {
			defer showProgress(cmd.ErrOrStderr(), "snapshot "+escape(args[0])).stop()
			return done(args[0], "snapshot"), c.TakeSnapshot(ctx, args[1], args[0], *ttl)
		}, nil
	})
}

func snapshotListCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "Print the snapshots, oldest first", Example: "  minke snapshot list", Args: arguments(0, 0)}
	return operator(load, cmd, func([]string) (action, error) {
		return func(ctx context.Context, c *client.Client) (report, error) {
			snapshots, err := c.Snapshots(ctx)
			return snapshotsReport(snapshots, "TAKEN"), err
		}, nil
	})
}

type snapshotRecord struct {
	Name    string `json:"name"`
	Table   string `json:"table"`
	Created string `json:"created"`
	Expires string `json:"expires"`
}

func snapshotsReport(snapshots []client.Snapshot, created string) report {
	text := ""
	if len(snapshots) > 0 {
		text = columns("NAME", "TABLE", created, "EXPIRES")
	}
	records := mapped(snapshots, func(s client.Snapshot) snapshotRecord {
		r := snapshotRecord{escape(s.Name), escape(s.Table), s.Created.Format(time.RFC3339), "never"}
		if s.TTL > 0 {
			r.Expires = s.Created.Add(s.TTL).Format(time.RFC3339)
		}
		text += columns(r.Name, r.Table, r.Created, r.Expires)
		return r
	})
	return report{records, text}
}

func cloneCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{
		Use: "clone SNAPSHOT NEW_TABLE", Short: "Make a new table from a snapshot, without copying its data",
		Example: "  minke snapshot clone pets-monday old_pets", Args: arguments(2, 2),
	}
	return operator(load, cmd, func(args []string) (action, error) {
		return func(ctx context.Context, c *client.Client) (report, error) {
			return done(args[1], "clone"), c.CloneSnapshot(ctx, args[0], args[1])
		}, nil
	})
}

func restoreCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{
		Use: "restore SNAPSHOT", Short: "Put a snapshot's table back as it was",
		Long: `Put a snapshot's table back as it was, and enable it. If the table exists it must be disabled.
What it held can be brought back with "minke table undelete".`,
		Example: "  minke table disable pets\n  minke snapshot restore pets-monday", Args: arguments(1, 1),
	}
	return operator(load, cmd, func(args []string) (action, error) {
		return func(ctx context.Context, c *client.Client) (report, error) {
			snapshots, err := c.Snapshots(ctx)
			if err != nil {
				return report{}, err
			}
			at := slices.IndexFunc(snapshots, func(s client.Snapshot) bool { return s.Name == args[0] })
			if at < 0 {
				return report{}, fmt.Errorf("there is no snapshot %s; see minke snapshot list", escape(args[0]))
			}
			return done(snapshots[at].Table, "restore"), restore(ctx, c, args[0], snapshots[at].Table)
		}, nil
	})
}

// restore leaves the table enabled, whether it existed or not.
func restore(ctx context.Context, c *client.Client, snapshot, table string) error {
	err := c.RestoreSnapshot(ctx, snapshot, table)
	if errors.Is(err, client.ErrTableNotDisabled) {
		return fmt.Errorf("the table %s exists and is enabled; to replace its rows, first run: minke table disable %[1]s", table)
	} else if err != nil {
		return err
	}
	if err := c.EnableTable(ctx, table); !errors.Is(err, client.ErrTableNotDisabled) {
		return err
	}
	return nil
}

func snapshotDeleteCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{Use: "delete SNAPSHOT", Short: "Remove a snapshot", Example: "  minke snapshot delete pets-monday", Args: arguments(1, 1)}
	return operator(load, cmd, func(args []string) (action, error) {
		return func(ctx context.Context, c *client.Client) (report, error) {
			return report{json: map[string]string{"snapshot": escape(args[0]), "done": "delete"}}, c.DeleteSnapshot(ctx, args[0])
		}, nil
	})
}

func snapshotNames(ctx context.Context, c *client.Client, _ []string) ([]string, error) {
	snapshots, err := c.Snapshots(ctx)
	return mapped(snapshots, func(s client.Snapshot) string { return s.Name }), err
}
