// Command story plays the story for the script beside it, on one running server: it fills a
// table, removes one task's rows under a paced reader, checks what is left and prints one JSON object.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/minkedb/minke/client"
)

const (
	table     = "story"
	family    = "f"
	prefix    = "task2/"
	batchRows = 500
	// leastWatch is how long the reader is watched at least, as a drop may be over within a few reads.
	leastWatch = time.Second
)

var (
	quorum   = flag.String("zk", "", "ZooKeeper's host:port")
	rows     = flag.Int("rows", 0, "rows in the table")
	columns  = flag.Int("columns", 0, "cells in a row")
	value    = flag.Int("value", 0, "bytes in a value")
	share    = flag.Float64("share", 0, "the part of the rows that the task has")
	regions  = flag.Int("regions", 0, "regions in the table")
	rate     = flag.Int("rate", 0, "the reader's gets a second")
	warm     = flag.Duration("warm", 0, "the reader's warm-up")
	measure  = flag.Duration("seconds", 0, "time measured before the removal, and after it")
	dropWith = flag.String("drop-with", "", "the minke binary whose drop-range removes the rows; without it they are deleted")
)

type figures struct {
	Removal    float64   `json:"removal"`
	Compaction float64   `json:"compaction"`
	Quiet      latencies `json:"quiet"`
	Throughout latencies `json:"throughout"`
	Afterwards latencies `json:"afterwards"`
}

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "story:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if min(doomedRows(), *rows-doomedRows(), *columns, *regions, *rate, int(*measure)) < 1 || *value < 0 {
		return errors.New("the sizes, rate and seconds must be above 0, and the share must take some rows and leave some")
	}
	c, err := connect(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	if err := fill(ctx, c); err != nil {
		return err
	}
	var f figures
	r := newReader()
	defer r.client.Close()
	pause := func(d time.Duration) func() error { return func() error { time.Sleep(d); return nil } }
	for _, phase := range []struct {
		seen *latencies
		work func() error
	}{
		{new(latencies), pause(*warm)},
		{&f.Quiet, pause(*measure)},
		{&f.Throughout, func() error { return remove(ctx, c, &f) }},
		{&f.Afterwards, pause(*measure)},
	} {
		if *phase.seen, err = r.during(ctx, phase.work); err != nil {
			return err
		}
	}
	if err := verify(ctx, c); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(f)
}

// The task's rows lie in the middle of the table, between those of two others.
func doomedRows() int  { return int(*share * float64(*rows)) }
func firstDoomed() int { return (*rows - doomedRows()) / 2 }

func key(row int) []byte {
	task := prefix
	if row < firstDoomed() {
		task = "task1/"
	} else if row >= firstDoomed()+doomedRows() {
		task = "task3/"
	}
	return fmt.Appendf(nil, "%s%010d", task, row)
}

// survivor returns the key of the nth row that stays.
func survivor(n int) []byte {
	if n >= firstDoomed() {
		n += doomedRows()
	}
	return key(n)
}

// connect waits for a server that is starting.
func connect(ctx context.Context) (*client.Client, error) {
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		c, err := client.Connect(ctx, client.Config{ZooKeeper: []string{*quorum}, Attempts: 30})
		if err == nil || time.Since(start) > 2*time.Minute {
			return c, err
		}
	}
}

// fill leaves a table with no background work ahead of it.
func fill(ctx context.Context, c *client.Client) error {
	var splits [][]byte
	for i := 1; i < *regions; i++ {
		splits = append(splits, key(i**rows / *regions))
	}
	description := client.Table{Name: table, Families: []client.Family{{Name: family}}, Attributes: map[string]string{"SPLIT_ENABLED": "false"}}
	if err := c.CreateTable(ctx, description, splits...); err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(4)
	for first := 0; first < *rows; first += batchRows {
		group.Go(func() error {
			var puts []client.Operation
			for row := first; row < min(first+batchRows, *rows); row++ {
				puts = append(puts, randomPut(row))
			}
			_, err := c.Batch(ctx, table, puts...)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return compact(ctx, c)
}

func randomPut(row int) client.Put {
	put, data := client.Put{Row: key(row)}, make([]byte, *columns**value)
	_, _ = rand.Read(data) // It never fails.
	for i := range *columns {
		put.Values = append(put.Values, client.Value{Family: []byte(family), Qualifier: fmt.Append(nil, "c", i), Value: data[i**value:][:*value]})
	}
	return put
}

func compact(ctx context.Context, c *client.Client) error {
	if err := c.FlushTable(ctx, table); err != nil {
		return err
	}
	// HBase puts off a major compaction that meets a minor one, such as the flush may start.
	if err := c.Compact(ctx, table, client.Compaction{}, nil); err != nil {
		return err
	}
	return c.Compact(ctx, table, client.Compaction{Major: true}, nil)
}

func remove(ctx context.Context, c *client.Client, f *figures) error {
	start := time.Now()
	defer func() { time.Sleep(leastWatch - time.Since(start)) }()
	if *dropWith != "" {
		cmd := exec.CommandContext(ctx, *dropWith, "drop-range", table, "--prefix", prefix, "--yes", "-Dhbase.zookeeper.quorum="+*quorum)
		cmd.Stderr = os.Stderr
		err := cmd.Run()
		f.Removal = time.Since(start).Seconds()
		return err
	}
	if err := scanAndDelete(ctx, c); err != nil {
		return err
	}
	f.Removal = time.Since(start).Seconds()
	err := compact(ctx, c)
	f.Compaction = time.Since(start).Seconds() - f.Removal
	return err
}

var keysOnly = client.Query{Filter: "FirstKeyOnlyFilter() AND KeyOnlyFilter()"}

func scanAndDelete(ctx context.Context, c *client.Client) error {
	var deletes []client.Operation
	scan := client.Scan{Start: []byte(prefix), Stop: client.PrefixEnd([]byte(prefix)), Query: keysOnly, Caching: batchRows}
	for row, err := range c.Scan(ctx, table, scan) {
		if err != nil {
			return err
		}
		if deletes = append(deletes, client.Delete{Row: row.Key}); len(deletes) == batchRows {
			if _, err := c.Batch(ctx, table, deletes...); err != nil {
				return err
			}
			deletes = nil
		}
	}
	_, err := c.Batch(ctx, table, deletes...)
	return err
}

// verify checks that exactly the other tasks' rows are left.
func verify(ctx context.Context, c *client.Client) error {
	n := 0
	for row, err := range c.Scan(ctx, table, client.Scan{Query: keysOnly}) {
		if want := survivor(n); err != nil || string(row.Key) != string(want) {
			return cmp.Or(err, fmt.Errorf("after the removal, row %d is %s and not %s", n, row.Key, want))
		}
		n++
	}
	if want := *rows - doomedRows(); n != want {
		return fmt.Errorf("after the removal there are %d rows and not %d", n, want)
	}
	return nil
}
