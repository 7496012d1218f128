package hfile

import (
	"bytes"
	"slices"

	"github.com/minkedb/minke/internal/cell"
)

const (
	// indexBlockSize is the size at which an index block is full.
	indexBlockSize = 128 << 10
	// minFanOut keeps the tree shallow however long the keys are.
	minFanOut = 4
	// maxLevels is the deepest index that HBase writes.
	maxLevels = 16

	extentSize = 12
	midKeySize = extentSize + 4
)

// An extent is where a block lies in its file, header and checksums included.
type extent struct {
	offset int64
	size   int32
}

func (e extent) appendTo(dst []byte) []byte {
	return be.AppendUint32(be.AppendUint64(dst, uint64(e.offset)), uint32(e.size))
}

// An indexEntry names a block and its separator.
type indexEntry struct {
	extent
	key []byte
}

// An indexLevel gathers the entries of one index block.
type indexLevel struct {
	entries []indexEntry
	size    int
}

func (l *indexLevel) add(e indexEntry) {
	l.entries, l.size = append(l.entries, e), l.size+4+extentSize+len(e.key)
}

// write empties the level into a block below the root, and returns that block's entry.
func (l *indexLevel) write(out *blockWriter, k kind) indexEntry {
	block, at := be.AppendUint32(out.start(), uint32(len(l.entries))), 0
	for _, e := range l.entries {
		block = be.AppendUint32(block, uint32(at))
		at += extentSize + len(e.key)
	}
	block = be.AppendUint32(block, uint32(at))
	for _, e := range l.entries {
		block = append(e.appendTo(block), e.key...)
	}
	entry := indexEntry{out.write(k, block), l.entries[0].key}
	l.entries, l.size = l.entries[:0], 0
	return entry
}

func appendRoot(dst []byte, entries []indexEntry) []byte {
	for _, e := range entries {
		dst = append(appendVLong(e.appendTo(dst), uint64(len(e.key))), e.key...)
	}
	return dst
}

// An indexWriter builds the tree over a file's data blocks. It writes each leaf
// as it fills, so it holds only one leaf and the entries above the leaves.
type indexWriter struct {
	blockSize int
	leaf      indexLevel
	leaves    indexLevel
	blocks    int
	firsts    []int // the number of each leaf's first data block
}

func (x *indexWriter) full(l *indexLevel) bool {
	return l.size >= x.blockSize && len(l.entries) >= minFanOut
}

func (x *indexWriter) add(out *blockWriter, e indexEntry) {
	x.leaf.add(e)
	if x.blocks++; x.full(&x.leaf) {
		x.writeLeaf(out)
	}
}

func (x *indexWriter) writeLeaf(out *blockWriter) {
	x.firsts = append(x.firsts, x.blocks-len(x.leaf.entries))
	x.leaves.add(x.leaf.write(out, leafIndex))
}

// finish writes the rest of the tree, with the root last.
func (x *indexWriter) finish(out *blockWriter) (root extent, entries, levels int) {
	if len(x.leaves.entries) == 0 {
		return out.write(rootIndex, appendRoot(out.start(), x.leaf.entries)), len(x.leaf.entries), 1
	}
	if len(x.leaf.entries) > 0 {
		x.writeLeaf(out)
	}
	top := x.leaves
	for levels = 2; x.full(&top); levels++ {
		var above, level indexLevel
		for i, e := range top.entries {
			if level.add(e); x.full(&level) || i == len(top.entries)-1 {
				above.add(level.write(out, intermediateIndex))
			}
		}
		top = above
	}
	// HBase splits a region at the middle block, which it finds by leaf and place.
	middle := (x.blocks - 1) / 2
	after, _ := slices.BinarySearch(x.firsts, middle+1)
	block := x.leaves.entries[after-1].appendTo(appendRoot(out.start(), top.entries))
	block = be.AppendUint32(block, uint32(middle-x.firsts[after-1]))
	return out.write(rootIndex, block), len(top.entries), levels
}

// separator returns a short key after last and at or before next. It is not after
// the search key for next's row or column either, where next begins one, so that
// such a seek does not load the block before.
func separator(last, next cell.Cell) []byte {
	shortest := func(a, b []byte) []byte { return b[:cell.CommonPrefix(a, b)+1] }
	switch {
	case !bytes.Equal(last.Row(), next.Row()):
		return cell.FirstOnRow(nil, shortest(last.Row(), next.Row())).Key()
	case bytes.Equal(last.Family(), next.Family()) && !bytes.Equal(last.Qualifier(), next.Qualifier()):
		return cell.FirstOnColumn(nil, next.Row(), next.Family(), shortest(last.Qualifier(), next.Qualifier())).Key()
	}
	return bytes.Clone(next.Key())
}
