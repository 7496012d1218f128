package catalog

import (
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// refreshAttempts bounds how often a Refresh starts over on files that a master changes under it.
const refreshAttempts = 5

// A Follower is a read-only copy of a catalog that another process writes. It is safe
// for concurrent use, and holds nothing that needs closing.
//
// It shows only edits that no takeover can undo, and so never goes back. It knows that of
// an edit once the log has something behind it, which takes a few milliseconds.
type Follower struct {
	fs    vfs.FS
	root  string
	state atomic.Pointer[State]

	mu sync.Mutex
	// dir is where the catalog was last seen, and shown the number of state's last record.
	dir    string
	shown  uint64
	cursor *cursor
}

// Follow returns a Follower of the catalog in a root, which has read nothing yet.
func Follow(fs vfs.FS, root string) *Follower { return &Follower{fs: fs, root: root} }

// State returns the newest state that Refresh has read, or nil. It does not wait for one that runs.
func (f *Follower) State() *State { return f.state.Load() }

// Refresh reads what is new. It gives ErrMissing until a master has made the catalog.
// After any error it may be called again.
func (f *Follower) Refresh() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	var failure error
	var failedIn string
	var failedAt position
	for range refreshAttempts {
		if f.dir == "" || failure != nil {
			dir, _, err := Locate(f.fs, f.root)
			if err != nil {
				return err
			}
			f.dir = dir
		}
		folder := folder{f.fs, f.dir, func(error) {}}
		current, err := folder.readCurrent()
		if failure != nil && f.dir == failedIn && current == failedAt {
			break
		}
		if err == nil {
			f.cursor, err = folder.follow(f.cursor, current)
		}
		if err == nil {
			if f.cursor.at.seq >= f.shown {
				f.shown = f.cursor.at.seq
				f.state.Store(f.cursor.state)
			}
			return nil
		}
		failure, failedIn, failedAt = folder.named(err), f.dir, current
	}
	return failure
}

// fork returns a cursor of the caller's own, or nil.
func (f *Follower) fork() *cursor {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.cursor == nil {
		return nil
	}
	return f.cursor.clone()
}
