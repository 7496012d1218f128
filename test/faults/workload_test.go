//go:build outside && linux

package faults

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tsuna/gohbase"

	"github.com/minkedb/minke/client"
)

// callTimeout outlasts every fault, so that a call to a paused server is there when it wakes.
const callTimeout = time.Minute

// A workload is the clients.
type workload struct {
	t         *testing.T
	zooKeeper string
	ledger    *ledger
	lastID    atomic.Int64

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func startWorkload(t *testing.T, zooKeeper string, l *ledger, seeds *rand.Rand) *workload {
	w := &workload{t: t, zooKeeper: zooKeeper, ledger: l}
	w.ctx, w.cancel = context.WithCancel(t.Context())
	t.Cleanup(w.stop)
	repeat := func(workers int, pause time.Duration, step func(*rand.Rand)) {
		for range workers {
			random := rand.New(rand.NewPCG(seeds.Uint64(), 0))
			w.running.Go(func() {
				for sleep(w.ctx, between(random, 0, 2*pause)) {
					step(random)
				}
			})
		}
	}
	calls := func(name string, d driver, kinds ...kind) func(*rand.Rand) {
		return func(random *rand.Rand) { w.prepare(random, name, kinds)(d) }
	}
	withoutNonces := []kind{get, get, put, put, put, checkAndPut, checkAndPut, increment, increment, remove}

	// These soon give up on a silent server, and so write to its successor.
	hasty := client.Config{Attempts: 1, Timeout: time.Second}
	repeat(4, 10*time.Millisecond, calls("hasty", w.connect(hasty), withoutNonces...))
	repeat(1, 100*time.Millisecond, func(random *rand.Rand) {
		config := hasty
		config.ZooKeeper = []string{zooKeeper}
		if c, err := client.Connect(w.ctx, config); err == nil {
			defer c.Close()
			for range 5 {
				w.prepare(random, "newcomer", withoutNonces)(ours{c})
			}
		}
	})
	retrying := w.connect(client.Config{Attempts: 100, Timeout: time.Second})
	repeat(3, 10*time.Millisecond, calls("retrying", retrying, increment, increment, get))

	// These wait for it, each on a connection of its own, with writes that it may yet acknowledge.
	// They are gohbase, since our client leaves a server that the cluster has replaced.
	for range 8 {
		repeat(1, 10*time.Millisecond, calls("patient", w.connectGohbase(gohbase.RpcQueueSize(1)), withoutNonces...))
	}
	repeat(5, 5*time.Millisecond, calls("gohbase", w.connectGohbase(), withoutNonces...))

	// Only a read that starts after the successor's write can be stale, so these do not
	// wait for one answer before they ask again.
	for _, d := range []driver{w.connectGohbase(gohbase.RpcQueueSize(1)), w.connectGohbase()} {
		waiting := make(chan struct{}, 60)
		repeat(1, 100*time.Millisecond, func(random *rand.Rand) {
			select {
			case waiting <- struct{}{}:
				read := w.prepare(random, "loyal", []kind{get})
				w.running.Go(func() { read(d); <-waiting })
			default:
			}
		})
	}

	for name, d := range map[string]driver{"retrying": retrying, "gohbase": w.connectGohbase()} {
		repeat(1, 100*time.Millisecond, func(random *rand.Rand) {
			r, _ := l.pick(random)
			rows := l.around(r.key, 1+random.IntN(100))
			if name != "gohbase" && random.IntN(2) == 0 {
				slices.Reverse(rows)
			}
			if w.scan(w.ctx, name, d, rows) == nil {
				l.count("scan, " + name)
			} else {
				l.count("scan that ended early, " + name)
			}
		})
	}
	return w
}

func (w *workload) stop() {
	w.cancel()
	w.running.Wait()
}

func connect(t *testing.T, zooKeeper string, config client.Config) (c *client.Client) {
	config.ZooKeeper = []string{zooKeeper}
	await(t, "a client to connect", func() (err error) {
		c, err = client.Connect(t.Context(), config)
		return err
	})
	t.Cleanup(c.Close)
	return c
}

func (w *workload) connect(config client.Config) ours { return ours{connect(w.t, w.zooKeeper, config)} }

func (w *workload) connectGohbase(options ...gohbase.Option) theirs {
	c := gohbase.NewClient(w.zooKeeper, options...)
	w.t.Cleanup(c.Close)
	return theirs{c}
}

// prepare draws a call, and returns a function that makes and records it.
func (w *workload) prepare(random *rand.Rand, name string, kinds []kind) func(driver) {
	r, latest := w.ledger.pick(random)
	o := operation{client: name, kind: kinds[random.IntN(len(kinds))], expected: latest}
	if o.kind != get && o.kind != remove {
		o.argument = w.lastID.Add(1)
	}
	return func(d driver) {
		ctx, cancel := context.WithTimeout(w.ctx, callTimeout)
		defer cancel()
		if o.kind != get {
			r.writing.Add(1)
			defer r.writing.Add(-1)
		}
		o.called = w.ledger.now()
		unanswered := func() {
			failed := o
			failed.unknown = true
			w.ledger.record(r, failed)
			o.called = w.ledger.now()
		}
		cells, applied, err := d.call(ctx, r.key, o, unanswered)
		if err != nil {
			unanswered()
			sleep(w.ctx, 50*time.Millisecond) // or an outage would use up rows by the thousand
			return
		}
		o.got, o.applied = w.decode(name, r.key, cells), applied
		w.ledger.record(r, o)
	}
}

func (w *workload) decode(name, key string, cells []client.Cell) state {
	s, err := decode(cells)
	if err != nil {
		w.t.Errorf("at %s, client %s read row %s torn: %v", w.ledger.now(), name, key, err)
	}
	return s
}

// scan reads from the first of the rows to the last, and records those that it passes over as absent.
func (w *workload) scan(ctx context.Context, name string, d driver, rows []*row) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	first, last := rows[0].key, rows[len(rows)-1].key
	before := func(a, b string) bool { return a != b && (a < b) == (first <= last) }
	absent := operation{client: name, kind: scanned, called: w.ledger.now()}
	previous := ""
	for got, err := range d.scan(ctx, first, last) {
		if err != nil {
			return err
		}
		key := string(got.Key)
		r := w.ledger.find(key)
		if r == nil || before(key, first) || before(last, key) || previous != "" && !before(previous, key) {
			w.t.Errorf("at %s, client %s's scan from %s to %s gave row %q after %q", w.ledger.now(), name, first, last, key, previous)
			return nil
		}
		for ; len(rows) > 0 && !before(key, rows[0].key); rows = rows[1:] {
			if rows[0] != r {
				w.ledger.record(rows[0], absent)
			}
		}
		present := absent
		present.got, previous = w.decode(name, key, got.Cells), key
		w.ledger.record(r, present)
	}
	for _, r := range rows {
		w.ledger.record(r, absent)
	}
	return nil
}

// readEverything ends each row's history with a read by a new client.
func (w *workload) readEverything() {
	rows := w.ledger.around("", math.MaxInt32)
	require.NoError(w.t, w.scan(w.t.Context(), "last", w.connect(client.Config{}), rows))
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

// sleep reports whether the context has outlasted it.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// await fails the test unless try succeeds within a time that no load explains.
func await(t *testing.T, what string, try func() error) {
	t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for err := try(); err != nil; err = try() {
		require.True(t, time.Now().Before(deadline), "gave up waiting for %s: %v", what, err)
		time.Sleep(50 * time.Millisecond)
	}
}
