package storage

import (
	"errors"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"
)

// isForeign reports an error from syncing a folder that we may not read or that is
// mounted read-only, and so cannot have made.
func isForeign(err error) bool {
	return errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM) || errors.Is(err, unix.EROFS) || errors.Is(err, unix.EINVAL)
}

// isHeld reports a refusal of a lock that another holds. Pebble has only words for one
// that this process does.
func isHeld(refusal error) bool {
	return errors.Is(refusal, unix.EAGAIN) || refusal.Error() == "lock held by current process"
}

// lockHolder returns the other process whose lock caused a refusal, or 0.
func lockHolder(fs vfs.FS, path string, refusal error) int {
	// Closing a file gives up this process's own lock on it, so open it only when
	// the kernel has said that the lock is another's.
	if !errors.Is(refusal, unix.EAGAIN) {
		return 0
	}
	f, err := fs.Open(path)
	if err != nil {
		return 0
	}
	defer func() { _ = f.Close() }()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if unix.FcntlFlock(f.Fd(), unix.F_GETLK, &lock) != nil {
		return 0
	}
	return int(lock.Pid)
}
