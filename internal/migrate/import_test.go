package migrate

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/hbasedir"
	"github.com/minkedb/minke/internal/pb"
)

func TestImportReadsAsHBaseDoes(t *testing.T) {
	w, root := start(t), hbaseRoot(t)
	for _, name := range []string{"split", "first-layout", "links", "merged"} {
		want, err := os.ReadFile(filepath.Join(root.Root, name+".txt"))
		require.NoError(t, err)
		require.Equal(t, string(want), w.read(root, name, name), name)
	}
	w.put("split", 0, 60, "later")
	require.NoError(t, w.FlushTable(t.Context(), "split"))
	require.NotContains(t, w.cells("split"), "a:p/3/Put loaded")
	require.Empty(t, filesIn(w.dir, "staging"))
}

// A tampering changes a copy of HBase's root folder.
type tampering struct {
	t        *testing.T
	root     hbasedir.Folder
	manifest *pb.SnapshotDataManifest
	source   *hbasedir.Source
}

func tamper(t *testing.T, change func(tampering)) hbasedir.Folder {
	x := tampering{t: t, root: hbaseRoot(t), manifest: &pb.SnapshotDataManifest{}}
	var err error
	x.source, err = x.root.Open(t.Context(), "split")
	require.NoError(t, err)
	rewrite(t, filepath.Join(x.root.Root, ".hbase-snapshot/split/data.manifest"), func(data []byte) []byte {
		require.NoError(t, proto.Unmarshal(data, x.manifest))
		change(x)
		data, err := proto.Marshal(x.manifest)
		require.NoError(t, err)
		return data
	})
	return x.root
}

func (x tampering) region(start string) *pb.SnapshotRegionManifest {
	return x.manifest.RegionManifests[slices.IndexFunc(x.manifest.RegionManifests, func(m *pb.SnapshotRegionManifest) bool {
		return string(m.RegionInfo.StartKey) == start && !m.RegionInfo.GetSplit()
	})]
}

// stored is an entry of the first region's first family.
func (x tampering) stored() *pb.SnapshotRegionManifest_StoreFile {
	return x.region("").FamilyFiles[0].StoreFiles[0]
}

// replace puts one cell in the place of the first file of a family.
func (x tampering) replace(family string, timestamp int64, value []byte, tagType byte, tag string) {
	var file bytes.Buffer
	w := hfile.NewWriter(&file, hfile.WriterOptions{Tags: true, MaxSeq: 1})
	c := cell.Append(nil, []byte("r00"), []byte(family), []byte("z"), timestamp, cell.Put, value)
	require.NoError(x.t, w.Append(cell.AddTags(c, 0, cell.AppendTag(nil, tagType, []byte(tag))), 0))
	_, err := w.Finish()
	require.NoError(x.t, err)
	at := slices.IndexFunc(x.source.Files, func(f *hbasedir.File) bool { return string(f.Family.Name) == family })
	require.NoError(x.t, os.WriteFile(x.source.Files[at].Path, file.Bytes(), 0o600))
	for _, store := range x.region("").FamilyFiles {
		for _, stored := range store.StoreFiles {
			stored.FileSize = nil
		}
	}
}

func (x tampering) set(key, value string) {
	x.manifest.TableSchema.Attributes = append(x.manifest.TableSchema.Attributes, &pb.BytesBytesPair{First: []byte(key), Second: []byte(value)})
}

