// Package bulk admits HFiles that come from outside: it receives them and checks them.
//
// Invariants:
//   - What is checked is Minke's own copy, every block of it, so no later change to
//     the source can reach a table.
//   - Nothing is written or removed here but in the staging folder, under names that
//     are made from numbers.
package bulk

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/schema"
	"github.com/minkedb/minke/internal/storage"
)

// StagingDir is the folder, below the root, of loads that are under way.
const StagingDir = "staging"

// errRefused marks a sound HFile that cannot be loaded.
var errRefused = errors.New("it cannot be loaded")

// tagMOB marks a cell whose value names a MOB file, which has the real one.
const tagMOB = 5

// Rows returns the range of a file's rows, from its index alone. The name is for errors.
func Rows(f hfile.File, size int64, name string) (cluster.RowRange, error) {
	_, rows, err := open(f, size, name)
	return rows, final(err)
}

func open(f hfile.File, size int64, name string) (*hfile.Reader, cluster.RowRange, error) {
	r, err := hfile.Open(f, size, name, nil)
	if err != nil {
		return nil, cluster.RowRange{}, err
	}
	info := r.Info()
	if info.Cells == 0 {
		return nil, cluster.RowRange{}, fmt.Errorf("hfile %s: %w: it has no cells", name, errRefused)
	}
	return r, cluster.RowRange{Start: slices.Clone(info.FirstRow), End: slices.Concat(info.LastRow, []byte{0})}, nil
}

// Contents are what Check has found in a file.
type Contents struct {
	Rows cluster.RowRange
	name string
	mob  bool
}

// Check reads all of a file that is meant for a family. It asks stop now and then whether
// to give up. A fault of the file's own is an error that clients do not retry, and calls the file name.
func Check(fs vfs.FS, path string, size int64, name string, family []byte, stop func() error) (Contents, error) {
	found := Contents{name: name}
	f, err := storage.OpenBulk(fs, path)
	if err != nil {
		return found, err
	}
	defer func() { _ = f.Close() }() // it was only read
	var r *hfile.Reader
	if r, found.Rows, err = open(f, size, name); err == nil {
		err = r.VerifyEach(func(run *cell.Run) error {
			for i := range run.Len() {
				if fault := found.note(run.Cell(i), family, run.Plain); fault != "" {
					return fmt.Errorf("hfile %s: %w: a cell of row '%.200s' %s", name, errRefused, cell.Escape(run.Cell(i).Row()), fault)
				}
			}
			return stop()
		})
	}
	return found, final(err)
}

func (found *Contents) note(c cell.Cell, family []byte, plain bool) (fault string) {
	switch {
	case !bytes.Equal(c.Family(), family):
		return fmt.Sprintf("is of the family %s, not %s", cell.Escape(c.Family()), cell.Escape(family))
	case len(c.Row()) == 0:
		return "has no row key"
	case plain:
		return ""
	}
	if t := c.Type(); t != cell.Put && t != cell.Delete && t != cell.DeleteColumn && !t.MasksFamily() {
		return "has the type " + t.String()
	}
	for tag := range c.EachTag {
		if tag == cell.TagACL || tag == cell.TagVisibility {
			return "has an ACL or a visibility label, which Minke would not enforce"
		}
		found.mob = found.mob || tag == tagMOB
	}
	return ""
}

// CheckFor refuses references to MOB files where HBase would follow them. Elsewhere they are plain values there too.
func (found *Contents) CheckFor(family *schema.Family) error {
	if found.mob && strings.EqualFold(family.Attributes["IS_MOB"], "true") {
		return final(fmt.Errorf("hfile %s: %w: its cells refer to MOB files; move such a table with minke migrate", found.name, errRefused))
	}
	return nil
}

func final(err error) error {
	for _, fault := range []error{errRefused, hfile.ErrCorrupt, hfile.ErrChecksum, hfile.ErrUnsupported} {
		if errors.Is(err, fault) {
			return exception.DoNotRetry.New("%w", err)
		}
	}
	return err
}
