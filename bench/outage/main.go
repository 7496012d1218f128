// Outage measures how long clients wait when a cluster loses a process, on Minke and on real
// HBase. Each runs 2 masters and 3 region servers with 6 s sessions, on a ZooKeeper and an
// HDFS with 3 DataNodes. It exits with 1 if Minke misses a goal.
//
//	go run ./bench/outage [-no-hbase] [-only LINES] [MINKE]
//
// Without the minke binary only HBase runs. ZK_PORT (default 2181) is the first of the 10 ports that it uses.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"
)

// A figure is one row of the table. Less is better.
type figure struct {
	name  string
	value float64
	// goal is the most that Minke may have, or noGoal.
	goal float64
}

var noGoal = math.Inf(1)

func main() {
	var names []string
	for _, l := range lines {
		names = append(names, l.name)
	}
	only := flag.String("only", strings.Join(names, ","), "the lines to measure")
	noHBase := flag.Bool("no-hbase", false, "run only Minke")
	flag.Parse()
	logrus.SetOutput(io.Discard) // gohbase and its ZooKeeper library log every attempt
	log.SetOutput(io.Discard)

	wanted := strings.Split(*only, ",")
	if flag.NArg() > 1 || flag.NArg() == 0 && *noHBase || slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(names, name) }) {
		fmt.Fprintf(os.Stderr, "usage: outage [-no-hbase] [-only %s] [MINKE]\n", strings.Join(names, ","))
		os.Exit(2)
	}
	chosen := slices.DeleteFunc(lines, func(l line) bool { return !slices.Contains(wanted, l.name) })
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	var hbase, minke []figure
	var hbaseErr, minkeErr error
	if flag.NArg() == 1 {
		minke, minkeErr = measure(ctx, flag.Arg(0), chosen)
	}
	if !*noHBase {
		hbase, hbaseErr = measure(ctx, hbaseScript, chosen)
	}
	if err := errors.Join(minkeErr, hbaseErr, report(hbase, minke)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// measure returns the figures that it has got, even with an error.
func measure(ctx context.Context, program string, chosen []line) (figures []figure, err error) {
	dir, err := os.MkdirTemp("", "outage-")
	if err != nil {
		return nil, err
	}
	c := &cluster{program: program, dir: dir}
	defer func() {
		if c.stop(); err != nil {
			err = fmt.Errorf("%s: %w; the logs are in %s", program, err, dir)
		} else {
			err = os.RemoveAll(dir)
		}
	}()
	if err := c.start(ctx); err != nil {
		return nil, err
	}
	for _, l := range chosen {
		fmt.Fprintf(os.Stderr, "%s %s: %s\n", time.Now().Format(time.TimeOnly), filepath.Base(program), l.title)
		var got []figure
		if err = c.restore(ctx); err == nil {
			got, err = l.measure(ctx, c)
		}
		if err != nil {
			return figures, fmt.Errorf("%s: %w", l.title, err)
		}
		for _, f := range got {
			f.name = fmt.Sprintf("%-28s%s", l.title, f.name)
			figures = append(figures, f)
		}
	}
	return figures, nil
}

// report prints the table. Both products have the same figures in the same order, as far as they got.
func report(hbase, minke []figure) error {
	const format = "%-68s%8s%8s%8s%s\n"
	fmt.Printf(format, "", "HBase", "Minke", "goal", "")
	missed := 0
	for i := range max(len(hbase), len(minke)) {
		var f figure
		theirs, ours, goal, verdict := "", "", "", ""
		if i < len(hbase) {
			f, theirs = hbase[i], fmt.Sprintf("%.0f", hbase[i].value)
		}
		if i < len(minke) {
			if f, ours = minke[i], fmt.Sprintf("%.0f", minke[i].value); f.value > f.goal {
				missed, verdict = missed+1, "  missed"
			}
		}
		if f.goal != noGoal {
			goal = fmt.Sprintf("%.0f", f.goal)
		}
		fmt.Printf(format, f.name, theirs, ours, goal, verdict)
	}
	if missed > 0 {
		return fmt.Errorf("%d goals missed", missed)
	}
	return nil
}
