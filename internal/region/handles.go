package region

import (
	"errors"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/storage"
)

// handles keeps each data file open once, however many regions list it, so that a
// split's daughters find their parent's blocks in the cache.
type handles struct {
	mu     sync.Mutex
	byName map[string]*handle
}

type handle struct {
	host   *Host
	name   string
	reader *hfile.Reader
	// localSize is how much of it was on this machine when it was opened.
	localSize int64
	// Under the lock of handles.
	refs     int
	replaced bool
}

// open returns a handle with a reference for the caller.
func (h *Host) open(slice cluster.Slice) (*handle, error) {
	all := &h.handles
	all.mu.Lock()
	known := all.byName[slice.File]
	if known != nil {
		known.refs++
	}
	all.mu.Unlock()
	if known != nil {
		return known, nil
	}

	path := h.FS.PathJoin(h.Root, slice.File)
	f, err := h.FS.Open(path, vfs.RandomReadsOption) // hfile reads ahead where that pays
	if err != nil {
		return nil, err
	}
	reader, err := hfile.Open(f, slice.Size, path, h.Cache)
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if known = all.byName[slice.File]; known != nil {
		known.refs++
		return known, reader.Close()
	}
	if all.byName == nil {
		all.byName = map[string]*handle{}
	}
	all.byName[slice.File] = &handle{host: h, name: slice.File, reader: reader, localSize: storage.LocalSize(f, slice.Size), refs: 1}
	return all.byName[slice.File], nil
}

func (h *handle) openBulk() (*storage.BulkReader, error) {
	return storage.OpenBulk(h.host.FS, h.host.FS.PathJoin(h.host.Root, h.name))
}

func (h *handle) ref() {
	h.host.handles.mu.Lock()
	defer h.host.handles.mu.Unlock()
	h.refs++
}

// replace notes that an edit has named the file as replaced, or that none will
// ever add it, so that the master hears when its last reader has gone.
func (h *handle) replace() {
	h.host.handles.mu.Lock()
	defer h.host.handles.mu.Unlock()
	h.replaced = true
}

func (h *handle) unref() {
	all := &h.host.handles
	all.mu.Lock()
	h.refs--
	last := h.refs == 0
	if last {
		delete(all.byName, h.name)
	}
	all.mu.Unlock()
	if !last {
		return
	}
	_ = h.reader.Close() // it was only read
	if h.replaced {
		h.host.Catalog.Release([]string{h.name})
	}
}

func unrefAll(files []*file) {
	for _, f := range files {
		if f != nil {
			f.unref()
		}
	}
}

// discard gives up files that will not be committed.
func discard(files ...*file) {
	for _, f := range files {
		if f != nil {
			f.replace()
		}
	}
	unrefAll(files)
}
