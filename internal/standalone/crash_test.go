package standalone

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
)

var (
	crashes   = flag.Int("crashes", 60, "how many times TestPowerCuts cuts the power")
	firstSeed = flag.Uint64("seed", 0, "the seed of TestPowerCuts' first disk")
)

const (
	livesPerDisk  = 20
	rowsPerWriter = 5
)

// Power is cut before a random operation of the disk, while clients write and the
// server flushes, trims, compacts, splits, merges, recovers or stops. The next start,
// on what the disk then holds, must have every row as its client was last told, or as
// the one write that was under way would leave it. Between cuts, some servers are only
// killed, so the next finds data that was never synced and that a cut may still take.
//
// A seed fixes the operations and the moment; the scheduler still decides how they interleave.
func TestPowerCuts(t *testing.T) {
	count := *crashes
	if testing.Short() {
		count = livesPerDisk
	}
	var done tally
	for seed := *firstSeed; done.counts["cut"] < count; seed++ {
		s := newStory(t, seed, &done)
		for lives := range livesPerDisk {
			require.NoError(t, s.live(), "seed %d, after %d lives", seed, lives)
		}
	}
	if t.Log(done.counts); testing.Short() {
		return
	}
	for _, what := range []string{"cut while starting", "cut while serving", "kill", "put", "delete", "increment", "repeat", "drop", "split", "merge", "compaction"} {
		require.Positive(t, done.counts[what], "the program never came to a %s", what)
	}
}

// The check has teeth: on a disk that only claims to sync one kind of file, it fails.
func TestPowerCutsFindABrokenSync(t *testing.T) {
	for _, folder := range []string{cluster.LogsDir, cluster.DataDir, cluster.CatalogDir} {
		t.Run(folder, func(t *testing.T) {
			s := newStory(t, 1, new(tally))
			s.disk.unsynced = root + "/" + folder + "/"
			var err error
			for lives := 0; err == nil && lives < 5*livesPerDisk; lives++ {
				err = s.live()
			}
			require.Error(t, err)
			t.Log(err)
		})
	}
}

// A crashable disk does not sync the files below the folder unsynced, if there is one.
type crashable struct {
	*vfs.MemFS
	unsynced string
	// mu keeps Lock and CrashClone apart: within MemFS they can deadlock.
	mu sync.Mutex
}

func (fs *crashable) Lock(name string) (io.Closer, error) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.MemFS.Lock(name)
}

func (fs *crashable) afterCut(luck vfs.CrashCloneCfg) *crashable {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return &crashable{MemFS: fs.CrashClone(luck), unsynced: fs.unsynced}
}

type lyingFile struct{ vfs.File }

func (lyingFile) Sync() error     { return nil }
func (lyingFile) SyncData() error { return nil }

func (fs *crashable) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := fs.MemFS.Create(name, category)
	if err == nil && fs.unsynced != "" && strings.HasPrefix(name, fs.unsynced) {
		f = lyingFile{f}
	}
	return f, err
}

// A tally counts what a run has done.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(what string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[what]++
}

// A story is one disk through many lives of a server.
type story struct {
	t       testing.TB
	random  *rand.Rand
	disk    *crashable
	writers []*writer
	done    *tally
}

func newStory(t testing.TB, seed uint64, done *tally) *story {
	s := &story{t: t, random: rand.New(rand.NewPCG(seed, 0)), disk: &crashable{MemFS: vfs.NewCrashableMem()}, done: done}
	for _, name := range "abc" {
		s.writers = append(s.writers, &writer{name: string(name), random: s.fork(), rows: map[string]rowState{}, nonce: uint64(name) << 32})
	}
	return s
}

func (s *story) fork() *rand.Rand { return rand.New(rand.NewPCG(s.random.Uint64(), 0)) }

// errWrong marks an answer that the model rules out.
var errWrong = errors.New("wrong")

// A life is one run of the server. It goes on after the cut, but on a disk that no
// longer counts, so what it acknowledges from then on is no promise.
type life struct {
	*node
	done      *tally
	countdown atomic.Int64
	// over is set before the disk is copied, or taken away.
	over atomic.Bool
}

