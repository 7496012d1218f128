//go:build outside

package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/hbasetest"
)

// TestImportTsv gives one file to HBase's ImportTsv, whose HFiles go through HBase's tool and
// through minke load, and to minke import. All three tables must be the same, after a crash too.
func TestImportTsv(t *testing.T) {
	server, dir := hbasetest.StartMinke(t), t.TempDir()
	minke := func(args ...string) string {
		args = append(args, "-Dhbase.zookeeper.quorum="+server.ZooKeeper())
		return hbasetest.Output(t, hbasetest.Command(t, server.Port, hbasetest.Build(t, "cmd/minke"), args...))
	}
	const rows, columns = 3000, "f:b,HBASE_ROW_KEY,g:c,f:a,HBASE_TS_KEY"
	var text strings.Builder
	for i := range rows {
		fmt.Fprintf(&text, "\"%d\"\t%d\t\té\xff\\x41\t%d\n", i, i*7919%rows, i)
	}
	input, hfiles := filepath.Join(dir, "input.tsv"), filepath.Join(dir, "hfiles")
	require.NoError(t, os.WriteFile(input, []byte(text.String()), 0o600))
	minke("table", "create", "tool", "f", "g:COMPRESSION=GZ", "--split", "2")
	minke("table", "create", "load", "f", "g", "--split", "15", "--split", "7")
	minke("table", "create", "import", "f", "g", "--split", "3")

	hbasetest.Run(t, server.Port, "java", "org.apache.hadoop.hbase.mapreduce.ImportTsv", "-Dimporttsv.columns="+columns,
		"-Dimporttsv.bulk.output="+hfiles, "-Dhadoop.tmp.dir="+dir, "-Dhbase.fs.tmp.dir="+dir,
		"-Dmapreduce.jobtracker.staging.root.dir="+dir, "-Dmapreduce.client.completion.pollinterval=100", "tool", input)
	minke("load", "load", hfiles)
	hbasetest.Run(t, server.Port, "java", "org.apache.hadoop.hbase.tool.BulkLoadHFilesTool", hfiles, "tool")
	minke("import", "import", input, "--columns", columns, "--no-quotes", "--keep-empty", "--binary")

	server.Restart()
	want := minke("scan", "tool", "--json")
	require.Equal(t, 3*rows, strings.Count(want, "\n"))
	require.Equal(t, want, minke("scan", "load", "--json"))
	require.Equal(t, want, minke("scan", "import", "--json"))
}
