// Package storage makes changes to files and folders durable, on any vfs.FS.
//
// Invariants:
//   - When a function here returns nil, what it made survives a power cut, its
//     entry in its folder included.
//   - A folder has one writer. On a local disk it holds the folder's lock for as long
//     as it may write; on a Distributed file system it may write until it is fenced.
//   - Only MkdirAll makes parents, so renaming a folder stops new files in it.
package storage

import (
	"errors"
	"io"
	"os"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const folderMode = 0o750

// Mkdir makes one folder, if it is not there. Its parent must exist.
func Mkdir(fs vfs.FS, dir string) (err error) {
	if d, ok := distributed(fs); ok {
		return d.Mkdir(dir)
	}
	// vfs has only MkdirAll, which would bring back a parent that was renamed just now.
	if vfs.Root(fs) == vfs.Default {
		err = os.Mkdir(dir, folderMode)
	} else if _, err = fs.Stat(fs.PathDir(dir)); err == nil {
		err = fs.MkdirAll(dir, folderMode)
	}
	if err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return SyncDir(fs, fs.PathDir(dir))
}

// MkdirAll makes a folder and any that are missing above it.
func MkdirAll(fs vfs.FS, dir string) error {
	if err := fs.MkdirAll(dir, folderMode); err != nil {
		return err
	}
	// A folder that is there already may have been made by a call that has not
	// synced it yet, or never did, so every level is synced.
	for child, parent := dir, fs.PathDir(dir); parent != child; child, parent = parent, fs.PathDir(parent) {
		if err := SyncDir(fs, parent); isForeign(err) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

// SyncDir makes a folder's entries durable.
func SyncDir(fs vfs.FS, dir string) error {
	f, err := fs.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// WriteFile replaces a small file at one stroke.
func WriteFile(fs vfs.FS, path string, data []byte) error {
	temporary := path + ".tmp"
	w, err := Create(fs, temporary)
	if err != nil {
		return err
	}
	if _, err := w.Write(data); err != nil {
		return errors.Join(err, w.Close())
	}
	if err := w.Finish(); err != nil {
		return err
	}
	if err := fs.Rename(temporary, path); err != nil {
		return err
	}
	return SyncDir(fs, fs.PathDir(path))
}

// List returns a folder's names in order, and takes one that does not exist for empty.
func List(fs vfs.FS, dir string) ([]string, error) {
	names, err := fs.List(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	slices.Sort(names)
	return names, err
}

// ReadFile returns the whole of a file.
func ReadFile(fs vfs.FS, path string) ([]byte, error) {
	f, err := fs.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(f)
	return data, errors.Join(err, f.Close())
}
