// Package hfile writes and reads HBase's data files, and caches their blocks.
// docs/formats/hfile.md has the bytes.
//
// A file is a tree: a root index that is read at Open, perhaps further levels of
// index, and data blocks. Every index entry is a slot that points to its block
// while that is cached, so a cached read takes no lock and computes no hash.
//
// Invariants:
//   - No byte of a block is used before its checksum is verified, and no cell
//     leaves the package before its lengths are.
//   - A block's separator in the index sorts at or before its first cell, and
//     after the last cell of the block before. The first separator is the key of
//     the file's first cell.
//   - Cells with equal keys lie in one block.
//   - The cache holds cells decompressed and decoded, the same in every Format.
//   - A cached block never changes. Eviction only drops a pointer, so its bytes
//     last for as long as anything refers to them.
package hfile

import (
	"encoding/binary"
	"errors"
)

var (
	// ErrChecksum reports a block whose bytes are not those that were written.
	ErrChecksum = errors.New("checksum mismatch")
	// ErrCorrupt reports bytes that do not form an HFile.
	ErrCorrupt = errors.New("corrupt file")
	// ErrUnsupported reports a file that uses a feature which this package lacks.
	ErrUnsupported = errors.New("not supported")
)

var be = binary.BigEndian
