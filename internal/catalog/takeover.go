package catalog

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/minkedb/minke/internal/storage"
	"github.com/minkedb/minke/wal"
)

// TakeOver makes the caller the catalog's only writer, in the next term. In a root
// that has neither a catalog nor data it makes one, with a first edit.
//
// elected returns nil only while the caller is sure to be the elected master. standby,
// unless nil, saves reading what it has read. On a local folder TakeOver waits until no
// process holds the root's lock, and holds that until Close.
//
// A master reaches its files only by paths that have its term in them, and makes no
// parent folders. So once the folder is renamed the former master can create, replace
// and remove nothing, and once its log is fenced it can acknowledge no edit.
func TakeOver(ctx context.Context, o Options, standby *Follower, elected func() error, first func(*Edit)) (*Catalog, error) {
	c := newCatalog(o)
	waiting := func(reason error) { c.logger.Warn("waiting to take over the catalog", "reason", reason) }
	lock, err := lockRoot(ctx, o, waiting)
	if err != nil {
		return nil, err
	}
	if c.term, err = nextTerm(ctx, o, elected); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	c.dir, c.rootLock = termDir(o.FS, o.Root, c.term), lock
	if err = c.resume(ctx, standby, waiting); errors.Is(err, ErrMissing) {
		err = c.create(o.Root, first)
	} else if err != nil {
		err = c.named(err)
	}
	if err != nil {
		return nil, errors.Join(c.unlessDeposed(err), lock.Close())
	}
	return c, nil
}

func lockRoot(ctx context.Context, o Options, waiting func(error)) (io.Closer, error) {
	for {
		// To fence a Distributed root would take their logs from all servers.
		if lock, err := storage.Lock(o.FS, o.Root); err == nil || storage.IsDistributed(o.FS) {
			return lock, err
		}
		if err := storage.AwaitFence(ctx, o.FS, o.Root, waiting); err != nil {
			return nil, err
		}
	}
}

// nextTerm renames the catalog's folder, and returns its new term.
//
// Each round lists, then asks elected, then acts on the listing. So a master that is
// deposed acts only on what was there before its successor was elected, and by names
// which that successor takes away.
//
// The first term's folder is renamed from a claim. To make it directly would succeed even
// after others had made it and moved it on. A claim is renamed only if it was listed
// alone, so a later master sees either it, and removes it, or what it has become.
func nextTerm(ctx context.Context, o Options, elected func() error) (uint64, error) {
	own := claimPrefix + rand.Text()
	for ctx.Err() == nil {
		found, err := listRoot(o.FS, o.Root)
		if err != nil {
			return 0, err
		}
		if err := elected(); err != nil {
			return 0, err
		}
		from := o.FS.PathJoin(o.Root, own)
		if found.exists {
			from = termDir(o.FS, o.Root, found.term)
		}
		switch void := slices.IndexFunc(found.claims, func(name string) bool { return found.exists || name != own }); {
		case void >= 0:
			err = o.FS.Remove(o.FS.PathJoin(o.Root, found.claims[void]))
		case found.exists || len(found.claims) > 0:
			if err = o.FS.Rename(from, termDir(o.FS, o.Root, found.term+1)); err == nil {
				return found.term + 1, storage.SyncDir(o.FS, o.Root)
			}
		default:
			if err := CheckNoData(o.FS, o.Root); err != nil {
				return 0, err
			}
			if err := storage.Mkdir(o.FS, from); err != nil {
				return 0, err
			}
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return 0, err
		}
	}
	return 0, context.Cause(ctx)
}

// resume goes on from the former master's files. It does all that it can while it waits
// for the fence; what remains is to read the log's tail and to replace CURRENT.
func (c *Catalog) resume(ctx context.Context, standby *Follower, waiting func(error)) error {
	current, checkpoints, err := c.inspect()
	if err != nil {
		return err
	}
	var fencing sync.WaitGroup
	defer fencing.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	fenced := make(chan error, 1)
	fencing.Go(func() { fenced <- storage.AwaitFence(ctx, c.fs, c.logPath(current.generation), waiting) })

	// A log may be unreadable while it is being fenced, so only a later failure counts.
	end, err := c.follow(standby.fork(), current)
	if end == nil {
		return err
	}
	c.position = current
	if err := c.removeUnused(); err != nil {
		return err
	}
	log, err := wal.Create(c.fs, c.logPath(current.generation+1), wal.Options{})
	if err != nil {
		return err
	}
	if err = <-fenced; err == nil {
		end, err = c.finishReading(end, current, checkpoints)
	}
	if err != nil {
		return errors.Join(err, log.Close())
	}
	next := position{current.generation + 1, end.at.seq}
	log.AdvanceTo(next.seq)
	if err := c.useLog(log, next); err != nil {
		return err
	}
	c.head, c.base = end.state, end.base
	c.publishHead()
	c.checkpointing.Lock()
	go c.finishGeneration(c.head, next)
	return nil
}

// finishReading returns a cursor at the end of a fenced catalog, all of which is then durable.
func (c *Catalog) finishReading(end *cursor, current position, checkpoints []uint64) (*cursor, error) {
	if err := end.advance(c.folder, current, true); err != nil {
		c.logger.Warn("reading the catalog anew", "error", err)
		if end, err = c.load(current, checkpoints); err != nil {
			return nil, err
		}
	}
	return end, end.log.Force()
}

// unlessDeposed returns err, which may be nil, once it has seen the folder under this term's name.
func (c *Catalog) unlessDeposed(err error) error {
	if _, unseen := c.fs.Stat(c.dir); errors.Is(unseen, fs.ErrNotExist) {
		return c.named(ErrDeposed)
	} else if unseen != nil {
		return c.named(unseen)
	}
	return err
}

func (f folder) named(err error) error { return fmt.Errorf("catalog %s: %w", f.dir, err) }
