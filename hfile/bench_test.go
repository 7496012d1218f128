package hfile

import (
	"bufio"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/cell"
)

// Each benchmark's unit is a row of ten 100-byte cells.

// openTable returns a file on disk that is larger than the processor's caches.
func openTable(b *testing.B, rows int, format Format) *Reader {
	f, err := os.Create(filepath.Join(b.TempDir(), "table"))
	require.NoError(b, err)
	buffered := bufio.NewWriter(f)
	w, m := NewWriter(buffered, WriterOptions{Bloom: true, Format: format}), table(1)
	for i := range rows {
		row := tableRow(i)
		for _, s := range m {
			copy(s.cell.Row(), row)
			if err := w.Append(s.cell, 0); err != nil {
				b.Fatal(err)
			}
		}
	}
	size, err := w.Finish()
	require.NoError(b, err)
	require.NoError(b, buffered.Flush())
	r, err := Open(f, size, f.Name(), NewCache(1<<30))
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, r.Close()) })
	return r
}

// eachFormat runs a benchmark on the plain format, and on each encoding and compression alone.
func eachFormat(b *testing.B, run func(*testing.B, Format)) {
	for _, f := range everyFormat() {
		if f.Compression == NoCompression || f.Encoding == NoEncoding {
			b.Run(f.Compression.String()+"-"+f.Encoding.String(), func(b *testing.B) {
				run(b, Format{Compression: f.Compression, Encoding: f.Encoding})
			})
		}
	}
}

func BenchmarkRead(b *testing.B)  { eachFormat(b, benchmarkRead) }
func BenchmarkWrite(b *testing.B) { eachFormat(b, benchmarkWrite) }

func benchmarkRead(b *testing.B, f Format) {
	const rows = 200_000
	r, start := openTable(b, rows, f), cell.FirstOnRow(nil, nil)
	var it Iterator
	scan := func(b *testing.B, count int, o ReadOptions, each func(*cell.Run)) {
		for count > 0 {
			it.Reset(r, o)
			run, _, err := it.Seek(start)
			for ; run != nil && count > 0; run, err = it.Next() {
				each(run)
				count -= run.RowCount()
			}
			require.NoError(b, err)
		}
	}
	get := func(cache bool) func(*testing.B) {
		return func(b *testing.B) {
			key, random := cell.FirstOnRow(nil, tableRow(0)), rand.New(rand.NewPCG(1, 2))
			row := key.Row()
			for b.Loop() {
				for i, n := len(row)-1, random.IntN(rows); i > len(row)-8; i, n = i-1, n/10 {
					row[i] = '0' + byte(n%10)
				}
				it.Reset(r, ReadOptions{Cache: cache, Row: row})
				if run, i, err := it.Seek(key); err != nil || run.Cell(i).Type() != cell.Put {
					b.Fatal(err)
				}
			}
		}
	}
	b.Run("get-uncached", get(false))
	b.Run("scan-uncached", func(b *testing.B) { scan(b, b.N, ReadOptions{}, func(*cell.Run) {}) })
	b.Run("fill-cache", func(b *testing.B) {
		for left := b.N; left > 0; left -= rows {
			r.Evict()
			scan(b, min(left, rows), ReadOptions{Cache: true}, func(*cell.Run) {})
		}
	})
	scan(b, rows, ReadOptions{Cache: true}, func(*cell.Run) {})
	b.Run("get-cached", get(true))
}

func benchmarkWrite(b *testing.B, f Format) {
	const rows = 10_000
	run := table(rows).run()
	write := func(appendRows func(w *Writer, count int) error) func(*testing.B) {
		return func(b *testing.B) {
			for left := b.N; left > 0; left -= rows {
				w := NewWriter(io.Discard, WriterOptions{Bloom: true, Format: f})
				require.NoError(b, appendRows(w, min(left, rows)))
				_, err := w.Finish()
				require.NoError(b, err)
			}
		}
	}
	b.Run("rows", write(func(w *Writer, count int) error { return w.AppendRows(run, 0, count) }))
	b.Run("cells", write(func(w *Writer, count int) (err error) {
		for i := 0; i < 10*count && err == nil; i++ {
			err = w.Append(run.Cell(i), 0)
		}
		return err
	}))
}
