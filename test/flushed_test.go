//go:build outside

package test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tsuna/gohbase"
	"github.com/tsuna/gohbase/hrpc"

	"github.com/minkedb/minke/internal/hbasetest"
)

func TestHBaseReadsFlushedFiles(t *testing.T) {
	server := startServer(t)
	minke := func(args ...string) {
		hbasetest.Output(t, hbasetest.Command(t, server.Port, hbasetest.Build(t, "cmd/minke"),
			append(args, "-Dhbase.zookeeper.quorum=127.0.0.1", "-Dhbase.zookeeper.property.clientPort="+strconv.Itoa(server.Port))...))
	}
	minke("table", "create", "flushed", "family", "--split", "row100")
	client := gohbase.NewClient(server.ZooKeeper(), gohbase.RpcQueueSize(1))
	defer client.Close()

	// Each region gets several blocks of values, and one a delete marker.
	var want []string
	const rows, timestamp = 200, 1234
	for i := range rows {
		row, value := fmt.Sprintf("row%03d", i), strings.Repeat(fmt.Sprintf("%04d", i), 500)
		put, err := hrpc.NewPutStr(t.Context(), "flushed", row,
			map[string]map[string][]byte{"family": {"q": []byte(value)}}, hrpc.Timestamp(time.UnixMilli(timestamp)))
		require.NoError(t, err)
		_, err = client.Put(put)
		require.NoError(t, err)
		want = append(want, fmt.Sprintf("%s/family:q/%d/Put %s", row, timestamp, value))
	}
	minke("delete", "flushed", "row999", "family:gone", "--timestamp", "99")
	want = append(want, "row999/family:gone/99/DeleteColumn ")
	minke("flush", "flushed")

	var files, got []string
	require.NoError(t, filepath.WalkDir(server.Dir, func(path string, entry fs.DirEntry, err error) error {
		if matched, _ := regexp.MatchString(`/data/default/flushed/(\w+/)?family/\w[^/]*$`, path); matched && entry.Type().IsRegular() {
			files = append(files, path)
		}
		return err
	}))
	require.Len(t, files, 2)
	for _, file := range files {
		// The flags print the cells, the trailer, the bloom filter and the index.
		output := hbasetest.Run(t, server.Port, "hfile", "-p", "-m", "-b", "-f", "file://"+file)
		require.Contains(t, output, "majorVersion=3")
		require.Regexp(t, `Bloom filter:\s+BloomSize`, output)
		for _, match := range regexp.MustCompile(`(?m)^K: (\S+)/vlen=\d+/seqid=\d+ V: (\d*)`).FindAllStringSubmatch(output, -1) {
			got = append(got, match[1]+" "+match[2])
		}
	}
	require.ElementsMatch(t, want, got)
}
