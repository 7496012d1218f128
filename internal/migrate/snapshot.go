// Package migrate moves snapshots between Minke and folders in HBase's layout, and tables
// from a running HBase to Minke. docs/migrating.md is the procedure.
//
// Invariants:
//   - A table appears in Minke only once it is whole and verified, and never replaces one.
//   - On HBase it only makes, and removes again, snapshots and clones under names of its own.
//   - It keeps no state of its own: where a run stopped shows in the two clusters, and
//     every step can be taken again.
package migrate

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"sync"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/hbasedir"
	"github.com/minkedb/minke/internal/schema"
)

// Progress is told how many bytes are dealt with, by several goroutines.
type Progress = func(done, total int64)

// Export writes one of Minke's snapshots to a folder.
func Export(ctx context.Context, c *client.Client, name string, to hbasedir.Folder, progress Progress) (hbasedir.Totals, error) {
	snapshot, err := c.DescribeSnapshot(ctx, name)
	if err != nil {
		return hbasedir.Totals{}, err
	}
	open := func(ctx context.Context, region int, slice cluster.Slice) (hfile.File, error) {
		return remoteFile{c.SnapshotFile(ctx, name, region, slice.File)}, nil
	}
	return hbasedir.Export{Snapshot: snapshot, Open: open, Progress: progress, To: to}.Run(ctx)
}

type remoteFile struct{ io.ReaderAt }

func (remoteFile) Close() error { return nil }

// Import adds a snapshot from a folder to Minke, under the name and with the schema that
// source.Snapshot has by then. If it is cut short, another call sends only the files that are missing.
func Import(ctx context.Context, c *client.Client, source *hbasedir.Source, progress Progress) (hbasedir.Totals, error) {
	s := source.Snapshot
	identity := []any{s.Name, s.Table.Name, s.CreatedAt}
	im := client.Import{Contents: s, Parallel: hbasedir.Parallel}
	var mu sync.Mutex
	var done, total int64
	counted, sent := make([]int64, len(source.Files)), make([]bool, len(source.Files))
	for i, f := range source.Files {
		identity, total = append(identity, f.ID), total+f.Size
		// A file that is sent again counts once.
		count := func(bytes int64) {
			mu.Lock()
			defer mu.Unlock()
			bytes = min(bytes, f.Size-counted[i])
			counted[i], done = counted[i]+bytes, done+bytes
			progress(done, total)
		}
		im.Files = append(im.Files, client.ImportFile{
			Family: f.Family.Name, Name: f.Path,
			Send: func(ctx context.Context, to io.Writer) error { sent[i] = true; return f.Copy(ctx, to, count) },
			Skip: func() { count(f.Size) },
		})
	}
	im.ID = hash(identity...)
	err := c.ImportSnapshot(ctx, im)
	if err != nil && !mayPass(ctx, err) {
		c.DropImport(ctx, im.ID)
	}
	var totals hbasedir.Totals
	for i, f := range source.Files {
		totals.Add(f.Size, sent[i])
	}
	return totals, err
}

// mayPass reports whether a failure is worth keeping the work done so far: it was an
// interruption or an outage, and says nothing against the data.
func mayPass(ctx context.Context, err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	class, classified := errors.AsType[exception.Class](err)
	return ctx.Err() != nil || network || classified && class.Retryable()
}

func hash(parts ...any) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", parts))
	return binary.BigEndian.Uint64(sum[:])
}

// Without returns a schema that lacks some settings, of the table and of its families.
func Without(t *schema.Table, keys []string) (*schema.Table, error) {
	strip := func(d schema.Descriptor) schema.Descriptor {
		kept := schema.Descriptor{Attributes: map[string]string{}, Configuration: map[string]string{}}
		maps.Copy(kept.Attributes, d.Attributes)
		maps.Copy(kept.Configuration, d.Configuration)
		unwanted := func(key, _ string) bool { return slices.Contains(keys, key) }
		maps.DeleteFunc(kept.Attributes, unwanted)
		maps.DeleteFunc(kept.Configuration, unwanted)
		return kept
	}
	var families []*schema.Family
	for _, f := range t.Families {
		f, err := schema.NewFamily(f.Name, strip(f.Descriptor))
		if err != nil {
			return nil, err
		}
		families = append(families, f)
	}
	return schema.NewTable(t.Name, strip(t.Descriptor), families)
}

// EnsureNamespace makes a table's namespace, unless that is there.
func EnsureNamespace(ctx context.Context, c *client.Client, table string, settings map[string]string) error {
	name := schema.ParseTableName(table).Namespace
	_, err := c.DescribeNamespace(ctx, name)
	if errors.Is(err, client.ErrNamespaceNotFound) {
		err = c.CreateNamespace(ctx, name, settings)
	}
	if errors.Is(err, client.ErrNamespaceExists) {
		return nil
	}
	return err
}
