package migrate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/hbasedir"
	"github.com/minkedb/minke/internal/schema"
)

// markKey is an attribute that a table is made with and keeps until its whole run has ended.
// It tells a table that an earlier attempt has migrated from one that must not be touched.
const markKey = "minke.migration"

// A move is the migration of one table.
type move struct {
	*Migration
	table        string
	hbase, minke scratch
	// mark is the value of markKey in Minke's table, and exists says that there is such a table.
	mark   string
	exists bool
	// resumed says that an earlier run has taken the snapshot.
	resumed bool
}

func (m *Migration) newMove(ctx context.Context, table string, clusters uint64) (*move, error) {
	name := schema.ParseTableName(table)
	own := fmt.Sprintf("%s%016x", scratchPrefix, hash(clusters, name))
	clone := schema.TableName{Namespace: name.Namespace, Qualifier: own}.String()
	v := &move{Migration: m, table: table, hbase: scratch{side{m.From, clone}, own}, minke: scratch{side{m.To, clone}, own}}
	there, err := m.To.DescribeTable(ctx, table)
	if errors.Is(err, client.ErrTableNotFound) {
		return v, nil
	}
	v.mark, v.exists = there.Attributes[markKey], true
	return v, err
}

// markFor returns the mark of the table, which says too whether it is to be disabled.
func (v *move) markFor(disabled bool) string {
	if disabled {
		return v.minke.snapshot + " disabled"
	}
	return v.minke.snapshot
}

func (v *move) migrated() bool { return v.mark == v.markFor(false) || v.mark == v.markFor(true) }

// check refuses a table that could not be migrated, for all that shows without its files.
func (v *move) check(ctx context.Context) error {
	name := schema.ParseTableName(v.table)
	if name.Namespace == schema.SystemNamespace {
		return errors.New("it is one of HBase's own")
	}
	described, err := v.From.DescribeTable(ctx, v.table)
	if err != nil {
		return err
	}
	if v.exists {
		return errors.New("it exists in Minke, and is never overwritten; drop it there, or leave it out")
	}
	t := &schema.Table{Name: name, Descriptor: schema.Descriptor{Attributes: described.Attributes, Configuration: described.Configuration}}
	for _, f := range described.Families {
		t.Families = append(t.Families, &schema.Family{Name: []byte(f.Name), Descriptor: schema.Descriptor{Attributes: f.Attributes, Configuration: f.Configuration}})
	}
	if t, err = Without(t, v.Unset); err != nil {
		return err
	}
	empty := cluster.Snapshot{Name: v.minke.snapshot + "_check", Table: t, Regions: []cluster.SnapshotRegion{{Region: schema.Region{Table: name}}}}
	if err = v.To.CheckImport(ctx, empty); errors.Is(err, exception.DoNotRetry) {
		return fmt.Errorf("%w; if the table can do without that setting, name its key with --unset", err)
	}
	return err
}

// run takes the table from its snapshot in HBase to a table in Minke.
func (v *move) run(ctx context.Context) (result Result, err error) {
	source, err := v.Root.Open(ctx, v.hbase.snapshot)
	if err != nil {
		return result, fmt.Errorf("reading HBase's root folder: %w", err)
	}
	s := &source.Snapshot
	result = Result{Table: v.table, At: time.UnixMilli(s.CreatedAt), Resumed: v.resumed, Regions: len(s.Regions)}
	if s.Table, err = Without(s.Table, v.Unset); err != nil {
		return result, err
	}
	mark := v.markFor(s.Kind == cluster.OfDisabledTable)
	s.Table.Attributes[markKey] = mark
	if result.Totals, err = v.copy(ctx, source); err != nil {
		return result, err
	}
	settings, err := v.From.DescribeNamespace(ctx, s.Table.Name.Namespace)
	if err == nil {
		err = EnsureNamespace(ctx, v.To, v.table, settings)
	}
	if err == nil && !v.NoCompare {
		result.Compared, err = v.compare(ctx, s.Regions)
	}
	if err == nil {
		err = v.To.CloneSnapshot(ctx, v.minke.snapshot, v.table)
	}
	if err == nil {
		v.mark, v.exists = mark, true
	}
	return result, err
}

func (v *move) copy(ctx context.Context, source *hbasedir.Source) (totals hbasedir.Totals, err error) {
	imported, err := v.minke.find(ctx)
	if imported != nil && imported.Created.UnixMilli() == source.Snapshot.CreatedAt {
		for _, f := range source.Files {
			totals.Add(f.Size, false)
		}
		return totals, nil
	} else if imported != nil {
		err = v.minke.clear(ctx) // somebody has removed the snapshot that it came from
	}
	if err != nil {
		return totals, err
	}
	return Import(ctx, v.To, source, func(done, total int64) { v.Watcher.Copying(v.table, done, total) })
}

// errNoClone keeps the copy for a run that does not compare.
var errNoClone = errors.New("with --no-compare only the files' checksums are verified")

// compare reads clones, since the table itself has moved on since its snapshot.
func (v *move) compare(ctx context.Context, regions []cluster.SnapshotRegion) (*Tally, error) {
	v.Watcher.Comparing(v.table, 0, len(regions))
	if err := v.hbase.clone(ctx); err != nil {
		return nil, fmt.Errorf("HBase did not clone the snapshot for the comparison: %w; %w", err, errNoClone)
	}
	if err := v.minke.clone(ctx); err != nil {
		return nil, err
	}
	var ranges []cluster.RowRange
	for _, r := range regions {
		ranges = append(ranges, cluster.RowsOf(r.Region))
	}
	c := comparison{v.hbase.side, v.minke.side, []time.Duration{0, 100 * time.Millisecond, time.Second, 4 * time.Second}}
	tally, err := c.run(ctx, ranges, func(done, total int) { v.Watcher.Comparing(v.table, done, total) })
	return &tally, err
}

// clear removes what was made for the table's sake in both clusters.
func (v *move) clear(ctx context.Context) error {
	return errors.Join(v.hbase.clear(ctx), v.minke.clear(ctx), v.minke.forget(ctx))
}

// finish is all that is left to do once Minke has the table, but for its mark.
func (v *move) finish(ctx context.Context) error {
	if v.mark == v.markFor(true) {
		if err := disable(ctx, v.To, v.table); err != nil {
			return err
		}
	}
	return v.clear(ctx)
}

// setMark replaces the table's mark, or with "" removes it.
func (v *move) setMark(ctx context.Context, mark string) error {
	if v.mark == mark {
		return nil
	}
	t, err := v.To.DescribeTable(ctx, v.table)
	if err != nil {
		return err
	}
	t.Attributes[markKey], v.mark = mark, mark // an empty value is none
	return v.To.AlterTable(ctx, t)
}
