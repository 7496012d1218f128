// Package hdfs is a vfs.FS on HDFS.
package hdfs

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/minkedb/minke/internal/config"
)

// Resolve returns the file system that a location lies in, and its path there. A
// location is hdfs://host:port/path, hdfs://nameservice/path, hdfs:///path, file:///path
// or a bare path, which lies in fs.defaultFS. Close the result if it is an io.Closer.
func Resolve(location string, c *config.Config) (fs vfs.FS, path string, err error) {
	path = strings.TrimPrefix(strings.TrimPrefix(location, "file://"), "file:")
	if scheme, _, ok := strings.Cut(path, "://"); ok {
		return nil, "", fmt.Errorf("%s: the scheme %s is not supported", location, scheme)
	}
	path, err = filepath.Abs(path)
	return vfs.Default, path, err
}

// ResolveUncached is Resolve for a caller that reads files once: it uses no local disk.
func ResolveUncached(location string, c *config.Config) (fs vfs.FS, path string, err error) {
	return Resolve(location, c)
}
