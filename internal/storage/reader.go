package storage

import (
	"io"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A BulkReader reads much of a file once, for one goroutine. It goes past the page
// cache, which costs a fraction of the CPU and evicts nothing that requests need.
type BulkReader struct {
	file vfs.File
	// buffer is nil on a Distributed file system, whose reads need no alignment.
	buffer []byte
}

// OpenBulk opens a file. If it is still being written, its size covers all that has been committed.
func OpenBulk(fs vfs.FS, path string) (*BulkReader, error) {
	if d, ok := distributed(fs); ok {
		file, err := d.OpenBulk(path)
		if err != nil {
			return nil, err
		}
		return &BulkReader{file: file}, nil
	}
	file, err := fs.Open(path)
	if err != nil {
		return nil, err
	}
	setDirect(file, true)
	return &BulkReader{file, *buffers.Get().(*[]byte)}, nil
}

// ReadAt implements io.ReaderAt.
func (r *BulkReader) ReadAt(data []byte, offset int64) (done int, err error) {
	if r.buffer == nil {
		return r.file.ReadAt(data, offset)
	}
	for done < len(data) {
		skip := int(offset % pageSize)
		pages := r.buffer[:min(bufferSize, (skip+len(data)-done+pageSize-1)&-pageSize)]
		// At the end of the file the read comes short, which matters only if more was wanted.
		n, err := r.file.ReadAt(pages, offset-int64(skip))
		copied := copy(data[done:], pages[min(skip, n):n])
		if done, offset = done+copied, offset+int64(copied); n < len(pages) && done < len(data) {
			if err == nil {
				err = io.EOF
			}
			return done, err
		}
	}
	return done, nil
}

// Stat describes the file.
func (r *BulkReader) Stat() (vfs.FileInfo, error) { return r.file.Stat() }

// Close lets go of the file.
func (r *BulkReader) Close() error {
	if r.buffer != nil {
		buffers.Put(new(r.buffer))
		r.buffer = nil // or a second Close would give it to two owners
	}
	return r.file.Close()
}
