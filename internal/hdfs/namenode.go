package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"time"

	"github.com/minkedb/minke/internal/concur"
)

const (
	// callTimeout is when a silent NameNode is left for the next.
	callTimeout = 10 * time.Second
	// callPatience outlasts a failover, or a restart of the only NameNode.
	callPatience = 2 * time.Minute

	firstPause, longestPause = time.Millisecond, 250 * time.Millisecond
)

// call asks the active NameNode, and waits for there to be one.
func (f *FS) call(method string, request message) (message, error) {
	ctx, cancel := context.WithTimeout(f.ctx, callPatience)
	defer cancel()
	return f.callUntil(ctx, method, request)
}

func (f *FS) callUntil(ctx context.Context, method string, request message) (message, error) {
	addresses := f.options.nameNodes
	c := f.newCall(nameNodeProtocol, method, request)
	failures := make([]error, len(addresses))
	for pause := firstPause; f.ctx.Err() == nil; pause = min(2*pause, longestPause) {
		first := int(f.active.Load())
		for i := range addresses {
			at := (first + i) % len(addresses)
			reply, err := f.send(addresses[at], c, callTimeout)
			if c.retries++; !isPassing(err) {
				f.active.Store(int32(at))
				return reply, err
			}
			// The cause is only words: a refused connection must not pass for a fault of a file.
			failures[at] = fmt.Errorf("NameNode %s: %s", addresses[at], err.Error())
		}
		if concur.Sleep(ctx, pause) != nil && f.ctx.Err() == nil {
			return nil, errors.Join(failures...)
		}
	}
	return nil, fs.ErrClosed
}

// isPassing reports a failure that another NameNode, or a later try, may not have.
func isPassing(err error) bool {
	var r *refusal
	if !errors.As(err, &r) {
		return err != nil
	}
	switch r.class {
	case "StandbyException", "ObserverRetryOnActiveException", "RetriableException", "SafeModeException", "NotReplicatedYetException":
		return true
	}
	return false
}

// A status is what the NameNode says of a file or folder.
type status message

func (s status) name() string { return message(s).text(2) }
func (s status) isDir() bool  { return message(s).int(1) == 1 }
func (s status) id() int64    { return message(s).int(13) }

// pathOfID names a file wherever it has been moved to.
func pathOfID(id int64) string { return "/.reserved/.inodes/" + strconv.FormatInt(id, 10) }

// list returns a folder's entries, or one without a name for a file.
func (f *FS) list(ctx context.Context, name string, withBlocks bool) (entries []status, err error) {
	ctx, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	for after := ""; ; after = entries[len(entries)-1].name() {
		reply, err := f.callUntil(ctx, "getListing", about(path.Clean(name)).withText(2, after).withBool(3, withBlocks))
		if err != nil {
			return nil, err
		} else if !reply.has(1) {
			return nil, fs.ErrNotExist
		}
		page, before := reply.part(1), len(entries)
		for _, entry := range page.all(1) {
			entries = append(entries, status(entry))
		}
		if remaining := page.int(2); remaining == 0 || len(entries) == before {
			return entries, nil
		}
	}
}

func isFile(entries []status) bool { return len(entries) == 1 && entries[0].name() == "" }
