//go:build outside

package test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"flag"
	"fmt"
	"io"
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
	// huge gives one cell a value that Hadoop's codecs must cut into chunks.
	huge bool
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
			value := word(nil, random.IntN(30)*random.IntN(2))
			if s.huge && len(cells) == 9 {
				value = word(make([]byte, 100_000), 500_000)
			}
			c := hfileCell{Cell: cell.Append(nil, row, []byte("f"), word(nil, random.IntN(3)),
				5+random.Int64N(3)<<(random.IntN(8)*8+random.IntN(6)), types[random.IntN(len(types))], value)}
			if s.tags && random.IntN(3) > 0 {
				// There are more of these than a block's dictionary holds.
				tags := cell.AppendTag(cell.AppendTag(nil, 70, word(nil, 1)), 71, word(nil, random.IntN(2)))
				c.Cell = cell.AppendParts(nil, c.Key(), c.Value(), tags)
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

// hfileFacts returns what the file info must say of cells.
func hfileFacts(cells []hfileCell) hfile.Info {
	info := hfile.Info{Cells: int64(len(cells)), MinTime: cell.Latest, EarliestPut: cell.Latest, MaxSeq: hfileMaxSeq}
	for _, c := range cells {
		info.FirstRow, info.LastRow = cells[0].Row(), c.Row()
		info.MinTime, info.MaxTime = min(info.MinTime, c.Timestamp()), max(info.MaxTime, c.Timestamp())
		info.HasTags = info.HasTags || c.HasTags()
		if c.Type() == cell.Put {
			info.EarliestPut = min(info.EarliestPut, c.Timestamp())
		}
		if c.Type() == cell.DeleteColumn || c.Type() == cell.DeleteFamily {
			info.MinTime = 0
		}
		if c.Type().MasksFamily() {
			info.Markers, info.FamilyMarkers = info.Markers+1, true
		}
	}
	return info
}

// An hfileCase is one file to pass between Minke and HBase.
type hfileCase struct {
	hfileShape
	hfile.Format
	blockSize int
	// levels is the depth of the index that Minke writes, if it matters.
	levels int
	// settings are further ones for HBase's writer.
	settings string
}

// hfileMatrix has a small file for every compression, encoding, bloom filter and
// checksum together, and larger ones for every compression and encoding.
func hfileMatrix() (cases []hfileCase) {
	for i := range 5 * 5 * 4 * 3 {
		f := hfile.Format{
			Compression: hfile.Compression(i % 5), Encoding: hfile.Encoding(i / 5 % 5), Bloom: hfile.BloomType(i / 25 % 4),
			Checksum: hfile.Checksum(i / 100), BytesPerChecksum: []int{16384, 100}[i/50%2], PlainTags: i/25%3 == 1,
		}
		if f.Bloom == hfile.BloomRowPrefix {
			f.BloomPrefix = 3
		}
		small := hfileShape{rows: 30 + i%7, width: 4, tags: i/25%3 > 0, seqs: i/25%5 > 0, markers: i%2 == 0}
		cases = append(cases, hfileCase{hfileShape: small, Format: f, blockSize: 400, settings: "hfile.index.block.max.size=100"})
		if i < 25 {
			f.Bloom = hfile.BloomType(i % 2)
			cases = append(cases, hfileCase{
				hfileShape: hfileShape{rows: 150, width: 5, tags: true, seqs: true, huge: i%6 == 0}, Format: f, blockSize: 15_000,
			}, hfileCase{hfileShape: hfileShape{rows: 50, stem: 6000, width: 1}, Format: f, blockSize: 100, levels: 2})
		}
	}
	return cases
}

func (c hfileCase) String() string {
	return fmt.Sprintf("compression=%s,encoding=%s,bloom=%s,RowPrefixBloomFilter.prefix_length=%d,checksum=%s,span=%d,"+
		"tags=%t,compressTags=%t,block=%d,%s", c.Compression, c.Encoding, c.Bloom, c.BloomPrefix, c.Checksum,
		cmp.Or(c.BytesPerChecksum, 16384), c.tags, !c.PlainTags, cmp.Or(c.blockSize, hfile.DefaultBlockSize), c.settings)
}

// generateHFiles returns a path and the cells for each case.
func generateHFiles(t *testing.T, cases []hfileCase) (paths []string, contents [][]hfileCell) {
	dir := t.TempDir()
	for i, c := range cases {
		path := filepath.Join(dir, fmt.Sprintf("%032x", i))
		paths, contents = append(paths, path), append(contents, c.generate(t, path))
	}
	return paths, contents
}

func runHFiles(t *testing.T, command string, args []string) string {
	return hbasetest.Run(t, 0, append([]string{"java", hbasetest.Path("test/java/HFiles.java"), command}, args...)...)
}

func TestHBaseReadsOurHFiles(t *testing.T) {
	files := append([]hfileCase{
		{hfileShape: hfileShape{rows: 100, width: 300, tags: true, seqs: true, markers: true}, blockSize: 1000, levels: 1},
		{levels: 1},
		{Format: hfile.Format{Compression: hfile.Zstd, Encoding: hfile.Diff, Bloom: hfile.BloomRowCol}},
		// These have several bloom chunks.
		{hfileShape: hfileShape{rows: 60_000, width: 1}, blockSize: 2000, levels: 1},
		{hfileShape: hfileShape{rows: 3000, width: 40}, Format: hfile.Format{Bloom: hfile.BloomRowCol}, blockSize: 2000},
		{hfileShape: hfileShape{rows: 40_000, width: 1}, Format: hfile.Format{Bloom: hfile.BloomRowPrefix, BloomPrefix: 3}, blockSize: 2000},
		{hfileShape: hfileShape{rows: 8000, width: 3, seqs: true}, blockSize: 100, levels: 2},
		{hfileShape: hfileShape{rows: 1000, stem: 6000, width: 1}, blockSize: 100, levels: 3},
	}, hfileMatrix()...)
	paths, contents := generateHFiles(t, files)
	for i, f := range files {
		var data bytes.Buffer
		w := hfile.NewWriter(&data, hfile.WriterOptions{
			BlockSize: f.blockSize, Bloom: true, Format: f.Format, Tags: f.tags, MaxSeq: hfileMaxSeq, Major: i%2 == 0, Table: "the-table",
		})
		for _, c := range contents[i] {
			require.NoError(t, w.Append(c.Cell, c.seq))
		}
		_, err := w.Finish()
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(paths[i], data.Bytes(), 0o600))
	}

	printed := runHFiles(t, "check", paths)
	facts := json.NewDecoder(strings.NewReader(printed))
	for i, f := range files {
		var got struct {
			Cells, Levels, Middle, Absent, Passed                int
			MaxSeq, MinTime, MaxTime, EarliestPut, FamilyDeletes int64
			Major                                                bool
			Format                                               string
		}
		require.NoError(t, facts.Decode(&got))
		cells, want, info := contents[i], got, hfileFacts(contents[i])
		want.Cells, want.Levels, want.MaxSeq, want.Major = len(cells), cmp.Or(f.levels, got.Levels), hfileMaxSeq, i%2 == 0
		if len(cells) > 0 {
			want.MinTime, want.MaxTime, want.EarliestPut, want.FamilyDeletes = info.MinTime, info.MaxTime, info.EarliestPut, info.Markers
			want.Format = fmt.Sprint(f.Compression, f.Encoding, f.Bloom)
		}
		require.Equal(t, want, got, "%s", f)
		if f.rows >= 1000 {
			require.InDelta(t, len(cells)/2, got.Middle, float64(len(cells)/50), "%s", f)
		}
		f.checkPassed(t, got.Passed, got.Absent, f.Bloom == hfile.BloomRow || f.Bloom == hfile.BloomRowCol)
	}

	require.Contains(t, printed, fmt.Sprintf("Scanned kv count -> %d\n", len(contents[0])))
	require.Contains(t, printed, "minke.TABLE = the-table")
	require.Contains(t, printed, "BLOOM_FILTER_TYPE = ROW")
}

