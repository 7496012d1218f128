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

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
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

// Check reads all of a file that is meant for a family, and returns the range of its
// rows. It asks stop now and then whether to give up. A fault of the file's own is an
// error that clients do not retry, and calls the file name.
func Check(fs vfs.FS, path string, size int64, name string, family []byte, stop func() error) (cluster.RowRange, error) {
	f, err := storage.OpenBulk(fs, path)
	if err != nil {
		return cluster.RowRange{}, err
	}
	defer func() { _ = f.Close() }() // it was only read
	r, rows, err := open(f, size, name)
	if err != nil {
		return rows, final(err)
	}
	return rows, final(r.VerifyEach(func(run *cell.Run) error {
		for i := range run.Len() {
			if fault := faultOf(run.Cell(i), family, run.Plain); fault != "" {
				return fmt.Errorf("hfile %s: %w: a cell of row '%.200s' %s", name, errRefused, cell.Escape(run.Cell(i).Row()), fault)
			}
		}
		return stop()
	}))
}

func faultOf(c cell.Cell, family []byte, plain bool) string {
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
		switch tag {
		case cell.TagACL, cell.TagVisibility:
			return "has an ACL or a visibility label, which Minke would not enforce"
		case tagMOB:
			return "refers to a MOB file"
		}
	}
	return ""
}

func final(err error) error {
	for _, fault := range []error{errRefused, hfile.ErrCorrupt, hfile.ErrChecksum, hfile.ErrUnsupported} {
		if errors.Is(err, fault) {
			return exception.DoNotRetry.New("%w", err)
		}
	}
	return err
}
