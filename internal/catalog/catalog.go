// Package catalog keeps the master's state: in memory for readers, and on disk as
// a checkpoint and a log of the edits since.
//
// Invariants:
//   - An edit takes effect in full or not at all, and readers see it only once it
//     is durable.
//   - Load yields every edit that was acknowledged, or fails. It never settles for
//     an older state, which would have the master delete live files.
//   - A successor has every edit that a master acknowledged, whenever that was. Once
//     it has renamed the folder, the former master can change nothing else there.
//   - What this binary does not understand is refused, never skipped.
//
// docs/formats/catalog.md describes the files.
package catalog

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/minkedb/minke/internal/record"
	"github.com/minkedb/minke/wal"
)

const (
	defaultLogSize = 1 << 20
	// A log grows to this part of the last checkpoint. That keeps the cost of checkpoints
	// proportional to that of the edits, and a replay about as quick as reading a checkpoint.
	logShare = 4
)

var (
	// ErrNewer refuses a catalog that this binary would misread.
	ErrNewer = record.ErrNewer
	// ErrDamaged refuses a catalog that cannot be read in full.
	ErrDamaged = record.ErrDamaged
	// ErrMissing says that a folder holds no catalog and no edits of a lost one.
	ErrMissing = errors.New("there is no catalog")
	// ErrClosed refuses an edit after Close.
	ErrClosed = errors.New("the catalog is closed")
	// ErrDeposed ends editing for good. An edit that fails with it may yet take effect.
	ErrDeposed = errors.New("its folder is gone: another master has taken it over")
)

// Options say where a catalog lies.
type Options struct {
	FS vfs.FS
	// Root is the folder above the catalog's own.
	Root string
	// LogSize is the least number of logged bytes between two checkpoints; 0 means 1 MiB.
	LogSize int64
	Logger  *slog.Logger
}

// A Catalog is safe for concurrent use. Edits that run at the same time share a sync.
type Catalog struct {
	folder
	term    uint64
	logger  *slog.Logger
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
	// rootLock is nil unless TakeOver took it.
	rootLock io.Closer

	// checkpointing is held while one is written, and guards base.
	checkpointing sync.Mutex
	// base is the generation of the newest sound checkpoint.
	base           uint64
	checkpointSize atomic.Int64
}

func newCatalog(o Options) *Catalog {
	c := &Catalog{logger: cmp.Or(o.Logger, slog.Default()), logSize: cmp.Or(o.LogSize, defaultLogSize)}
	c.fs = o.FS
	c.passOver = func(err error) { c.logger.Warn("trying the catalog's previous checkpoint", "error", err) }
	return c
}

// Term returns the number in the name of the catalog's folder. No later master has a lower
// one, and only `minke start` has the same.
func (c *Catalog) Term() uint64 { return c.term }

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
	logged, err := c.update(edit)
	if logged || errors.Is(err, ErrClosed) {
		return err
	}
	// The log has not shown that the state was still the newest. A deposed master would
	// refuse its successor's epochs, and take its files for leftovers.
	return c.unlessDeposed(err)
}

func (c *Catalog) update(edit func(*Edit) error) (logged bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return false, ErrClosed
	}
	if c.log == nil {
		if err := c.restart(); err != nil {
			return false, err
		}
	}
	e := Edit{State: c.head.clone()}
	refusal := edit(&e)
	if logged = refusal == nil && len(e.changes) > 0; logged {
		data := record.Encode(nil, &e.changes, editFields)
		seq, err := c.log.Append(wal.Fsync, data)
		if err != nil {
			return false, c.fail(c.log, err)
		}
		c.head, c.headSeq, c.position.seq = e.State, seq, seq
		c.logged += int64(len(data))
	}
	if err := c.awaitHead(); err != nil {
		return false, err
	}
	return logged, refusal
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
	if c.logged >= max(c.logSize, c.checkpointSize.Load()/logShare) && c.checkpointing.TryLock() {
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
	return c.named(err)
}

func (c *Catalog) closeLog() error {
	log := c.log
	c.log = nil
	return log.Close()
}

// Close ends editing. States stay readable.
func (c *Catalog) Close() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.checkpointing.Lock()
	defer c.checkpointing.Unlock()
	if !c.closed && c.rootLock != nil {
		defer func() { err = errors.Join(err, c.rootLock.Close()) }()
	}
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
