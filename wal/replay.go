package wal

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// ErrDamaged reports that part of a log which had been made durable cannot be read.
var ErrDamaged = errors.New("damaged")

func isNotExist(err error) bool { return errors.Is(err, fs.ErrNotExist) }

func list(fs vfs.FS, dir string) ([]uint64, error) {
	names, err := fs.List(dir)
	var numbers []uint64
	for _, name := range names {
		if number, ok := parseFileName(name); ok {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// Replay calls visit with each record in a fenced log. The bytes last for that call.
// A tail that was never made durable may be torn and is passed over. Any other loss
// is ErrDamaged, with the file and offset.
func Replay(fs vfs.FS, dir string, visit func(seq uint64, record []byte) error) error {
	return NewReader(fs, dir).Finish(visit)
}

// A Reader follows a log that may still be written, for one goroutine: any number of
// ReadOn and MoveTo, then Finish. Together they visit each record once, in order, except
// those that the writer trims first. After an error a call may be repeated, and goes
// on with the first record that visit has not taken.
//
// ReadOn may visit a record that is not acknowledged yet, and that the fence then cuts
// off. A later Reader does not see that one.
type Reader struct {
	fs      vfs.FS
	dir     string
	lastSeq uint64
	// number is the file in hand, and offset how much of it was good. While that is 0,
	// no batch of it has been seen, and the writer may yet start it afresh.
	number uint64
	offset int64
	buffer []byte
}

// NewReader returns a Reader at the start of a log.
func NewReader(fs vfs.FS, dir string) *Reader { return &Reader{fs: fs, dir: dir} }

// MoveTo says that the log's folder has been renamed.
func (r *Reader) MoveTo(dir string) { r.dir = dir }

// ReadOn visits what can be read so far, which includes all that was acknowledged
// before the call. It stops without an error at what is incomplete or damaged. If the
// folder is gone, the error is fs.ErrNotExist.
func (r *Reader) ReadOn(visit func(seq uint64, record []byte) error) error {
	for tried := []uint64(nil); ; {
		numbers, err := r.remaining()
		if err != nil {
			return err
		}
		err = r.readFiles(numbers, false, visit)
		if errors.As(err, new(trimmedError)) && !slices.Equal(numbers, tried) {
			tried = numbers
			continue
		} else if errors.As(err, new(damageError)) {
			return nil
		}
		return err
	}
}

// Finish visits the rest of a fenced log, with the checks of Replay.
func (r *Reader) Finish(visit func(seq uint64, record []byte) error) error {
	numbers, err := r.remaining()
	if err != nil {
		return err
	}
	return r.readFiles(numbers, true, visit)
}

// remaining lists the file in hand, unless it has been trimmed, and those after it.
func (r *Reader) remaining() ([]uint64, error) {
	numbers, err := list(r.fs, r.dir)
	if err != nil {
		return nil, err
	}
	at, found := slices.BinarySearch(numbers, r.number)
	// Trimming takes the oldest first, and never the newest.
	if !found && r.offset > 0 && (at > 0 || len(numbers) == 0) {
		return nil, r.missing(r.number)
	}
	return numbers[at:], nil
}

func (r *Reader) path(number uint64) string { return r.fs.PathJoin(r.dir, fileName(number)) }

func (r *Reader) missing(number uint64) error {
	return damageError{fmt.Errorf("log %s: %w: the file is missing; restore it from a backup", r.path(number), ErrDamaged)}
}

// readFiles opens each file's successor before it reads the file, so that what the
// successor says of it is not newer than what is read.
func (r *Reader) readFiles(numbers []uint64, fenced bool, visit func(uint64, []byte) error) error {
	for i, number := range numbers {
		if number != r.number {
			r.number, r.offset = number, 0
		}
		var next fileStart
		later := numbers[i+1:]
		if len(later) > 0 && later[0] == number+1 {
			file, err := openFile(r.fs, r.path(later[0]))
			if err != nil {
				return err
			}
			next = file.fileStart
			_ = file.Close() // it was only read
		}
		if err := r.readFile(next, len(later) == 0, fenced, visit); err != nil {
			return err
		}
		if len(later) > 0 && later[0] != number+1 {
			return r.missing(number + 1)
		}
		// A writer that fails to start a file stays with the one before.
		if !fenced && len(later) == 1 && !next.used {
			return nil
		}
	}
	return nil
}

func (r *Reader) readFile(next fileStart, isLast, fenced bool, visit func(uint64, []byte) error) error {
	file, err := openFile(r.fs, r.path(r.number))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	switch {
	case !file.valid && isLast && r.offset == 0 && file.blank:
		return nil // cut off while it was being made
	case !file.valid:
		return file.damaged(0, "the header is not a log's")
	case file.version > version:
		return fmt.Errorf("log %s has format version %d, and this Minke reads up to %d; run a newer release", file.path, file.version, version)
	}
	end := max(r.offset, fileHeaderSize)
	for {
		batch, good, err := file.batchAt(end, &r.buffer)
		if err != nil {
			return err
		} else if !good {
			break
		}
		if err := r.visitBatch(file, end, batch, visit); err != nil {
			return err
		}
		end += batchHeaderSize + int64(len(batch))
		r.offset = end
	}
	if end < next.previousSynced {
		return file.damaged(end, fmt.Sprintf("%d bytes were durable", next.previousSynced))
	}
	if !fenced && isLast {
		return nil
	}
	return file.checkTail(end)
}

func (r *Reader) visitBatch(file *logFile, offset int64, batch []byte, visit func(uint64, []byte) error) error {
	for len(batch) > 0 {
		seq, record, rest, ok := nextRecord(batch)
		if !ok {
			return file.damaged(offset, "the lengths of its records do not add up")
		}
		batch = rest
		// A batch whose sync failed is written again in the next file.
		if seq > r.lastSeq {
			if err := visit(seq, record); err != nil {
				return err
			}
			r.lastSeq = seq
		}
	}
	return nil
}