func TestImportStopsWithTheCause(t *testing.T) {
	w := start(t)
	const tagMOB = 5
	for cause, change := range map[string]func(tampering){
		"checksum mismatch":         func(x tampering) { rewrite(t, x.source.Files[0].Path, flip) },
		"there is no trailer":       func(x tampering) { require.NoError(t, os.Truncate(x.source.Files[0].Path, 4500)) },
		"nor in its archive":        func(x tampering) { require.NoError(t, os.Remove(x.source.Files[0].Path)) },
		"but the manifest says 7":   func(x tampering) { x.stored().FileSize = new(uint64(7)) },
		"the MOB value of the cell": func(x tampering) { require.NoError(t, os.RemoveAll(filepath.Join(x.root.Root, "mobdir"))) },
		"an ACL":                    func(x tampering) { x.replace("a", 1, nil, cell.TagACL, "user") },
		"a visibility label":        func(x tampering) { x.replace("m", 1, nil, cell.TagVisibility, "secret") },
		`"../x" cannot name`:        func(x tampering) { x.replace("m", 1, []byte("size../x"), tagMOB, "") },
		"not the name of a store":   func(x tampering) { x.stored().Name = new("../ab") },
		`".." cannot name`:          func(x tampering) { x.stored().Name = new("..=t=ab-cd") },
		`"a/b" cannot name`:         func(x tampering) { x.manifest.TableSchema.TableName.Qualifier = []byte("a/b") },
		"is too high":               func(x tampering) { x.stored().Name = new("ab_SeqId_99999999999999999999_") },
		"rows from 'r40' on":        func(x tampering) { x.region("r40").RegionInfo.Split = new(true) },
		"from 'r20' to 'r40'":       func(x tampering) { x.region("r20").RegionInfo.ReplicaId = new(int32(1)) },
		"overlap at row 'r20'":      func(x tampering) { x.region("").RegionInfo.EndKey = []byte("r21") },
		"split key is damaged":      func(x tampering) { x.region("r40").FamilyFiles[0].StoreFiles[0].Reference.Splitkey = []byte{9, 9} },
		"Coprocessor com.example.X": func(x tampering) { x.set("coprocessor$1", "|com.example.X|1|") },
	} {
		_, err := w.importAs(tamper(t, change), "split", "s")
		require.ErrorContains(t, err, cause)
		require.Empty(t, slices.Concat(filesIn(w.dir, "staging"), filesIn(w.dir, "data")), cause)
	}
	for name, cause := range map[string]string{"other": "first-layout, links", "../data": "cannot name"} {
		_, err := w.importAs(hbaseRoot(t), name, "s")
		require.ErrorContains(t, err, cause)
	}
	snapshots, err := w.Snapshots(t.Context())
	require.NoError(t, err)
	require.Empty(t, snapshots)
}

func TestImportNeedsNoExpiredMOBFile(t *testing.T) {
	w := start(t)
	root := tamper(t, func(x tampering) {
		family := x.manifest.TableSchema.ColumnFamilies[3]
		family.Attributes = append(family.Attributes, &pb.BytesBytesPair{First: []byte("TTL"), Second: []byte("60")})
		require.NoError(t, os.RemoveAll(filepath.Join(x.root.Root, "mobdir")))
	})
	want, err := os.ReadFile(filepath.Join(root.Root, "split.txt"))
	require.NoError(t, err)
	long := regexp.MustCompile(`/m:./\d/Put .{21}`)
	require.Regexp(t, long, string(want))
	require.NotRegexp(t, long, w.read(root, "split", "s"))
}

func TestImportLeavesOutWhatACompactionHasReplaced(t *testing.T) {
	w, root := start(t), hbaseRoot(t)
	before, after := w.read(root, "uncompacted", "before"), w.read(root, "compacted", "after")
	require.NotEqual(t, before, after)
	var inputs, output pb.SnapshotDataManifest
	data, err := os.ReadFile(filepath.Join(root.Root, ".hbase-snapshot/uncompacted/data.manifest"))
	require.NoError(t, errors.Join(err, proto.Unmarshal(data, &inputs)))
	rewrite(t, filepath.Join(root.Root, ".hbase-snapshot/compacted/data.manifest"), func(data []byte) []byte {
		require.NoError(t, proto.Unmarshal(data, &output))
		store := output.RegionManifests[0].FamilyFiles[0]
		store.StoreFiles = append(store.StoreFiles, inputs.RegionManifests[0].FamilyFiles[0].StoreFiles...)
		data, err := proto.Marshal(&output)
		require.NoError(t, err)
		return data
	})
	require.Equal(t, after, w.read(root, "compacted", "both"))
}

func TestImportFollowsFilesToTheArchive(t *testing.T) {
	w, root := start(t), hbaseRoot(t)
	source, err := root.Open(t.Context(), "split")
	require.NoError(t, err)
	require.NoError(t, os.CopyFS(filepath.Join(root.Root, "archive/data"), os.DirFS(filepath.Join(root.Root, "data"))))
	require.NoError(t, os.RemoveAll(filepath.Join(root.Root, "data")))
	_, err = Import(t.Context(), w.Client, source, quiet)
	require.NoError(t, err)
}

