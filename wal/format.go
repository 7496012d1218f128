package wal

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
)

// The layout is drawn in docs/formats/wal.md.
const (
	magic           = "MINKEWAL"
	version         = 1
	fileHeaderSize  = 28
	batchHeaderSize = 24
	suffix          = ".log"
)

var (
	be         = binary.BigEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func fileName(number uint64) string { return fmt.Sprintf("%08d%s", number, suffix) }

func parseFileName(name string) (uint64, bool) {
	digits, ok := strings.CutSuffix(name, suffix)
	number, err := strconv.ParseUint(digits, 10, 64)
	return number, ok && err == nil
}

type fileHeader struct {
	version uint32
	// salt starts each batch header's checksum, so that no stored value can pass for one.
	salt uint32
	// previousSynced is how much of the file before this one is durable.
	previousSynced int64
}

func (h fileHeader) encode() []byte {
	b := be.AppendUint32([]byte(magic), h.version)
	b = be.AppendUint32(b, h.salt)
	b = be.AppendUint64(b, uint64(h.previousSynced))
	return be.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

func decodeFileHeader(b []byte) (fileHeader, bool) {
	if len(b) < fileHeaderSize || string(b[:8]) != magic || crc32.Checksum(b[:24], castagnoli) != be.Uint32(b[24:]) {
		return fileHeader{}, false
	}
	return fileHeader{be.Uint32(b[8:]), be.Uint32(b[12:]), int64(be.Uint64(b[16:]))}, true
}

type batchHeader struct {
	size int64
	// synced is how much of the file was durable before this batch was written.
	synced   int64
	checksum uint32
}

func (h batchHeader) encode(b *[batchHeaderSize]byte, salt uint32) {
	be.PutUint64(b[:], uint64(h.size))
	be.PutUint64(b[8:], uint64(h.synced))
	be.PutUint32(b[16:], h.checksum)
	be.PutUint32(b[20:], crc32.Update(salt, castagnoli, b[:20]))
}

func decodeBatchHeader(b []byte, salt uint32) (batchHeader, bool) {
	h := batchHeader{int64(be.Uint64(b)), int64(be.Uint64(b[8:])), be.Uint32(b[16:])}
	return h, h.size >= 0 && h.synced >= fileHeaderSize && crc32.Update(salt, castagnoli, b[:20]) == be.Uint32(b[20:])
}

func appendRecord(batch []byte, seq uint64, parts [][]byte) []byte {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	batch = binary.AppendUvarint(binary.AppendUvarint(batch, seq), uint64(size))
	for _, part := range parts {
		batch = append(batch, part...)
	}
	return batch
}

func nextRecord(batch []byte) (seq uint64, record, rest []byte, ok bool) {
	seq, n := binary.Uvarint(batch)
	if n <= 0 {
		return 0, nil, nil, false
	}
	size, m := binary.Uvarint(batch[n:])
	if m <= 0 || size > uint64(len(batch)-n-m) {
		return 0, nil, nil, false
	}
	batch = batch[n+m:]
	return seq, batch[:size], batch[size:], true
}
