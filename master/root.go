package master

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/storage"
)

// CheckRoot refuses a root folder that belongs to HBase, or that holds data but not
// even the folder of a catalog. It only reads, so it can come before taking a lock
// there. Open calls it too.
func CheckRoot(fsys vfs.FS, root string) error {
	names, err := storage.List(fsys, root)
	if err != nil {
		return err
	}
	for _, sign := range []string{"hbase.version", "hbase.id", "MasterData", "WALs", "oldWALs", ".hbase-snapshot"} {
		if slices.Contains(names, sign) {
			return fmt.Errorf("folder %s belongs to HBase (it holds %s); give Minke a folder of its own", root, sign)
		}
	}
	if _, _, err := catalog.Locate(fsys, root); !errors.Is(err, catalog.ErrMissing) {
		return err
	}
	return catalog.CheckNoData(fsys, root)
}
