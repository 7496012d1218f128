// Package compress reads and writes the formats of Hadoop's compression codecs, for
// cell blocks and HFile blocks.
//
// Invariants:
//   - Every function appends to dst, leaves src alone, and is safe for concurrent use.
//   - Decompression adds at most limit bytes, and grows dst only as far as the bytes
//     of src can fill it, whatever lengths they claim.
package compress

import (
	"bytes"
	"errors"
	"fmt"
)

// A Format is one way to lay out compressed bytes.
type Format uint8

// The formats.
const (
	// Snappy, LZ4 and Zstd are chunks in Hadoop's block framing.
	Snappy Format = iota
	LZ4
	Zstd
	// ZstdStream is a bare frame, as Hadoop's native codec writes it. An HFile names
	// both layouts alike, so Zstd and ZstdStream each read the other's too.
	ZstdStream
	Gzip
	Zlib
)

var (
	// ErrCorrupt reports bytes that are not in the format.
	ErrCorrupt = errors.New("corrupt compressed data")
	// ErrTooLarge reports data that decompresses to more than the limit.
	ErrTooLarge = errors.New("the data is too large when decompressed")
)

// A method handles one chunk, or one whole stream.
type method struct {
	name   string
	framed bool
	encode func(dst, src []byte) []byte
	decode func(dst, src []byte, limit int) ([]byte, error)
}

var methods = [...]method{
	Snappy:     {"snappy", true, encodeSnappy, decodeSnappy},
	LZ4:        {"lz4", true, encodeLZ4, decodeLZ4},
	Zstd:       {"zstd", true, encodeZstd, decodeZstd},
	ZstdStream: {"zstd stream", false, encodeZstd, decodeZstd},
	Gzip:       {"gzip", false, encodeGzip, decodeGzip},
	Zlib:       {"zlib", false, encodeZlib, decodeZlib},
}

func (f Format) String() string { return methods[f].name }

// Compress appends the compressed form of src to dst.
func (f Format) Compress(dst, src []byte) []byte {
	m := &methods[f]
	if m.framed {
		return m.encodeBlocks(dst, src)
	}
	return m.encode(dst, src)
}

// Decompress appends to dst the bytes that src stands for, which may be at most limit.
// An error is ErrCorrupt or ErrTooLarge.
func (f Format) Decompress(dst, src []byte, limit int) (out []byte, err error) {
	m := &methods[f]
	framed := m.framed
	if f == Zstd || f == ZstdStream {
		// Read as a block's length, the magic number would be 683 MB.
		framed = !bytes.HasPrefix(src, []byte("\x28\xB5\x2F\xFD"))
	}
	if framed {
		out, err = m.decodeBlocks(dst, src, limit)
	} else {
		out, err = m.decode(dst, src, limit)
	}
	switch {
	case err == nil:
		return out, nil
	case errors.Is(err, ErrTooLarge):
		return nil, fmt.Errorf("%s: %w: the limit is %d bytes", f, err, limit)
	}
	return nil, fmt.Errorf("%s: %w: %w", f, ErrCorrupt, err)
}
