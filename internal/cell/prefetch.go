package cell

// A search of cached data mostly waits for memory. Loads that depend on nothing wait together, not
// in turn, so the functions here touch what is about to be read. Their sums keep the loads alive.

const (
	// PrefetchGroup is how many rows are worth fetching together.
	PrefetchGroup = 16
	cacheLine     = 64
)

// PrefetchRows touches each row in its run, which may be nil. There are at most PrefetchGroup.
//
//go:noinline
func PrefetchRows(runs []*Run, rows [][]byte) (sum uint32) {
	var places [PrefetchGroup]int
	for _, r := range runs {
		if r != nil {
			sum += uint32(len(r.Data) + r.prefixLen)
		}
	}
	for _, r := range runs {
		for i := 0; r != nil && i < min(len(r.Rows), shortTable); i += cacheLine / rowStartSize {
			sum += r.Rows[i].head
		}
	}
	for i, r := range runs {
		if r != nil {
			places[i] = min(r.firstWithHead(r.headOf(rows[i])), r.RowCount()-1)
		}
	}
	for i, r := range runs {
		if r != nil {
			sum += uint32(r.prefetchRow(places[i]))
		}
	}
	return sum
}

// Prefetch touches cell n of the rows from one index up to another.
//
//go:noinline
func (r *Run) Prefetch(from, to, n int) (sum byte) {
	last := r.Len() - 1
	for _, row := range r.Rows[from:to] {
		at := r.Offsets[min(int(row.Cell)+n, last)]
		sum += r.Data[at] + r.Data[min(int(at)+cacheLine-1, len(r.Data)-1)]
	}
	return sum
}

// prefetchRow touches the start of a row.
//
//go:noinline
func (r *Run) prefetchRow(i int) (sum byte) {
	const most = 1536
	from, to := r.Rows[i], r.Rows[i+1]
	data := r.Data[from.Offset:min(to.Offset, from.Offset+most)]
	for at := 0; at < len(data); at += cacheLine {
		sum += data[at]
	}
	return sum + byte(r.Offsets[from.Cell])
}