// live starts a server, checks what it has, and works it until the power is cut.
func (s *story) live() error {
	l, disk := &life{done: s.done}, s.disk
	var phase atomic.Value
	phase.Store("starting")
	luck := vfs.CrashCloneCfg{UnsyncedDataPercent: []int{0, 0, 30, 70, 100}[s.random.IntN(5)], RNG: s.fork()}
	killed, kill := context.WithCancel(context.Background())
	defer kill()
	onlyKilled := s.random.IntN(5) == 0
	cut := sync.OnceFunc(func() {
		if l.over.Store(true); onlyKilled {
			kill()
			s.done.add("kill")
			return
		}
		s.disk = disk.afterCut(luck)
		s.done.add("cut")
		s.done.add(fmt.Sprint("cut while ", phase.Load()))
	})
	l.countdown.Store(1 + s.random.Int64N([]int64{300, 1000, 2500}[s.random.IntN(3)]))
	o := testOptions(s.t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsRead || op.Kind == errorfs.OpFileClose {
			return nil
		}
		if l.countdown.Add(-1) == 0 {
			cut()
		}
		return killed.Err()
	})))
	o.Master.TrashDelay, o.Master.CatalogLogSize = time.Nanosecond, 8<<10
	o.Server.LogFileSize, o.Server.FlushSize = 2<<(10+s.random.IntN(4)), 4<<(10+s.random.IntN(5))
	if !onlyKilled { // or a write would wait long for flushes that never come
		o.Server.MemstoreLimit = 16 << (10 + 3*s.random.IntN(3))
	}
	// The machine's clock is set back and forth between lives.
	skew := s.random.Int64N(2000)
	o.Server.Now = func() int64 { return time.Now().UnixMilli() - skew }

	var err error
	if l.node, err = startNode(o); err == nil {
		phase.Store("serving")
		context.AfterFunc(killed, l.conn.Close)
		err = s.work(l)
		phase.Store("stopping")
		if err = errors.Join(err, l.stop()); l.errors.String() != "" {
			err = errors.Join(err, errors.New(l.errors.String()))
		}
	}
	if killed.Err() != nil && !errors.Is(err, errWrong) {
		return nil // without its disk, all that it tried has failed
	}
	cut()
	return err
}

func (s *story) work(l *life) error {
	if l.errors.String() != "" {
		return errors.New("the start has failed")
	}
	found, err := l.scan()
	if l.over.Load() {
		return err // a write that was in doubt may show here and not after the cut
	}
	for _, w := range s.writers {
		if err == nil {
			err = w.check(found)
		}
	}
	if err != nil {
		return err
	}
	var writers, admin errgroup.Group
	var finished atomic.Bool
	steps, random := 10+s.random.IntN(100), s.fork()
	for _, w := range s.writers {
		writers.Go(func() error { return w.work(l, steps) })
	}
	admin.Go(func() (err error) {
		for err == nil && !finished.Load() && !l.over.Load() {
			err = l.administer(random)
			time.Sleep(time.Duration(random.IntN(2000)) * time.Microsecond)
		}
		return err
	})
	err = writers.Wait()
	finished.Store(true)
	return errors.Join(err, admin.Wait())
}

