package hfile

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/cell"
)

// A memFile counts the reads of its bytes.
type memFile struct {
	data         []byte
	reads, bytes atomic.Int64
}

func (f *memFile) ReadAt(p []byte, offset int64) (int, error) {
	f.reads.Add(1)
	f.bytes.Add(int64(len(p)))
	return bytes.NewReader(f.data).ReadAt(p, offset)
}

func (f *memFile) Close() error { return nil }

func openBytes(data []byte, cache *Cache) (*Reader, error) {
	return Open(&memFile{data: data}, int64(len(data)), "the-file", cache)
}

func mustOpen(t testing.TB, data []byte, cache *Cache) (*Reader, *memFile) {
	r, err := openBytes(data, cache)
	require.NoError(t, err)
	return r, r.file.(*memFile)
}

type stored struct {
	cell cell.Cell
	seq  uint64
}

// A model is a file's cells in order.
type model []stored

func (m model) search(key cell.Cell) int {
	return sort.Search(len(m), func(i int) bool { return cell.Compare(m[i].cell, key) >= 0 })
}

func (m model) write(t testing.TB, o WriterOptions, indexBlockSize int) []byte {
	var file bytes.Buffer
	w := NewWriter(&file, o)
	w.index.blockSize = indexBlockSize
	for _, s := range m {
		if err := w.Append(s.cell, s.seq); err != nil {
			require.NoError(t, err)
		}
	}
	require.EqualValues(t, len(m), w.Cells())
	size, err := w.Finish()
	require.NoError(t, err)
	require.EqualValues(t, file.Len(), size)
	return file.Bytes()
}

var family = []byte("f")

func tableRow(i int) []byte { return fmt.Appendf(nil, "user%d", 1_000_000_000+i) }

// table returns rows of ten 100-byte cells.
func table(rows int) model {
	var m model
	value, qualifier := make([]byte, 100), []byte("field000")
	for i := range rows {
		row := tableRow(i)
		for q := range byte(10) {
			qualifier[7] = '0' + q
			m = append(m, stored{cell: cell.Append(nil, row, family, qualifier, 1000, cell.Put, value)})
		}
	}
	return m
}

// A generator draws keys from so few letters that prefixes and ties are common.
type generator struct {
	*rand.Rand
	stems []string
}

func newGenerator(seed uint64) generator {
	long := strings.Repeat("long/", 9)
	stems := [][]string{{""}, {long}, {"", "a" + long, "b" + long, "b" + long + long}}
	return generator{rand.New(rand.NewPCG(seed, 1)), stems[seed%3]}
}

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// everyFormat returns each pair of compression and encoding, with the other settings in turn.
func everyFormat() (formats []Format) {
	for i := range 25 {
		f := Format{
			Compression: Compression(i / 5), Encoding: Encoding(i % 5), PlainTags: i/5%3 == 1,
			Bloom: BloomType(i % 4), Checksum: Checksum(i % 3), BytesPerChecksum: []int{0, 33, 512, 0}[i/2%4],
		}
		if f.Bloom == BloomRowPrefix {
			f.BloomPrefix = []int{2, 47}[i/4%2]
		}
		formats = append(formats, f)
	}
	return formats
}

func (g generator) word(least, most int) []byte {
	word := make([]byte, least+g.IntN(most-least+1))
	for i := range word {
		word[i] = pick[byte](g, 0, 'a', 0x80, 0xFF)
	}
	return word
}

func (g generator) row() []byte {
	return append([]byte(pick(g, g.stems...)), g.word(1, pick(g, 3, 11))...)
}

func (g generator) model(rows int, tags bool) model {
	var m model
	for range rows {
		row := g.row()
		for range 1 + g.IntN(pick(g, 1, 3, 3, 3, 40)) {
			value := make([]byte, g.IntN(20))
			if g.IntN(1000) == 0 {
				value = make([]byte, 40_000)
			}
			kind := pick(g, cell.Put, cell.Put, cell.Put, cell.Delete, cell.DeleteColumn, cell.DeleteFamily)
			timestamp := 1 + g.Int64N(3)
			if g.IntN(5) == 0 {
				timestamp = pick(g, cell.Latest, cell.Oldest+1, int64(g.Uint64())>>g.IntN(64))
			}
			c := cell.Cell(cell.Append(nil, row, family, g.word(0, 2), timestamp, kind, fmt.Append(value, len(m))))
			if tags && g.IntN(2) == 0 {
				both := cell.AppendTag(cell.AppendTag(nil, 70, g.word(0, 5)), 71, g.word(0, 3))
				c = cell.AppendParts(nil, c.Key(), c.Value(), both)
			}
			for range pick(g, 1, 1, 1, 1, 5) {
				m = append(m, stored{c, pick(g, 0, 0, g.Uint64()>>(1+g.IntN(63)))})
			}
		}
	}
	slices.SortStableFunc(m, func(a, b stored) int { return cell.Compare(a.cell, b.cell) })
	return m
}

