package hfile

import (
	"fmt"
	"slices"

	"github.com/minkedb/minke/internal/compress"
)

// codecNames is indexed by the number in the trailer.
var codecNames = []string{"LZO", "GZ", "NONE", "SNAPPY", "LZ4", "BZIP2", "ZSTD", "LZMA", "BROTLI"}

var codecs = [...]compress.Format{Gzip: compress.Gzip, Snappy: compress.Snappy, LZ4: compress.LZ4, Zstd: compress.Zstd}

func (c Compression) number() uint32 { return uint32(slices.Index(codecNames, c.String())) }

func compressionFor(number uint32) (Compression, error) {
	if number >= uint32(len(codecNames)) {
		return 0, fmt.Errorf("compression number %d is %w", number, ErrUnsupported)
	}
	i := slices.Index(compressionNames, codecNames[number])
	if i < 0 {
		return 0, fmt.Errorf("compression %s is %w", codecNames[number], ErrUnsupported)
	}
	return Compression(i), nil
}

// decompress returns the bytes that stored stands for, which may number at most
// size. It may grow *buf and put them there.
func (c Compression) decompress(buf *[]byte, stored []byte, size int) ([]byte, error) {
	if c == NoCompression {
		return stored, nil
	}
	// Most blocks then fit at once, and a false size still costs little.
	room := slices.Grow((*buf)[:0], min(size, 16*len(stored)))
	body, err := codecs[c].Decompress(room, stored, min(size, maxBlockSize))
	if err != nil {
		return nil, corrupt("%v", err)
	}
	*buf = body
	return body, nil
}
