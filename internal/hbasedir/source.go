package hbasedir

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/schema"
)

// A Source is a snapshot in a folder, in Minke's terms.
type Source struct {
	// Snapshot never expires. Each slice's File is an index of Files, in decimal.
	Snapshot cluster.Snapshot
	Files    []*File
}

// A listing is one name in a manifest: some rows of a file, in one store.
type listing struct {
	name string
	file *File
	rows cluster.RowRange
	// size is what the manifest says of the file, or 0.
	size int64
}

// A sourceReader builds a Source.
type sourceReader struct {
	Source
	folder  Folder
	pattern *regexp.Regexp
	files   map[place]*File
}

// Open reads a snapshot's manifest and the ends of its files.
func (f Folder) Open(ctx context.Context, name string) (*Source, error) {
	r := sourceReader{folder: f, pattern: entryPattern(), files: map[place]*File{}}
	if err := r.read(ctx, name); err != nil {
		return nil, fmt.Errorf("snapshot %s: %w", cell.Escape([]byte(name)), err)
	}
	return &r.Source, nil
}

func (r *sourceReader) read(ctx context.Context, name string) error {
	description, manifest, err := r.folder.readManifest(name)
	if err != nil {
		return err
	}
	table, err := manifest.TableSchema.Schema()
	if err != nil {
		return err
	}
	r.Snapshot = cluster.Snapshot{
		Name: name, Table: table, CreatedAt: description.GetCreationTime(),
		Kind: cluster.SnapshotKind(description.GetType()), Owner: description.GetOwner(),
	}
	regions, err := servedRegions(manifest)
	if err != nil {
		return err
	}
	listings := make([]map[string][]listing, len(regions))
	for i, region := range regions {
		if listings[i], err = r.list(region); err != nil {
			return err
		}
	}
	inspect := func(ctx context.Context, f *File) error { return f.inspect(ctx) }
	if err := forEach(ctx, slices.Collect(maps.Values(r.files)), inspect); err != nil {
		return err
	}
	for i, region := range regions {
		if err := r.addRegion(region.RegionInfo.Schema(), listings[i]); err != nil {
			return err
		}
	}
	return nil
}

// servedRegions returns the regions that hold the table's rows, in order.
func servedRegions(manifest *pb.SnapshotDataManifest) ([]*pb.SnapshotRegionManifest, error) {
	regions := slices.DeleteFunc(manifest.RegionManifests, func(m *pb.SnapshotRegionManifest) bool {
		// A split parent's files count through its daughters, and a replica's through its primary.
		region := m.RegionInfo.Schema()
		return m.RegionInfo.GetSplit() || m.RegionInfo.GetReplicaId() != 0 || region.Name() == mobRegion(region.Table).Name()
	})
	slices.SortFunc(regions, func(a, b *pb.SnapshotRegionManifest) int {
		return bytes.Compare(a.RegionInfo.StartKey, b.RegionInfo.StartKey)
	})
	var end []byte
	for i, m := range regions {
		region := m.RegionInfo.Schema()
		switch order := bytes.Compare(region.Start, end); {
		case order < 0 || i > 0 && len(end) == 0 || cluster.RowsOf(region).Empty():
			return nil, fmt.Errorf("its regions overlap at row '%s'", cell.Escape(region.Start))
		case order > 0:
			return nil, fmt.Errorf("it has no region for the rows from '%s' to '%s'", cell.Escape(end), cell.Escape(region.Start))
		}
		end = region.End
	}
	if len(regions) == 0 || len(end) > 0 {
		return nil, fmt.Errorf("it has no region for the rows from '%s' on", cell.Escape(end))
	}
	return regions, nil
}

