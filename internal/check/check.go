// Package check verifies a root folder: the catalog, and all the files that it needs.
//
// Invariants:
//   - Nothing is written or locked, so a server may be running on the folder.
//   - What that server does is never taken for a fault: a file that has gone counts only
//     if a catalog read afterwards still lists it, and an error in a log only if a
//     second reading gives the same.
//   - One problem does not hide those in other files.
package check

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
)

// attempts bounds how often the check starts over on what a server has changed under it.
const attempts = 10

// A Report says what was read and what is wrong. The folder is sound if it has no Problems.
type Report struct {
	Tables  int `json:"tables"`
	Regions int `json:"regions"`
	// Files and Bytes count the data files that were read.
	Files      int       `json:"files"`
	Bytes      int64     `json:"bytes"`
	LogRecords int64     `json:"log_records"`
	Problems   []Problem `json:"problems"`
	// Unlisted are files under data/ that the catalog does not list. They are no fault:
	// a server is writing them, or will move them to the trash.
	Unlisted []string `json:"unlisted"`
}

// A Problem is one fault.
type Problem struct {
	// File is the path below the root of the file or folder that has it.
	File string `json:"file"`
	// Text says what is wrong, and for damage at which offset.
	Text string `json:"text"`
}

func (p Problem) String() string { return p.File + ": " + p.Text }

type checker struct {
	fs       vfs.FS
	root     string
	progress func(done, total int64)
	// catalogDir is the name that the catalog's folder had when it was last read.
	catalogDir string
	state      *catalog.State
	report     Report
}

// Folder checks a root folder. It calls progress, unless that is nil, with bytes of data
// files; the total may grow. An error says that the folder could not be checked at all.
func Folder(fsys vfs.FS, root string, progress func(done, total int64)) (Report, error) {
	c := &checker{fs: fsys, root: root, catalogDir: cluster.CatalogDir, progress: progress, report: Report{Problems: []Problem{}, Unlisted: []string{}}}
	if progress == nil {
		c.progress = func(int64, int64) {}
	}
	err := c.run()
	switch {
	case errors.Is(err, catalog.ErrMissing):
		return c.report, fmt.Errorf("%s is not a root folder of Minke: %w", root, err)
	case errors.Is(err, catalog.ErrNewer), errors.Is(err, errBusy), errors.Is(err, fs.ErrPermission):
		return c.report, err
	case err != nil:
		c.problem(c.catalogDir, "%v", err)
	}
	return c.report, nil
}

// run fails only if the catalog cannot be read.
func (c *checker) run() error {
	if err := c.readCatalog(); err != nil {
		return err
	}
	if err := c.dataFiles(); err != nil {
		return err
	}
	c.layout()
	if err := c.logs(); err != nil {
		return err
	}
	return c.unlisted()
}

func (c *checker) readCatalog() error {
	var passedOver error
	err := steadily(func() (err error) {
		if dir, _, err := catalog.Locate(c.fs, c.root); err == nil { // Read reports its failures
			c.catalogDir = c.fs.PathBase(dir)
		}
		if c.state, passedOver, err = catalog.Read(c.fs, c.root); err != nil {
			passedOver = nil
			return err
		}
		return passedOver
	})
	if passedOver != nil && !errors.Is(err, errBusy) {
		c.problem(c.catalogDir, "%v; the checkpoint before it serves, and the next start writes a new one", passedOver)
		return nil
	}
	return err
}

var errBusy = errors.New("the folder changes too fast to be read; try again")

// steadily returns nil if a reading succeeds, an error that two in a row give, or errBusy.
func steadily(read func() error) error {
	var last error
	for range attempts {
		err := read()
		if err == nil || last != nil && err.Error() == last.Error() {
			return err
		}
		last = err
	}
	return errBusy
}

func (c *checker) problem(file, format string, args ...any) {
	if p := (Problem{file, fmt.Sprintf(format, args...)}); !slices.Contains(c.report.Problems, p) {
		c.report.Problems = append(c.report.Problems, p)
	}
}

func (c *checker) path(below string) string { return c.fs.PathJoin(c.root, below) }
