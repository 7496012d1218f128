//go:build outside

package test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"
	"github.com/tsuna/gohbase"
	"github.com/tsuna/gohbase/hrpc"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/hbasetest"
	"github.com/minkedb/minke/split"
)

// The table that AdminUnderLoad.java makes.
const busyTable, busyRows, busyBallast = "busy", 1000, 2000

func busyKey(row int) string { return fmt.Sprintf("%08x", (1<<32)/busyRows*row) }

// TestAdminUnderLoad has Java's Admin split, merge, compact and alter a table that Java and
// gohbase are writing, getting and scanning. With -v it shows each client's longest calls.
func TestAdminUnderLoad(t *testing.T) {
	if *onHBase {
		t.Skip("HBase cannot split or merge a daughter until it has been compacted")
	}
	logrus.SetLevel(logrus.WarnLevel) // gohbase logs each region that it learns of.
	server := startServer(t)
	java := hbasetest.HBaseCommand(t, server.Port, "java", hbasetest.Path("test/java/AdminUnderLoad.java"), strconv.Itoa(busyRows), strconv.Itoa(busyBallast))
	var javaLog bytes.Buffer
	java.Stderr = &javaLog
	stdin, err := java.StdinPipe()
	require.NoError(t, err)
	stdout, err := java.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, java.Start())

	load := &busyLoad{client: gohbase.NewClient(server.ZooKeeper(), gohbase.RpcQueueSize(1)), outcomes: map[string]string{}, longest: map[string]time.Duration{}}
	defer load.client.Close()
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		switch kind, rest, _ := strings.Cut(lines.Text(), " "); kind {
		case "ready":
			load.start(t.Context())
			require.NoError(t, stdin.Close())
		case "step":
			name, outcome, _ := strings.Cut(rest, ": ")
			load.record(name, outcome)
		case "longest":
			t.Log("Java's longest", rest)
		}
	}
	load.stop.Store(true)
	load.group.Wait()
	require.NoError(t, java.Wait(), &javaLog)
	t.Log("gohbase's longest calls:", load.longest)

	for _, name := range []string{
		"split at a key", "split at the midpoint", "major compaction", "alter", "merge", "split every region", "merge every region",
		"truncate", "RegionSplitter", "Java writes and gets", "Java scans", "gohbase writes and gets", "gohbase scans", "gohbase scans in reverse",
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, "ok", load.outcomes[name]) })
	}
	t.Run("our algorithms give RegionSplitter's keys", func(t *testing.T) { requireRegionSplitterKeys(t, server) })
}

func requireRegionSplitterKeys(t *testing.T, server *hbasetest.Server) {
	c, err := client.Connect(t.Context(), client.Config{ZooKeeper: []string{server.ZooKeeper()}})
	require.NoError(t, err)
	defer c.Close()
	for table, algorithm := range map[string]split.Algorithm{
		"HexStringSplit": split.HexString, "DecimalStringSplit": split.DecimalString, "UniformSplit": split.Uniform,
	} {
		regions, err := c.Regions(t.Context(), table)
		require.NoError(t, err)
		var theirs [][]byte
		for _, r := range regions[1:] {
			theirs = append(theirs, r.Start)
		}
		ours, err := algorithm(7, nil, nil)
		require.NoError(t, err)
		require.Equal(t, theirs, ours, table)
	}
}

// A busyLoad is gohbase's share of the work, and the outcomes of everybody's.
type busyLoad struct {
	client gohbase.Client
	stop   atomic.Bool
	group  sync.WaitGroup

	mu       sync.Mutex
	outcomes map[string]string
	longest  map[string]time.Duration
}

func (l *busyLoad) start(ctx context.Context) {
	for name, work := range map[string]func(context.Context) error{
		"gohbase writes and gets":  l.writeAndGet,
		"gohbase scans":            func(ctx context.Context) error { return l.scanRepeatedly(ctx, false) },
		"gohbase scans in reverse": func(ctx context.Context) error { return l.scanRepeatedly(ctx, true) },
	} {
		l.group.Go(func() {
			// gohbase retries for as long as its context lasts.
			ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
			defer cancel()
			outcome := "ok"
			if err := work(ctx); err != nil {
				outcome = err.Error()
			}
			l.record(name, outcome)
		})
	}
}

func (l *busyLoad) record(name, outcome string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.outcomes[name] = outcome
}

func (l *busyLoad) timed(name string, call func() (*hrpc.Result, error)) (*hrpc.Result, error) {
	start := time.Now()
	result, err := call()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.longest[name] = max(l.longest[name], time.Since(start).Round(time.Millisecond))
	return result, err
}

func (l *busyLoad) writeAndGet(ctx context.Context) error {
	random := rand.New(rand.NewPCG(1, 2))
	var written [busyRows]string
	for n := 0; !l.stop.Load(); n++ {
		row := random.IntN(busyRows)
		written[row] = strconv.Itoa(n)
		put, err := hrpc.NewPutStr(ctx, busyTable, busyKey(row), map[string]map[string][]byte{"f": {"go": []byte(written[row])}})
		if err == nil {
			_, err = l.timed("put", func() (*hrpc.Result, error) { return l.client.Put(put) })
		}
		row = random.IntN(busyRows)
		if err := errors.Join(err, l.checkRow(ctx, row, written[row])); err != nil {
			return err
		}
	}
	for row, want := range written {
		if err := l.checkRow(ctx, row, want); err != nil {
			return err
		}
	}
	return nil
}

func (l *busyLoad) checkRow(ctx context.Context, row int, own string) error {
	get, err := hrpc.NewGetStr(ctx, busyTable, busyKey(row), hrpc.Families(map[string][]string{"f": {"fixed", "go"}}))
	if err != nil {
		return err
	}
	result, err := l.timed("get", func() (*hrpc.Result, error) { return l.client.Get(get) })
	if err != nil {
		return err
	}
	var got []byte
	for _, c := range result.Cells {
		got = append(got, c.Value...)
	}
	if want := busyKey(row) + own; string(got) != want {
		return fmt.Errorf("row %d holds %q, want %q", row, got, want)
	}
	return nil
}

func (l *busyLoad) scanRepeatedly(ctx context.Context, reversed bool) error {
	options, start := []func(hrpc.Call) error{hrpc.NumberOfRows(7), hrpc.Families(map[string][]string{"f": {"fixed"}})}, ""
	if reversed {
		// gohbase takes an empty start for the table's first region in either direction.
		options, start = append(options, hrpc.Reversed()), "g"
	}
	for !l.stop.Load() {
		scan, err := hrpc.NewScanRangeStr(ctx, busyTable, start, "", options...)
		if err != nil {
			return err
		}
		if err := l.checkScan(l.client.Scan(scan), reversed); err != nil {
			return err
		}
	}
	return nil
}

func (l *busyLoad) checkScan(scanner hrpc.Scanner, reversed bool) error {
	for i := range busyRows {
		want := busyKey(i)
		if reversed {
			want = busyKey(busyRows - 1 - i)
		}
		row, err := l.timed("scan", scanner.Next)
		if err != nil {
			return fmt.Errorf("at row %s: %w", want, err)
		}
		if len(row.Cells) != 1 || string(row.Cells[0].Row) != want {
			return fmt.Errorf("got %v, want row %s", row, want)
		}
	}
	if row, err := scanner.Next(); !errors.Is(err, io.EOF) {
		return errors.Join(err, fmt.Errorf("got %v after the last row", row))
	}
	return nil
}
