package hdfs

import (
	"cmp"
	"io/fs"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"github.com/minkedb/minke/internal/storage"
)

const (
	// batchSize is how much a stream gathers before it sends without being asked to.
	batchSize = 1 << 20
	// A DataNode hangs up on a writer that is silent for a minute.
	keepAlivePeriod = 5 * time.Second
)

// A stream is a file being written.
type stream struct {
	path      string
	blockSize int64
	// pending belongs at offset base. Its first sent bytes have been sent before: a packet
	// starts at the start of a chunk.
	pending []byte
	base    int64
	sent    int
	// copy, unless nil, puts what is written in the cache.
	copy     *cacheWriter
	degraded atomic.Bool

	// mu is held while a batch is on its way, which Write leaves to another goroutine.
	mu        sync.Mutex
	pipeline  pipeline
	keepAlive *time.Timer
	// err is final. It is fs.ErrClosed after Close.
	err error
}

// CreateData implements storage.Distributed. What is written also goes into the cache.
func (f *FS) CreateData(name string, replicas int) (storage.Stream, error) {
	s, err := f.create(name, cmp.Or(replicas, f.options.replicas), f.options.blockSize, dataPatience)
	if err != nil {
		return nil, err
	}
	if f.cache != nil {
		s.copy = &cacheWriter{cache: f.cache, next: pieceKey{file: s.pipeline.id}}
	}
	return s, nil
}

// CreateLog implements storage.Distributed. The first commit finds the replicas ready.
func (f *FS) CreateLog(name string) (storage.Stream, error) {
	s, err := f.create(name, f.options.replicas, f.options.logBlockSize, logPatience)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	err = s.fail(s.pipeline.startBlock())
	s.mu.Unlock()
	if err != nil {
		_ = s.Close() // it can only repeat err
		return nil, err
	}
	return s, nil
}

func (f *FS) create(name string, replicas int, blockSize int64, patience time.Duration) (*stream, error) {
	// Replicas, also in a folder that asks for erasure coding, which has no commits.
	const create, overwrite, replicate = 0x01, 0x02, 0x80
	name = path.Clean(name)
	reply, err := f.call("create", about(name).with(2, f.permission(0o666)).withText(3, f.name).
		withUint(4, create|overwrite|replicate).withBool(5, false).withInt(6, int64(replicas)).withInt(7, blockSize))
	if isException(err, "UnknownCryptoProtocolVersionException") {
		err = errEncrypted
	}
	if err != nil {
		return nil, pathError("create", name, err)
	}
	f.writing.Add(1)
	s := &stream{path: name, blockSize: blockSize}
	s.pipeline = pipeline{fs: f, fileID: fileID{name, status(reply.part(1)).id()}, wanted: replicas, patience: patience}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keepAlive = time.AfterFunc(keepAlivePeriod, s.sendNothing)
	return s, nil
}

func (s *stream) size() int64 { return s.base + int64(len(s.pending)) }

func (s *stream) fail(err error) error {
	if err != nil && s.err == nil {
		s.err = pathError("write", s.path, err)
	}
	return s.err
}

func (s *stream) Write(data []byte) (int, error) {
	s.copy.write(data)
	for rest := data; len(rest) > 0; {
		room := int(min(batchSize, s.blockSize-s.base%s.blockSize)) - len(s.pending)
		n := min(len(rest), room)
		if s.pending, rest = append(s.pending, rest[:n]...), rest[n:]; n < room {
			break
		}
		s.mu.Lock()
		if err := s.err; err != nil {
			s.mu.Unlock()
			return 0, err
		}
		b := s.encode(false)
		go func() {
			defer s.mu.Unlock()
			_ = s.send(b) // the next call reports it
		}()
	}
	return len(data), nil
}

// encode takes what is pending, but for a last part of a chunk.
func (s *stream) encode(force bool) batch {
	b := s.pipeline.encode(s.pending, s.base%s.blockSize, force, false)
	whole := len(s.pending) &^ (chunkSize - 1)
	s.pending = s.pending[:copy(s.pending, s.pending[whole:])]
	s.base, s.sent = s.base+int64(whole), len(s.pending)
	return b
}

func (s *stream) send(b batch) error {
	err := s.pipeline.send(b)
	if err == nil && b.end == s.blockSize {
		err = s.pipeline.endBlock()
	}
	s.degraded.Store(s.pipeline.degraded())
	return s.fail(err)
}

// sendNothing keeps the connections open, and finds a dead node before a commit has to.
func (s *stream) sendNothing() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := &s.pipeline; s.err == nil && p.fs.ctx.Err() == nil {
		if p.replicas != nil {
			_ = s.send(p.encode(nil, p.block.size, false, false)) // the next call reports it
		}
		s.keepAlive.Reset(keepAlivePeriod)
	}
}

func (s *stream) Commit(force bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.commit(force)
}

func (s *stream) commit(force bool) error {
	// A block that has been ended is on the disks.
	if s.err != nil || len(s.pending) == s.sent && (!force || s.pipeline.replicas == nil) {
		return s.err
	}
	return s.send(s.encode(force))
}

func (s *stream) Degraded() bool { return s.degraded.Load() }

func (s *stream) Finish() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.commit(false) == fs.ErrClosed {
		return pathError("write", s.path, fs.ErrClosed)
	}
	s.copy.finish()
	return s.close()
}

func (s *stream) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == fs.ErrClosed {
		return nil
	}
	s.copy.discard()
	return s.close()
}

func (s *stream) close() error {
	p := &s.pipeline
	s.keepAlive.Stop()
	if s.err != nil || s.fail(p.complete()) != nil {
		p.disband()
		go p.fs.abandon(p.fileID)
	}
	p.fs.writing.Add(-1)
	err := s.err
	s.err = fs.ErrClosed
	return err
}
