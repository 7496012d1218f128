package hfile

// Usage is what a file spends on finding its cells, in bytes, and how much of it is cached.
type Usage struct {
	// RootIndexSize is held in memory for as long as the file is open.
	RootIndexSize int64
	// IndexSize and BloomSize are those of all levels and chunks.
	IndexSize, BloomSize int64
	CachedCells          int64
}

// Usage is cheap.
func (r *Reader) Usage() Usage {
	u := Usage{IndexSize: r.trailer.indexBytes, BloomSize: r.bloom.size + r.columnBloom.size + r.markerBloom.size, CachedCells: r.cachedCells.Load()}
	if r.root != nil {
		u.RootIndexSize = int64(r.root.size())
	}
	return u
}