func (l *life) administer(random *rand.Rand) (err error) {
	row, regions := fmt.Sprintf("%c%d", 'a'+random.IntN(3), random.IntN(rowsPerWriter)), l.regions()
	what, region := "", l.regionOf(row)
	switch roll := random.IntN(8); {
	case roll < 2 && len(regions) < 5 && string(region.Start) != row:
		what, err = "split", l.Master.SplitRegion(region.Encoded(), []byte(row))
	case roll < 4 && len(regions) > 2:
		at := random.IntN(len(regions) - 1)
		what, err = "merge", l.Master.MergeRegions([]string{regions[at].Encoded(), regions[at+1].Encoded()}, false)
	case roll < 6:
		if what, err = "compaction", l.compact(row); errors.Is(err, exception.NotServingRegion) {
			return nil // a writer is dropping rows there
		}
	case roll == 6:
		what, err = "flush", l.Master.FlushTable(tableName)
	default:
		what, err = "tidying", l.Master.Tidy()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	l.done.add(what)
	return nil
}

// A writer is a client with rows of its own, and one write at a time.
type writer struct {
	name   string
	random *rand.Rand
	// rows is what it has been told, and doubtful what its unanswered write would change.
	rows, doubtful map[string]rowState
	nonce          uint64
	// unanswered is to be sent again. So is answered, as if its reply had been lost.
	unanswered, answered *increment
}

type increment struct {
	row        string
	nonce, sum uint64
}

func (w *writer) row(i int) string { return fmt.Sprint(w.name, i) }

// check takes what a new life shows as the truth, if it can be.
func (w *writer) check(found map[string]rowState) error {
	for i := range rowsPerWriter {
		row := w.row(i)
		if other, doubt := w.doubtful[row]; found[row] != w.rows[row] && (!doubt || found[row] != other) {
			return fmt.Errorf("%w: row %s is %v, but was acknowledged as %v, with %v under way", errWrong, row, found[row], w.rows[row], w.doubtful)
		}
		w.rows[row] = found[row]
	}
	w.doubtful = nil
	return nil
}

func (w *writer) work(l *life, steps int) (err error) {
	if w.unanswered != nil {
		err = w.increment(l, w.unanswered)
	}
	if err == nil && !l.over.Load() {
		err = w.repeat(l)
	}
	for ; err == nil && steps > 0 && !l.over.Load(); steps-- {
		err = w.step(l)
	}
	return err
}

// attempt runs a write that leaves some rows as in after.
func (w *writer) attempt(l *life, what string, after map[string]rowState, write func() error) error {
	w.doubtful = after
	if err := write(); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	if !l.over.Load() {
		maps.Copy(w.rows, after)
		w.doubtful, w.unanswered = nil, nil
		l.done.add(what)
	}
	return nil
}

func (w *writer) increment(l *life, i *increment) error {
	w.unanswered = i
	err := w.attempt(l, "increment", map[string]rowState{i.row: {w.rows[i.row].text, i.sum}}, func() error { return i.send(l) })
	if w.unanswered == nil && (w.answered == nil || w.random.IntN(4) == 0) {
		w.answered = i
	}
	return err
}

func (i *increment) send(l *life) error {
	sum, err := l.increment(i.row, i.nonce)
	if err == nil && sum != i.sum {
		return fmt.Errorf("%w: nonce %x took row %s to %d, not %d", errWrong, i.nonce, i.row, sum, i.sum)
	}
	return err
}

func (w *writer) repeat(l *life) error {
	if w.answered == nil {
		return nil
	}
	return w.attempt(l, "repeat", nil, func() error { return w.answered.send(l) })
}

func (w *writer) step(l *life) error {
	at := w.random.IntN(rowsPerWriter)
	row := w.row(at)
	switch roll := w.random.IntN(100); {
	case roll < 40:
		text := fmt.Sprint(w.random.Uint32(), strings.Repeat(".", w.random.IntN([]int{10, 300, 3000}[roll%3])))
		return w.attempt(l, "put", map[string]rowState{row: {text, w.rows[row].count}}, func() error { return l.put(row, text) })
	case roll < 75:
		w.nonce++
		return w.increment(l, &increment{row, w.nonce, w.rows[row].count + 1})
	case roll < 85:
		return w.attempt(l, "delete", map[string]rowState{row: {}}, func() error {
			_, err := l.mutate(pb.MutationProto_DELETE, row, 0, nil)
			return err
		})
	case roll < 86:
		return w.attempt(l, "drop", map[string]rowState{row: {}, w.row(at + 1): {}}, func() error {
			return l.Master.DropRange(tableName, []byte(row), []byte(w.row(at+2)))
		})
	case roll < 90:
		return w.repeat(l)
	}
	state, err := l.get(row)
	if err == nil && state != w.rows[row] {
		return fmt.Errorf("%w: row %s reads as %v, but was acknowledged as %v", errWrong, row, state, w.rows[row])
	}
	return err
}
