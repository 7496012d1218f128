package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/config"
	"github.com/minkedb/minke/internal/standalone"
)

// An operated is a server with a table t of the family f, and a way to run commands on it.
type operated struct {
	t           *testing.T
	dir, quorum string
}

func operate(t *testing.T) operated {
	dir := t.TempDir()
	options, err := standalone.Configure(config.New(map[string]string{"hbase.zookeeper.property.clientPort": "0", "hbase.master.port": "0"}), dir)
	require.NoError(t, err)
	server, err := standalone.Start(options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Stop()) })
	o := operated{t, dir, "-Dhbase.zookeeper.quorum=" + server.ZooKeeper}
	o.run("table", "create", "t", "f:BLOCKSIZE=1024")
	return o
}

func (o operated) run(args ...string) string {
	o.t.Helper()
	var stdout, stderr bytes.Buffer
	require.Zero(o.t, execute(o.t.Context(), append([]string{args[0], o.quorum}, args[1:]...), &stdout, &stderr), &stderr)
	return stdout.String()
}

func decoded[T any](o operated, args ...string) (value T) {
	o.t.Helper()
	require.NoError(o.t, json.Unmarshal([]byte(o.run(append(args, "--json")...)), &value))
	return value
}

func (o operated) fill(rows int) {
	for i := range rows {
		o.run("put", "t", fmt.Sprintf("r%02d", i), "f:q="+strings.Repeat("v", 1024))
	}
	o.run("flush", "t")
}

func TestStatusAndRegions(t *testing.T) {
	o := operate(t)
	o.fill(1)
	o.fill(2)
	o.run("merge", "--switch", "off")
	status := decoded[statusRecord](o, "status")
	require.True(t, status.SplitsOn)
	require.False(t, status.MergesOn)
	require.Equal(t, []serverRecord{status.Servers[0]}, status.Servers)
	require.Equal(t, 2, status.Servers[0].Files)
	require.Contains(t, o.run("status"), "splits on, merges off")

	before := decoded[[]regionLoadRecord](o, "regions", "t")[0]
	require.Equal(t, 2, before.Files)
	require.EqualValues(t, 3, before.Writes)
	require.Zero(t, before.MajorCompactedAt)
	o.run("compact", "t", "--major")
	after := decoded[[]regionLoadRecord](o, "regions", "t")[0]
	require.Equal(t, 1, after.Files)
	require.NotZero(t, after.MajorCompactedAt)
	o.run("table", "disable", "t")
	require.Contains(t, o.run("regions", "t"), "offline")
}

func TestMidpointsAndRegionNames(t *testing.T) {
	o := operate(t)
	o.fill(16)
	names := func() []string {
		return mapped(decoded[[]regionLoadRecord](o, "regions", "t"), func(r regionLoadRecord) string { return r.Region })
	}
	require.Regexp(t, `^split at 'r0[6-9]'\n$`, o.run("split", "t", names()[0]))
	o.run("split", "t", "--all")
	require.Len(t, names(), 4)
	o.run(append([]string{"merge", "t"}, names()[1:]...)...)
	require.Len(t, names(), 2)
	require.Equal(t, 1+16, strings.Count(o.run("scan", "t"), "\n"))
}

func TestSplitFile(t *testing.T) {
	o, file := operate(t), filepath.Join(t.TempDir(), "keys.txt")
	require.NoError(t, os.WriteFile(file, []byte("\ufeffm\r\n\r\n\\x00\r\n"), 0o644))
	o.run("table", "create", "u", "f", "--split-file", file)
	require.Equal(t, []string{"", `\x00`, "m"}, mapped(decoded[description](o, "table", "describe", "u").Regions, func(r regionRecord) string { return r.Start }))
	require.NoError(t, os.WriteFile(file, []byte("a\na\n"), 0o644))
	requireFailure(t, []string{"table", "create", "v", "f", "--split-file", file, o.quorum}, exitFailed, "keys.txt: line 2")
}

func TestWindows(t *testing.T) {
	o := operate(t)
	applying := func() []string { return decoded[[]windowRecord](o, "window", "list", "--table", "t")[0].Windows }
	o.run("window", "set", "sun,sat 1:00-5:00 europe/berlin")
	require.Equal(t, []string{"Sat,Sun 01:00-05:00 Europe/Berlin"}, applying())
	o.run("window", "set", "--table", "t", "22:00-02:00", "Mon 12:00-13:00")
	require.Equal(t, []string{"22:00-02:00 UTC", "Mon 12:00-13:00 UTC"}, applying())
	require.Equal(t, 2*(1+5), strings.Count(o.run("window", "list", "--next", "5"), "\n"))
	o.run("window", "clear", "--table", "t")
	require.Len(t, applying(), 1)
	require.Contains(t, o.run("window", "set", "06:00-18:00", "18:00-06:00"), "open  at all times")
	o.run("window", "clear")
	require.Equal(t, "[]\n", o.run("window", "list", "--json"))
}

