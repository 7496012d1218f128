package fair

import (
	"math"
	"runtime/metrics"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/minkedb/minke/internal/concur"
)

// Go's scheduler looks at the network only when a core is idle, or every 10 ms, and then queues
// what it finds behind all that is running. So heavy work takes turns, in a few lanes. While some
// user is active who does none, there are fewer lanes than cores and they are open only for a
// share of the time: that user is sheltered.

const (
	// A turn lasts until the next tick.
	tickPeriod = 2 * time.Millisecond
	// The kernel often queues a thread that wakes behind a busy one, for a millisecond or more. So
	// while a user is sheltered, a turn offers its core this often.
	yieldPeriod = 30 * time.Microsecond
	// After so many, a call goes behind its user's others.
	turnsInARow = 8
	// censusPeriod passes between two looks at who is active.
	censusPeriod = 10 * time.Millisecond
	// A user is active for so long after a call.
	activeFor = time.Second
	// A user is light whose turns, fading over usageSpan, come to less than lightUsage.
	usageSpan, lightUsage = time.Second, 30 * time.Millisecond
	// maxDebt is the longest that the lanes stay closed after a turn that has run over, and
	// the longest that a turn which is waiting for a disk keeps them so.
	maxDebt = 50 * time.Millisecond
	// The governor stops after so many ticks without heavy work.
	lingerTicks = 50
)

// A worker is a user's part in the turns.
type worker struct {
	// busy counts its turns, held or awaited.
	busy atomic.Int32
	// usage is the nanoseconds of its recent turns.
	usage atomic.Int64
	light atomic.Bool
	// queue is under the lock of turns.
	queue []chan struct{}
}

type turns struct {
	cores int
	share float64

	ticks            atomic.Uint64
	governed, wanted atomic.Bool
	sheltering       atomic.Bool
	// running turns are let in up to lanes.
	running, lanes, waiting atomic.Int32
	// credit is the nanoseconds that turns may still take while sheltering.
	credit atomic.Int64

	mu     sync.Mutex
	queued []*worker
	// extra lanes stand in for those whose turns are waiting for a disk.
	extra int
	// stuck is for how long turns have been awaited and none given.
	stuck time.Duration
}

func (t *turns) init(cores int, share float64) {
	t.cores, t.share = cores, share
	t.setLanes()
}

func (t *turns) setLanes() {
	lanes := 2 * t.cores
	if t.sheltering.Load() {
		lanes = int(math.Ceil(t.share * float64(t.cores)))
	}
	t.lanes.Store(int32(lanes + t.extra))
}

// A Turn is one call's leave to do heavy work, for one goroutine at a time.
type Turn struct {
	User *User
	held bool
	// It has been charged up to since, which was in this tick.
	since time.Time
	tick  uint64
	// yielded is when it last offered its core to another thread.
	yielded time.Time
	// count is the turns that the call has had in a row.
	count int
}

// MustGiveWay reports that some user is sheltered from this one, whose long work should then yield the core often.
func (u *User) MustGiveWay() bool { return u.arbiter.turns.sheltering.Load() && !u.light.Load() }

// Crowded reports whether a call that may be heavy had better take its turn at once, as others
// wait. A light user's seldom is, and to charge for it could cost that user the shelter.
func (n *Turn) Crowded() bool { return n.User.arbiter.turns.waiting.Load() > 0 && !n.User.light.Load() }

// Held reports whether the call has its turn.
func (n *Turn) Held() bool { return n.held }

// Keep waits for a turn, or for the next if this one is over. It is to be called often during
// heavy work. It returns the time, or zero if little has passed since it last did.
func (n *Turn) Keep() (now time.Time) {
	t := &n.User.arbiter.turns
	if n.held && n.tick == t.ticks.Load() {
		if n.User.MustGiveWay() && time.Since(n.yielded) > yieldPeriod {
			concur.YieldCore()
			n.yielded = time.Now()
			return n.yielded
		}
		return now
	}
	if n.count++; !n.held {
		n.count = 0
	}
	n.User.arbiter.govern()
	t.next(&n.User.worker, n)
	n.held, n.since, n.tick = true, time.Now(), t.ticks.Load()
	return n.since
}

// End gives up the turn, if it is held. The user is charged for it, and for more work to follow.
func (n *Turn) End(more time.Duration) {
	if !n.held {
		return
	}
	n.held = false
	t := &n.User.arbiter.turns
	t.leave(&n.User.worker, time.Since(n.since)+more)
	t.fill()
}

