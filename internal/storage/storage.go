// Package storage makes changes to files and folders durable, on any vfs.FS.
//
// Invariants:
//   - When a function here returns nil, what it made survives a power cut, its
//     entry in its folder included.
//   - A folder has one writer, which holds its lock for as long as it may write.
package storage

import (
	"errors"
	"fmt"
	"io"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// LockFile is the name of the file that carries a folder's lock.
const LockFile = "LOCK"

const folderMode = 0o750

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

// ReadFile returns the whole of a file.
func ReadFile(fs vfs.FS, path string) ([]byte, error) {
	f, err := fs.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(f)
	return data, errors.Join(err, f.Close())
}

// Lock makes the caller the folder's only writer, until it closes the result or dies.
func Lock(fs vfs.FS, dir string) (io.Closer, error) {
	path := fs.PathJoin(dir, LockFile)
	lock, err := fs.Lock(path)
	if err != nil {
		if pid := lockHolder(fs, path, err); pid != 0 {
			return nil, fmt.Errorf("folder %s is in use by process %d", dir, pid)
		}
		return nil, fmt.Errorf("folder %s is in use or cannot be locked: %w", dir, err)
	}
	return lock, nil
}

// Fence returns nil once the folder's former writer can acknowledge nothing more.
// On a local folder that needs it to be dead.
func Fence(fs vfs.FS, dir string) error {
	lock, err := Lock(fs, dir)
	if err != nil {
		return err
	}
	return lock.Close()
}
