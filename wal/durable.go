package wal

import (
	"errors"

	"github.com/minkedb/minke/internal/storage"
)

// Clone returns a Reader that goes on from the same place by itself.
func (r *Reader) Clone() *Reader {
	clone := *r
	clone.buffer = nil
	return &clone
}

// ReadDurable is ReadOn without the last batch, and so visits nothing that a fence can
// cut off: a writer begins a batch only once the one before it is done with.
func (r *Reader) ReadDurable(visit func(seq uint64, record []byte) error) error {
	ahead := r.Clone()
	var held []byte
	return ahead.ReadOn(func(seq uint64, record []byte) error {
		if ahead.number != r.number || ahead.offset != r.offset {
			for rest := held; len(rest) > 0; {
				seq, record, after, _ := nextRecord(rest)
				if err := visit(seq, record); err != nil {
					return err
				}
				r.lastSeq, rest = seq, after
			}
			r.number, r.offset, held = ahead.number, ahead.offset, held[:0]
		}
		held = appendRecord(held, seq, [][]byte{record})
		return nil
	})
}

// Force makes all that can be read of a fenced log durable, for a caller that will build
// on it: the writer may have died between a write and its sync. A replica is asked for
// both at once, so there nothing is left to do.
func (r *Reader) Force() error {
	if storage.IsDistributed(r.fs) {
		return nil
	}
	numbers, err := list(r.fs, r.dir)
	for _, number := range numbers {
		file, err := r.fs.Open(r.path(number))
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return err
}
