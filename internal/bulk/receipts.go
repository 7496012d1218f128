package bulk

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/storage"
)

const (
	tokenPrefix = "bulk-"
	// The folder of a tool that never cleaned up is removed after this long.
	tokenLife = 7 * 24 * time.Hour
)

// Receipts record which files a run of HBase's tool has loaded. Its requests have no
// nonce, so without them a retry would load its files again, or find them gone. They
// are in the root folder, since the retry may reach another server.
type Receipts struct {
	fs vfs.FS
	// Dir exists once there is a receipt.
	Dir string
}

// NewToken names a run, and clears away those that were abandoned.
func NewToken(fsys vfs.FS, root string, now time.Time) string {
	dir := fsys.PathJoin(root, StagingDir)
	names, _ := fsys.List(dir) // what is missed now goes next time
	for _, name := range names {
		if made, ok := parseToken(name); ok && now.Sub(made) > tokenLife {
			_ = fsys.RemoveAll(fsys.PathJoin(dir, name))
		}
	}
	return fsys.PathJoin(dir, fmt.Sprintf("%s%d-%s", tokenPrefix, now.UnixMilli(), rand.Text()))
}

func parseToken(name string) (made time.Time, ok bool) {
	rest, ok := strings.CutPrefix(name, tokenPrefix)
	number, _, _ := strings.Cut(rest, "-")
	millis, err := strconv.ParseInt(number, 10, 64)
	return time.UnixMilli(millis), ok && err == nil
}

// ReceiptsOf returns those of a token. Of the client's word it takes only the last name.
func ReceiptsOf(fsys vfs.FS, root, token string) (*Receipts, error) {
	name := path.Base(token)
	if _, ok := parseToken(name); !ok {
		return nil, exception.DoNotRetry.New("%.200q is not a token that PrepareBulkLoad gave", token)
	}
	return &Receipts{fsys, fsys.PathJoin(root, StagingDir, name)}, nil
}

func (r *Receipts) path(key string) string {
	return r.fs.PathJoin(r.Dir, fmt.Sprintf("%x", sha256.Sum256([]byte(key))))
}

// Find returns the note of a key's receipt, or "" if there is none.
func (r *Receipts) Find(key string) (string, error) {
	note, err := storage.ReadFile(r.fs, r.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(note), err
}

// Add writes a receipt.
func (r *Receipts) Add(key, note string) error {
	if err := storage.MkdirAll(r.fs, r.Dir); err != nil {
		return err
	}
	return storage.WriteFile(r.fs, r.path(key), []byte(note))
}

// Remove ends the run.
func (r *Receipts) Remove() error { return r.fs.RemoveAll(r.Dir) }
