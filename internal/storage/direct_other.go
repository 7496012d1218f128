//go:build !linux

package storage

import "github.com/cockroachdb/pebble/v2/vfs"

// setDirect leaves writes in the page cache: only Linux has O_DIRECT.
func setDirect(vfs.File, bool) {}
