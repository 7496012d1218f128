package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/minkedb/minke/internal/concur"
)

const (
	// The NameNode lets others take a lease that has not been renewed for a minute.
	renewPeriod = 15 * time.Second

	closePoll = 20 * time.Millisecond
	// A recovery starts at a DataNode's next heartbeat, within 3 s. It has to be asked for
	// again if that DataNode is dead, but in Hadoop 2 asking restarts one that is under way.
	firstRetake, longestRetake = 4 * time.Second, 32 * time.Second

	reportPeriod  = 5 * time.Second
	parallelCalls = 8
)

func (f *FS) keepLeases() {
	for concur.Sleep(f.ctx, renewPeriod) == nil {
		f.conns.sweep(false)
		if f.writing.Load() == 0 {
			continue
		}
		if _, err := f.call("renewLease", about(f.name)); err != nil && f.ctx.Err() == nil {
			slog.Warn("could not renew the lease on open HDFS files", "error", err)
		}
	}
}

// CloseFiles implements storage.Distributed.
func (f *FS) CloseFiles(ctx context.Context, dir string, waiting func(reason error)) error {
	files, err := f.filesBelow(ctx, dir)
	if err == nil {
		err = f.recoverLeases(ctx, files, waiting)
	}
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("%w: %w", err, context.Cause(ctx))
	}
	return pathError("fence", dir, err)
}

// A fileID finds a file also after its folder has been renamed again.
type fileID struct {
	path string
	id   int64
}

func (f *FS) filesBelow(ctx context.Context, dir string) (files []fileID, err error) {
	// By its id too: a folder that has gone from a path may have been renamed, with a live writer.
	var walk func(name, at string) error
	walk = func(name, at string) error {
		entries, err := f.list(ctx, at, false)
		for _, entry := range entries {
			if child := path.Join(name, entry.name()); !entry.isDir() {
				files = append(files, fileID{child, entry.id()})
			} else if err := walk(child, pathOfID(entry.id())); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		return err
	}
	err = walk(dir, dir)
	return files, err
}

// recoverLeases returns once each of the files is closed or gone.
func (f *FS) recoverLeases(ctx context.Context, files []fileID, waiting func(error)) (err error) {
	retake, retakeAt, reportAt := firstRetake, time.Now(), time.Now()
	for {
		method := "isFileClosed"
		if !time.Now().Before(retakeAt) {
			method, retakeAt, retake = "recoverLease", time.Now().Add(retake), min(2*retake, longestRetake)
		}
		if files, err = f.stillOpen(ctx, method, files); err != nil || len(files) == 0 {
			return err
		}
		reason := fmt.Errorf("HDFS has not closed %s yet", files[0].path)
		if !time.Now().Before(reportAt) {
			reportAt = time.Now().Add(reportPeriod)
			waiting(reason)
		}
		if concur.Sleep(ctx, closePoll) != nil {
			return reason
		}
	}
}

func (f *FS) stillOpen(ctx context.Context, method string, files []fileID) ([]fileID, error) {
	var group errgroup.Group
	group.SetLimit(parallelCalls)
	for i, file := range files {
		group.Go(func() error {
			request := about(pathOfID(file.id))
			if method == "recoverLease" {
				request = request.withText(2, f.name)
			}
			reply, err := f.callUntil(ctx, method, request)
			switch {
			case reply.bool(1) || errors.Is(err, fs.ErrNotExist):
				files[i] = fileID{}
			// This says that the last block waits for its replicas' reports.
			case !isException(err, "AlreadyBeingCreatedException"):
				return err
			}
			return nil
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(files, func(file fileID) bool { return file == fileID{} }), err
}

// abandon has the NameNode close a file that its stream could not.
func (f *FS) abandon(file fileID) {
	if err := f.recoverLeases(f.ctx, []fileID{file}, func(error) {}); err != nil && f.ctx.Err() == nil {
		slog.Warn("could not close an abandoned HDFS file", "file", file.path, "error", err)
	}
}