// key returns a search key that is mostly on or next to a cell of m.
func (g generator) key(m model) cell.Cell {
	c := cell.Cell(cell.Append(nil, g.row(), family, g.word(0, 2), g.Int64N(5), cell.Put, nil))
	if len(m) > 0 && g.IntN(4) > 0 {
		c = pick(g, m...).cell
	}
	return pick(g, c, cell.FirstOnRow(nil, c.Row()), cell.LastOnRow(nil, c.Row()),
		cell.FirstOnColumn(nil, c.Row(), family, c.Qualifier()), cell.LastOnColumn(nil, c.Row(), family, c.Qualifier()))
}

// checkSeek seeks, reads on through some runs, and compares the cells that matter with the model.
func (m model) checkSeek(it *Iterator, key cell.Cell, runs int) error {
	only := it.options.Row
	want := m[m.search(key):]
	if only != nil {
		from, to := max(m.search(key), m.search(cell.FirstOnRow(nil, only))), m.search(cell.LastOnRow(nil, only))
		want = m[min(from, to):to]
	}
	run, i, err := it.Seek(key)
	for ; run != nil; run, err = it.Next() {
		if i >= run.Len() {
			return fmt.Errorf("seek %s: at cell %d of %d", key, i, run.Len())
		}
		for ; i < run.Len(); i++ {
			if c := run.Cell(i); only == nil || bytes.Equal(c.Row(), only) {
				if len(want) == 0 || !bytes.Equal(c, want[0].cell) || run.Seq(i) != want[0].seq {
					return fmt.Errorf("seek %s: unexpected %s", key, keyText(c))
				}
				want = want[1:]
			}
		}
		if last := run.Cell(i - 1); len(want) > 0 {
			if cell.Compare(last, want[0].cell) == 0 || run.EndsRow && bytes.Equal(last.Row(), want[0].cell.Row()) {
				return fmt.Errorf("seek %s: a run ends wrongly at %s", key, keyText(last))
			}
		}
		if i, runs = 0, runs-1; runs == 0 {
			return nil
		}
	}
	if err == nil && len(want) > 0 {
		return fmt.Errorf("seek %s: missed %s", key, keyText(want[0].cell))
	}
	return err
}

func (m model) checkRowBefore(it *Iterator, row []byte) error {
	var want []byte
	i := len(m)
	if row != nil {
		i = m.search(cell.FirstOnRow(nil, row))
	}
	if i > 0 {
		want = m[i-1].cell.Row()
	}
	got, err := it.RowBefore(row)
	if err == nil && !bytes.Equal(got, want) {
		return fmt.Errorf("the row before %q is %q, not %q", row, want, got)
	}
	return err
}

// exercise runs random operations under random options.
func (m model) exercise(g generator, r *Reader, rounds int) error {
	var it Iterator
	for range rounds {
		o := ReadOptions{Cache: g.IntN(2) == 0, InMemory: g.IntN(8) == 0}
		if g.IntN(2) == 0 {
			o.Row = g.key(m).Row()
		}
		it.Reset(r, o)
		for range 4 {
			key := g.key(m)
			if o.Row != nil && g.IntN(4) > 0 {
				key = pick(g, cell.FirstOnRow(nil, o.Row), cell.FirstOnColumn(nil, o.Row, family, g.word(0, 2)))
			}
			if err := m.checkSeek(&it, key, 1+g.IntN(6)); err != nil {
				return err
			}
			if g.IntN(2) == 0 {
				if err := m.checkRowBefore(&it, pick(g, nil, key.Row(), g.key(m).Row(), g.key(m).Row())); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// checkAll reads every block of the file.
func (m model) checkAll(r *Reader, o ReadOptions) error {
	var it Iterator
	it.Reset(r, o)
	if err := m.checkSeek(&it, cell.FirstOnRow(nil, nil), -1); err != nil {
		return err
	}
	for _, s := range m {
		if ok, err := r.MayContainRow(s.cell.Row()); err != nil {
			return err
		} else if !ok {
			return fmt.Errorf("row %q is said to be absent", s.cell.Row())
		}
	}
	return nil
}
