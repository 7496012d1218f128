// Command scale measures the real master against simulated region servers, at several
// sizes of cluster. The catalog lies in a local folder and every edit is forced to disk.
// The servers are in this process, hold no data and answer at once.
//
//	go run ./bench/scale
//	go run ./bench/scale -servers 100 -regions 100000 -profile cpu.prof
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime/pprof"
	"text/tabwriter"
	"time"
)

type size struct{ servers, regions int }

func main() {
	var one size
	flag.IntVar(&one.servers, "servers", 0, "region servers; without this and -regions: 10, 100 and 1,000, with 1,000 regions each")
	flag.IntVar(&one.regions, "regions", 0, "regions in all")
	dir := flag.String("dir", os.TempDir(), "where to make the root folder, which is removed afterwards")
	profile := flag.String("profile", "", "a file to write a CPU profile to")
	flag.Parse()
	sizes := []size{one}
	if one == (size{}) {
		sizes = []size{{10, 10_000}, {100, 100_000}, {1000, 1_000_000}}
	}
	if err := run(os.Stdout, sizes, *dir, *profile, 2*time.Second); err != nil {
		fmt.Fprintln(os.Stderr, "scale:", err)
		os.Exit(1)
	}
}

func run(out io.Writer, sizes []size, dir, profile string, lookUpFor time.Duration) (err error) {
	if profile != "" {
		file, failure := os.Create(profile)
		if failure != nil {
			return failure
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	var columns [][]figure
	for _, s := range sizes {
		if s.servers < 2 || s.regions < s.servers {
			return errors.New("it takes two servers or more, and at least as many regions")
		}
		figures, err := measure(s, dir, lookUpFor)
		if err != nil {
			return err
		}
		columns = append(columns, figures)
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for row, first := range columns[0] {
		line := first.name
		for _, figures := range columns {
			line += "\t" + figures[row].value
		}
		_, _ = fmt.Fprintln(table, line) // Flush reports it
	}
	return table.Flush()
}
