package storage

import (
	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"
)

// setDirect makes the file's writes bypass the page cache, or use it again. Where
// the file system cannot, the same writes go through the cache.
func setDirect(f vfs.File, direct bool) {
	flags := 0
	if direct {
		flags = unix.O_DIRECT
	}
	if fd := f.Fd(); fd != vfs.InvalidFd {
		_, _ = unix.FcntlInt(fd, unix.F_SETFL, flags)
	}
}
