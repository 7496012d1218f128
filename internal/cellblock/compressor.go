package cellblock

import (
	"github.com/minkedb/minke/internal/compress"
	"github.com/minkedb/minke/internal/exception"
)

// A Compressor compresses whole cell blocks. It is safe for concurrent use.
type Compressor struct{ format compress.Format }

// ParseCompressor returns the compressor of a Java class, and nil for "".
func ParseCompressor(class string) (*Compressor, error) {
	const hadoop, hbase = "org.apache.hadoop.io.compress.", "org.apache.hadoop.hbase.io.compress."
	switch class {
	case "":
		return nil, nil
	case hadoop + "SnappyCodec", hbase + "xerial.SnappyCodec", hbase + "aircompressor.SnappyCodec":
		return &Compressor{compress.Snappy}, nil
	case hadoop + "Lz4Codec", hbase + "lz4.Lz4Codec", hbase + "aircompressor.Lz4Codec":
		return &Compressor{compress.LZ4}, nil
	case hbase + "zstd.ZstdCodec", hbase + "aircompressor.ZstdCodec":
		return &Compressor{compress.Zstd}, nil
	case hadoop + "ZStandardCodec":
		return &Compressor{compress.ZstdStream}, nil
	case hadoop + "GzipCodec", hbase + "ReusableStreamGzipCodec":
		return &Compressor{compress.Gzip}, nil
	case hadoop + "DefaultCodec", hadoop + "DeflateCodec":
		return &Compressor{compress.Zlib}, nil
	}
	return nil, exception.UnsupportedCompressor.New("the compression codec %s is not supported", class)
}

// Compress appends the compressed form of src to dst.
func (c *Compressor) Compress(dst, src []byte) []byte { return c.format.Compress(dst, src) }

// Decompress appends to dst the block that src stands for, which may be at most limit bytes.
func (c *Compressor) Decompress(dst, src []byte, limit int) ([]byte, error) {
	dst, err := c.format.Decompress(dst, src, limit)
	if err != nil {
		return nil, exception.DoNotRetry.New("cell block: %w", err)
	}
	return dst, nil
}
