// Package catalog keeps the master's state: in memory for readers, and on disk as
// a checkpoint and a log of the edits since.
//
// Invariants:
//   - An edit takes effect in full or not at all, and readers see it only once it
//     is durable.
//   - Load yields every edit that was acknowledged, or fails. It never settles for
//     an older state, which would have the master delete live files.
//   - What this binary does not understand is refused, never skipped.
//
// docs/formats/catalog.md describes the files.
package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/minkedb/minke/internal/record"
	"github.com/minkedb/minke/internal/storage"
	"github.com/minkedb/minke/wal"
)

const defaultLogSize = 1 << 20

var (
	// ErrNewer refuses a catalog that this binary would misread.
	ErrNewer = record.ErrNewer
	// ErrDamaged refuses a catalog that cannot be read in full.
	ErrDamaged = record.ErrDamaged
	// ErrMissing says that a folder holds no catalog and no edits of a lost one.
	ErrMissing = errors.New("there is no catalog")
	// ErrClosed refuses an edit after Close.
	ErrClosed = errors.New("the catalog is closed")
)

// Options say where a catalog lies.
type Options struct {
	FS  vfs.FS
	Dir string
	// LogSize is the least number of logged bytes between two checkpoints; 0 means 1 MiB.
	LogSize int64
	Logger  *slog.Logger
}

// A Catalog is safe for concurrent use. Edits that run at the same time share a sync.
type Catalog struct {
	folder
	logSize int64
	durable atomic.Pointer[State]

	mu sync.Mutex
	// head has every edit that was logged, durable or not.
	head *State
	// headSeq is the number of its last edit. Later records, up to position.seq, are empty.
	headSeq, durableSeq uint64
	position            position
	// log is nil after a failure, until an edit manages to start a new generation.
	log    *wal.Log
	logged int64
	closed bool

	// checkpointing is held while one is written, and guards base.
	checkpointing sync.Mutex
	// base is the generation of the newest sound checkpoint.
	base           uint64
	checkpointSize atomic.Int64
}

func newCatalog(o Options) *Catalog {
	return &Catalog{folder: folder{o.FS, o.Dir, cmp.Or(o.Logger, slog.Default())}, logSize: cmp.Or(o.LogSize, defaultLogSize)}
}

// Create makes a catalog with a first edit, in a folder for which Load gave ErrMissing.
func Create(o Options, first func(*Edit)) (*Catalog, error) {
	c := newCatalog(o)
	c.head = newState()
	first(&Edit{State: c.head})
	if err := storage.MkdirAll(o.FS, o.Dir); err != nil {
		return nil, err
	}
	return c.start()
}

// Load reads a catalog. If it cannot read it, it changes none of its contents.
func Load(o Options) (*Catalog, error) {
	c := newCatalog(o)
	var err error
	passOver := func(err error) { c.logger.Warn("trying the catalog's previous checkpoint", "error", err) }
	if c.head, c.position, c.base, err = c.load(storage.Fence, passOver); err != nil {
		return nil, fmt.Errorf("catalog %s: %w", o.Dir, err)
	}
	return c.start()
}

// Read returns a catalog's state without writing or locking anything, and the faults of
// checkpoints that it could do without. Beside a running master it may fail where a
// second try does not, and edits begun after the call may be missing.
func Read(fs vfs.FS, dir string) (state *State, passedOver, err error) {
	state, _, _, err = folder{fs: fs, dir: dir}.load(
		func(vfs.FS, string) error { return nil }, func(err error) { passedOver = errors.Join(passedOver, err) })
	return state, passedOver, err
}

func (c *Catalog) start() (*Catalog, error) {
	if err := c.remove(func(generation uint64) bool { return generation > c.position.generation }); err != nil {
		return nil, err
	}
	if err := c.restart(); err != nil {
		return nil, err
	}
	return c, nil
}

// State returns the newest durable state.
func (c *Catalog) State() *State { return c.durable.Load() }

// Settled returns a durable state that has every edit begun so far, even those
// that were reported as failed but may have reached the disk. Only such a state
// proves that nothing lists a file.
func (c *Catalog) Settled() (*State, error) {
	if err := c.Update(func(*Edit) error { return nil }); err != nil {
		return nil, err
	}
	return c.State(), nil
}

