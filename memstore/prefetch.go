package memstore

import "github.com/minkedb/minke/internal/cell"

// Prefetch brings the places of some rows into the processor's cache, at most cell.PrefetchGroup.
// A search waits for memory at each level of the tree, and here the rows' waits overlap.
func (m *Memstore) Prefetch(rows [][]byte) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if len(rows) == 0 || m.root == nil || m.root.children == nil {
		return
	}
	var (
		nodes  [cell.PrefetchGroup]*node
		places [cell.PrefetchGroup]int
		refs   [cell.PrefetchGroup]ref
	)
	for i := range rows {
		nodes[i] = m.root
	}
	for {
		for i, row := range rows {
			places[i], _ = nodes[i].ties(row)
		}
		if nodes[0].children == nil {
			break
		}
		for i := range rows {
			nodes[i] = nodes[i].children[places[i]]
		}
		for _, n := range nodes[:len(rows)] {
			n.prefetch()
		}
	}
	for i, n := range nodes[:len(rows)] {
		refs[i] = n.refs[min(places[i], int(n.count)-1)]
	}
	m.prefetch(refs[:len(rows)])
}

// prefetch touches all of a node, so that the parts that a search comes to last
// arrive together with the first.
//
//go:noinline
func (n *node) prefetch() (sum ref) {
	const perLine = 8
	for i := 0; i < fanout; i += perLine {
		sum += n.refs[i]
	}
	return sum + n.refs[fanout-1] + ref(n.heads[0]+n.heads[16]+n.heads[32]+n.heads[48])
}

// prefetch touches cells that are about to be read. They lie in the order of
// writing, and loads that depend on nothing wait for memory together.
//
//go:noinline
func (m *Memstore) prefetch(refs []ref) (sum byte) {
	for _, r := range refs {
		chunk, at := m.chunks[r>>32], r.offset()
		sum += chunk[at] + chunk[min(at+64, len(chunk)-1)] + chunk[min(at+128, len(chunk)-1)]
	}
	return sum
}
