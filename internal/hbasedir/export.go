package hbasedir

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/storage"
)

// An Export writes a snapshot to a folder.
type Export struct {
	Snapshot cluster.Snapshot
	// Open opens the file of a slice that the region with an index lists. Several goroutines call it.
	Open func(ctx context.Context, region int, slice cluster.Slice) (hfile.File, error)
	// Progress is told how many of the files' bytes are dealt with, by several goroutines.
	Progress func(done, total int64)
	To       Folder
}

// Totals count a snapshot's files, and those of them that had to be copied.
type Totals struct {
	Files, CopiedFiles int
	Bytes, CopiedBytes int64
}

// Add counts one file.
func (t *Totals) Add(size int64, copied bool) {
	t.Files, t.Bytes = t.Files+1, t.Bytes+size
	if copied {
		t.CopiedFiles, t.CopiedBytes = t.CopiedFiles+1, t.CopiedBytes+size
	}
}

// Run copies the files that the folder lacks or has damaged, and then makes the snapshot
// show. After an error or a crash it can be run again, and keeps the files that it had finished.
func (e Export) Run(ctx context.Context) (totals Totals, err error) {
	s, to := e.Snapshot, e.To
	// No TTL is written: a backup that had expired could not be restored.
	description := &pb.SnapshotDescription{
		Name: &s.Name, Table: new(s.Table.Name.String()), CreationTime: &s.CreatedAt,
		Type: pb.SnapshotDescription_Type(s.Kind).Enum(), Version: new(int32(manifestVersion)), Owner: &s.Owner,
	}
	parts, err := e.plan(ctx)
	if err != nil {
		return totals, err
	}
	there, err := to.holds(description, e.manifest(parts))
	if err != nil {
		return totals, err
	}

	// A running HBase clears its archive of files that no snapshot lists, finished or not.
	work, final := path.Join(snapshotsDir, temporaryDir, s.Name), path.Join(snapshotsDir, s.Name)
	if err := to.FS.RemoveAll(to.path(work)); err != nil {
		return totals, err
	}
	defer func() { err = errors.Join(err, to.FS.RemoveAll(to.path(work))) }()
	if err := storage.MkdirAll(to.FS, to.path(work)); err != nil {
		return totals, err
	}
	if err := errors.Join(to.write(work, manifestFile, e.manifest(parts)), to.write(work, descriptionFile, description)); err != nil {
		return totals, err
	}
	if err := e.copyAll(ctx, parts, work); err != nil {
		return totals, err
	}
	for _, p := range parts {
		totals.Add(p.size, p.copied)
	}
	if there {
		return totals, to.write(final, manifestFile, e.manifest(parts))
	}
	if err := to.write(work, manifestFile, e.manifest(parts)); err != nil {
		return totals, err
	}
	return totals, to.rename(work, final)
}

// holds reports whether the folder has this very export, and refuses any other of its name.
// The manifest has no sizes yet.
func (f Folder) holds(description *pb.SnapshotDescription, manifest *pb.SnapshotDataManifest) (bool, error) {
	name := description.GetName()
	former, err := f.readDescription(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	// A manifest that cannot be read is one more thing to repair.
	var listed pb.SnapshotDataManifest
	damaged := f.read(path.Join(snapshotsDir, name, manifestFile), &listed, parseSealed) != nil
	for _, region := range listed.RegionManifests {
		for _, store := range region.FamilyFiles {
			for _, file := range store.StoreFiles {
				file.FileSize = nil
			}
		}
	}
	if !proto.Equal(former, description) || !damaged && !proto.Equal(&listed, manifest) {
		return false, fmt.Errorf("%s already holds another snapshot named %s", f.Root, name)
	}
	return true, nil
}

func (f Folder) write(dir, name string, m proto.Message) error {
	data, err := proto.Marshal(m)
	if err != nil {
		return err
	}
	if name == manifestFile {
		data = append(data, sealOf(data)...)
	}
	return storage.WriteFile(f.FS, f.path(dir, name), data)
}

func (f Folder) rename(from, to string) error {
	if err := f.FS.Rename(f.path(from), f.path(to)); err != nil {
		return err
	}
	return storage.SyncDir(f.FS, f.path(path.Dir(to)))
}

func (e Export) manifest(parts []*part) *pb.SnapshotDataManifest {
	manifest := &pb.SnapshotDataManifest{TableSchema: pb.FromTable(e.Snapshot.Table)}
	for _, region := range e.Snapshot.Regions {
		manifest.RegionManifests = append(manifest.RegionManifests, &pb.SnapshotRegionManifest{RegionInfo: pb.FromRegion(region.Region)})
	}
	var store *pb.SnapshotRegionManifest_FamilyFiles
	for i, p := range parts {
		if i == 0 || !p.sharesStore(parts[i-1]) {
			store = &pb.SnapshotRegionManifest_FamilyFiles{FamilyName: p.family.Name}
			region := manifest.RegionManifests[p.region]
			region.FamilyFiles = append(region.FamilyFiles, store)
		}
		file := &pb.SnapshotRegionManifest_StoreFile{Name: &p.place.name}
		if p.size > 0 {
			file.FileSize = new(uint64(p.size))
		}
		store.StoreFiles = append(store.StoreFiles, file)
	}
	return manifest
}

func (e Export) copyAll(ctx context.Context, parts []*part, work string) error {
	var total int64
	var done atomic.Int64
	for _, p := range parts {
		total += p.estimate
	}
	progress := func(bytes int64) { e.Progress(done.Add(bytes), total) }
	return forEach(ctx, parts, func(ctx context.Context, p *part) error {
		if e.isThere(ctx, p) {
			progress(p.estimate)
			return nil
		}
		return e.copy(ctx, p, path.Join(work, "."+rand.Text()), progress)
	})
}

func forEach[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(Parallel)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}

// isThere reads all of a file that has the part's name, since something else may have
// copied the folder, or its disk may have rotted.
func (e Export) isThere(ctx context.Context, p *part) bool {
	in, err := e.To.openInput(ctx, p.place)
	if err != nil {
		return false
	}
	defer in.close()
	p.size = in.size
	return (!p.whole || in.size == p.Size) && in.Verify() == nil
}

func (e Export) copy(ctx context.Context, p *part, temporary string, progress func(int64)) error {
	in, err := e.open(ctx, p)
	if err != nil {
		return err
	}
	defer in.close()
	defer in.report(p.estimate, progress)()
	w, err := storage.Create(e.To.FS, e.To.path(temporary))
	if err != nil {
		return err
	}
	if p.whole {
		err = in.copyVerified(w)
	} else {
		err = in.rewrite(w, p.Rows, hfile.WriterOptions{
			BlockSize: p.family.BlockSize, MaxSeq: p.MaxSeq,
			Table: p.place.table.String(), Family: p.place.family, Region: e.Snapshot.Regions[p.region].Region.Name(),
		}, nil)
	}
	if err == nil {
		err = w.Finish()
	}
	if err != nil {
		return errors.Join(err, w.Close())
	}
	p.size, p.copied = w.Size(), true
	file := p.place.below(archiveDir)
	if err := storage.MkdirAll(e.To.FS, e.To.path(path.Dir(file))); err != nil {
		return err
	}
	return e.To.rename(temporary, file)
}