func TestImportStartsTheClockAfterHBases(t *testing.T) {
	w, ahead := start(t), time.Now().Add(time.Hour).UnixMilli()
	root := tamper(t, func(x tampering) { x.replace("a", ahead, []byte("old"), 100, "") })
	for table, taken := range map[string]int64{"skewed": ahead + 1, "chosen": time.Now().UnixMilli()} {
		rewrite(t, filepath.Join(root.Root, ".hbase-snapshot/split/.snapshotinfo"), func([]byte) []byte {
			data, err := proto.Marshal(&pb.SnapshotDescription{Name: new("split"), CreationTime: &taken, Version: new(int32(2))})
			require.NoError(t, err)
			return data
		})
		w.read(root, "split", table)
		value := client.Value{Family: []byte("a"), Qualifier: []byte("z"), Value: []byte("new")}
		require.NoError(t, w.Put(t.Context(), table, client.Put{Row: rowOf(0), Values: []client.Value{value}}))
		row, err := w.Get(t.Context(), table, client.Get{Row: rowOf(0)})
		require.NoError(t, err)
		require.Equal(t, map[string]string{"skewed": "new", "chosen": "old"}[table], string(row.Value("a", "z")))
	}
}

// importOf is an import of one file at a time, for a test to spoil.
func importOf(t *testing.T, root hbasedir.Folder, sent map[int]int) client.Import {
	source, err := root.Open(t.Context(), "split")
	require.NoError(t, err)
	im := client.Import{Contents: source.Snapshot, ID: 7}
	for i, f := range source.Files {
		send := func(ctx context.Context, to io.Writer) error {
			sent[i]++
			return f.Copy(ctx, to, func(int64) {})
		}
		im.Files = append(im.Files, client.ImportFile{Family: f.Family.Name, Name: f.Path, Send: send, Skip: func() {}})
	}
	return im
}

func TestImportResumes(t *testing.T) {
	w, root, sent := start(t), hbaseRoot(t), map[int]int{}
	cut, errCut := importOf(t, root, sent), errors.New("cut short")
	cut.Files[5].Send = func(_ context.Context, to io.Writer) error {
		_, err := to.Write(make([]byte, 3<<20))
		return errors.Join(err, errCut)
	}
	require.ErrorIs(t, w.ImportSnapshot(t.Context(), cut), errCut)
	require.Len(t, filesIn(w.dir, "staging"), 6)

	require.NoError(t, w.ImportSnapshot(t.Context(), importOf(t, root, sent)))
	for i := range cut.Files {
		require.Equal(t, 1, sent[i], i)
	}
	require.ErrorContains(t, w.ImportSnapshot(t.Context(), importOf(t, root, sent)), "already stored")
	require.NoError(t, w.CloneSnapshot(t.Context(), "split", "t"))
	want, err := os.ReadFile(filepath.Join(root.Root, "split.txt"))
	require.NoError(t, err)
	require.Equal(t, string(want), w.cells("t"))
}

func TestMasterRefusesBadContents(t *testing.T) {
	w, root := start(t), hbaseRoot(t)
	first := func(s *cluster.Snapshot) []cluster.Slice { return s.Regions[0].Stores["a"].Slices }
	for cause, spoil := range map[string]func(*cluster.Snapshot){
		"has no schema":      func(s *cluster.Snapshot) { s.Table = nil },
		"each row":           func(s *cluster.Snapshot) { s.Regions = s.Regions[1:] },
		"row of its table":   func(s *cluster.Snapshot) { s.Regions = nil },
		"none of its family": func(s *cluster.Snapshot) { first(s)[0].File = "data/other" },
		"twice":              func(s *cluster.Snapshot) { first(s)[0].File = first(s)[1].File },
		"too high":           func(s *cluster.Snapshot) { first(s)[0].MaxSeq = 1 << 63 },
		"no rows":            func(s *cluster.Snapshot) { first(s)[0].Rows = []cluster.RowRange{{Start: []byte("z")}} },
		"character":          func(s *cluster.Snapshot) { s.Name = "a/b" },
	} {
		im := importOf(t, root, map[int]int{})
		spoil(&im.Contents)
		err := w.ImportSnapshot(t.Context(), im)
		require.ErrorIs(t, err, exception.DoNotRetry, cause)
		require.ErrorContains(t, err, cause)
	}
	require.Empty(t, filesIn(w.dir, "data"))
}
