//go:build outside

package test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/hbasetest"
)

const hfileMaxSeq = 1 << 40 // as in HFiles.java

// An hfileShape says what cells a file holds.
type hfileShape struct {
	rows, stem, width   int
	tags, seqs, markers bool
}

type hfileCell struct {
	cell.Cell
	seq uint64
}

// generate returns sorted cells, and leaves them beside path for HFiles.java.
func (s hfileShape) generate(t *testing.T, path string) []hfileCell {
	random := rand.New(rand.NewPCG(uint64(s.rows), 1))
	word := func(prefix []byte, length int) []byte {
		for range length {
			prefix = append(prefix, byte(random.Uint32()))
		}
		return prefix
	}
	types := []cell.Type{cell.Put, cell.Put, cell.Delete, cell.DeleteFamilyVersion}
	if s.markers {
		types = append(types, cell.DeleteColumn, cell.DeleteFamily)
	}
	var cells []hfileCell
	for range s.rows {
		row := word(bytes.Repeat([]byte("s"), s.stem), 1+random.IntN(9))
		for range 1 + random.IntN(s.width) {
			c := hfileCell{Cell: cell.Append(nil, row, []byte("f"), word(nil, random.IntN(3)),
				5+random.Int64N(3), types[random.IntN(len(types))], word(nil, random.IntN(30)))}
			if s.tags && random.IntN(3) == 0 {
				c.Cell = cell.AppendParts(nil, c.Key(), c.Value(), cell.AppendTag(nil, 70, word(nil, 4)))
			}
			if s.seqs {
				c.seq = random.Uint64N(hfileMaxSeq) >> random.IntN(50)
			}
			cells = append(cells, c)
		}
	}
	slices.SortStableFunc(cells, func(a, b hfileCell) int {
		if d := cell.Compare(a.Cell, b.Cell); d != 0 {
			return d
		}
		return int(int64(b.seq - a.seq))
	})
	var listed []byte
	for _, c := range cells {
		listed = binary.BigEndian.AppendUint64(append(listed, c.Cell...), c.seq)
	}
	require.NoError(t, os.WriteFile(path+".cells", listed, 0o600))
	return cells
}

func (s hfileShape) minTime() int64 {
	if s.markers {
		return 0
	}
	return 5
}

func TestHBaseReadsOurHFiles(t *testing.T) {
	files := []struct {
		hfileShape
		blockSize, levels int
	}{
		{hfileShape{rows: 0}, 0, 1},
		{hfileShape{rows: 60_000, width: 1}, 2000, 1}, // several bloom chunks
		{hfileShape{rows: 100, width: 300, tags: true, seqs: true, markers: true}, 1000, 1},
		{hfileShape{rows: 8000, width: 3, seqs: true}, 100, 2},
		{hfileShape{rows: 1000, stem: 6000, width: 1}, 100, 3},
	}
	var paths []string
	var contents [][]hfileCell
	for i, f := range files {
		path := filepath.Join(t.TempDir(), fmt.Sprintf("%032x", i))
		cells := f.generate(t, path)
		var data bytes.Buffer
		w := hfile.NewWriter(&data, hfile.WriterOptions{
			BlockSize: f.blockSize, Bloom: true, Tags: f.tags, MaxSeq: hfileMaxSeq, Major: i%2 == 0, Table: "the-table",
		})
		for _, c := range cells {
			require.NoError(t, w.Append(c.Cell, c.seq))
		}
		_, err := w.Finish()
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, data.Bytes(), 0o600))
		paths, contents = append(paths, path), append(contents, cells)
	}

	facts := json.NewDecoder(strings.NewReader(
		hbasetest.Run(t, 0, append([]string{"java", hbasetest.Path("test/java/HFiles.java"), "check"}, paths...)...)))
	for i, f := range files {
		var got struct {
			Cells, Levels, Middle, Absent, Passed, FamilyDeletes int
			MaxSeq, MinTime, MaxTime, EarliestPut                int64
			Major                                                bool
		}
		require.NoError(t, facts.Decode(&got))
		cells, want := contents[i], got
		want.Cells, want.Levels, want.MaxSeq, want.Major, want.FamilyDeletes = len(cells), f.levels, hfileMaxSeq, i%2 == 0, 0
		for _, c := range cells {
			want.MinTime, want.MaxTime, want.EarliestPut = f.minTime(), 7, 5
			if c.Type() == cell.DeleteFamily || c.Type() == cell.DeleteFamilyVersion {
				want.FamilyDeletes++
			}
		}
		require.Equal(t, want, got, "file %d", i)
		require.InDelta(t, len(cells)/2, got.Middle, float64(1+len(cells)/50), "file %d", i)
		require.LessOrEqual(t, got.Passed, 3+got.Absent/50, "file %d", i)
	}

	printed := hbasetest.Run(t, 0, "hfile", "-m", "-s", "-k", "-b", "-h", "-v", "-f", "file://"+paths[2])
	require.Contains(t, printed, fmt.Sprintf("Scanned kv count -> %d\n", len(contents[2])))
	require.Contains(t, printed, "minke.TABLE = the-table")
	require.Contains(t, printed, "BLOOM_FILTER_TYPE = ROW")
}

