package transfer

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/rowsort"
	"github.com/minkedb/minke/internal/rowtext"
	"github.com/minkedb/minke/minketest"
)

type fixture struct {
	*client.Client
	t testing.TB
}

func quiet(string, int64, int64) {}

// newFixture has the table t, of the families f and g, split at "c" and "p".
func newFixture(t testing.TB) fixture {
	c, err := client.Connect(t.Context(), client.Config{ZooKeeper: []string{minketest.Start(t).ZooKeeper}})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	packed := map[string]string{"COMPRESSION": "SNAPPY", "DATA_BLOCK_ENCODING": "FAST_DIFF", "BLOOMFILTER": "ROWCOL"}
	table := client.Table{Name: "t", Families: []client.Family{{Name: "f"}, {Name: "g", Attributes: packed}}}
	require.NoError(t, c.CreateTable(t.Context(), table, []byte("c"), []byte("p")))
	return fixture{c, t}
}

func (f fixture) importText(im Import, text string) error {
	im.Files, im.Stdin, im.Progress = append(im.Files, "-"), strings.NewReader(text), quiet
	_, err := im.Run(f.t.Context(), f.Client)
	return err
}

func (f fixture) cells(table string) (cells []string) {
	for row, err := range f.Scan(f.t.Context(), table, client.Scan{}) {
		require.NoError(f.t, err)
		for _, c := range row.Cells {
			cells = append(cells, fmt.Sprintf("%s/%s:%s=%s", row.Key, c.Family, c.Qualifier, c.Value))
		}
	}
	return cells
}

func TestExportThenImportGivesTheSameRows(t *testing.T) {
	f, random := newFixture(t), rand.NewChaCha8([32]byte{})
	noise := func(size int) []byte {
		data := make([]byte, size)
		_, _ = random.Read(data)
		return data
	}
	var puts []client.Operation
	for i := range 600 {
		puts = append(puts, client.Put{Row: noise(1 + i%5), Values: []client.Value{
			{Family: []byte("f"), Qualifier: noise(i % 2), Value: noise(i % 40)}, {Family: []byte("g"), Qualifier: []byte("q"), Value: noise(i % 3)},
		}})
	}
	_, err := f.Batch(t.Context(), "t", puts...)
	require.NoError(t, err)
	want := f.cells("t")
	for _, format := range []rowtext.Format{rowtext.CSV, rowtext.TSV, rowtext.JSONLines} {
		var text strings.Builder
		_, err := Export(t.Context(), f.Client, "t", client.Scan{}, format, &text, quiet)
		require.NoError(t, err)
		require.NoError(t, f.importText(Import{Table: string(format), Create: true, Sort: rowsort.Options{RunSize: 1000, FanIn: 4}}, text.String()))
		require.Equal(t, want, f.cells(string(format)))
	}
}

func TestAnImportIsWholeOrNothing(t *testing.T) {
	f := newFixture(t)
	first := filepath.Join(t.TempDir(), "first.csv")
	require.NoError(t, os.WriteFile(first, []byte("id,f:a,g:a\nz,1,1\na,1,\nd,1,1\na,2,\n"), 0o600))
	im := Import{Table: "t", Files: []string{first}}
	require.ErrorContains(t, f.importText(im, "id,f:a\nb,1\nc\n"), "standard input:3: ")
	require.ErrorContains(t, f.importText(im, "id,h:a\nb,1\n"), "no family 'h'")
	require.ErrorContains(t, f.importText(im, "id,a\nb,1\n"), "give --family")
	require.Empty(t, f.cells("t"))
	require.Error(t, f.importText(Import{Table: "new", Create: true}, "id,a\nb\n"))
	_, err := f.DescribeTable(t.Context(), "new")
	require.ErrorIs(t, err, client.ErrTableNotFound)

	for range 2 {
		require.NoError(t, f.importText(im, `{"g:a":3,"id":"z"}`))
		require.Equal(t, []string{"a/f:a=2", "d/f:a=1", "d/g:a=1", "z/f:a=1", "z/g:a=3"}, f.cells("t"))
	}
}

func writeHFile(t *testing.T, dir, family, name string, rows ...string) []byte {
	var out bytes.Buffer
	w := hfile.NewWriter(&out, hfile.WriterOptions{BlockSize: 32})
	for _, row := range rows {
		require.NoError(t, w.Append(cell.Append(nil, []byte(row), []byte(family), nil, 5, cell.Put, []byte(name)), 1<<40))
	}
	_, err := w.Finish()
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(filepath.Join(dir, family), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, family, name), out.Bytes(), 0o600))
	return out.Bytes()
}

func TestAFolderLoadsAcrossRegions(t *testing.T) {
	f, dir, ctx := newFixture(t), t.TempDir(), t.Context()
	put := func(row, value string) {
		_, err := f.Batch(ctx, "t", client.Put{Row: []byte(row), Values: []client.Value{{Family: []byte("f"), Value: []byte(value), Timestamp: new(int64(5))}}})
		require.NoError(t, err)
	}
	load := func() error { _, _, err := LoadFolder(ctx, f.Client, "t", vfs.Default, dir, quiet); return err }
	require.ErrorContains(t, load(), "nothing to load")
	put("d", "before")
	writeHFile(t, dir, "f", "one", "a", "d", "q", "z")
	writeHFile(t, dir, "f", "two", "q")
	writeHFile(t, dir, "_logs", "history", "a")
	writeHFile(t, dir, "f", "_SUCCESS")
	good := writeHFile(t, dir, "g", "three", "a", "z")

	require.NoError(t, os.WriteFile(filepath.Join(dir, "g", "three"), bytes.Replace(good, []byte("three"), []byte("THREE"), 1), 0o600))
	require.ErrorContains(t, load(), "three: block at offset 0: checksum mismatch")
	require.Equal(t, []string{"d/f:=before"}, f.cells("t"))

	writeHFile(t, dir, "g", "three", "a", "z")
	require.NoError(t, load())
	put("z", "after")
	want := []string{"a/f:=one", "a/g:=three", "d/f:=one", "q/f:=two", "z/f:=after", "z/g:=three"}
	require.Equal(t, want, f.cells("t"))
	regions, err := f.Regions(ctx, "t")
	require.NoError(t, err)
	require.NoError(t, f.Merge(ctx, regions[0], regions[1]))
	require.Equal(t, want, f.cells("t"))
	require.NoError(t, f.Compact(ctx, "t", client.Compaction{Major: true}, nil))
	require.Equal(t, want, f.cells("t"))

	require.NoError(t, f.DisableTable(ctx, "t"))
	require.ErrorIs(t, load(), client.ErrTableDisabled)
}

// BenchmarkImport counts the server's work too.
func BenchmarkImport(b *testing.B) {
	f := newFixture(b)
	text, note := []byte("id\tname\tcity\tscore\ttag\tnote\n"), strings.Repeat("n", 130)
	for i := uint64(0); len(text) < 100e6; i++ {
		text = fmt.Appendf(text, "user%020d\tname%016d\tcity%d\t%d\ttag\t%s\n", i*0x9E3779B97F4A7C15, i, i, i, note)
	}
	path := filepath.Join(b.TempDir(), "data.tsv")
	require.NoError(b, os.WriteFile(path, text, 0o600))
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		require.NoError(b, f.importText(Import{Table: "t", Family: "f", Files: []string{path}}, ""))
	}
}
