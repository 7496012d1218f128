package hfile

import "github.com/minkedb/minke/internal/cell"

// Prefetch brings the cached blocks' cells of some rows into the processor's cache, at most
// cell.PrefetchGroup. It reads nothing from the file, and counts no use of a block.
func (r *Reader) Prefetch(rows [][]byte) {
	var (
		nodes [cell.PrefetchGroup]*node
		slots [cell.PrefetchGroup]*slot
		runs  [cell.PrefetchGroup]*cell.Run
	)
	for i := range rows {
		nodes[i] = r.root
	}
	for level := range r.levels {
		for i, row := range rows {
			if slots[i] = nil; nodes[i] != nil {
				slots[i] = &nodes[i].slots[nodes[i].find(row, nil)]
			}
		}
		for i, s := range slots[:len(rows)] {
			if nodes[i] = nil; s == nil {
				continue
			}
			if b := s.block.Load(); b != nil && level < r.levels-1 {
				nodes[i] = b.node
			} else if b != nil {
				runs[i] = &b.run
			}
		}
	}
	cell.PrefetchRows(runs[:len(rows)], rows)
}
