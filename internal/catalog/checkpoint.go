package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/minkedb/minke/internal/record"
	"github.com/minkedb/minke/internal/storage"
)

// A checkpoint's keys count from 0. The first value is its position, the last is
// empty, and each one between is laid out as a log record.

// writeCheckpoint returns how many bytes of records it holds.
func (f folder) writeCheckpoint(state *State, at position) (int64, error) {
	path := f.checkpointPath(at.generation)
	temporary := path + ".tmp"
	file, err := f.fs.Create(temporary, vfs.WriteCategoryUnspecified)
	if err != nil {
		return 0, err
	}
	w := sstable.NewWriter(objstorageprovider.NewFileWritable(file), sstable.WriterOptions{
		TableFormat: sstable.TableFormatPebblev6, // the first whose footer has a checksum
		Compression: sstable.SnappyCompression,
		BlockSize:   32 << 10,
	})
	var size int64
	var count uint64
	var key, data []byte
	add := func(value []byte) {
		if err == nil {
			key = be.AppendUint64(key[:0], count)
			count, size, err = count+1, size+int64(len(value)), w.Set(key, value)
		}
	}
	add(at.encode())
	edit := make([]change, 1)
	for edit[0] = range state.contents {
		data = record.Encode(data[:0], &edit, editFields)
		add(data)
	}
	add(nil)
	if err = errors.Join(err, w.Close()); err == nil {
		err = f.fs.Rename(temporary, path)
	}
	if err != nil {
		_ = f.fs.Remove(temporary) // to give a full disk its space back; otherwise it goes with its generation
		return 0, err
	}
	return size, storage.SyncDir(f.fs, f.dir)
}

func (f folder) readCheckpoint(generation uint64) (state *State, at position, err error) {
	loader := newLoader()
	path := f.checkpointPath(generation)
	var count uint64
	ended := false
	err = scanTable(f.fs, path, func(key, value []byte) (err error) {
		if len(key) != 8 || be.Uint64(key) != count {
			return fmt.Errorf("%w: entry %d is missing", ErrDamaged, count)
		}
		count, ended = count+1, len(value) == 0
		if count > 1 {
			loader.add(value)
			return nil
		}
		at, err = decodePosition(value)
		return err
	})
	state, failure := loader.finish()
	if err = cmp.Or(err, failure); err == nil && (!ended || at.generation != generation) {
		err = fmt.Errorf("%w: it is not the whole of generation %d", ErrDamaged, generation)
	}
	if err != nil {
		return nil, at, fmt.Errorf("checkpoint %s: %w", path, err)
	}
	return state, at, nil
}

func scanTable(fs vfs.FS, path string, visit func(key, value []byte) error) (err error) {
	file, err := fs.Open(path)
	if err != nil {
		return err
	}
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	reader, err := sstable.NewReader(context.Background(), readable, sstable.ReaderOptions{})
	if err != nil {
		return errors.Join(err, readable.Close())
	}
	defer func() { err = errors.Join(err, reader.Close()) }()
	entries, err := reader.NewIter(sstable.NoTransforms, nil, nil, sstable.AssertNoBlobHandles)
	if err != nil {
		return err
	}
	for entry := entries.First(); entry != nil && err == nil; entry = entries.Next() {
		var value []byte
		if value, _, err = entry.Value(nil); err == nil {
			err = visit(entry.K.UserKey, value)
		}
	}
	return errors.Join(err, entries.Close())
}
