package main

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/minketest"
)

var (
	word       = regexp.MustCompile(`"[^"]*"|\S+`)
	serverTime = regexp.MustCompile(`\b\d{13}\b`)
	regionName = regexp.MustCompile(`\b[0-9a-f]{32}\b`)
	serverName = regexp.MustCompile(`(localhost|127\.0\.0\.1)[:,]\d+`)
)

// TestScripts runs each line of a "run" block as a command against a real server.
// Double quotes keep words together, and a backslash means nothing.
func TestScripts(t *testing.T) {
	defer func(usual time.Duration) { holdBack = usual }(holdBack)
	holdBack = time.Hour
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		quorum := "-Dhbase.zookeeper.quorum=" + minketest.Start(t).ZooKeeper
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			require.Equal(t, "run", d.Cmd)
			var output bytes.Buffer
			for line := range strings.Lines(d.Input) {
				args := word.FindAllString(line, -1)
				for i := range args {
					args[i] = strings.Trim(args[i], `"`)
				}
				if status := execute(t.Context(), append(args, quorum), &output, &output); status != 0 {
					fmt.Fprintln(&output, "exit", status)
				}
			}
			text := serverTime.ReplaceAllString(output.String(), "(server time)")
			text = regionName.ReplaceAllString(text, fmt.Sprintf("%-32s", "(region)"))
			return regexp.MustCompile(`(?m) +$`).ReplaceAllString(serverName.ReplaceAllString(text, "(server)"), "")
		})
	})
}

func TestARowLargerThanAReplyIsPrintedWhole(t *testing.T) {
	quorum := "-Dhbase.zookeeper.quorum=" + minketest.Start(t).ZooKeeper
	put := []string{"put", quorum, "wide", "row"}
	for i := range 3000 {
		put = append(put, fmt.Sprintf("f:%d=%0100d", i, i))
	}
	var stdout, stderr bytes.Buffer
	for _, args := range [][]string{{"table", "create", "wide", "f", quorum}, put, {"scan", "wide", "--max-result-size=10000", "--limit=1", quorum}} {
		require.Zero(t, execute(t.Context(), args, &stdout, &stderr), &stderr)
	}
	require.Equal(t, 1+3000, strings.Count(stdout.String(), "\n"))
}
