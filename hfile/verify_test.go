package hfile

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/cell"
)

// Each of these writes a file whose checksums are right, but whose parts disagree.
func TestVerifyFindsPartsThatDisagree(t *testing.T) {
	for _, fault := range []struct {
		want  string
		cause func(w *Writer)
	}{
		{"has 3 cells, but its trailer says 4", func(w *Writer) { w.stats.cells++ }},
		{"has 1 markers, but its file info says 0", func(w *Writer) { w.stats.markers-- }},
		{"has 1 family markers", func(w *Writer) { w.stats.familyDeletes-- }},
		{"rules out the timestamp", func(w *Writer) { w.stats.maxTime-- }},
		{"rules out the timestamp", func(w *Writer) { w.stats.earliestPut++ }},
		{"rules out the timestamp, sequence number", func(w *Writer) { w.stats.maxSeq-- }},
		{"a bloom filter lacks a/", func(w *Writer) { w.bloom.pending = w.bloom.pending[1:] }},
		{"a bloom filter lacks a/", func(w *Writer) { w.columns.pending = w.columns.pending[1:] }},
		{"does not part it", func(w *Writer) { w.blockKey = at("b", 5, cell.DeleteFamily).Key() }},
		{"but names -1", func(w *Writer) { w.out.last[dataBlock] = -1 }},
		{"the index has no data block here", func(w *Writer) {
			w.out.buf = nil
			last := w.out.last[dataBlock]
			w.out.write(dataBlock, w.out.start())
			w.out.last[dataBlock] = last
		}},
	} {
		var file bytes.Buffer
		w := NewWriter(&file, WriterOptions{BlockSize: 1, Bloom: true, Format: Format{Bloom: BloomRowCol}})
		for _, c := range []cell.Cell{at("a", 3, cell.Put), at("b", 5, cell.DeleteFamily), at("c", 7, cell.Put)} {
			require.NoError(t, w.Append(c, 2))
		}
		fault.cause(w)
		_, err := w.Finish()
		require.NoError(t, err)
		r, _ := mustOpen(t, file.Bytes(), nil)
		require.ErrorContains(t, r.Verify(), fault.want)
	}
}

func TestVerifyReadsTheFileAndNotTheCache(t *testing.T) {
	m, data := smallFile(t)
	cache := NewCache(1 << 20)
	r, _ := mustOpen(t, data, cache)
	require.NoError(t, r.Verify())
	require.Zero(t, cache.Size())
	require.NoError(t, m.checkAll(r, ReadOptions{Cache: true}))
	data[headerSize]++
	require.ErrorIs(t, r.Verify(), ErrChecksum)
	require.NoError(t, r.Close())
	require.ErrorIs(t, r.Verify(), os.ErrClosed)
}
