package memstore

import (
	"bytes"
	"cmp"
	"unsafe"

	"github.com/minkedb/minke/internal/cell"
)

const (
	fanout    = 64
	groupSize = fanout / 4
	// Every node but the last at its level is over a third full, so no tree is deeper.
	maxDepth = 10

	nodeSize = int(unsafe.Sizeof(node{}))
)

// A node is a leaf of cells, or holds separators: child i+1 starts at entry i.
//
// All rows between the separators on either side of a node share its first skip
// bytes, and heads has each entry's next four. A search compares heads, and reads
// the cells themselves, each a cache miss, only where heads are equal.
//
// A node at the tree's edge lacks one of those separators. A leaf there skips nothing.
// Any other skips the prefix of its own entries, which a search must check.
type node struct {
	children    *[fanout + 1]*node // nil in a leaf
	next        *node              // the following leaf
	prefix      []byte
	count, skip int32
	heads       [fanout]uint32
	refs        [fanout]ref
}

func (n *node) head(row []byte) uint32 { return uint32(cell.Head(row, int(n.skip)) >> 32) }

// A key is a place in the order.
type key struct {
	cell cell.Cell
	seq  uint64
}

func (m *Memstore) key(r ref) key { return key{m.cell(r), m.seq(r)} }

func (m *Memstore) compare(r ref, k key) int {
	if d := cell.Compare(m.cell(r), k.cell); d != 0 {
		return d
	}
	return cmp.Compare(k.seq, m.seq(r))
}

// ties returns the entries that their heads cannot tell from a row: from low and before high.
func (n *node) ties(row []byte) (low, high int) {
	if !bytes.HasPrefix(row, n.prefix) {
		if bytes.Compare(row, n.prefix) < 0 {
			return 0, 0
		}
		return int(n.count), int(n.count)
	}
	head, heads := n.head(row), n.heads[:n.count]
	// Counting, unlike halving, asks for all the node's cache lines at once.
	for i := 7; i < len(heads); i += 8 {
		low += 8 * int((uint64(heads[i])-uint64(head))>>63)
	}
	for _, h := range heads[low:min(low+8, len(heads))] {
		low += int((uint64(h) - uint64(head)) >> 63)
	}
	for high = low; high < len(heads) && heads[high] == head; {
		high++
	}
	return low, high
}

// search returns the index of n's first entry at or after k, and whether it equals k.
func (m *Memstore) search(n *node, k key) (int, bool) {
	low, high := n.ties(k.cell.Row())
	// The first is tried first: it is where a row starts, and where its newest version goes.
	for middle := low; low < high; middle = (low + high) / 2 {
		switch d := m.compare(n.refs[middle], k); {
		case d == 0:
			return middle, true
		case d < 0:
			low = middle + 1
		default:
			high = middle
		}
	}
	return low, false
}

// A path leads from the root to a place in a leaf.
type path struct {
	nodes [maxDepth]*node
	at    [maxDepth]int
	leaf  int
}

// descend finds where k is or would be, and reports whether it is there.
func (m *Memstore) descend(p *path, k key) bool {
	for n, depth := m.root, 0; ; depth++ {
		n.prefetch()
		at, equal := m.search(n, k)
		if n.children != nil && equal {
			at++
		}
		p.nodes[depth], p.at[depth] = n, at
		if n.children == nil {
			p.leaf = depth
			return equal
		}
		n = n.children[at]
	}
}

// fence returns the separator below (side -1) or above (side 0) the path's node at a depth.
func (p *path) fence(depth, side int) (ref, bool) {
	for depth--; depth >= 0; depth-- {
		if n, at := p.nodes[depth], p.at[depth]+side; at >= 0 && at < int(n.count) {
			return n.refs[at], true
		}
	}
	return 0, false
}

