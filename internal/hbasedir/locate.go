package hbasedir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// trees are where below the root a file may lie, in the order in which HBase moves it.
var trees = [...]string{"", mobDir, temporaryDir, archiveDir}

// A movingFile follows a file that a running HBase moves to its archive.
type movingFile struct {
	vfs.File
	folder Folder
	place  place
	path   string
}

func (f Folder) locate(p place) (*movingFile, error) {
	for _, tree := range trees {
		path := f.path(p.below(tree))
		if file, err := f.FS.Open(path); !errors.Is(err, fs.ErrNotExist) {
			return &movingFile{file, f, p, path}, err
		}
	}
	return nil, fmt.Errorf("%s is neither in %s nor in its %s or %s: %w", p.below(""), f.Root, archiveDir, mobDir, fs.ErrNotExist)
}

func (m *movingFile) ReadAt(data []byte, offset int64) (int, error) {
	n, err := m.File.ReadAt(data, offset)
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	moved, missing := m.folder.locate(m.place)
	if missing != nil {
		return n, errors.Join(err, missing)
	}
	_ = m.Close() // it was only read
	*m = *moved
	return m.File.ReadAt(data, offset)
}

func (f Folder) openInput(ctx context.Context, p place) (*input, error) {
	file, err := f.locate(p)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return openInput(ctx, file, info.Size(), file.path)
}
