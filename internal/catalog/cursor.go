package catalog

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/minkedb/minke/internal/record"
	"github.com/minkedb/minke/wal"
)

// A cursor is a state with its place in a catalog's files, for one goroutine. It holds only
// edits that count for good, so it can go on from there whatever befalls their writer.
type cursor struct {
	state *State
	at    position
	// base is the generation of the checkpoint that it started from.
	base uint64
	// log reads generation at.generation.
	log *wal.Reader
}

func (c *cursor) clone() *cursor { return &cursor{c.state, c.at, c.base, c.log.Clone()} }

// inspect reads CURRENT, makes sure that the folder agrees with it, and returns it with
// the generations that have a checkpoint, oldest first.
func (f folder) inspect() (current position, checkpoints []uint64, err error) {
	if current, err = f.readCurrent(); err != nil {
		return current, nil, err
	}
	if checkpoints, err = f.survey(current); err != nil {
		return current, nil, err
	}
	if current.generation == 0 {
		return current, nil, ErrMissing
	}
	if err := CheckLog(f.fs, f.logPath(current.generation)); err != nil {
		return current, nil, fmt.Errorf("%w: %w; restore the folder from a backup", ErrDamaged, err)
	}
	return current, checkpoints, nil
}

// open returns a cursor at the newest of the checkpoints that it can read.
func (f folder) open(checkpoints []uint64) (*cursor, error) {
	failures := []error{fmt.Errorf("%w: no checkpoint can be read; restore the folder from a backup", ErrDamaged)}
	for _, base := range slices.Backward(checkpoints) {
		state, at, err := f.readCheckpoint(base)
		if err == nil {
			return &cursor{state, at, base, wal.NewReader(f.fs, f.logPath(base))}, nil
		} else if errors.Is(err, ErrNewer) {
			return nil, err
		}
		f.passOver(err)
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

// load returns a cursor at the end of a catalog whose writer has been fenced.
func (f folder) load(current position, checkpoints []uint64) (*cursor, error) {
	c, err := f.open(checkpoints)
	if err != nil {
		return nil, err
	}
	return c, c.advance(f, current, true)
}

// follow returns a cursor as near the end as is safe while the catalog may be written.
// That is c, unless c is nil or the logs no longer lead on from it. After an error it
// returns the cursor to try again with, or nil.
func (f folder) follow(c *cursor, current position) (*cursor, error) {
	var stranded error
	if c != nil {
		stranded = c.advance(f, current, false)
		if !errors.Is(stranded, ErrDamaged) && !errors.Is(stranded, wal.ErrDamaged) && !errors.Is(stranded, fs.ErrNotExist) {
			return c, stranded
		}
	}
	current, checkpoints, err := f.inspect()
	if err != nil {
		return c, err
	}
	if c != nil && (len(checkpoints) == 0 || slices.Max(checkpoints) <= c.base) {
		return c, stranded
	}
	fresh, err := f.open(checkpoints)
	if err != nil {
		return c, err
	}
	return fresh, fresh.advance(f, current, false)
}

// advance applies the edits up to the end of CURRENT's log. Unless that is fenced, it leaves
// out the last batch, which may not count. States that the cursor had before stay as they were.
func (c *cursor) advance(f folder, current position, fenced bool) error {
	if c.at.generation > current.generation {
		return fmt.Errorf("%w: %s has gone back from generation %d", ErrDamaged, currentFile, c.at.generation)
	}
	before := c.state
	apply := func(seq uint64, data []byte) error {
		if seq != c.at.seq+1 {
			return c.lost()
		}
		var changes []change
		if err := record.Decode(data, &changes, editFields); err != nil {
			return err
		}
		for _, ch := range changes {
			if c.state == before {
				c.state = before.clone()
			}
			c.state.apply(ch)
		}
		c.at.seq = seq
		return nil
	}
	c.log.MoveTo(f.logPath(c.at.generation))
	// CURRENT moves on from a log only once that is closed or fenced, or a checkpoint stands for it.
	for c.at.generation < current.generation {
		if err := c.log.Finish(apply); err != nil {
			return err
		}
		c.at.generation++
		c.log = wal.NewReader(f.fs, f.logPath(c.at.generation))
	}
	if !fenced {
		// Only once the log is closed does CURRENT name a record in it.
		if err := c.log.ReadDurable(apply); err != nil || c.at.seq >= current.seq {
			return err
		}
	}
	if err := c.log.Finish(apply); err != nil || c.at.seq >= current.seq {
		return err
	}
	return c.lost()
}

func (c *cursor) lost() error {
	return fmt.Errorf("%w: its log lacks record %d; restore the folder from a backup", ErrDamaged, c.at.seq+1)
}
