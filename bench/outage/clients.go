package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tsuna/gohbase"
	"github.com/tsuna/gohbase/hrpc"

	"github.com/minkedb/minke/internal/hbasetest"
)

// java is Probe.java.
type java struct {
	cmd     *exec.Cmd
	input   io.Writer
	answers *json.Decoder
}

// A loop is what one kind of call has met with.
type loop struct {
	Longest time.Duration
	Errors  int
}

func startJava(ctx context.Context, logPath string) (*java, error) {
	log, err := os.Create(logPath)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }() // the child has its own
	cmd := exec.CommandContext(ctx, hbaseScript, "java", hbasetest.Path("bench/outage/Probe.java"), fmt.Sprint(regionCount), fmt.Sprint(rowsPerRegion))
	// An optimising compiler or a concurrent collector would take the cores from the servers.
	cmd.Stderr, cmd.Env = log, append(os.Environ(), "JAVA_OPTS=-Xmx512m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, cmd.Start()); err != nil {
		return nil, err
	}
	return &java{cmd, input, json.NewDecoder(output)}, nil
}

func (j *java) stop() {
	_ = j.cmd.Process.Kill() // it fails only if the process has ended
	_ = j.cmd.Wait()
}

func (j *java) ask(line string) (loops map[string]loop, err error) {
	defer time.AfterFunc(3*time.Minute, func() { _ = j.cmd.Process.Kill() }).Stop()
	if _, err = fmt.Fprintln(j.input, line); err == nil {
		err = j.answers.Decode(&loops)
	}
	if err != nil {
		return nil, fmt.Errorf("the Java client has ended or hung: %w", err)
	}
	return loops, nil
}

// during runs the named loops from a little before an event to a little after it.
func (j *java) during(names string, event func() error) (map[string]loop, error) {
	if _, err := j.ask(names); err != nil {
		return nil, err
	}
	time.Sleep(time.Second)
	if err := event(); err != nil {
		return nil, err
	}
	time.Sleep(time.Second)
	return j.ask("")
}

// driveGohbase puts, gets and scans until stop is called, which returns how many of those failed.
func driveGohbase(ctx context.Context, quorum string) (stop func() int) {
	c := gohbase.NewClient(quorum)
	var stopping atomic.Bool
	var failures atomic.Int64
	var running sync.WaitGroup
	repeat := func(call func(context.Context) error) {
		running.Go(func() {
			for ; !stopping.Load() && ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
				limited, cancel := context.WithTimeout(ctx, 2*time.Minute)
				if err := call(limited); err != nil {
					fmt.Fprintf(os.Stderr, "gohbase: %.150q\n", err)
					failures.Add(1)
				}
				cancel()
			}
		})
	}
	for region := range regionCount {
		repeat(func(ctx context.Context) error { return putAndGet(ctx, c, key(region, 1)) })
	}
	for range 2 {
		repeat(func(ctx context.Context) error { return scanAll(ctx, c) })
	}
	return func() int {
		stopping.Store(true)
		running.Wait()
		c.Close()
		return int(failures.Load())
	}
}

func putAndGet(ctx context.Context, c gohbase.Client, row []byte) error {
	value := []byte(time.Now().String())
	put, putErr := hrpc.NewPut(ctx, []byte(table), row, map[string]map[string][]byte{family: {family: value}})
	get, getErr := hrpc.NewGet(ctx, []byte(table), row, hrpc.Families(map[string][]string{family: nil}))
	if err := errors.Join(putErr, getErr); err != nil {
		return err
	}
	if _, err := c.Put(put); err != nil {
		return err
	}
	result, err := c.Get(get)
	if err == nil && (len(result.Cells) != 1 || string(result.Cells[0].Value) != string(value)) {
		err = fmt.Errorf("row %s does not have what was put", row)
	}
	return err
}

// scanAll is slow, so that a scanner is open at any moment.
func scanAll(ctx context.Context, c gohbase.Client) error {
	request, err := hrpc.NewScan(ctx, []byte(table), hrpc.Families(map[string][]string{family: nil}), hrpc.NumberOfRows(10))
	if err != nil {
		return err
	}
	scanner := c.Scan(request)
	for rows := 0; ; rows++ {
		switch _, err := scanner.Next(); {
		case errors.Is(err, io.EOF) && rows == regionCount*rowsPerRegion:
			return nil
		case err != nil:
			return fmt.Errorf("after %d rows of a scan: %w", rows, err)
		}
		time.Sleep(time.Millisecond)
	}
}
