package catalog

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/minkedb/minke/internal/storage"
)

// A stage lets processes take turns on one storage.Distributed file system, so that each
// is paused before any of its operations, for short or long. It allows the worst that the
// interface does: a writer goes on after a rename, and a fence cuts off what others have read.
type stage struct {
	disk *vfs.MemFS

	mu      sync.Mutex
	changed sync.Cond
	random  *rand.Rand
	running []*process
	// turn may do left more operations. With nil, all may.
	turn    *process
	left    int
	streams []*stream
	// cuts counts the fences that took bytes off a file.
	cuts int
}

type process struct {
	vfs.FS
	stage *stage
}

var _ storage.Distributed = (*process)(nil)

// play runs scripts as processes, to their ends.
func (s *stage) play(scripts ...func(*process)) {
	s.changed.L = &s.mu
	var all sync.WaitGroup
	s.mu.Lock()
	for _, script := range scripts {
		p := &process{s.disk, s}
		s.running = append(s.running, p)
		all.Go(func() {
			defer p.do(func() { s.running, s.left = slices.DeleteFunc(s.running, func(q *process) bool { return q == p }), 0 })
			script(p)
		})
	}
	s.pass()
	s.mu.Unlock()
	all.Wait()
}

func (s *stage) pass() {
	if s.turn = nil; len(s.running) > 0 {
		s.turn, s.left = s.running[s.random.IntN(len(s.running))], 1+s.random.IntN(1<<s.random.IntN(9))
	}
	s.changed.Broadcast()
}

func (p *process) do(operation func()) {
	s := p.stage
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.turn != p && s.turn != nil {
		s.changed.Wait()
	}
	operation()
	if s.left--; s.left <= 0 {
		s.pass()
	}
}

func (p *process) Create(path string, c vfs.DiskWriteCategory) (f vfs.File, err error) {
	p.do(func() { f, err = p.FS.Create(path, c) })
	return f, err
}

func (p *process) Open(path string, _ ...vfs.OpenOption) (f vfs.File, err error) {
	p.do(func() { f, err = p.FS.Open(path) })
	return f, err
}

func (p *process) List(dir string) (names []string, err error) {
	p.do(func() { names, err = p.FS.List(dir) })
	return names, err
}

func (p *process) Stat(path string) (info vfs.FileInfo, err error) {
	p.do(func() { info, err = p.FS.Stat(path) })
	return info, err
}

func (p *process) Remove(path string) (err error) {
	p.do(func() { err = p.FS.Remove(path) })
	return err
}

func (p *process) RemoveAll(path string) (err error) {
	p.do(func() { err = p.FS.RemoveAll(path) })
	return err
}

func (p *process) Rename(from, to string) (err error) {
	p.do(func() {
		err = p.FS.Rename(from, to)
		for _, s := range p.stage.streams {
			if rest, below := strings.CutPrefix(s.path, from+"/"); below && err == nil {
				s.path = to + "/" + rest
			}
		}
	})
	return err
}

func (p *process) Mkdir(dir string) (err error) {
	p.do(func() { err = storage.Mkdir(p.FS, dir) })
	return err
}

func (p *process) Lock(string) (io.Closer, error)                        { return io.NopCloser(nil), nil }
func (p *process) OpenBulk(path string) (vfs.File, error)                { return p.Open(path) }
func (p *process) CreateData(path string, _ int) (storage.Stream, error) { return p.CreateLog(path) }

func (p *process) CreateLog(path string) (_ storage.Stream, err error) {
	s := &stream{process: p, path: path}
	p.do(func() {
		if s.file, err = p.FS.Create(path, vfs.WriteCategoryUnspecified); err == nil {
			p.stage.streams = append(p.stage.streams, s)
		}
	})
	return s, err
}

func (p *process) CloseFiles(_ context.Context, dir string, _ func(error)) (err error) {
	// As many turns as it may take the caller to read what is about to be cut off.
	for range 30 {
		p.do(func() {})
	}
	p.do(func() {
		_, err = p.FS.Stat(dir)
		for _, s := range p.stage.streams {
			if !s.closed && strings.HasPrefix(s.path, dir+"/") {
				err = errors.Join(err, s.fence())
			}
		}
	})
	return err
}

type stream struct {
	process *process
	path    string
	file    vfs.File
	data    []byte
	// Readers see data up to sent, and its writer has been told that it is safe up to committed.
	sent, committed int
	closed          bool
}

func (s *stream) fence() error {
	s.closed = true
	stage := s.process.stage
	keep := []int{s.committed, (s.committed + s.sent) / 2, s.sent}[stage.random.IntN(3)]
	if keep == s.sent {
		return nil
	}
	stage.cuts++
	return storage.WriteFile(stage.disk, s.path, s.data[:keep])
}

func (s *stream) Write(data []byte) (int, error) {
	s.process.do(func() { s.data = append(s.data, data...) })
	return len(data), nil
}

func (s *stream) Commit(bool) (err error) {
	s.process.do(func() {
		if !s.closed {
			_, err = s.file.Write(slices.Clone(s.data[s.sent:]))
			s.sent = len(s.data)
		}
	})
	s.process.do(func() {
		if s.closed {
			err = errors.New("the file has been taken from its writer")
		} else {
			s.committed = s.sent
		}
	})
	return err
}

func (s *stream) Degraded() bool { return false }
func (s *stream) Finish() error  { return errors.Join(s.Commit(true), s.Close()) }

func (s *stream) Close() error {
	s.process.do(func() { s.closed = true })
	return nil
}