// insert adds rising cells of one row, and returns the bytes of the nodes that it made.
func (m *Memstore) insert(group []ref, seq uint64) (grown int) {
	var p path
	for len(group) > 0 {
		first := key{m.cell(group[0]), seq}
		equal := m.descend(&p, first)
		leaf, at := p.nodes[p.leaf], p.at[p.leaf]
		if equal {
			leaf.refs[at], group = group[0], group[1:]
			continue
		}
		count := int(leaf.count)
		if count+len(group) > fanout {
			grown += m.split(&p)
			continue
		}
		head, n := leaf.head(first.cell.Row()), len(group)
		if n > 1 && (at == count || leaf.heads[at] == head) {
			following, exists := p.fence(p.leaf+1, 0)
			if exists && m.compare(following, key{m.cell(group[n-1]), seq}) <= 0 {
				n = 1
			}
		}
		if at < count && leaf.heads[at] == head && bytes.Equal(m.cell(group[n-1]).Column(), m.cell(leaf.refs[at]).Column()) {
			group[n-1] |= overOlder
		}
		copy(leaf.heads[at+n:], leaf.heads[at:count])
		copy(leaf.refs[at+n:], leaf.refs[at:count])
		for i, r := range group[:n] {
			leaf.heads[at+i], leaf.refs[at+i] = head, r
		}
		leaf.count, group = int32(count+n), group[n:]
	}
	return grown
}

// split halves the path's leaf, or if its parent is full the highest of the full
// nodes above it. The path is of no use afterwards.
func (m *Memstore) split(p *path) (grown int) {
	depth := p.leaf
	for depth > 0 && p.nodes[depth-1].count == fanout {
		depth--
	}
	left := p.nodes[depth]
	count := int(left.count)
	middle := count / 2
	if _, bounded := p.fence(depth, 0); !bounded && p.at[depth] == count {
		middle = count - 1 // rising keys never come back to fill the left one
	}
	separator := left.refs[middle]
	right, from := &node{skip: left.skip}, middle
	grown = nodeSize
	if left.children == nil {
		right.next, left.next = left.next, right
	} else {
		from++
		right.children = new([fanout + 1]*node)
		copy(right.children[:], left.children[from:count+1])
		grown += int(unsafe.Sizeof(*right.children))
	}
	copy(right.heads[:], left.heads[from:count])
	copy(right.refs[:], left.refs[from:count])
	left.count, right.count = int32(middle), int32(count-from)

	row := m.cell(separator).Row()
	m.fit(left, m.fenceRow(p, depth, -1), row)
	m.fit(right, row, m.fenceRow(p, depth, 0))

	var parent *node
	at := 0
	if depth > 0 {
		parent, at = p.nodes[depth-1], p.at[depth-1]
	} else {
		parent = &node{children: &[fanout + 1]*node{left}}
		m.root = parent
	}
	copy(parent.heads[at+1:], parent.heads[at:parent.count])
	copy(parent.refs[at+1:], parent.refs[at:parent.count])
	copy(parent.children[at+2:], parent.children[at+1:parent.count+1])
	parent.heads[at], parent.refs[at], parent.children[at+1] = parent.head(row), separator, right
	if parent.count++; depth < 2 || m.fenceRow(p, depth-1, -1) == nil || m.fenceRow(p, depth-1, 0) == nil {
		m.fit(parent, nil, nil)
	}
	return grown
}

// fenceRow returns the row of a fence, or nil at the tree's edge.
func (m *Memstore) fenceRow(p *path, depth, side int) []byte {
	if r, ok := p.fence(depth, side); ok {
		return m.cell(r).Row()
	}
	return nil
}

// fit moves a node's heads along to follow the longest prefix that its fences allow.
func (m *Memstore) fit(n *node, below, above []byte) {
	skip := cell.CommonPrefix(below, above)
	if n.prefix = nil; (below == nil || above == nil) && n.children != nil && n.count > 0 {
		first := m.cell(n.refs[0]).Row()
		skip = cell.CommonPrefix(first, m.cell(n.refs[n.count-1]).Row())
		n.prefix = first[:skip]
	}
	if skip == int(n.skip) {
		return
	}
	n.skip = int32(skip)
	for i, r := range n.refs[:n.count] {
		n.heads[i] = n.head(m.cell(r).Row())
	}
}
