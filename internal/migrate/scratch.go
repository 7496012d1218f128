package migrate

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/concur"
	"github.com/minkedb/minke/internal/schema"
)

// scratchPrefix starts the name of every snapshot and table that a migration makes for itself.
const scratchPrefix = "minke_migrate_"

func isScratch(table string) bool {
	return regexp.MustCompile(`^` + scratchPrefix + `[0-9a-f]{16}$`).MatchString(schema.ParseTableName(table).Qualifier)
}

// A scratch is what a migration keeps of one table in one cluster: a snapshot, and a
// clone of it that can be read.
type scratch struct {
	side
	snapshot string
}

// persist repeats a step that looks before it acts. A run that was killed may have left
// HBase at work on the same step, which makes this one fail for a while.
func persist(ctx context.Context, step func() error) error {
	for pause := 100 * time.Millisecond; ; pause = min(3*pause, 3*time.Second) {
		err := step()
		if err == nil || pause > time.Second && !strings.Contains(err.Error(), "already running") || concur.Sleep(ctx, pause) != nil {
			return err
		}
	}
}

// find returns the snapshot, or nil.
func (s scratch) find(ctx context.Context) (*client.Snapshot, error) {
	snapshots, err := s.client.Snapshots(ctx)
	if i := slices.IndexFunc(snapshots, func(found client.Snapshot) bool { return found.Name == s.snapshot }); i >= 0 {
		return &snapshots[i], nil
	}
	return nil, err
}

// take snapshots a table, unless that has been done before.
func (s scratch) take(ctx context.Context, table string) (before bool, err error) {
	err = persist(ctx, func() error {
		found, err := s.find(ctx)
		if before = found != nil; before || err != nil {
			return err
		}
		return s.client.TakeSnapshot(ctx, s.snapshot, table, 0)
	})
	return before, err
}

func (s scratch) clone(ctx context.Context) error {
	return persist(ctx, func() error {
		if err := s.dropClone(ctx); err != nil {
			return err
		}
		return s.client.CloneSnapshot(ctx, s.snapshot, s.table)
	})
}

func (s scratch) dropClone(ctx context.Context) error {
	if _, err := s.client.DescribeTable(ctx, s.table); errors.Is(err, client.ErrTableNotFound) {
		return nil
	}
	if err := disable(ctx, s.client, s.table); err != nil {
		return err
	}
	return s.client.DeleteTable(ctx, s.table)
}

func disable(ctx context.Context, c *client.Client, table string) error {
	if err := c.DisableTable(ctx, table); !errors.Is(err, client.ErrTableDisabled) {
		return err
	}
	return nil
}

// clear removes the clone, and then the snapshot, whose absence so says that all is gone.
func (s scratch) clear(ctx context.Context) error {
	return persist(ctx, func() error {
		if err := s.dropClone(ctx); err != nil {
			return err
		}
		if found, err := s.find(ctx); found == nil {
			return err
		}
		return s.client.DeleteSnapshot(ctx, s.snapshot)
	})
}

// forget keeps Minke from offering to bring the clone back.
func (s scratch) forget(ctx context.Context) error {
	discarded, err := s.client.DiscardedTables(ctx)
	for _, d := range discarded {
		if d.Table == s.table {
			err = errors.Join(err, s.client.DeleteSnapshot(ctx, d.Name))
		}
	}
	return err
}
