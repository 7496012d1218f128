package hfile

import "fmt"

// A codec is a compression algorithm. It applies to the body of every block.
type codec struct {
	name string
	// decompress returns the bytes that stored stands for, which the block's header
	// claims to number size. It may grow *buf and put them there.
	decompress func(buf *[]byte, stored []byte, size int) ([]byte, error)
}

const codecNone = 2

// codecNames is indexed by the number in the trailer.
var codecNames = []string{"LZO", "GZ", "NONE", "SNAPPY", "LZ4", "BZIP2", "ZSTD", "LZMA", "BROTLI"}

// codecs is indexed by the number in the trailer. One without a function is refused.
var codecs = [...]codec{
	{name: "LZO"},
	{name: "GZ"},
	codecNone: {name: "NONE", decompress: func(_ *[]byte, stored []byte, _ int) ([]byte, error) { return stored, nil }},
	{name: "SNAPPY"},
	{name: "LZ4"},
	{name: "BZIP2"},
	{name: "ZSTD"},
	{name: "LZMA"},
	{name: "BROTLI"},
}

func codecFor(number uint32) (*codec, error) {
	if number >= uint32(len(codecs)) {
		return nil, fmt.Errorf("compression number %d is %w", number, ErrUnsupported)
	}
	c := &codecs[number]
	if c.decompress == nil {
		return nil, fmt.Errorf("compression %s is %w", c.name, ErrUnsupported)
	}
	return c, nil
}
