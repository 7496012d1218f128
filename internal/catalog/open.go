package catalog

import (
	"errors"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/minkedb/minke/internal/storage"
)

// Load and Create are for a master that has the root to itself, and holds its lock.
// They leave the catalog's folder under the name that it has.

// Load reads a catalog. If it cannot read it, it changes none of its contents.
func Load(o Options) (c *Catalog, err error) {
	c = newCatalog(o)
	if c.dir, c.term, err = Locate(o.FS, o.Root); err != nil {
		return nil, err
	}
	current, checkpoints, err := c.inspect()
	if err == nil {
		err = storage.Fence(o.FS, c.logPath(current.generation))
	}
	if err != nil {
		return nil, c.named(err)
	}
	end, err := c.load(current, checkpoints)
	if err != nil {
		return nil, c.named(err)
	}
	c.head, c.position, c.base = end.state, end.at, end.base
	if err := c.start(); err != nil {
		return nil, err
	}
	return c, nil
}

// Create makes a catalog with a first edit, in a root for which Load gave ErrMissing.
// It refuses one that holds data.
func Create(o Options, first func(*Edit)) (c *Catalog, err error) {
	c = newCatalog(o)
	if c.dir, c.term, err = Locate(o.FS, o.Root); errors.Is(err, ErrMissing) {
		c.dir, err = termDir(o.FS, o.Root, 0), CheckNoData(o.FS, o.Root)
	}
	if err == nil {
		err = storage.MkdirAll(o.FS, c.dir)
	}
	if err == nil {
		err = c.create(o.Root, first)
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// create fills a folder that exists.
func (c *Catalog) create(root string, first func(*Edit)) error {
	if err := CheckNoData(c.fs, root); err != nil {
		return err
	}
	c.head, c.position = newState(), position{}
	first(&Edit{State: c.head})
	return c.start()
}

func (c *Catalog) start() error {
	if err := c.removeUnused(); err != nil {
		return err
	}
	return c.restart()
}

// removeUnused removes what a crash left of generations that never began.
func (c *Catalog) removeUnused() error {
	return c.remove(func(generation uint64) bool { return generation > c.position.generation })
}

// Read returns the state of a root's catalog without writing or locking anything, and the
// faults of checkpoints that it could do without. Beside a running master it may fail
// where a second try does not, and edits begun after the call may be missing.
func Read(fs vfs.FS, root string) (state *State, passedOver, err error) {
	f := folder{fs: fs, passOver: func(err error) { passedOver = errors.Join(passedOver, err) }}
	if f.dir, _, err = Locate(fs, root); err != nil {
		return nil, nil, err
	}
	current, checkpoints, err := f.inspect()
	if err != nil {
		return nil, nil, err
	}
	end, err := f.load(current, checkpoints)
	if err != nil {
		return nil, passedOver, err
	}
	return end.state, passedOver, nil
}
