package hfile

import (
	"fmt"
	"hash/crc32"
	"math"
	"sync"
)

// A kind is a type of block.
type kind int

const (
	dataBlock kind = iota
	leafIndex
	intermediateIndex
	rootIndex
	bloomChunk
	bloomMeta
	fileInfo
	encodedBlock
	metaBlock
	markerBloomMeta
	kinds
)

var magics = [kinds]string{
	"DATABLK*", "IDXLEAF2", "IDXINTE2", "IDXROOT2", "BLMFBLK2", "BLMFMET2", "FILEINF2", "DATABLKE", "METABLKc", "DFBLMET2",
}

// Where the fields of a block's header lie.
const (
	magicSize      = 8
	atDiskSize     = 8  // without the header, with the checksums
	atPlainSize    = 12 // of the body, uncompressed
	atPrevious     = 16
	atChecksumType = 24
	atChecksumSpan = 25
	atBodyEnd      = 29
	headerSize     = 33
)

const (
	checksumSpan = 16 << 10
	// minChecksumSpan is the least that HBase allows: the first checksum covers the header.
	minChecksumSpan = headerSize

	// maxBlockSize leaves room for checksums within the format's signed sizes.
	maxBlockSize = math.MaxInt32 - 1<<20
)

var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

// code returns the number that stands for c in a block's header.
func (c Checksum) code() byte { return byte(NoChecksum - c) }

// checksumOf takes a block whose header has been verified.
func checksumOf(block []byte) Checksum { return NoChecksum - Checksum(block[atChecksumType]) }

// sum is zero for NoChecksum, as HBase stores. Insisting on that keeps a damaged
// type from turning the check off.
func (c Checksum) sum(data []byte) uint32 {
	switch c {
	case CRC32C:
		return crc32.Checksum(data, castagnoli())
	case CRC32:
		return crc32.ChecksumIEEE(data)
	default:
		return 0
	}
}

// sealBlock appends the checksums, and fills in the fields of the header that depend on them.
func sealBlock(block []byte, c Checksum, span int) []byte {
	end := len(block)
	be.PutUint32(block[atDiskSize:], uint32(end-headerSize+checksumsSize(end, span)))
	block[atChecksumType] = c.code()
	be.PutUint32(block[atChecksumSpan:], uint32(span))
	be.PutUint32(block[atBodyEnd:], uint32(end))
	for at := 0; at < end; at += span {
		block = be.AppendUint32(block, c.sum(block[at:min(at+span, end)]))
	}
	return block
}

func checksumsSize(size, span int) int { return (size + span - 1) / span * 4 }

// cutBlock parts the block at the start of data from the bytes after it.
func cutBlock(data []byte) (block, rest []byte, err error) {
	if len(data) < headerSize || int(be.Uint32(data[atDiskSize:])) > len(data)-headerSize {
		return nil, nil, corrupt("it is longer than the %d bytes that are left", len(data))
	}
	size := headerSize + int(be.Uint32(data[atDiskSize:]))
	return data[:size], data[size:], nil
}

// verifyBlock checks a whole block and returns its body as stored.
func verifyBlock(block []byte) ([]byte, error) {
	end, span := int(be.Uint32(block[atBodyEnd:])), int(be.Uint32(block[atChecksumSpan:]))
	if end < headerSize || span == 0 || headerSize+int(be.Uint32(block[atDiskSize:])) != len(block) || end+checksumsSize(end, span) != len(block) {
		return nil, corrupt("the sizes in its header do not add up to %d bytes", len(block))
	}
	if block[atChecksumType] > CRC32C.code() {
		return nil, corrupt("unknown checksum type %d", block[atChecksumType])
	}
	for at, sums := 0, block[end:]; at < end; at, sums = at+span, sums[4:] {
		computed := checksumOf(block).sum(block[at:min(at+span, end)])
		if stored := be.Uint32(sums); stored != computed {
			return nil, fmt.Errorf("%w (stored %08x, computed %08x); restore the file from a backup", ErrChecksum, stored, computed)
		}
	}
	return block[headerSize:end], nil
}

// openBlock verifies a block that must start with magic, and returns its
// uncompressed body, which lies in block or in *buf.
func openBlock(block []byte, magic string, c Compression, buf *[]byte) ([]byte, error) {
	stored, err := verifyBlock(block)
	if err != nil {
		return nil, err
	}
	if string(block[:magicSize]) != magic {
		return nil, corrupt("its type is %q where %q belongs", block[:magicSize], magic)
	}
	size := int(be.Uint32(block[atPlainSize:]))
	body, err := c.decompress(buf, stored, size)
	if err == nil && len(body) != size {
		err = corrupt("it holds %d bytes, but its header says %d", len(body), size)
	}
	return body, err
}

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}
