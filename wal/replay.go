package wal

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/minkedb/minke/internal/storage"
)

// ErrDamaged reports that part of a log which had been made durable cannot be read.
var ErrDamaged = errors.New("damaged")

const readAhead = 64 << 10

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
	numbers, err := list(fs, dir)
	if err != nil {
		return err
	}
	r := replay{visit: visit}
	for i, number := range numbers {
		if i > 0 && number != numbers[i-1]+1 {
			return fmt.Errorf("log %s: %w: the file is missing; restore it from a backup",
				fs.PathJoin(dir, fileName(numbers[i-1]+1)), ErrDamaged)
		}
		path := fs.PathJoin(dir, fileName(number))
		file, err := storage.OpenBulk(fs, path)
		if err != nil {
			return err
		}
		if err := errors.Join(r.readFile(file, path, i == len(numbers)-1), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

type replay struct {
	visit   func(seq uint64, record []byte) error
	lastSeq uint64
	batch   []byte
	// path is the file read last, and offset how much of it was good.
	path   string
	offset int64
}

func (r *replay) damaged(why string) error {
	return fmt.Errorf("log %s: %w at offset %d: %s; restore the file from a backup", r.path, ErrDamaged, r.offset, why)
}

func (r *replay) readFile(file *storage.BulkReader, path string, isLast bool) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	in := bufio.NewReaderSize(io.NewSectionReader(file, 0, info.Size()), 4*readAhead)
	start, err := in.Peek(int(min(info.Size(), readAhead)))
	if err != nil {
		return err
	}
	header, ok := decodeFileHeader(start)
	if ok && r.path != "" && r.offset < header.previousSynced {
		return r.damaged(fmt.Sprintf("%d bytes were durable", header.previousSynced))
	}
	r.path, r.offset = path, 0
	switch {
	case !ok && isLast && len(bytes.Trim(start[min(len(start), fileHeaderSize):], "\x00")) == 0 && info.Size() < readAhead:
		return nil // cut off while it was being made
	case !ok:
		return r.damaged("the header is not a log's")
	case header.version > version:
		return fmt.Errorf("log %s has format version %d, and this Minke reads up to %d; run a newer release", path, header.version, version)
	}
	_, _ = in.Discard(fileHeaderSize) // peeked above
	for r.offset = fileHeaderSize; ; r.offset += batchHeaderSize + int64(len(r.batch)) {
		good, err := r.readBatch(in, header.salt, info.Size())
		if err != nil {
			return err
		}
		if !good {
			return r.checkTail(file, header.salt, info.Size())
		}
		if err := r.visitBatch(); err != nil {
			return err
		}
	}
}

func (r *replay) readBatch(in io.Reader, salt uint32, fileSize int64) (good bool, err error) {
	room := fileSize - r.offset - batchHeaderSize
	if room < 0 {
		return false, nil
	}
	var raw [batchHeaderSize]byte
	if _, err := io.ReadFull(in, raw[:]); err != nil {
		return false, err
	}
	header, ok := decodeBatchHeader(raw[:], salt)
	if !ok || header.size > room {
		return false, nil
	}
	r.batch = slices.Grow(r.batch[:0], int(header.size))[:header.size]
	if _, err := io.ReadFull(in, r.batch); err != nil {
		return false, err
	}
	return crc32.Checksum(r.batch, castagnoli) == header.checksum, nil
}

func (r *replay) visitBatch() error {
	for rest := r.batch; len(rest) > 0; {
		seq, record, after, ok := nextRecord(rest)
		if !ok {
			return r.damaged("the lengths of its records do not add up")
		}
		rest = after
		// A batch whose sync failed is written again in the next file.
		if seq > r.lastSeq {
			r.lastSeq = seq
			if err := r.visit(seq, record); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkTail looks beyond a bad batch for one that says that the bad one was durable.
func (r *replay) checkTail(file *storage.BulkReader, salt uint32, fileSize int64) error {
	window := make([]byte, readAhead+batchHeaderSize)
	for at := r.offset; at+batchHeaderSize <= fileSize; at += readAhead {
		data := window[:min(int64(len(window)), fileSize-at)]
		if _, err := io.ReadFull(io.NewSectionReader(file, at, int64(len(data))), data); err != nil {
			return err
		}
		for ; len(data) >= batchHeaderSize; data = data[1:] {
			if header, ok := decodeBatchHeader(data, salt); ok && header.synced > r.offset {
				return r.damaged(fmt.Sprintf("%d bytes were durable", header.synced))
			}
		}
	}
	return nil
}
