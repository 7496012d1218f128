package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	iofs "io/fs"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// LockFile is the name of the file that carries a local folder's lock.
	LockFile = "LOCK"
	// SealedSuffix ends the name of a folder that Seal has renamed.
	SealedSuffix = "-sealed"

	lockPoll = 10 * time.Millisecond
	// Another process that waits for the same folder holds its lock for an instant,
	// so the first few refusals are not worth a report.
	quietPolls     = 5
	pollsPerReport = 500
)

// fencing keeps this process's own fences from finding each other in a lock.
var fencing sync.Mutex

// A heldError says that a folder's lock is another's.
type heldError struct{ error }

// Lock makes the caller a local folder's only writer, until it closes the result or
// dies. On a Distributed file system it does nothing.
func Lock(fs vfs.FS, dir string) (io.Closer, error) {
	path := fs.PathJoin(dir, LockFile)
	lock, err := fs.Lock(path)
	if err == nil {
		return lock, nil
	}
	if pid := lockHolder(fs, path, err); pid != 0 {
		return nil, heldError{fmt.Errorf("folder %s is in use by process %d", dir, pid)}
	}
	if isHeld(err) {
		return nil, heldError{fmt.Errorf("folder %s is in use: %w", dir, err)}
	}
	return nil, fmt.Errorf("folder %s cannot be locked: %w", dir, err)
}

// Seal stops a dead server from making new files in its log's folder, and returns
// where that now lies. It may be repeated, also by several processes at once. A local
// folder stays as it is, since its fence waits for the writer's death.
func Seal(fs vfs.FS, dir string) (now string, err error) {
	if !IsDistributed(fs) {
		return dir, nil
	}
	now = dir + SealedSuffix
	if err = fs.Rename(dir, now); errors.Is(err, iofs.ErrNotExist) {
		_, err = fs.Stat(now)
	}
	if err != nil {
		return "", err
	}
	return now, nil
}

// Fence is AwaitFence, except that it fails at once if a local folder's writer lives.
func Fence(fs vfs.FS, dir string) error {
	if d, ok := distributed(fs); ok {
		return d.CloseFiles(context.Background(), dir, func(error) {})
	}
	fencing.Lock()
	defer fencing.Unlock()
	lock, err := Lock(fs, dir)
	if err != nil {
		return err
	}
	return lock.Close()
}

// AwaitFence returns nil once the former writer of a sealed or otherwise renamed
// folder can acknowledge nothing more. On a local folder that needs it to be dead.
// Meanwhile it calls waiting, unless nil, with the reason: soon, then every few seconds.
// Any number of callers may wait for one folder.
func AwaitFence(ctx context.Context, fs vfs.FS, dir string, waiting func(reason error)) error {
	if waiting == nil {
		waiting = func(error) {}
	}
	if d, ok := distributed(fs); ok {
		return d.CloseFiles(ctx, dir, waiting)
	}
	for polls := 0; ; polls++ {
		err := Fence(fs, dir)
		if !errors.As(err, new(heldError)) {
			return err
		}
		if polls%pollsPerReport == quietPolls {
			waiting(err)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", err, context.Cause(ctx))
		case <-time.After(lockPoll):
		}
	}
}
