//go:build outside

package test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/hbasetest"
)

var slow = flag.Bool("slow", false, "also run the outside clients and tools that take long")

// testTools runs HBase's tools in one JVM. ImportTsv's bulk output has TestImportTsv.
func testTools(t *testing.T, server *hbasetest.Server) {
	dir, c := t.TempDir(), connectTo(t, server)
	cmd := javaWith(t, server, "", "Tools.java", "-Dhadoop.tmp.dir="+dir, "-Dhbase.fs.tmp.dir="+dir,
		"-Dmapreduce.jobtracker.staging.root.dir="+dir, "-Dmapreduce.client.completion.pollinterval=50",
		"-Dmapreduce.client.progressmonitor.pollinterval=50", "-Dmapreduce.task.io.sort.mb=10")
	cmd.Dir = dir // Some tools leave files in the working folder.
	jvm := startDialogue(t, cmd)
	run := func(words ...string) {
		t.Helper()
		jvm.say(strings.Join(words, "\t"))
		require.Regexp(t, "exit 0\n$", jvm.until("exit "), words)
	}
	cells := func(table string) (all []client.Cell) {
		for row, err := range c.Scan(t.Context(), table, client.Scan{Query: client.Query{Versions: 9}}) {
			require.NoError(t, err)
			all = append(all, row.Cells...)
		}
		return all
	}
	families := []client.Family{{Name: "f", Attributes: map[string]string{"VERSIONS": "3"}}, {Name: "g"}}
	for name, split := range map[string]string{"tsv": "5", "imported": "3", "copy": "7"} {
		require.NoError(t, c.CreateTable(t.Context(), client.Table{Name: name, Families: families}, []byte(split)))
	}

	const rows = 1000
	var text strings.Builder
	for i := range 2 * rows {
		fmt.Fprintf(&text, "%d\tf%d\tg%d\t%d\n", i%rows, i, i, i+1)
	}
	input, export := filepath.Join(dir, "input.tsv"), filepath.Join(dir, "export")
	require.NoError(t, os.WriteFile(input, []byte(text.String()), 0o600))
	run("mapreduce.ImportTsv", "-Dimporttsv.columns=HBASE_ROW_KEY,f:a,g:b,HBASE_TS_KEY", "tsv", input)
	require.NoError(t, c.FlushTable(t.Context(), "tsv"))
	want := cells("tsv")
	require.Len(t, want, 3*rows)
	run("mapreduce.RowCounter", "tsv", fmt.Sprint("--expectedCount=", rows))
	run("mapreduce.Export", "tsv", export, "3")
	run("mapreduce.Import", "imported", export)
	require.Equal(t, want, cells("imported"))
	run("mapreduce.CopyTable", "--versions=3", "--new.name=copy", "tsv")
	require.Equal(t, want, cells("copy"))

	pe := func(args ...string) {
		t.Helper()
		run(append([]string{"PerformanceEvaluation", "--nomapred", "--table=pe", "--rows=200", "--valueSize=50"}, args...)...)
	}
	pe("--presplit=3", "sequentialWrite", "2")
	require.Len(t, cells("pe"), 400)
	pe("randomRead", "2")
	if !*slow {
		return
	}
	for _, command := range []string{
		"sequentialRead", "scan", "reverseScan", "filterScan", "scanRange10", "randomSeekScan", "asyncRandomRead", "asyncScan",
		"randomWrite", "asyncRandomWrite", "increment", "append", "checkAndPut", "checkAndMutate", "checkAndDelete",
	} {
		pe(command, "1")
	}
	pe("--filterAll", "scan", "1")
	// These two check what they read.
	run("util.LoadTestTool", "-tn", "ltt", "-num_keys", "2000", "-write", "3:100:2", "-update", "50:2", "-read", "100:2")
	run("test.IntegrationTestBigLinkedList", "-Dhbase.test.cluster.distributed=true", "-m", "calm", "-ncc",
		"Loop", "2", "2", "10000", filepath.Join(dir, "lists"), "2", "1000", "10")
}
