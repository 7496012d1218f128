package compress

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/golang/snappy"
	"github.com/pierrec/lz4/v4"
)

// Hadoop's block framing is a sequence of blocks, each:
//
//	u32 length when decompressed
//	until that much is decoded: u32 chunk length, chunk

// maxChunk is the most raw bytes whose chunk is sure to fit the 256 KiB buffer of
// Hadoop's readers.
const maxChunk = 218421

var be = binary.BigEndian

func (m *method) encodeBlocks(dst, src []byte) []byte {
	for chunk := range slices.Chunk(src, maxChunk) {
		dst = append(be.AppendUint32(dst, uint32(len(chunk))), 0, 0, 0, 0)
		start := len(dst)
		dst = m.encode(dst, chunk)
		be.PutUint32(dst[start-4:], uint32(len(dst)-start))
	}
	return dst
}

func (m *method) decodeBlocks(dst, src []byte, limit int) ([]byte, error) {
	for len(src) > 0 {
		if len(src) < 4 {
			return nil, errors.New("it ends within a block's length")
		}
		size := int64(be.Uint32(src))
		if size > int64(limit) {
			return nil, ErrTooLarge
		}
		src, limit = src[4:], limit-int(size)
		for end := len(dst) + int(size); len(dst) < end; {
			if len(src) < 4 || int64(be.Uint32(src)) > int64(len(src)-4) {
				return nil, fmt.Errorf("it ends %d bytes short of a block of %d", end-len(dst), size)
			}
			chunk := src[4 : 4+be.Uint32(src)]
			src = src[4+len(chunk):]
			var err error
			if dst, err = m.decode(dst, chunk, end-len(dst)); errors.Is(err, ErrTooLarge) {
				return nil, fmt.Errorf("a block of %d bytes holds more", size)
			} else if err != nil {
				return nil, err
			}
		}
	}
	return dst, nil
}

// room returns dst and the n bytes of capacity that it now has behind it.
func room(dst []byte, n int) (grown, spare []byte) {
	dst = slices.Grow(dst, n)
	return dst, dst[len(dst) : len(dst)+n]
}

func encodeSnappy(dst, src []byte) []byte {
	dst, spare := room(dst, snappy.MaxEncodedLen(len(src)))
	return dst[:len(dst)+len(snappy.Encode(spare, src))]
}

func decodeSnappy(dst, src []byte, limit int) ([]byte, error) {
	const maxRatio = 22 // three bytes copy at most 64
	n, err := snappy.DecodedLen(src)
	switch {
	case err != nil:
		return nil, err
	case n > limit:
		return nil, ErrTooLarge
	case n > maxRatio*len(src):
		return nil, fmt.Errorf("a chunk of %d bytes claims to hold %d", len(src), n)
	}
	dst, spare := room(dst, n)
	_, err = snappy.Decode(spare, src)
	return dst[:len(dst)+n], err
}

var lz4Compressors = sync.Pool{New: func() any { return new(lz4.Compressor) }}

func encodeLZ4(dst, src []byte) []byte {
	compressor := lz4Compressors.Get().(*lz4.Compressor)
	defer lz4Compressors.Put(compressor)
	dst, spare := room(dst, lz4.CompressBlockBound(len(src)))
	n, _ := compressor.CompressBlock(src, spare) // it fails only with less room than the bound
	return dst[:len(dst)+n]
}

func decodeLZ4(dst, src []byte, limit int) ([]byte, error) {
	const maxRatio = 255 // each byte of a match's length adds at most that
	dst, spare := room(dst, min(limit, maxRatio*len(src)))
	n, err := lz4.UncompressBlock(src, spare)
	if err != nil {
		return nil, err
	}
	return dst[:len(dst)+n], nil
}