// list returns what a region lists, by family.
func (r *sourceReader) list(m *pb.SnapshotRegionManifest) (map[string][]listing, error) {
	table, region, listings := r.Snapshot.Table, m.RegionInfo.Schema(), map[string][]listing{}
	for _, store := range m.FamilyFiles {
		// HBase does not open the files of a family that has been removed.
		index := table.FamilyIndex(store.FamilyName)
		if index < 0 {
			continue
		}
		for _, stored := range store.StoreFiles {
			listed := place{table.Name, region.Encoded(), string(store.FamilyName), stored.GetName()}
			e, err := parseEntry(r.pattern, listed)
			if err != nil {
				return nil, err
			}
			if r.files[e.place] == nil {
				r.files[e.place] = &File{folder: r.folder, entry: e, owner: table.Name, Family: table.Families[index]}
			}
			l := listing{listed.name, r.files[e.place], cluster.RowsOf(region), int64(stored.GetFileSize())}
			if e.half {
				rows, err := r.half(listed, stored.Reference)
				if err != nil {
					return nil, fmt.Errorf("reference %s: %w", listed.name, err)
				}
				// Releases differ in whose size they give for a reference.
				l.rows, l.size = l.rows.Intersect(rows), 0
			}
			listings[listed.family] = append(listings[listed.family], l)
		}
	}
	return listings, nil
}

// half returns the rows that a reference stands for.
func (r *sourceReader) half(listed place, reference *pb.Reference) (rows cluster.RowRange, err error) {
	if reference == nil {
		if reference, err = r.folder.readReference(r.Snapshot.Name, listed); err != nil {
			return rows, err
		}
	}
	key := reference.Splitkey
	if len(key) < 2 || len(key)-2 < int(binary.BigEndian.Uint16(key)) {
		return rows, errors.New("its split key is damaged")
	}
	row := key[2:][:binary.BigEndian.Uint16(key)]
	switch {
	case reference.GetRange() == pb.Reference_TOP:
		return cluster.RowRange{Start: row}, nil
	case len(row) == 0:
		return rows, errors.New("it ends before the first row")
	}
	return cluster.RowRange{End: row}, nil
}

func (r *sourceReader) addRegion(info schema.Region, listings map[string][]listing) error {
	info.Table = r.Snapshot.Table.Name
	region := cluster.SnapshotRegion{Region: info, Stores: map[string]cluster.Store{}}
	for _, family := range r.Snapshot.Table.Families {
		var store cluster.Store
		for _, l := range inOrder(listings[string(family.Name)]) {
			file := l.file
			if l.size != 0 && l.size != file.Size {
				return fmt.Errorf("%s has %d bytes, but the manifest says %d", file.below(""), file.Size, l.size)
			}
			rows := cluster.Within(file.span, l.rows)
			if len(rows) == 0 {
				continue
			}
			if len(file.rows) == 0 {
				file.number, r.Files = strconv.Itoa(len(r.Files)), append(r.Files, file)
			}
			file.rows = cluster.Union(file.rows, rows)
			// Later timestamps than the snapshot's were chosen by a client, not by a clock.
			region.Clock = max(region.Clock, min(file.maxTime, r.Snapshot.CreatedAt))
			if last := len(store.Slices) - 1; last >= 0 && store.Slices[last].File == file.number {
				store.Slices[last].Rows = cluster.Union(store.Slices[last].Rows, rows)
			} else {
				store.Slices = append(store.Slices, cluster.Slice{File: file.number, Size: file.Size, MaxSeq: file.seq, Rows: rows, Loaded: file.loaded})
			}
		}
		if len(store.Slices) > 0 {
			region.Stores[string(family.Name)] = store
		}
	}
	r.Snapshot.Regions = append(r.Snapshot.Regions, region)
	return nil
}

// inOrder returns what HBase would read of a store, oldest first.
func inOrder(listings []listing) []listing {
	// A compaction's inputs linger for a while beside its output.
	replaced := map[string]bool{}
	for _, l := range listings {
		for _, name := range l.file.origin.Replaces {
			replaced[name] = true
		}
	}
	listings = slices.DeleteFunc(listings, func(l listing) bool { return replaced[l.name] })
	loadTime := func(f *File) int64 { return cmp.Or(f.origin.BulkLoadTime, math.MaxInt64) }
	slices.SortFunc(listings, func(a, b listing) int {
		x, y := a.file, b.file
		return cmp.Or(cmp.Compare(x.seq, y.seq), cmp.Compare(y.Size, x.Size), cmp.Compare(loadTime(x), loadTime(y)),
			cmp.Compare(x.name, y.name), cmp.Compare(x.ID, y.ID))
	})
	return listings
}