// next ends the turn that a call may have, and waits for another.
func (t *turns) next(w *worker, n *Turn) {
	if n.held {
		t.leave(w, time.Since(n.since))
	}
	if w.busy.Add(1) == 1 && w.light.Load() {
		t.running.Add(1)
		if n.held {
			t.fill()
		}
		return
	}
	if t.waiting.Load() == 0 && t.admit() {
		return
	}
	// A call under way has buffers, so it goes before its user's others, for a while.
	given := make(chan struct{})
	t.mu.Lock()
	at := len(w.queue)
	if n.count%turnsInARow > 0 {
		at = 0
	}
	if w.queue = slices.Insert(w.queue, at, given); len(w.queue) == 1 {
		t.queued = append(t.queued, w)
	}
	t.waiting.Add(1)
	t.dispatch()
	t.mu.Unlock()
	<-given
}

// admit takes a lane, if one is free and open.
func (t *turns) admit() bool {
	if t.sheltering.Load() && t.credit.Load() <= 0 {
		return false
	}
	for running := t.running.Load(); running < t.lanes.Load(); running = t.running.Load() {
		if t.running.CompareAndSwap(running, running+1) {
			return true
		}
	}
	return false
}

func (t *turns) leave(w *worker, took time.Duration) {
	w.usage.Add(int64(took))
	if t.sheltering.Load() && !w.light.Load() {
		t.credit.Add(-int64(took))
	}
	w.busy.Add(-1)
	t.running.Add(-1)
}

// fill is dispatch without the lock.
func (t *turns) fill() {
	if t.waiting.Load() > 0 {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.dispatch()
	}
}

// dispatch fills the free lanes.
func (t *turns) dispatch() {
	for len(t.queued) > 0 && t.admit() {
		next := 0
		for i, w := range t.queued {
			if w.usage.Load() < t.queued[next].usage.Load() {
				next = i
			}
		}
		w := t.queued[next]
		close(w.queue[0])
		if w.queue = w.queue[1:]; len(w.queue) == 0 {
			t.queued = slices.Delete(t.queued, next, next+1)
		}
		t.waiting.Add(-1)
		t.stuck = 0
	}
}

// tick ends the present turns. onCores returns how many goroutines run, or could.
func (t *turns) tick(passed time.Duration, onCores func() int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ticks.Add(1)
	earned := func(d time.Duration) int64 { return int64(t.share * float64(t.cores) * float64(d)) }
	if credit := t.credit.Add(earned(passed)); credit > earned(tickPeriod) {
		t.credit.Add(earned(tickPeriod) - credit)
	} else if credit < -earned(maxDebt) {
		t.credit.Add(-earned(maxDebt) - credit)
	}
	switch t.stuck += passed; {
	case t.waiting.Load() == 0:
		t.stuck, t.extra = 0, max(t.extra-1, 0)
	// Lanes that are closed for a debt are not stuck, and more of them would all open at once.
	case t.sheltering.Load() && (t.stuck <= maxDebt || t.running.Load() < t.lanes.Load()):
		t.extra = min(t.extra, max(int(t.running.Load())-1, 0))
	case onCores() < t.cores:
		t.extra++
	default:
		t.extra = max(t.extra-1, 0)
	}
	t.setLanes()
	t.dispatch()
}

// census lets usage fade, and decides whom to shelter.
func (a *Arbiter) census(now time.Time, passed time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	faded := 1 - math.Exp(-float64(passed)/float64(usageSpan))
	var light, heavy bool
	for _, u := range a.users {
		isLight := u.usage.Add(-int64(faded*float64(u.usage.Load()))) < int64(lightUsage)
		u.light.Store(isLight)
		light = light || isLight && concur.Moment(now)-time.Duration(u.lastCall.Load()) < activeFor
		heavy = heavy || !isLight
	}
	a.turns.sheltering.Store(light && heavy && a.turns.share < 1)
}

// govern makes sure that there are ticks.
func (a *Arbiter) govern() {
	t := &a.turns
	if !t.wanted.Load() {
		t.wanted.Store(true)
	}
	if !t.governed.Load() && !t.governed.Swap(true) {
		go a.keepTime()
	}
}

func (a *Arbiter) keepTime() {
	t := &a.turns
	for last, idle := time.Now(), 0; ; {
		if last.Sub(a.counted) > censusPeriod {
			a.census(last, last.Sub(a.counted))
			a.counted = last
		}
		time.Sleep(tickPeriod)
		now := time.Now()
		t.tick(now.Sub(last), goroutinesOnCores)
		last = now
		if idle++; t.wanted.Swap(false) || t.running.Load()+t.waiting.Load() > 0 {
			idle = 0
		} else if idle > lingerTicks {
			// Whoever has wanted a turn before this store saw a governor, so look once more.
			if t.governed.Store(false); !t.wanted.Load() || t.governed.Swap(true) {
				return
			}
		}
	}
}

// goroutinesOnCores leaves out its caller.
func goroutinesOnCores() int {
	samples := []metrics.Sample{{Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(samples)
	return int(samples[0].Value.Uint64()+samples[1].Value.Uint64()) - 1
}
