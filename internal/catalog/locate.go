package catalog

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/storage"
)

// claimPrefix starts the name of an empty folder that is to become the first term's.
const claimPrefix = cluster.CatalogDir + ".claim-"

// Locate returns the path of the catalog's folder in a root, and its term: 0 as
// `minke start` makes it, and one more with each TakeOver. Without one it gives ErrMissing.
func Locate(fsys vfs.FS, root string) (dir string, term uint64, err error) {
	found, err := listRoot(fsys, root)
	if err == nil && !found.exists {
		err = ErrMissing
	}
	if err != nil {
		return "", 0, err
	}
	return termDir(fsys, root, found.term), found.term, nil
}

func termName(term uint64) string {
	if term == 0 {
		return cluster.CatalogDir
	}
	return fmt.Sprintf("%s.%d", cluster.CatalogDir, term)
}

func termDir(fsys vfs.FS, root string, term uint64) string {
	return fsys.PathJoin(root, termName(term))
}

// A rootListing is what a root holds of catalogs.
type rootListing struct {
	exists bool
	term   uint64
	claims []string
}

func listRoot(fsys vfs.FS, root string) (rootListing, error) {
	var before []string
	for {
		names, err := storage.List(fsys, root)
		if err != nil {
			return rootListing{}, err
		}
		var found rootListing
		var folders []string
		for _, name := range names {
			term, _ := strconv.ParseUint(strings.TrimPrefix(name, cluster.CatalogDir+"."), 10, 63)
			if name == termName(term) {
				found.exists, found.term, folders = true, term, append(folders, name)
			} else if strings.HasPrefix(name, claimPrefix) {
				found.claims = append(found.claims, name)
			}
		}
		if len(folders) <= 1 {
			return found, nil
		}
		// A listing beside a rename may have both names, but not twice.
		if slices.Sort(folders); slices.Equal(folders, before) {
			return rootListing{}, fmt.Errorf("folder %s: %w: it holds several catalogs (%s), and with the wrong one live files would be deleted; "+
				"move away all but the one that belongs to its data", root, ErrDamaged, strings.Join(folders, ", "))
		}
		before = folders
	}
}

// CheckNoData guards the making of a catalog, to which every file would be a leftover.
func CheckNoData(fsys vfs.FS, root string) error {
	for _, dir := range []string{cluster.DataDir, cluster.LogsDir, cluster.TrashDir} {
		if names, err := storage.List(fsys, fsys.PathJoin(root, dir)); err != nil {
			return err
		} else if len(names) > 0 {
			return fmt.Errorf("folder %s has files in %s/ but no catalog; restore %s/ from a backup, or start in an empty folder",
				root, dir, cluster.CatalogDir)
		}
	}
	return nil
}