func TestWeReadHBasesHFiles(t *testing.T) {
	files := []struct {
		hfileShape
		settings, refusal string
	}{
		{hfileShape{rows: 0}, "block=100", ""},
		{hfileShape{rows: 3000, width: 3, tags: true, seqs: true, markers: true},
			"tags=true,block=200,hfile.index.block.max.size=600,io.storefile.bloom.block.size=256", ""},
		{hfileShape{rows: 40, width: 300, seqs: true}, "block=500,checksum=CRC32", ""},
		{hfileShape{rows: 3000, stem: 30, width: 2}, "seqs=false,checksum=NULL", ""},
		{hfileShape{rows: 500, width: 3}, "bloom=ROWCOL", ""},
		{hfileShape{rows: 500, width: 3}, "hbase.hash.type=jenkins,bloom=ROW", ""},
		{hfileShape{rows: 10, width: 1}, "compression=GZ", "compression GZ"},
		{hfileShape{rows: 10, width: 1}, "encoding=FAST_DIFF", "data block encoding FAST_DIFF"},
	}
	args := []string{"java", hbasetest.Path("test/java/HFiles.java"), "write"}
	var paths []string
	var contents [][]hfileCell
	for i, f := range files {
		path := filepath.Join(t.TempDir(), fmt.Sprintf("%032x", i))
		paths, contents = append(paths, path), append(contents, f.generate(t, path))
		args = append(args, path+","+f.settings)
	}
	hbasetest.Run(t, 0, args...)

	for i, f := range files {
		t.Run(f.settings, func(t *testing.T) {
			file, err := os.Open(paths[i])
			require.NoError(t, err)
			stat, err := file.Stat()
			require.NoError(t, err)
			r, err := hfile.Open(file, stat.Size(), paths[i], hfile.NewCache(100_000))
			if f.refusal != "" {
				require.ErrorIs(t, err, hfile.ErrUnsupported)
				require.ErrorContains(t, err, f.refusal)
				require.NoError(t, file.Close())
				return
			}
			require.NoError(t, err)
			cells, info := contents[i], r.Info()
			want := hfile.Info{EarliestPut: cell.Latest, MinTime: info.MinTime, MaxTime: info.MaxTime}
			if len(cells) > 0 {
				want = hfile.Info{
					Cells: int64(len(cells)), FirstRow: cells[0].Row(), LastRow: cells[len(cells)-1].Row(),
					MinTime: f.minTime(), MaxTime: 7, EarliestPut: 5, HasTags: f.tags,
				}
			}
			want.MaxSeq, want.Major, want.Created = hfileMaxSeq, true, info.Created
			require.Equal(t, want, *info)
			passed := checkHFile(t, r, cells)
			if !strings.Contains(f.settings, "bloom=") {
				require.LessOrEqual(t, passed, 3+f.rows/30)
			}
			require.NoError(t, r.Close())
		})
	}
}

// checkHFile scans r and seeks each row both ways. It returns how many absent rows the bloom filter let through.
func checkHFile(t *testing.T, r *hfile.Reader, cells []hfileCell) (passed int) {
	var it hfile.Iterator
	it.Reset(r, hfile.ReadOptions{})
	var scanned []hfileCell
	run, _, err := it.Seek(cell.FirstOnRow(nil, nil))
	for ; run != nil; run, err = it.Next() {
		for i := range run.Len() {
			scanned = append(scanned, hfileCell{bytes.Clone(run.Cell(i)), run.Seq(i)})
		}
	}
	require.NoError(t, err)
	require.Equal(t, cells, scanned)

	var before []byte
	for _, c := range cells {
		if bytes.Equal(before, c.Row()) {
			continue
		}
		it.Reset(r, hfile.ReadOptions{Row: c.Row()})
		run, i, err := it.Seek(cell.FirstOnRow(nil, c.Row()))
		require.NoError(t, err)
		require.NotNil(t, run, "row %q", c.Row())
		require.Equal(t, c.Cell, run.Cell(i))

		it.Reset(r, hfile.ReadOptions{Cache: true})
		got, err := it.RowBefore(c.Row())
		require.NoError(t, err)
		require.Equal(t, before, got)
		before = c.Row()

		may, err := r.MayContainRow(slices.Concat(c.Row(), []byte("-absent")))
		require.NoError(t, err)
		if may {
			passed++
		}
	}
	return passed
}
