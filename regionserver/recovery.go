package regionserver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/storage"
	"github.com/minkedb/minke/wal"
)

const (
	// A fence that closes within fenceGrace is not worth a flush ahead of it.
	fenceGrace = 50 * time.Millisecond
	// Until it closes, the log is read again this often.
	followPeriod = 250 * time.Millisecond
)

// A fence is the wait for a dead server's log to take no more writes.
type fence struct {
	// err and at are set before done is closed.
	done chan struct{}
	err  error
	at   time.Time
}

// within reports whether the wait ends in time.
func (f *fence) within(d time.Duration) bool {
	select {
	case <-f.done:
		return true
	case <-time.After(d):
		return !f.isOpen()
	}
}

func (f *fence) isOpen() bool {
	select {
	case <-f.done:
		return false
	default:
		return true
	}
}

// Recover implements cluster.Server.
func (s *Server) Recover(dead cluster.ServerName, regions []cluster.Recovery) error {
	return s.whileRunning(func() error { return s.recoverLog(dead, regions) })
}

func (s *Server) recoverLog(dead cluster.ServerName, regions []cluster.Recovery) error {
	o, began := &s.options, time.Now()
	dir, err := s.seal(dead)
	if err != nil {
		return fmt.Errorf("%d regions were open on server %s, but %w; restore it, or acknowledged writes are lost", len(regions), dead, err)
	}
	ctx, cancel := context.WithCancel(s.life)
	f := &fence{done: make(chan struct{})}
	go func() {
		defer close(f.done)
		f.err = storage.AwaitFence(ctx, o.FS, dir, func(reason error) {
			o.Logger.Info("waiting for the log of a dead server to be closed", "server", dead.String(), "reason", reason)
		})
		f.at = time.Now()
	}()
	defer func() {
		cancel()
		<-f.done
	}()

	p := s.startReplay(ctx, regions, f.isOpen)
	defer p.close()
	reader := wal.NewReader(o.FS, dir)
	if err := replayAhead(reader, p, f); err != nil {
		return err
	}
	if f.err != nil {
		return fmt.Errorf("fencing the log in %s: %w", dir, f.err)
	}
	if err := reader.Finish(p.visit); err != nil {
		return err
	}
	if err := p.flush(); err != nil {
		return err
	}
	const stamp = "2006-01-02T15:04:05.000Z07:00"
	ended := time.Now()
	o.Logger.Info("replayed the log of a dead server", "server", dead.String(), "regions", len(regions), "bytes", p.bytes,
		"fenced", f.at.Format(stamp), "ended", ended.Format(stamp), "fencing", f.at.Sub(began), "after_fence", ended.Sub(f.at))
	return nil
}

// seal keeps a dead server from adding files to its log, and returns where that lies.
func (s *Server) seal(dead cluster.ServerName) (string, error) {
	dir := s.options.FS.PathJoin(s.options.Root, cluster.LogDir(dead))
	sealed, err := storage.Seal(s.options.FS, dir)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("the log in %s is missing", dir)
	} else if err != nil {
		return "", fmt.Errorf("its log cannot be sealed: %w", err)
	}
	return sealed, catalog.CheckLog(s.options.FS, sealed)
}

// replayAhead replays, flushes and commits what can be read until the fence's wait
// has ended, so that little is left to do then.
func replayAhead(reader *wal.Reader, p *replay, f *fence) error {
	for caughtUp := false; f.isOpen(); {
		// What cannot be read yet is for Finish to judge, and flush reports a failed replay.
		_ = reader.ReadOn(p.visit)
		if f.within(fenceGrace) {
			break
		}
		// A writer that is still alive must not cost every region a file at each look.
		if !caughtUp || p.memory.used.Load() >= earlyFlushSize || p.ctx.Err() != nil {
			if err := p.flush(); err != nil {
				return err
			}
		}
		caughtUp = true
		f.within(followPeriod)
	}
	return nil
}
