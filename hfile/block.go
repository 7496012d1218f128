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
	kinds
)

var magics = [kinds]string{"DATABLK*", "IDXLEAF2", "IDXINTE2", "IDXROOT2", "BLMFBLK2", "BLMFMET2", "FILEINF2"}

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
	checksumNone   = 0
	checksumCRC32  = 1
	checksumCRC32C = 2
	checksumSpan   = 16 << 10
	// minChecksumSpan is the least that HBase allows: the first checksum covers the header.
	minChecksumSpan = headerSize

	// maxBlockSize leaves room for checksums within the format's signed sizes.
	maxBlockSize = math.MaxInt32 - 1<<20
)

var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

// sealBlock fills in the header that block has room for, and appends the checksums.
func sealBlock(block []byte, k kind, previous int64) []byte {
	end := len(block)
	copy(block, magics[k])
	be.PutUint32(block[atDiskSize:], uint32(end-headerSize+checksumsSize(end, checksumSpan)))
	be.PutUint32(block[atPlainSize:], uint32(end-headerSize))
	be.PutUint64(block[atPrevious:], uint64(previous))
	block[atChecksumType] = checksumCRC32C
	be.PutUint32(block[atChecksumSpan:], checksumSpan)
	be.PutUint32(block[atBodyEnd:], uint32(end))
	for at := 0; at < end; at += checksumSpan {
		block = be.AppendUint32(block, crc32.Checksum(block[at:min(at+checksumSpan, end)], castagnoli()))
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
	if end < headerSize || span == 0 || end+checksumsSize(end, span) != len(block) {
		return nil, corrupt("the sizes in its header do not add up to %d bytes", len(block))
	}
	var table *crc32.Table
	switch block[atChecksumType] {
	case checksumCRC32C:
		table = castagnoli()
	case checksumCRC32:
		table = crc32.IEEETable
	case checksumNone:
		// HBase then stores zeros. Insisting on them keeps a damaged type from turning the check off.
	default:
		return nil, corrupt("unknown checksum type %d", block[atChecksumType])
	}
	for at, sums := 0, block[end:]; at < end; at, sums = at+span, sums[4:] {
		var computed uint32
		if table != nil {
			computed = crc32.Checksum(block[at:min(at+span, end)], table)
		}
		if stored := be.Uint32(sums); stored != computed {
			return nil, fmt.Errorf("%w (stored %08x, computed %08x); restore the file from a backup", ErrChecksum, stored, computed)
		}
	}
	return block[headerSize:end], nil
}

// openBlock verifies a block that must start with magic, and returns its
// uncompressed body, which lies in block or in *buf.
func openBlock(block []byte, magic string, c *codec, buf *[]byte) ([]byte, error) {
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
