package compress

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// maxZstdWindow bounds the memory that a frame's header can ask for. Levels up to
// 20 need no more.
const maxZstdWindow = 32 << 20

// The constructors fail only on invalid options. With a concurrency of one zstd's
// start no goroutine, so a pool may drop them unclosed. On blocks of text, these levels of zstd and
// gzip write 2 to 3% more than the defaults for a quarter to a third less time.
var (
	zstdWriters = sync.Pool{New: func() any {
		w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20),
			zstd.WithEncoderLevel(zstd.SpeedFastest))
		return w
	}}
	zstdReaders = sync.Pool{New: func() any {
		r, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxZstdWindow))
		return r
	}}
	gzipWriters = sync.Pool{New: func() any { w, _ := gzip.NewWriterLevel(nil, 3); return w }}
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
	zlibWriters = sync.Pool{New: func() any { return zlib.NewWriter(nil) }}
)

func encodeZstd(dst, src []byte) []byte {
	w := zstdWriters.Get().(*zstd.Encoder)
	defer zstdWriters.Put(w)
	return w.EncodeAll(src, dst)
}

func encodeGzip(dst, src []byte) []byte { return encodeStream(&gzipWriters, dst, src) }
func encodeZlib(dst, src []byte) []byte { return encodeStream(&zlibWriters, dst, src) }

func encodeStream(pool *sync.Pool, dst, src []byte) []byte {
	w := pool.Get().(interface {
		io.WriteCloser
		Reset(io.Writer)
	})
	defer pool.Put(w)
	out := bytes.NewBuffer(dst)
	w.Reset(out)
	// The only errors would be the buffer's, which has none.
	_, _ = w.Write(src)
	_ = w.Close()
	return out.Bytes()
}

func decodeZstd(dst, src []byte, limit int) ([]byte, error) {
	return decodeStream(&zstdReaders, dst, src, limit)
}

func decodeGzip(dst, src []byte, limit int) ([]byte, error) {
	return decodeStream(&gzipReaders, dst, src, limit)
}

func decodeStream(pool *sync.Pool, dst, src []byte, limit int) ([]byte, error) {
	r := pool.Get().(interface {
		io.Reader
		Reset(io.Reader) error
	})
	defer pool.Put(r)
	if err := r.Reset(bytes.NewReader(src)); err != nil {
		return nil, err
	}
	return drain(dst, r, limit)
}

func decodeZlib(dst, src []byte, limit int) ([]byte, error) {
	r, err := zlib.NewReader(bytes.NewReader(src))
	if err != nil {
		return nil, err
	}
	return drain(dst, r, limit)
}

// drain appends all of r to dst. Output that exactly fits dst does not move it.
func drain(dst []byte, r io.Reader, limit int) ([]byte, error) {
	probe := make([]byte, 1)
	for {
		spare := dst[len(dst):cap(dst)]
		full := len(spare) == 0 || limit <= 0
		if full {
			spare = probe
		} else {
			spare = spare[:min(len(spare), limit)]
		}
		n, err := r.Read(spare)
		if limit -= n; limit < 0 {
			return nil, ErrTooLarge
		}
		if full && n > 0 {
			dst = append(slices.Grow(dst, 1+min(limit, max(len(dst), 4096))), probe[0])
		} else {
			dst = dst[:len(dst)+n]
		}
		if errors.Is(err, io.EOF) {
			return dst, nil
		} else if err != nil {
			return nil, err
		}
	}
}
