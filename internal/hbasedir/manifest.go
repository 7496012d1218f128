package hbasedir

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/storage"
)

// The versions of a snapshot's description. HBase calls the first "v1".
const (
	treeVersion     = 0
	manifestVersion = 2
)

// A Folder is HBase's root folder, or one that snapshots are exported to.
type Folder struct {
	FS   vfs.FS
	Root string
}

func (f Folder) path(names ...string) string { return f.FS.PathJoin(f.Root, path.Join(names...)) }

// list returns a folder's entries, sorted, without those that start with a dot.
func (f Folder) list(dir string) ([]string, error) {
	names, err := f.FS.List(f.path(dir))
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, ".") }), err
}

func (f Folder) read(file string, m proto.Message, parse func([]byte, proto.Message) error) error {
	data, err := storage.ReadFile(f.FS, f.path(file))
	if err != nil {
		return err
	}
	if err := parse(data, m); err != nil {
		return fmt.Errorf("%s is damaged: %w", f.path(file), err)
	}
	return nil
}

func (f Folder) readDescription(name string) (*pb.SnapshotDescription, error) {
	if err := checkNames(name); err != nil {
		return nil, err
	}
	var description pb.SnapshotDescription
	return &description, f.read(path.Join(snapshotsDir, name, descriptionFile), &description, proto.Unmarshal)
}

// readManifest gives a snapshot of either version the form of the newer.
func (f Folder) readManifest(name string) (*pb.SnapshotDescription, *pb.SnapshotDataManifest, error) {
	description, err := f.readDescription(name)
	if errors.Is(err, fs.ErrNotExist) {
		err = f.noSuchSnapshot(name)
	}
	if err != nil {
		return nil, nil, err
	}
	dir, manifest := path.Join(snapshotsDir, name), &pb.SnapshotDataManifest{}
	switch description.GetVersion() {
	case treeVersion:
		err = f.readTree(dir, manifest)
	case manifestVersion:
		err = f.read(path.Join(dir, manifestFile), manifest, parseSealed)
	default:
		err = fmt.Errorf("its layout has version %d; Minke reads %d and %d", description.GetVersion(), treeVersion, manifestVersion)
	}
	return description, manifest, err
}

func (f Folder) noSuchSnapshot(name string) error {
	others, err := f.list(snapshotsDir)
	if err != nil || len(others) == 0 {
		return fmt.Errorf("%s holds no snapshots; give the folder that has %s in it", f.Root, snapshotsDir)
	}
	if slices.Contains(others, name) {
		return fmt.Errorf("%s is missing", f.path(snapshotsDir, name, descriptionFile))
	}
	return fmt.Errorf("%s holds no snapshot of that name; it has %.500s", f.Root, strings.Join(others, ", "))
}

// readTree reads a snapshot that is a copy of its table's folder with empty files.
func (f Folder) readTree(dir string, manifest *pb.SnapshotDataManifest) error {
	schemas := path.Join(dir, ".tabledesc")
	names, err := f.FS.List(f.path(schemas))
	if err != nil {
		return err
	}
	if names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, ".tableinfo") }); len(names) == 0 {
		return fmt.Errorf("%s holds no schema", f.path(schemas))
	}
	manifest.TableSchema = &pb.TableSchema{}
	if err := f.read(path.Join(schemas, slices.Max(names)), manifest.TableSchema, pb.ParseMagic); err != nil {
		return err
	}
	regions, err := f.list(dir)
	for _, name := range regions {
		region, err := f.readTreeRegion(path.Join(dir, name))
		if err != nil {
			return err
		}
		manifest.RegionManifests = append(manifest.RegionManifests, region)
	}
	return err
}

func (f Folder) readTreeRegion(dir string) (*pb.SnapshotRegionManifest, error) {
	region := &pb.SnapshotRegionManifest{RegionInfo: &pb.RegionInfo{}}
	if err := f.read(path.Join(dir, ".regioninfo"), region.RegionInfo, parseDelimited); err != nil {
		return nil, err
	}
	families, err := f.list(dir)
	for _, family := range families {
		if family == "recovered.edits" {
			continue
		}
		names, err := f.list(path.Join(dir, family))
		if err != nil {
			return nil, err
		}
		store := &pb.SnapshotRegionManifest_FamilyFiles{FamilyName: []byte(family)}
		for _, name := range names {
			store.StoreFiles = append(store.StoreFiles, &pb.SnapshotRegionManifest_StoreFile{Name: &name})
		}
		region.FamilyFiles = append(region.FamilyFiles, store)
	}
	return region, err
}

func parseDelimited(data []byte, m proto.Message) error {
	data, _ = bytes.CutPrefix(data, []byte("PBUF"))
	message, n := protowire.ConsumeBytes(data)
	if n < 0 {
		return protowire.ParseError(n)
	}
	return proto.Unmarshal(message, m)
}

// readReference finds a reference that its manifest only names: in the snapshot's own
// tree, or where the region had it.
func (f Folder) readReference(snapshot string, listed place) (*pb.Reference, error) {
	var reference pb.Reference
	file := path.Join(snapshotsDir, snapshot, listed.region, listed.family, listed.name)
	err := f.read(file, &reference, pb.ParseMagic)
	for _, tree := range trees {
		if errors.Is(err, fs.ErrNotExist) {
			err = f.read(listed.below(tree), &reference, pb.ParseMagic)
		}
	}
	return &reference, err
}
