package region

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/scan"
)

type memoryFile struct{ *bytes.Reader }

func (memoryFile) Close() error { return nil }

func foreignOf(family string, data []byte) Foreign {
	return Foreign{File: memoryFile{bytes.NewReader(data)}, Name: "source", Size: int64(len(data)), Family: []byte(family)}
}

// hfileOf stores sequence numbers far above the region's, as a file of another cluster may.
func hfileOf(t *testing.T, cells ...cell.Cell) []byte {
	var out bytes.Buffer
	w := hfile.NewWriter(&out, hfile.WriterOptions{BlockSize: 64, Tags: true})
	for _, c := range cells {
		require.NoError(t, w.Append(c, 9_999_999))
	}
	_, err := w.Finish()
	require.NoError(t, err)
	return out.Bytes()
}

func (g *rig) putAt(row, column, value string) {
	require.NoError(g.t, g.apply(&g.session, &Write{Mutations: []Mutation{newMutation(Put, row, newCell(row, column, 5, cell.Put, value))}}))
}

func (g *rig) openAll() *Scanner {
	scanner, err := g.region.OpenScanner(&scan.Query{MaxVersions: 1, Times: scan.AllTime}, cluster.RowRange{})
	require.NoError(g.t, err)
	return scanner
}

// drain reads what is left of a scan, and closes it.
func (g *rig) drain(scanner *Scanner) string {
	defer scanner.Close()
	results, _, err := g.next(&g.session, scanner, scan.Page{})
	require.NoError(g.t, err)
	var words []string
	for _, c := range cellsOf(results) {
		words = append(words, fmt.Sprintf("%s/%s=%s", c.Row(), c.Family(), c.Value()))
	}
	return strings.Join(words, " ")
}

func TestALoadComesBetweenWritesAndHidesFromOpenScanners(t *testing.T) {
	for _, settings := range []string{"", " NEW_VERSION_BEHAVIOR=true"} {
		for name, upset := range map[string]func(*rig){"nothing": func(*rig) {}, "flush": (*rig).flush, "compaction": func(g *rig) { g.flush(); g.compactMajor() }} {
			g := newRig(t, newTable(t, "f"+settings, "g"+settings), "", "")
			for _, row := range []string{"a", "b", "c"} {
				g.putAt(row, "f:q", "before")
			}
			early := g.openAll()
			require.NoError(t, g.region.BulkLoad([]Foreign{
				foreignOf("f", hfileOf(t, newCell("a", "f:q", 5, cell.Put, "loaded"), newCell("b", "f:q", 5, cell.Put, "loaded"),
					newCell("c", "f:q", 5, cell.DeleteColumn, ""))),
				foreignOf("g", hfileOf(t, newCell("a", "g:q", 5, cell.Put, "loaded"))),
			}))
			between := g.openAll()
			g.putAt("b", "f:q", "after")
			upset(g)
			require.Equal(t, "a/f=before b/f=before c/f=before", g.drain(early), name+settings)
			require.Equal(t, "a/f=loaded a/g=loaded b/f=loaded", g.drain(between), name+settings)
			for range 2 {
				require.Equal(t, "a/f=loaded a/g=loaded b/f=after", g.drain(g.openAll()), name+settings)
				g.reopen()
			}
		}
	}
}

func TestARefusedLoadLeavesNothing(t *testing.T) {
	g := newRig(t, newTable(t, "f", "g IS_MOB=true"), "b", "y")
	put := func(row, column string) cell.Cell { return newCell(row, column, 5, cell.Put, strings.Repeat("v", 50)) }
	tagged := func(tag byte) []byte {
		return hfileOf(t, cell.AddTags(put("c", "g:q"), 0, cell.AppendTag(nil, tag, nil)))
	}
	damaged := hfileOf(t, put("c", "g:q"), put("d", "g:q"), put("e", "g:q"))
	damaged[bytes.LastIndex(damaged, []byte("vvvv"))]++
	for _, c := range []struct {
		file  Foreign
		class exception.Class
		cause string
	}{
		{foreignOf("g", damaged), exception.DoNotRetry, "checksum mismatch"},
		{foreignOf("g", damaged[:len(damaged)-1]), exception.DoNotRetry, "trailer"},
		{foreignOf("g", nil), exception.DoNotRetry, "trailer"},
		{foreignOf("g", hfileOf(t)), exception.DoNotRetry, "no cells"},
		{foreignOf("g", hfileOf(t, put("c", "g:q"), put("d", "f:q"), put("e", "g:q"))), exception.DoNotRetry, "is of the family f, not g"},
		{foreignOf("g", tagged(cell.TagVisibility)), exception.DoNotRetry, "visibility label"},
		{foreignOf("g", tagged(5)), exception.DoNotRetry, "MOB files"},
		{foreignOf("h", hfileOf(t, put("c", "h:q"))), exception.NoSuchColumnFamily, "family h"},
		{foreignOf("g", hfileOf(t, put("c", "g:q"), put("y", "g:q"))), exception.WrongRegion, "source"},
		{foreignOf("g", hfileOf(t, put("a", "g:q"))), exception.WrongRegion, "source"},
	} {
		err := g.region.BulkLoad([]Foreign{foreignOf("f", hfileOf(t, put("c", "f:q"))), c.file})
		require.ErrorIs(t, err, c.class)
		require.ErrorContains(t, err, c.cause)
		require.Empty(t, g.drain(g.openAll()))
		for _, family := range []string{"f", "g"} {
			left, _ := g.host.FS.List("/data/default/t/" + family)
			require.Empty(t, left)
		}
	}
}