func TestOpeningsAreInTheWindowsZone(t *testing.T) {
	record, err := windowsAt(time.Date(2027, 3, 27, 1, 0, 0, 0, time.UTC), client.WindowSet{Windows: []string{"Sat,Sun 01:00-05:00 Europe/Berlin"}}, 2)
	require.NoError(t, err)
	require.Equal(t, `cluster: Sat,Sun 01:00-05:00 Europe/Berlin
  open  Sat 2027-03-27 01:00 CET to Sat 2027-03-27 05:00 CET
  next  Sun 2027-03-28 01:00 CET to Sun 2027-03-28 05:00 CEST
`, record.text())
}

func TestDropRangeAsksFirst(t *testing.T) {
	o := operate(t)
	o.fill(12)
	preview := decoded[dropRecord](o, "drop-range", "t", "--prefix", "r0", "--dry-run")
	require.Equal(t, []string{"r00", "r09"}, []string{preview.FirstRow, preview.LastRow})
	require.InDelta(t, 10<<10, preview.DroppedBytes, 3<<10)
	require.False(t, preview.Dropped)

	// A yes that is piped in is nobody's answer to the preview.
	root := rootCommand()
	var stderr bytes.Buffer
	root.SetArgs([]string{"drop-range", "t", "--start", "r10", o.quorum})
	root.SetIn(strings.NewReader("yes\n"))
	root.SetErr(&stderr)
	require.ErrorContains(t, root.ExecuteContext(t.Context()), "no terminal")
	require.Contains(t, stderr.String(), "the first row is 'r10' and the last 'r11'")
	require.Equal(t, 1+12, strings.Count(o.run("scan", "t"), "\n"))

	require.True(t, decoded[dropRecord](o, "drop-range", "t", "--prefix", "r0", "--yes").Dropped)
	require.Equal(t, 1+2, strings.Count(o.run("scan", "t"), "\n"))
	require.Contains(t, o.run("drop-range", "t", "--stop", "r10", "--dry-run"), "holds no rows")
	o.run("drop-range", "t", "--start", "r11", "--yes")
	require.Regexp(t, `^ROW.*\nr10 .*\n$`, o.run("scan", "t"))
}

func TestOnlyYesAgrees(t *testing.T) {
	for answer, want := range map[string]bool{"y\n": true, " YES\r\n": true, "\n": false, "no\n": false, "yes?\n": false, "y": false, "": false} {
		require.Equal(t, want, confirm(t.Context(), strings.NewReader(answer), io.Discard, "?"), answer)
	}
	silent, writer := io.Pipe()
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	require.False(t, confirm(interrupted, silent, io.Discard, "?"))
	require.NoError(t, writer.Close())
}

func TestWALDump(t *testing.T) {
	o := operate(t)
	o.run("put", "t", `a\x00`, "f:q=v", "--timestamp", "7")
	o.run("delete", "t", "b", "f:q", "--timestamp", "8")
	name := decoded[[]regionLoadRecord](o, "regions", "t")[0].Region
	logs, err := filepath.Glob(filepath.Join(o.dir, "wal", "*"))
	require.NoError(t, err)
	for _, dir := range []string{o.dir, filepath.Join(o.dir, "wal"), logs[0]} {
		require.Regexp(t, `^\d+ `+name+` \d+ a\\x00/f:q/7/Put v\n\d+ `+name+` \d+ b/f:q/8/DeleteColumn \n$`, o.run("wal", "dump", dir))
	}
	require.Contains(t, o.run("wal", "dump", o.dir, "--json"), `"row":"b","family":"f","qualifier":"q","timestamp":8,"type":"DeleteColumn"`)
	requireFailure(t, []string{"wal", "dump", t.TempDir()}, exitFailed, "neither a data folder")
}

func TestCheckFindsDamage(t *testing.T) {
	o := operate(t)
	o.fill(3)
	require.Regexp(t, `^checked 1 table, 1 region, 1 file .*: 0 problems\n$`, o.run("check", o.dir))
	files, err := filepath.Glob(filepath.Join(o.dir, "data/default/t/f/*"))
	require.NoError(t, err)
	data, err := os.ReadFile(files[0])
	require.NoError(t, err)
	data[500] ^= 1
	require.NoError(t, os.WriteFile(files[0], data, 0o644))
	var stdout bytes.Buffer
	require.Equal(t, exitNo, execute(t.Context(), []string{"check", o.dir}, &stdout, io.Discard))
	require.Regexp(t, filepath.Base(files[0])+".*offset 0", stdout.String())
	requireFailure(t, []string{"check", filepath.Join(o.dir, "absent")}, exitFailed, "absent")
}

func TestCompletion(t *testing.T) {
	o := operate(t)
	o.run("table", "create", "u", "g")
	name := decoded[[]regionLoadRecord](o, "regions", "t")[0].Region
	for line, want := range map[string]string{
		"scan ": "t u :4", "table alter u": "u :4", "compact ": "t u :4", "get u row ": "g :4", "get u ": ":4", "flush t ": ":4",
		"window list --table ": "t u :4", "compact t --family ": "f :4", "split --switch ": "on off :4",
		"grant t R u ": "g :4", "revoke t u ": "g :4", "permissions u ": "g :4", "move --table t ": name + " :4",
		"merge t a b ": name + " :4", "check ": ":16", "scan -Dhbase.zookeeper.quorum=" + deadAddress(t) + " ": ":4",
	} {
		require.Equal(t, want, strings.Join(strings.Fields(o.run(append([]string{"__complete"}, strings.Split(line, " ")...)...)), " "), line)
	}
}
