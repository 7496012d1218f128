package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/hbasedir"
	"github.com/minkedb/minke/internal/schema"
)

// A Migration moves tables from a running HBase to Minke.
type Migration struct {
	From, To *client.Client
	// Root is HBase's root folder. It is only read.
	Root hbasedir.Folder
	// Tables are those to move, or nil for all but HBase's own.
	Tables []string
	// Unset are the keys of settings to leave behind.
	Unset []string
	// NoCompare leaves out reading each table from both clusters.
	NoCompare bool
	Watcher   Watcher
}

// A Watcher is told how a migration goes. Several goroutines may call it.
type Watcher interface {
	Snapshotting(table string)
	Copying(table string, doneBytes, totalBytes int64)
	Comparing(table string, doneRegions, totalRegions int)
	// Migrated is called once Minke serves the table.
	Migrated(Result)
}

// A Result describes a table that has been migrated.
type Result struct {
	Table string
	// Earlier says that a run which was cut short had finished it. The rest is then zero.
	Earlier bool
	// At is when its snapshot was taken, and Resumed says that an earlier run took it.
	At      time.Time
	Resumed bool
	Regions int
	hbasedir.Totals
	// Compared is what both clusters read, or nil if they were not asked.
	Compared *Tally
}

// Run migrates the tables, or goes on from where an earlier run stopped. A failure that
// speaks against the data removes all that was made, but for the tables that are finished.
func (m *Migration) Run(ctx context.Context) error {
	moves, ending, err := m.survey(ctx)
	if err != nil {
		return err
	}
	// The last table's mark covers the others while they lose theirs.
	last := moves[len(moves)-1]
	finished := func(v *move) bool { return v.migrated() || v.exists && last.mark == ending }
	pending := slices.DeleteFunc(slices.Clone(moves), finished)
	for _, v := range pending {
		if err := v.check(ctx); err != nil {
			return fmt.Errorf("table %s: %w; nothing was changed", v.table, err)
		}
	}
	for _, v := range moves {
		if finished(v) {
			m.Watcher.Migrated(Result{Table: v.table, Earlier: true})
			err = errors.Join(err, v.finish(ctx))
		}
	}
	if err == nil {
		err = m.moveAll(ctx, pending)
	}
	if err != nil && !mayPass(ctx, err) && !errors.Is(err, errNoClone) {
		for _, v := range pending {
			err = errors.Join(err, v.clear(ctx))
		}
		return err
	}
	if err == nil {
		err = last.setMark(ctx, ending)
	}
	for _, v := range moves {
		if err == nil {
			err = v.setMark(ctx, "")
		}
	}
	if err != nil {
		return fmt.Errorf("%w; the same command goes on from here, and with --abandon it removes what this one has left", err)
	}
	return nil
}

// moveAll takes all snapshots first, so that the tables are of nearly one moment.
func (m *Migration) moveAll(ctx context.Context, moves []*move) (err error) {
	for _, v := range moves {
		m.Watcher.Snapshotting(v.table)
		if v.resumed, err = v.hbase.take(ctx, v.table); err != nil {
			return fmt.Errorf("table %s: taking a snapshot: %w", v.table, err)
		}
	}
	for _, v := range moves {
		result, err := v.run(ctx)
		if err == nil {
			m.Watcher.Migrated(result)
			err = v.finish(ctx)
		}
		if err != nil {
			return fmt.Errorf("table %s: %w", v.table, err)
		}
	}
	return nil
}

// Abandon removes what a run that was cut short has left in both clusters. The tables
// that it had finished stay.
func (m *Migration) Abandon(ctx context.Context) error {
	moves, ending, err := m.survey(ctx)
	for _, v := range moves {
		if err = errors.Join(err, v.finish(ctx)); err == nil && (v.migrated() || v.mark == ending) {
			err = v.setMark(ctx, "")
		}
	}
	return err
}

// survey returns a move for each table, and the mark that says that all of them are finished.
func (m *Migration) survey(ctx context.Context) (moves []*move, ending string, err error) {
	from, fromMinke, err := m.From.Identify(ctx)
	if err != nil {
		return nil, "", fmt.Errorf("the source: %w", err)
	}
	to, toMinke, err := m.To.Identify(ctx)
	switch {
	case err != nil:
		return nil, "", fmt.Errorf("the destination: %w", err)
	case !toMinke:
		return nil, "", errors.New("the destination is HBase, not Minke; the hbase-site.xml that was found may be the source's")
	case fromMinke:
		return nil, "", errors.New("the source is Minke, not HBase; use minke snapshot export and import")
	}
	var tables []string
	for _, table := range m.Tables {
		tables = append(tables, schema.ParseTableName(table).String())
	}
	if tables == nil {
		if tables, err = m.From.ListTables(ctx); err != nil {
			return nil, "", err
		}
		if tables = slices.DeleteFunc(tables, isScratch); len(tables) == 0 {
			return nil, "", errors.New("the source has no tables")
		}
	}
	slices.Sort(tables)
	tables = slices.Compact(tables)
	for _, table := range tables {
		v, err := m.newMove(ctx, table, hash(from, to))
		if err != nil {
			return nil, "", err
		}
		moves = append(moves, v)
	}
	return moves, fmt.Sprintf("ending %016x", hash(from, to, tables)), nil
}
