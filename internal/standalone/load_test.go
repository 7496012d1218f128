package standalone

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
)

// hfilesOf returns, by family, files that give rows a text as put does.
func hfilesOf(t *testing.T, text string, rows ...string) map[string][]byte {
	files := map[string][]byte{}
	for family, qualifiers := range map[string]string{"f": "ab", "g": "a"} {
		var out bytes.Buffer
		w := hfile.NewWriter(&out, hfile.WriterOptions{})
		for _, row := range rows {
			for _, q := range []byte(qualifiers) {
				require.NoError(t, w.Append(cell.Append(nil, []byte(row), []byte(family), []byte{q}, 5, cell.Put, []byte(text)), 0))
			}
		}
		_, err := w.Finish()
		require.NoError(t, err)
		files[family] = out.Bytes()
	}
	return files
}

// upload loads rows of both regions, and returns how often it had to send them.
func (n *node) upload(t *testing.T, meanwhile func()) (attempts int) {
	c, err := client.Connect(t.Context(), client.Config{Registry: []string{n.Address}})
	require.NoError(t, err)
	defer c.Close()
	require.NoError(t, c.Load(t.Context(), "t", func(u *client.Upload) error {
		attempts++
		for family, data := range hfilesOf(t, "loaded", "a", "z") {
			out := u.Create([]byte(family), family)
			_, err := out.Write(data)
			if err = errors.Join(err, out.Close()); err != nil {
				return err
			}
		}
		meanwhile()
		return nil
	}))
	return attempts
}

var uploaded = map[string]rowState{"a": {text: "loaded"}, "z": {text: "loaded"}}

func TestAPowerCutLeavesAllOfALoadOrNone(t *testing.T) {
	disk := vfs.NewCrashableMem()
	var mu sync.Mutex
	var cuts []*vfs.MemFS
	var loading atomic.Bool
	cut := func() {
		mu.Lock()
		defer mu.Unlock()
		cuts = append(cuts, disk.CrashClone(vfs.CrashCloneCfg{}))
	}
	n := mustStart(t, testOptions(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if loading.Load() && (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) {
			cut()
		}
		return nil
	}))))
	n.upload(t, func() {
		require.NoError(t, n.Master.SplitRegion(n.regionOf("z").Encoded(), []byte("m")))
		loading.Store(true)
	})
	loading.Store(false)
	cut()
	mu.Lock()
	defer mu.Unlock()
	for i, disk := range cuts {
		after := mustStart(t, testOptions(t, disk))
		rows, err := after.scan()
		require.NoError(t, err)
		if i == 0 {
			require.Empty(t, rows)
		} else if len(rows) > 0 || i == len(cuts)-1 {
			require.Equal(t, uploaded, rows)
		}
		require.NoError(t, after.stop())
	}
}

func TestALoadSendsItsFilesAgainAfterAFailure(t *testing.T) {
	for _, kind := range []errorfs.OpKind{errorfs.OpFileWriteAt, errorfs.OpFileReadAt, errorfs.OpRename} {
		var seen atomic.Int32
		disk := vfs.NewMem()
		n := mustStart(t, testOptions(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == kind && strings.Contains(op.Path, "upload-") && seen.Add(1) == 2 {
				return errorfs.ErrInjected
			}
			return nil
		}))))
		require.Equal(t, 2, n.upload(t, func() {}))
		rows, err := n.scan()
		require.NoError(t, err)
		require.Equal(t, uploaded, rows)
		require.NoError(t, n.stop())
		left, err := disk.List(root + "/staging")
		require.NoError(t, err)
		require.Empty(t, left)
	}
}

func TestTheBulkLoadToolsCalls(t *testing.T) {
	disk, dir := vfs.NewMem(), t.TempDir()
	n := mustStart(t, testOptions(t, disk))
	var prepared pb.PrepareBulkLoadResponse
	_, err := n.conn.Call(t.Context(), "PrepareBulkLoad", &pb.PrepareBulkLoadRequest{TableName: pb.FromTableName(tableName)}, &prepared, nil)
	require.NoError(t, err)
	write := func(text string, rows ...string) {
		for family, data := range hfilesOf(t, text, rows...) {
			require.NoError(t, os.WriteFile(filepath.Join(dir, text+family), data, 0o600))
		}
	}
	load := func(text string) (bool, error) {
		request := &pb.BulkLoadHFileRequest{Region: specifier(n.regionOf("a")), BulkToken: prepared.BulkToken}
		for _, family := range []string{"f", "g"} {
			request.FamilyPath = append(request.FamilyPath,
				&pb.BulkLoadHFileRequest_FamilyPath{Family: []byte(family), Path: new("file:" + filepath.Join(dir, text+family))})
		}
		var response pb.BulkLoadHFileResponse
		_, err := n.conn.Call(t.Context(), "BulkLoadHFile", request, &response, nil)
		return response.GetLoaded(), err
	}
	expect := func(text string, loaded bool, want string) {
		got, err := load(text)
		require.NoError(t, err)
		require.Equal(t, loaded, got)
		row, err := n.get("a")
		require.NoError(t, err)
		require.Equal(t, want, row.text)
	}
	write("wide", "a", "z")
	write("first", "a")
	write("second", "a")
	expect("wide", false, "")
	expect("first", true, "first")
	expect("second", true, "second")
	// A retry loads nothing, whether its files are still there or not.
	expect("first", true, "second")
	require.NoError(t, os.Remove(filepath.Join(dir, "firstf")))
	expect("first", true, "second")

	_, err = load("absent")
	require.ErrorIs(t, err, exception.DoNotRetry)
	require.NoError(t, os.Mkdir(filepath.Join(dir, "folderf"), 0o700))
	_, err = load("folder")
	require.ErrorContains(t, err, "is not a file")

	cleanUp := func(token string) error {
		_, err := n.conn.Call(t.Context(), "CleanupBulkLoad", &pb.CleanupBulkLoadRequest{BulkToken: &token}, new(pb.CleanupBulkLoadResponse), nil)
		return err
	}
	for _, token := range []string{"", root, root + "/data", prepared.GetBulkToken() + "/../../catalog", prepared.GetBulkToken() + "/.."} {
		require.ErrorIs(t, cleanUp(token), exception.DoNotRetry, token)
	}
	require.NoError(t, cleanUp(prepared.GetBulkToken()))
	left, err := disk.List(root + "/staging")
	require.NoError(t, err)
	require.Empty(t, left)
	expect("wide", false, "second")
}