// checkPassed checks how many absent rows, each a real one lengthened, got through a filter that should stop them.
func (c hfileCase) checkPassed(t *testing.T, passed, absent int, stopsAll bool) {
	if stopsAll {
		require.LessOrEqual(t, passed, 4+absent/30, "%s", c)
	} else if c.Bloom == hfile.BloomRowPrefix {
		require.Less(t, passed, absent-1, "rows shorter than the prefix gain another: %s", c)
	}
}

func openHFile(t *testing.T, path string) (*hfile.Reader, error) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	file := struct {
		io.ReaderAt
		io.Closer
	}{bytes.NewReader(data), io.NopCloser(nil)}
	return hfile.Open(file, int64(len(data)), path, hfile.NewCache(100_000))
}

func TestWeReadHBasesHFiles(t *testing.T) {
	const smallBlocks = "hfile.index.block.max.size=600,io.storefile.bloom.block.size=256,meta=true"
	wide := hfileShape{rows: 3000, width: 3, tags: true, seqs: true, markers: true}
	files := append([]hfileCase{
		{},
		{Format: hfile.Format{Compression: hfile.LZ4, Encoding: hfile.FastDiff}},
		{hfileShape: wide, blockSize: 200, settings: smallBlocks},
		{hfileShape: wide, Format: hfile.Format{Bloom: hfile.BloomRowCol, Compression: hfile.Snappy}, settings: smallBlocks},
		{hfileShape: wide, Format: hfile.Format{Bloom: hfile.BloomRowPrefix, BloomPrefix: 3}, settings: smallBlocks},
		{hfileShape: hfileShape{rows: 40, width: 300, seqs: true}, blockSize: 500},
		{hfileShape: hfileShape{rows: 500, width: 3}, settings: "hbase.hash.type=jenkins"},
	}, hfileMatrix()...)
	for e := range hfile.RowIndex + 1 {
		shape := hfileShape{rows: 300, stem: 30, width: 2}
		files = append(files, hfileCase{hfileShape: shape, Format: hfile.Format{Encoding: e}, settings: "seqs=false"})
	}
	paths, contents := generateHFiles(t, files)
	var args []string
	for i, f := range files {
		args = append(args, paths[i]+","+f.String())
	}
	runHFiles(t, "write", args)

	for i, f := range files {
		r, err := openHFile(t, paths[i])
		require.NoError(t, err, "%s", f)
		require.NoError(t, r.Verify(), "%s", f)
		cells, info, d := contents[i], r.Info(), r.Describe()
		want := hfileFacts(cells)
		want.Major, want.Created, want.DataSize = true, info.Created, info.DataSize
		if len(cells) == 0 {
			want.MinTime, want.MaxTime = info.MinTime, info.MaxTime
		} else {
			require.Equal(t, fmt.Sprint(f.Compression, f.Encoding, f.Bloom, f.BloomPrefix, f.Checksum),
				fmt.Sprint(d.Compression, d.Encoding, d.Bloom, d.BloomPrefix, d.Checksum))
		}
		require.Equal(t, want, *info, "%s", f)
		f.checkPassed(t, checkHFile(t, r, cells), f.rows, f.Bloom == hfile.BloomRow && !strings.Contains(f.settings, "jenkins"))
	}
}

