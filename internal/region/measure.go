package region

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/memstore"
)

// SizeBetween estimates the bytes that the region has in a range of rows.
func (r *Region) SizeBetween(rows cluster.RowRange) (int64, error) {
	v, err := r.acquire()
	if err != nil {
		return 0, err
	}
	defer v.unref()
	size, err := v.fileSizeBetween(rows)
	for _, s := range v.stores {
		size += memstoreSizeBetween(s.active, rows) + memstoreSizeBetween(s.frozen, rows)
	}
	return size, err
}

func (v *view) fileSizeBetween(rows cluster.RowRange) (total int64, err error) {
	for _, s := range v.stores {
		for _, f := range s.files {
			size, err := f.sizeBetween(rows)
			if err != nil {
				return 0, err
			}
			total += size
		}
	}
	return total, nil
}

func memstoreSizeBetween(m *memstore.Memstore, rows cluster.RowRange) (size int64) {
	if m == nil {
		return 0
	}
	var it memstore.Iterator
	it.Reset(m, memstore.ReadOptions{ReadPoint: math.MaxUint64, ZeroSeqsTo: math.MaxUint64})
	// A memstore's iterator has no errors.
	for run, _, _ := it.Seek(cell.FirstOnRow(nil, rows.Start)); run != nil; run, _ = it.Next() {
		if !before(run.Row(run.RowCount()-1), rows.End) {
			end, _ := run.SearchRow(rows.End)
			return size + int64(run.Rows[end].Offset)
		}
		size += int64(len(run.Data))
	}
	return size
}

// Midpoint returns the row that best halves the region's files, or nil if they are too small to cut.
func (r *Region) Midpoint() ([]byte, error) {
	v, err := r.acquire()
	if err != nil {
		return nil, err
	}
	defer v.unref()
	// Files may cover different rows, as with rising keys, so each proposes its own.
	var candidates [][]byte
	for _, s := range v.stores {
		for _, f := range s.files {
			for _, rows := range f.Rows {
				row, err := f.reader.Midpoint(rows.Start, rows.End)
				if err != nil {
					return nil, err
				}
				candidates = append(candidates, row, rows.Start)
			}
		}
	}
	var best []byte
	var bestSmaller int64
	for _, row := range candidates {
		if len(row) == 0 {
			continue
		}
		below, err := v.fileSizeBetween(cluster.RowRange{End: row})
		if err != nil {
			return nil, err
		}
		above, err := v.fileSizeBetween(cluster.RowRange{Start: row})
		if err != nil {
			return nil, err
		}
		if smaller := min(below, above); smaller > bestSmaller {
			best, bestSmaller = row, smaller
		}
	}
	return bytes.Clone(best), nil
}

// One request in sampleEvery has its row kept, up to maxSamples.
const sampleEvery, maxSamples = 16, 512

// traffic keeps a sample of the rows that requests name, once it has been asked for one.
type traffic struct {
	on      atomic.Bool
	mu      sync.Mutex
	samples [][]byte
	next    int
}

func (t *traffic) sample(row []byte) {
	if t.on.Load() {
		t.keep(row)
	}
}

func (t *traffic) keep(row []byte) {
	if len(row) == 0 || rand.IntN(sampleEvery) > 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.samples) < maxSamples {
		t.samples = append(t.samples, nil)
	}
	t.samples[t.next], t.next = bytes.Clone(row), (t.next+1)%maxSamples
}

// SampledRows returns rows of recent requests. The first call starts the sampling.
func (r *Region) SampledRows() [][]byte {
	t := &r.traffic
	t.on.Store(true)
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.samples)
}
