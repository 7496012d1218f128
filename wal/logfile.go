package wal

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/minkedb/minke/internal/storage"
)

const (
	readAhead = 1 << 20
	// A file that was cut off while it was being made is shorter than this.
	maxBlank = 64 << 10
)

// These tell the Reader's own findings from the errors of its visitor.
type (
	damageError  struct{ error }
	trimmedError struct{ error }
)

func (e damageError) Unwrap() error  { return e.error }
func (e trimmedError) Unwrap() error { return e.error }

// A fileStart is what the first bytes of a file say.
type fileStart struct {
	fileHeader
	// valid says that it has a header, used that a batch follows, and blank that only zeros do.
	valid, used, blank bool
}

// A logFile is a file being read, up to the size that it had when it was opened.
type logFile struct {
	*storage.BulkReader
	fileStart
	path string
	size int64
	// window holds the bytes from windowAt on.
	window   []byte
	windowAt int64
}

func openFile(fs vfs.FS, path string) (*logFile, error) {
	in, err := storage.OpenBulk(fs, path)
	if isNotExist(err) {
		return nil, trimmedError{err}
	} else if err != nil {
		return nil, err
	}
	f := &logFile{BulkReader: in, path: path}
	if err := f.readStart(); err != nil {
		return nil, errors.Join(err, in.Close())
	}
	return f, nil
}

func (f *logFile) readStart() error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	f.size = info.Size()
	length := int64(fileHeaderSize + batchHeaderSize)
	if f.size < maxBlank {
		length = f.size
	}
	start := make([]byte, length)
	if err := f.read(start, 0); err != nil {
		return err
	}
	f.window = start
	f.fileHeader, f.valid = decodeFileHeader(start)
	rest := start[min(len(start), fileHeaderSize):]
	f.blank = f.size < maxBlank && len(bytes.Trim(rest, "\x00")) == 0
	if f.valid && len(rest) >= batchHeaderSize {
		_, f.used = decodeBatchHeader(rest, f.salt)
	}
	return nil
}

func (f *logFile) read(data []byte, offset int64) error {
	_, err := io.ReadFull(io.NewSectionReader(f, offset, int64(len(data))), data)
	switch {
	case err == io.EOF || err == io.ErrUnexpectedEOF:
		return f.damaged(offset, "the file has shrunk while it was read") // as a fence may make it
	case isNotExist(err):
		return trimmedError{err}
	}
	return err
}

// bytesAt returns bytes that lie within the file. They last until the next call.
func (f *logFile) bytesAt(offset, length int64, buffer *[]byte) ([]byte, error) {
	if offset+length > f.windowAt+int64(len(f.window)) {
		kept := f.window[min(offset-f.windowAt, int64(len(f.window))):]
		size := int(min(max(length, readAhead), f.size-offset))
		*buffer = slices.Grow(append((*buffer)[:0], kept...), size-len(kept))[:size]
		if err := f.read((*buffer)[len(kept):], offset+int64(len(kept))); err != nil {
			return nil, err
		}
		f.window, f.windowAt = *buffer, offset
	}
	return f.window[offset-f.windowAt:][:length], nil
}

// batchAt returns a batch's records, if it is whole. Offsets must not go back.
func (f *logFile) batchAt(offset int64, buffer *[]byte) (batch []byte, good bool, err error) {
	room := f.size - offset - batchHeaderSize
	if room < 0 {
		return nil, false, nil
	}
	raw, err := f.bytesAt(offset, batchHeaderSize, buffer)
	if err != nil {
		return nil, false, err
	}
	header, ok := decodeBatchHeader(raw, f.salt)
	if !ok || header.size > room {
		return nil, false, nil
	}
	batch, err = f.bytesAt(offset+batchHeaderSize, header.size, buffer)
	return batch, err == nil && crc32.Checksum(batch, castagnoli) == header.checksum, err
}

// checkTail looks beyond a bad batch for one that says that the bad one was durable.
func (f *logFile) checkTail(bad int64) error {
	window := make([]byte, min(readAhead+batchHeaderSize, max(f.size-bad, 0)))
	for at := bad; at+batchHeaderSize <= f.size; at += readAhead {
		data := window[:min(int64(len(window)), f.size-at)]
		if err := f.read(data, at); err != nil {
			return err
		}
		for ; len(data) >= batchHeaderSize; data = data[1:] {
			if header, ok := decodeBatchHeader(data, f.salt); ok && header.synced > bad {
				return f.damaged(bad, fmt.Sprintf("%d bytes were durable", header.synced))
			}
		}
	}
	return nil
}

func (f *logFile) damaged(offset int64, why string) error {
	return damageError{fmt.Errorf("log %s: %w at offset %d: %s; restore the file from a backup", f.path, ErrDamaged, offset, why)}
}