var updateHFiles = flag.Bool("update-hfiles", false, "have HBase rewrite its files in hfile/testdata")

// TestUpdateHFiles makes the files by which package hfile tests its decoders without Java.
func TestUpdateHFiles(t *testing.T) {
	if !*updateHFiles {
		t.Skip("needs -update-hfiles")
	}
	dir := hbasetest.Path("hfile/testdata")
	shape := hfileShape{rows: 70, width: 5, tags: true, seqs: true, markers: true}
	shape.generate(t, filepath.Join(dir, "all"))
	var args, paths []string
	for _, f := range []hfile.Format{
		{Compression: hfile.Gzip, Checksum: hfile.CRC32},
		{Compression: hfile.Snappy, Encoding: hfile.Prefix, Bloom: hfile.BloomRowCol, PlainTags: true},
		{Compression: hfile.LZ4, Encoding: hfile.Diff, Bloom: hfile.BloomRowPrefix, BloomPrefix: 3},
		{Compression: hfile.Zstd, Encoding: hfile.FastDiff, Checksum: hfile.NoChecksum},
		{Encoding: hfile.RowIndex, Bloom: hfile.NoBloom},
	} {
		c := hfileCase{hfileShape: shape, Format: f, blockSize: 500, settings: "hfile.index.block.max.size=100,meta=true"}
		if f.Encoding == hfile.FastDiff {
			c.blockSize = 0 // one block, so that the dictionary of tags overflows
		}
		path := filepath.Join(t.TempDir(), fmt.Sprintf("3.3-%s-%s-%s-%s", f.Compression, f.Encoding, f.Bloom, f.Checksum))
		shape.generate(t, path)
		args, paths = append(args, path+","+c.String()), append(paths, path)
	}
	runHFiles(t, "write", args)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, filepath.Base(path)+".hfile"), data, 0o600))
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