// Update runs a function on the newest state, alone, and unless it fails makes its
// changes durable. It returns only once all that the function saw is durable, so
// even a refusal or an edit without changes can be relied on. After an I/O error
// the edit may yet take effect.
func (c *Catalog) Update(edit func(*Edit) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return ErrClosed
	}
	if c.log == nil {
		if err := c.restart(); err != nil {
			return err
		}
	}
	e := Edit{State: c.head.clone()}
	refusal := edit(&e)
	if refusal == nil && len(e.changes) > 0 {
		data := record.Encode(nil, &e.changes, editFields)
		seq, err := c.log.Append(wal.Fsync, data)
		if err != nil {
			return c.fail(c.log, err)
		}
		c.head, c.headSeq, c.position.seq = e.State, seq, seq
		c.logged += int64(len(data))
	}
	if err := c.awaitHead(); err != nil {
		return err
	}
	return refusal
}

// awaitHead lets go of mu while it waits.
func (c *Catalog) awaitHead() error {
	log, head, seq := c.log, c.head, c.headSeq
	if seq == c.durableSeq {
		return nil
	}
	c.mu.Unlock()
	err := log.Wait(seq)
	c.mu.Lock()
	if err != nil {
		return c.fail(log, err)
	}
	if seq > c.durableSeq {
		c.durableSeq = seq
		c.durable.Store(head)
	}
	if log != c.log {
		return nil
	}
	// Waiting for as many bytes as the last checkpoint had keeps their cost
	// proportional to that of the edits.
	if c.logged >= max(c.logSize, c.checkpointSize.Load()) && c.checkpointing.TryLock() {
		c.rotate()
	} else if seq == c.position.seq {
		// Damage to a log's last record looks like a torn tail, so an empty record
		// follows to vouch for it. If that fails, so does the next edit.
		if seq, err := log.Append(wal.Async); err == nil {
			c.position.seq = seq
		}
	}
	return nil
}

func (c *Catalog) fail(log *wal.Log, err error) error {
	if log == c.log {
		_ = c.closeLog() // it reports err again
	}
	return fmt.Errorf("catalog %s: %w", c.dir, err)
}

func (c *Catalog) closeLog() error {
	log := c.log
	c.log = nil
	return log.Close()
}

// restart begins a generation that needs nothing from the log before it, whose
// tail may not be durable.
func (c *Catalog) restart() error {
	c.checkpointing.Lock()
	defer c.checkpointing.Unlock()
	next := position{c.position.generation + 1, c.position.seq}
	err := c.checkpoint(c.head, next)
	if err == nil {
		err = c.startLog(next)
	}
	if err != nil {
		return fmt.Errorf("catalog %s: %w", c.dir, err)
	}
	c.headSeq, c.durableSeq = next.seq, next.seq
	c.durable.Store(c.head)
	c.rebase(next.generation)
	return nil
}

// rotate begins a generation whose checkpoint is written while edits go on. It
// takes over the caller's hold of checkpointing.
func (c *Catalog) rotate() {
	next, state := position{c.position.generation + 1, c.position.seq}, c.head
	err := c.closeLog()
	if err == nil {
		err = c.startLog(next)
	}
	go func() {
		defer c.checkpointing.Unlock()
		if err == nil {
			err = c.checkpoint(state, next)
		}
		if err != nil {
			c.logger.Error("could not write a checkpoint of the catalog", "folder", c.dir, "error", err)
			return
		}
		c.rebase(next.generation)
	}()
}

func (c *Catalog) checkpoint(state *State, at position) error {
	size, err := c.writeCheckpoint(state, at)
	c.checkpointSize.Store(size)
	return err
}

func (c *Catalog) startLog(at position) error {
	// The generation is used up even on failure, because CURRENT may name it.
	c.position = at
	log, err := wal.Create(c.fs, c.logPath(at.generation), wal.Options{FirstSeq: at.seq + 1})
	if err != nil {
		return err
	}
	if err := c.writeCurrent(at); err != nil {
		return errors.Join(err, log.Close())
	}
	c.log, c.logged = log, 0
	return nil
}

// rebase keeps the previous checkpoint and the logs since, to fall back on.
func (c *Catalog) rebase(newest uint64) {
	if err := c.remove(func(generation uint64) bool { return generation < c.base }); err != nil {
		c.logger.Warn("could not remove old files of the catalog", "folder", c.dir, "error", err)
	}
	c.base = newest
}

// Close ends editing. States stay readable.
func (c *Catalog) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.checkpointing.Lock()
	defer c.checkpointing.Unlock()
	c.closed = true
	if c.log == nil {
		return nil
	}
	if err := c.closeLog(); err != nil {
		return err
	}
	// With its length on record, a log that is cut short cannot pass for a torn one.
	return c.writeCurrent(c.position)
}
