package master

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/minkedb/minke/internal/cluster"
)

// CheckRoot refuses a root folder that belongs to HBase, or that holds data but not
// even the folder of a catalog. It only reads, so it can come before taking a lock
// there. Open calls it too.
func CheckRoot(fsys vfs.FS, root string) error {
	names, err := list(fsys, root)
	if err != nil {
		return err
	}
	for _, sign := range []string{"hbase.version", "hbase.id", "MasterData", "WALs", "oldWALs", ".hbase-snapshot"} {
		if slices.Contains(names, sign) {
			return fmt.Errorf("folder %s belongs to HBase (it holds %s); give Minke a folder of its own", root, sign)
		}
	}
	if slices.Contains(names, cluster.CatalogDir) {
		return nil
	}
	return checkNoData(fsys, root)
}

// checkNoData guards the making of a catalog, to which every file would be a leftover.
func checkNoData(fsys vfs.FS, root string) error {
	for _, dir := range []string{cluster.DataDir, cluster.LogsDir, cluster.TrashDir} {
		if names, err := list(fsys, fsys.PathJoin(root, dir)); err != nil {
			return err
		} else if len(names) > 0 {
			return fmt.Errorf("folder %s has files in %s/ but no catalog; restore %s/ from a backup, or start in an empty folder",
				root, dir, cluster.CatalogDir)
		}
	}
	return nil
}

// list takes a folder that does not exist for an empty one.
func list(fsys vfs.FS, dir string) ([]string, error) {
	names, err := fsys.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	slices.Sort(names)
	return names, err
}
