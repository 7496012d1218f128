// Command loadtree loads a folder into a table through gohbase, one row for each file,
// keyed by relative path. With -verify it checks a prefix scan against the files.
//
//	go run ./examples/loadtree
//	go run ./examples/loadtree -verify -prefix net/http/
//
// It knows nothing of Minke, and works on HBase too. It needs no code to ride out a
// restart of the server: gohbase retries, and a put can be repeated without harm.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/tsuna/gohbase"
	"github.com/tsuna/gohbase/filter"
	"github.com/tsuna/gohbase/hrpc"
	"golang.org/x/sync/errgroup"
)

const (
	family  = "f"
	regions = 8
	// A file is cut into the columns f:000000, f:000001 and so on, as a cell may not exceed 10 MB.
	columnSize = 8 << 20
)

var (
	quorum  = flag.String("zk", "127.0.0.1:2181", "the ZooKeeper `address`")
	table   = flag.String("table", "tree", "the table's `name`")
	folder  = flag.String("dir", "", "the `folder` (default: the source tree of the Go distribution)")
	prefix  = flag.String("prefix", "", "take only the files whose relative `path` starts with this")
	verify  = flag.Bool("verify", false, "load nothing; compare the table with the files")
	timeout = flag.Duration("timeout", 10*time.Minute, "how long to go on retrying")
)

func main() {
	flag.Parse()
	logrus.SetLevel(logrus.ErrorLevel)
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "loadtree:", err)
		os.Exit(1)
	}
}

func run() error {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; name the folder with -dir", flag.Arg(0))
	}
	if *folder == "" {
		goroot, err := exec.Command("go", "env", "GOROOT").Output()
		if err != nil {
			return fmt.Errorf("go env GOROOT: %w; name a folder with -dir", err)
		}
		*folder = filepath.Join(strings.TrimSpace(string(goroot)), "src")
	}
	tree := os.DirFS(*folder)
	paths, err := list(tree)
	if err != nil {
		return fmt.Errorf("%s: %w", *folder, err)
	}
	if len(paths) == 0 {
		return fmt.Errorf("%s holds no file whose path starts with %q", *folder, *prefix)
	}

	ctx, cancel := context.WithTimeout(context.Background(), *timeout)
	defer cancel()
	client := gohbase.NewClient(*quorum, gohbase.FlushInterval(time.Millisecond))
	defer client.Close()
	if *verify {
		return compare(ctx, client, tree, paths)
	}
	if err := create(ctx, paths); err != nil {
		return fmt.Errorf("creating the table %s: %w", *table, err)
	}
	return load(ctx, client, tree, paths)
}

// list returns the paths of the regular files in the order of row keys.
func list(tree fs.FS) (paths []string, err error) {
	err = fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.HasPrefix(path, *prefix) {
			paths = append(paths, path)
		}
		return err
	})
	slices.Sort(paths)
	return paths, err
}

// create makes the table, unless it exists, with as many files in each region.
func create(ctx context.Context, paths []string) error {
	var splits [][]byte
	step := (len(paths) + regions - 1) / regions
	for i := step; i < len(paths); i += step {
		splits = append(splits, []byte(paths[i]))
	}
	families := map[string]map[string]string{family: {"VERSIONS": "1"}}
	err := gohbase.NewAdminClient(*quorum).CreateTable(hrpc.NewCreateTable(ctx, []byte(*table), families, hrpc.SplitKeys(splits)))
	if err != nil && strings.Contains(err.Error(), "TableExistsException") {
		return nil
	}
	return err
}

func load(ctx context.Context, client gohbase.Client, tree fs.FS, paths []string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32) // gohbase gathers concurrent puts into batches.
	var loaded atomic.Int64
	for _, path := range paths {
		group.Go(func() error {
			if err := put(ctx, client, tree, path); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
			if n := loaded.Add(1); n%1000 == 0 || n == int64(len(paths)) {
				fmt.Printf("loaded %d of %d files\n", n, len(paths))
			}
			return nil
		})
	}
	return group.Wait()
}

func put(ctx context.Context, client gohbase.Client, tree fs.FS, path string) error {
	data, err := fs.ReadFile(tree, path)
	if err != nil {
		return err
	}
	columns := map[string][]byte{}
	for at := 0; at == 0 || at < len(data); at += columnSize { // An empty file has a column too.
		columns[fmt.Sprintf("%06d", len(columns))] = data[at:min(at+columnSize, len(data))]
	}
	request, err := hrpc.NewPutStr(ctx, *table, path, map[string]map[string][]byte{family: columns})
	if err != nil {
		return err
	}
	_, err = client.Put(request)
	return err
}

// compare checks that a prefix scan gives exactly the files, in order.
func compare(ctx context.Context, client gohbase.Client, tree fs.FS, paths []string) error {
	request, err := hrpc.NewScanRangeStr(ctx, *table, *prefix, "", hrpc.Filters(filter.NewPrefixFilter([]byte(*prefix))))
	if err != nil {
		return err
	}
	scanner := client.Scan(request)
	size := 0
	for _, path := range paths {
		row, err := scanner.Next()
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("%s is not in the table", path)
		} else if err != nil {
			return err
		}
		if key := string(row.Cells[0].Row); key != path {
			return fmt.Errorf("the table has %q where %q should be", key, path)
		}
		var stored []byte
		for _, column := range row.Cells {
			stored = append(stored, column.Value...)
		}
		data, err := fs.ReadFile(tree, path)
		if err != nil {
			return err
		}
		if !bytes.Equal(stored, data) {
			return fmt.Errorf("%s differs: %d bytes in the table, %d in the file", path, len(stored), len(data))
		}
		size += len(data)
	}
	if row, err := scanner.Next(); err == nil {
		return fmt.Errorf("the table has %q, which is no file", row.Cells[0].Row)
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	fmt.Printf("%d files, %d bytes: equal\n", len(paths), size)
	return nil
}
