package hfile

import (
	"bytes"
	"math/bits"
	"slices"
	"sort"
	"unsafe"

	"github.com/minkedb/minke/internal/cell"
)

// A node is an index block, decoded for searching. Only its slots ever change.
//
// A search never looks at the first separator, since whatever sorts before the
// second belongs to the first entry. That also leaves a longer common prefix.
type node struct {
	prefix []byte   // what the rows of the other separators start with
	heads  []uint64 // cell.Head of those rows, after the prefix
	slots  []slot

	keys  []byte   // the separators, as cells without values
	keyAt []uint32 // where each starts in keys

	// cached is the block that holds this node, or nil for a root.
	cached *block
}

// newNode checks entries, whose blocks must end at or before limit, and copies them.
func newNode(entries []indexEntry, limit int64) (*node, error) {
	if len(entries) == 0 {
		return nil, corrupt("the index has no entries")
	}
	size := 0
	for _, e := range entries {
		size += sizePrefix + lengthsSize + len(e.key)
	}
	n := &node{keys: roomFor[byte](size), keyAt: roomFor[uint32](len(entries)), heads: roomFor[uint64](len(entries) - 1)}
	n.slots = roomFor[slot](len(entries))[:len(entries)]
	for i, e := range entries {
		if _, ok := keyRow(e.key); !ok {
			return nil, corrupt("index entry %d has a malformed key", i)
		}
		if e.offset < 0 || e.size < headerSize || e.offset > limit-int64(e.size) {
			return nil, corrupt("index entry %d names %d bytes at offset %d", i, e.size, e.offset)
		}
		n.slots[i].extent = e.extent
		n.keyAt = append(n.keyAt, uint32(len(n.keys)))
		n.keys = cell.AppendParts(n.keys, e.key, nil, nil)
		if i > 0 && cell.Compare(n.key(i-1), n.key(i)) > 0 {
			return nil, corrupt("index entry %d is out of order", i)
		}
	}
	if len(entries) > 1 {
		second := n.key(1).Row()
		n.prefix = second[:cell.CommonPrefix(second, n.key(n.last()).Row())]
	}
	for i := 1; i < len(entries); i++ {
		n.heads = append(n.heads, cell.Head(n.key(i).Row(), len(n.prefix)))
	}
	return n, nil
}

// roomFor returns an empty slice whose capacity tells what the allocator really gave.
func roomFor[T any](n int) []T { return slices.Grow([]T(nil), n) }

func (n *node) size() int {
	return int(unsafe.Sizeof(*n)) + 8*cap(n.heads) + int(unsafe.Sizeof(slot{}))*cap(n.slots) + cap(n.keys) + 4*cap(n.keyAt)
}

func (n *node) key(i int) cell.Cell { return cell.At(n.keys[n.keyAt[i]:]) }
func (n *node) last() int           { return len(n.slots) - 1 }

// find returns the last entry whose separator is at or before key, or else the
// first. The key's row is row; a nil key stands after all cells of that row.
func (n *node) find(row []byte, key cell.Cell) int {
	if !bytes.HasPrefix(row, n.prefix) {
		if bytes.Compare(row, n.prefix) < 0 {
			return 0
		}
		return n.last()
	}
	head := cell.Head(row, len(n.prefix))
	high := countUpTo(n.heads, head)
	if high == 0 || n.heads[high-1] != head {
		return high
	}
	low, _ := slices.BinarySearch(n.heads[:high], head)
	return low + sort.Search(high-low, func(i int) bool {
		if key == nil {
			return bytes.Compare(n.key(1+low+i).Row(), row) > 0
		}
		return cell.Compare(n.key(1+low+i), key) > 0
	})
}

// countUpTo returns how many of the sorted heads are at most head. It computes
// each step instead of branching, because half of the branches would be mispredicted.
func countUpTo(heads []uint64, head uint64) int {
	count := 0
	for n := len(heads); n > 0; n /= 2 {
		_, greater := bits.Sub64(head, heads[count+n/2], 0)
		count += (n - n/2) & int(greater-1)
	}
	return count
}

func readExtent(f *fieldReader) extent { return extent{f.number(8), int32(f.number(4))} }

// readRoot takes count entries in the root's form.
func readRoot(f *fieldReader, count int64) []indexEntry {
	entries := make([]indexEntry, 0, min(count, int64(len(f.rest)/extentSize)))
	for ; count > 0 && !f.short; count-- {
		entries = append(entries, indexEntry{readExtent(f), f.sized()})
	}
	return entries
}

// parseIndex decodes an index block below the root, whose children end at or before limit.
func parseIndex(body []byte, limit int64) (*node, error) {
	f := fieldReader{rest: body}
	count := f.number(4)
	starts := fieldReader{rest: f.bytes(4 * (count + 1))}
	entries := make([]indexEntry, 0, len(starts.rest)/4)
	for start := starts.number(4); len(starts.rest) > 0; {
		end := starts.number(4)
		entries = append(entries, indexEntry{readExtent(&f), f.bytes(end - start - extentSize)})
		start = end
	}
	if f.short || len(f.rest) > 0 {
		return nil, corrupt("its %d index entries do not fill its %d bytes", count, len(body))
	}
	return newNode(entries, limit)
}
