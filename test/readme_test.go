//go:build outside

package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/hbasetest"
)

// TestReadmeExamples runs the README's gohbase and Java examples, in that order.
func TestReadmeExamples(t *testing.T) {
	readme, err := os.ReadFile("../README.md")
	require.NoError(t, err)
	example := func(language string) string {
		return string(regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(readme)[1])
	}
	write := func(name, text string) string {
		path := filepath.Join(t.TempDir(), name)
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	goRun := func(args ...string) string {
		out, err := exec.Command("go", append([]string{"run"}, args...)...).Output()
		require.NoError(t, err, args)
		return string(out)
	}
	server := hbasetest.StartMinke(t)
	_, port, _ := strings.Cut(server.ZooKeeper(), ":")
	goRun("../cmd/minke", "table", "create", "pets", "f", "-Dhbase.zookeeper.property.clientPort="+port)

	require.Equal(t, "woof\n", goRun(write("main.go", `package main
		import ("context"; "fmt"; "log"; "github.com/tsuna/gohbase"; "github.com/tsuna/gohbase/hrpc")
		func main() { ctx := context.Background()
		`+strings.Replace(example("go"), "2181", port, 1)+"}")))

	require.Contains(t, hbasetest.Run(t, server.Port, "java", write("Example.java", `
		import org.apache.hadoop.hbase.*; import org.apache.hadoop.hbase.client.*; import org.apache.hadoop.hbase.util.*;
		class Example { public static void main(String[] args) throws Exception {`+example("java")+"} }")), "cow moo\ndog woof\n")
}
