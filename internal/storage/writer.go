package storage

import (
	"errors"
	"sync"
	"unsafe"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	pageSize = 4096
	// The log's sync may have to wait for one such write of a flush or compaction.
	bufferSize = 256 << 10
	// The log's own writes hold up no other, and each one costs two switches of threads.
	logBufferSize = 1 << 20
	// A log is filled with zeros ahead of writes smaller than this. Syncing pages
	// that exist needs no change to the file system's journal, which halves its time.
	smallWrite = 64 << 10
)

var (
	buffers    = sync.Pool{New: func() any { return newBuffer(bufferSize) }}
	logBuffers = sync.Pool{New: func() any { return newBuffer(logBufferSize) }}
	zeros      = sync.OnceValue(func() []byte { return *newBuffer(bufferSize) })
)

// newBuffer returns memory aligned as direct writes need it.
func newBuffer(size int) *[]byte {
	raw := make([]byte, size+pageSize)
	skip := -uintptr(unsafe.Pointer(&raw[0])) % pageSize
	return new(raw[skip:][:size])
}

// A Writer writes a new file from front to back, for one goroutine. It writes whole
// pages past the page cache, which costs a fraction of the CPU and leaves the cache
// to data that is read. After an error only Close is legal.
//
// A data file is Write... Finish. A log is (Write... Commit)... Close, and on a local
// disk may end in zeros.
type Writer struct {
	// stream does all the work on a Distributed file system, and base counts its bytes.
	stream Stream

	fs     vfs.FS
	path   string
	file   vfs.File
	buffer []byte
	pool   *sync.Pool
	// align is the unit of writing: a page, or 1 through the page cache.
	align int
	// buffer[:filled] belongs at offset base.
	base   int64
	filled int
	// flushed is the Size at the last Commit, and extent how far the file has been written.
	flushed, extent int64
}

// Create makes a file in a folder that exists.
func Create(fs vfs.FS, path string) (*Writer, error) { return CreateReplicated(fs, path, 0) }

// CreateReplicated is Create with a number of replicas, or 0 for the default. A local
// file has one.
func CreateReplicated(fs vfs.FS, path string, replicas int) (*Writer, error) {
	if d, ok := distributed(fs); ok {
		return streamWriter(d.CreateData(path, replicas))
	}
	return createLocal(fs, path, &buffers)
}

// CreateLog is Create for a file that is committed often. If that is seldom by force,
// a local one's writes stop at the page cache.
func CreateLog(fs vfs.FS, path string, seldomForced bool) (*Writer, error) {
	if d, ok := distributed(fs); ok {
		return streamWriter(d.CreateLog(path))
	}
	w, err := createLocal(fs, path, &logBuffers)
	if err == nil && seldomForced {
		w.useCache()
	}
	return w, err
}

func streamWriter(stream Stream, err error) (*Writer, error) {
	if err != nil {
		return nil, err
	}
	return &Writer{stream: stream}, nil
}

func createLocal(fs vfs.FS, path string, pool *sync.Pool) (*Writer, error) {
	file, err := fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	setDirect(file, true)
	return &Writer{fs: fs, path: path, file: file, buffer: *pool.Get().(*[]byte), pool: pool, align: pageSize}, nil
}

func (w *Writer) useCache() {
	setDirect(w.file, false)
	w.align = 1
}

// Size returns the number of bytes given to Write.
func (w *Writer) Size() int64 { return w.base + int64(w.filled) }

func (w *Writer) Write(data []byte) (int, error) {
	if w.stream != nil {
		n, err := w.stream.Write(data)
		w.base += int64(n)
		return n, err
	}
	for rest := data; len(rest) > 0; {
		n := copy(w.buffer[w.filled:], rest)
		w.filled, rest = w.filled+n, rest[n:]
		if w.filled == len(w.buffer) {
			if err := w.drain(); err != nil {
				return 0, err
			}
		}
	}
	return len(data), nil
}

// drain writes the buffer, padded with zeros, and keeps its last partial page to
// write again when there is more.
func (w *Writer) drain() error {
	whole, padded := w.filled&-w.align, (w.filled+w.align-1)&-w.align
	clear(w.buffer[w.filled:padded])
	if _, err := w.file.WriteAt(w.buffer[:padded], w.base); err != nil {
		return err
	}
	w.extent = max(w.extent, w.base+int64(padded))
	w.filled = copy(w.buffer, w.buffer[whole:w.filled])
	w.base += int64(whole)
	return nil
}

// Commit makes all that was written survive this process: it hands it to the operating
// system, or to every replica. With force it is on disk, but not the file's entry in
// its folder.
func (w *Writer) Commit(force bool) error {
	if w.stream != nil {
		return w.stream.Commit(force)
	}
	if err := w.flush(); err != nil || !force {
		return err
	}
	return w.file.SyncData()
}

// Degraded reports that the file lacks a replica which a new file may get.
func (w *Writer) Degraded() bool { return w.stream != nil && w.stream.Degraded() }

func (w *Writer) flush() error {
	grows, small := w.Size() > w.extent, w.Size()-w.flushed < smallWrite
	w.flushed = w.Size()
	if err := w.drain(); err != nil {
		return err
	}
	if grows && small && w.align == pageSize {
		n, err := w.file.WriteAt(zeros()[:min(w.extent, bufferSize)], w.extent)
		w.extent += int64(n)
		return err
	}
	return nil
}

// Finish makes the file durable at its exact size, and closes it.
func (w *Writer) Finish() error {
	if w.stream != nil {
		return w.stream.Finish()
	}
	w.useCache()
	err := w.drain()
	if err == nil {
		err = w.file.Sync()
	}
	if err = errors.Join(err, w.Close()); err != nil {
		return err
	}
	return SyncDir(w.fs, w.fs.PathDir(w.path))
}

// Close lets go of the file, without writing anything more. It may be repeated.
func (w *Writer) Close() error {
	if w.stream != nil {
		return w.stream.Close()
	}
	if w.buffer == nil {
		return nil
	}
	w.pool.Put(new(w.buffer))
	w.buffer = nil
	return w.file.Close()
}
