package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/tsuna/gohbase"
	"github.com/tsuna/gohbase/hrpc"
	"golang.org/x/sync/errgroup"
)

// latencies are in microseconds.
type latencies struct {
	Reads int   `json:"reads"`
	P50   int64 `json:"p50"`
	P99   int64 `json:"p99"`
	Max   int64 `json:"max"`
}

// A reader gets random rows of the tasks that stay, through gohbase as an application would.
type reader struct{ client gohbase.Client }

func newReader() reader {
	logrus.SetOutput(io.Discard)
	return reader{gohbase.NewClient(*quorum, gohbase.RpcQueueSize(1))}
}

// during reads at the set rate while work runs. Each get starts when it is due, whatever has
// become of those before it, so a stall counts against every read that it would have met.
func (r reader) during(ctx context.Context, work func() error) (latencies, error) {
	var (
		mu    sync.Mutex
		taken []int64
		gets  errgroup.Group
	)
	ended := make(chan error, 1)
	go func() { ended <- work() }()
	for due := time.Now(); ; {
		gets.Go(func() error {
			start := time.Now()
			err := r.get(ctx, survivor(rand.IntN(*rows-doomedRows())))
			elapsed := time.Since(start)
			mu.Lock()
			defer mu.Unlock()
			taken = append(taken, elapsed.Microseconds())
			return err
		})
		if len(ended) > 0 {
			break
		}
		due = due.Add(time.Second / time.Duration(*rate))
		time.Sleep(time.Until(due))
	}
	err := errors.Join(<-ended, gets.Wait())
	slices.Sort(taken)
	n := len(taken)
	return latencies{n, taken[n/2], taken[n*99/100], taken[n-1]}, err
}

func (r reader) get(ctx context.Context, row []byte) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	get, err := hrpc.NewGet(ctx, []byte(table), row)
	if err != nil {
		return err
	}
	result, err := r.client.Get(get)
	if err == nil && len(result.Cells) != *columns {
		err = fmt.Errorf("row %s has %d cells and not %d", row, len(result.Cells), *columns)
	}
	return err
}
