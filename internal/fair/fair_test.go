package fair

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/concur"
)

const patience = 20 * time.Second

func never() bool { return false }

func await(t *testing.T, counter *atomic.Int32, n int32) {
	t.Helper()
	require.Eventually(t, func() bool { return counter.Load() == n }, patience, time.Millisecond)
}

// Calls grow in steps while they hold memory, which would deadlock without the overdraft.
func TestClaimsAllFinishWithinThePoolAndOneMore(t *testing.T) {
	const size, largest = 1000, 1500
	a := New(Options{Memory: size})
	var inUse atomic.Int64
	var calls sync.WaitGroup
	for seed := range uint64(24) {
		calls.Go(func() {
			random, claim := rand.New(rand.NewPCG(seed, 0)), Claim{User: a.Join(string(rune('a' + seed%3)))}
			for range 100 {
				var held int64
				for range 3 {
					more := 1 + random.Int64N(largest/3)
					held += more
					assert.True(t, claim.Await(held, false, never))
					assert.LessOrEqual(t, inUse.Add(more), int64(size+largest))
				}
				inUse.Add(-held)
				claim.Release()
			}
			claim.User.Leave()
		})
	}
	calls.Wait()
	require.Equal(t, Figures{MaxMemory: size}, a.Figures())
	require.Empty(t, a.users)
}

func TestMemoryGoesToTheUserWithLeast(t *testing.T) {
	a := New(Options{Memory: 1000})
	hog, other := a.Join("hog"), a.Join("other")
	first, overdraft := Claim{User: hog}, Claim{User: hog}
	require.False(t, first.Try(751), "a quarter is for others")
	require.True(t, first.Try(700))
	require.True(t, overdraft.Await(5000, true, never))

	got := make(chan *Claim)
	for i, u := range []*User{hog, other} {
		go func() {
			claim := &Claim{User: u}
			assert.True(t, claim.Await(2000, claim.User == hog, never))
			got <- claim
		}()
		await(t, &a.pool.waiting, int32(i+1))
	}
	require.False(t, (&Claim{User: other}).Await(400, true, never), "too much is in use unclaimed to wait")
	require.False(t, (&Claim{User: other}).Await(400, false, func() bool { return true }))
	overdraft.Release()
	next := <-got
	require.Same(t, other, next.User)
	next.Release()
	require.Same(t, hog, (<-got).User)
}

func TestAClaimThatHasBegunGoesBeforeNewOnes(t *testing.T) {
	a := New(Options{Memory: 1000})
	u := a.Join("app")
	begun, overdraft := &Claim{User: u}, Claim{User: u}
	require.True(t, begun.Try(100))
	require.True(t, overdraft.Await(5000, true, never))
	got := make(chan *Claim)
	for i, claim := range []*Claim{{User: u}, begun} {
		go func() {
			assert.True(t, claim.Await(2000, false, never))
			got <- claim
		}()
		await(t, &a.pool.waiting, int32(i+1))
	}
	overdraft.Release()
	require.Same(t, begun, <-got)
	begun.Release()
	<-got
}

func TestAQueueThatStandsStillIsNotJoined(t *testing.T) {
	a := New(Options{Memory: 1000})
	scan := Claim{User: a.Join("analyst")}
	scan.User.light.Store(false)
	a.pool.waiting.Store(1)
	a.pool.grantedAt.Store(int64(concur.Moment(time.Now().Add(time.Hour))))
	require.True(t, scan.Crowded())
	a.pool.grantedAt.Store(int64(concur.Moment(time.Now().Add(-standstill))))
	require.False(t, scan.Crowded())
}

func TestAnOverdraftLeavesOtherUsersTheirQuarter(t *testing.T) {
	a := New(Options{Memory: 1000})
	hog := a.Join("hog")
	first, overdraft, other := Claim{User: hog}, Claim{User: hog}, Claim{User: a.Join("other")}
	require.True(t, first.Try(600))
	require.True(t, overdraft.Try(100))
	require.True(t, overdraft.Await(5000, false, never))
	require.False(t, first.Try(601))
	require.True(t, other.Try(400))
	require.False(t, other.Try(401))
	require.EqualValues(t, 6000, a.Figures().Memory)
}

// ungoverned returns an Arbiter of four cores whose time is the test's to keep.
func ungoverned() *Arbiter {
	a := New(Options{})
	a.turns.init(4, DefaultScanShare)
	a.turns.governed.Store(true)
	return a
}

func heavy(a *Arbiter, name string, usage time.Duration) *User {
	u := a.Join(name)
	u.usage.Store(int64(usage))
	return u
}

func busyCores() int { return 4 }

// queue has a call of the user wait for a turn, which it then hands to the test.
func queue(t *testing.T, u *User, given chan<- *Turn) {
	waiting := u.arbiter.turns.waiting.Load()
	go func() {
		turn := &Turn{User: u}
		turn.Keep()
		given <- turn
	}()
	await(t, &u.arbiter.turns.waiting, waiting+1)
}

func TestTurnsGoToTheUserWhoHasHadLeast(t *testing.T) {
	a := ungoverned()
	most, less := heavy(a, "most", time.Hour), heavy(a, "less", time.Minute)
	a.census(time.Now(), 0)
	held := make([]Turn, a.turns.lanes.Load())
	require.Len(t, held, 8, "nobody needs shelter")
	for i := range held {
		held[i].User = most
		held[i].Keep()
	}
	given := make(chan *Turn, 3)
	queue(t, most, given)
	queue(t, most, given)
	queue(t, less, given)
	held[0].End(0)
	require.Same(t, less, (<-given).User)

	a.turns.tick(tickPeriod, busyCores)
	require.EqualValues(t, 2, a.turns.waiting.Load())
	for range 2 {
		a.turns.tick(tickPeriod, func() int { return 0 })
		require.Same(t, most, (<-given).User, "the turns that are held leave the cores idle")
	}
}

func TestALightUserIsShelteredWhileActive(t *testing.T) {
	a, now := ungoverned(), time.Now()
	analyst, app := heavy(a, "analyst", time.Hour), a.Join("app")
	app.Called(now)
	a.census(now, 0)
	a.turns.tick(tickPeriod, busyCores)
	first := Turn{User: analyst}
	require.False(t, first.Keep().IsZero())
	began := first.since
	first.Keep()
	require.Equal(t, began, first.since, "the turn is not over")
	require.True(t, analyst.MustGiveWay())
	require.False(t, app.MustGiveWay())
	given := make(chan *Turn, 2)
	queue(t, analyst, given)

	own := Turn{User: app}
	require.True(t, first.Crowded())
	require.False(t, own.Crowded(), "its short scans take no turns")
	own.Keep() // does not wait
	own.End(0)

	first.End(10 * tickPeriod)
	for range 8 {
		a.turns.tick(tickPeriod, busyCores)
	}
	require.EqualValues(t, 1, a.turns.waiting.Load(), "the lane is free, but closed until the work is paid for")
	for range maxDebt/tickPeriod + 1 {
		a.turns.tick(tickPeriod, busyCores)
	}
	<-given

	queue(t, analyst, given)
	a.census(now.Add(activeFor), 0)
	a.turns.tick(tickPeriod, busyCores)
	<-given
}

func TestADebtOpensNoFurtherLanes(t *testing.T) {
	a, now := ungoverned(), time.Now()
	analyst := heavy(a, "analyst", time.Hour)
	a.Join("app").Called(now)
	a.census(now, 0)
	a.turns.credit.Store(-int64(time.Hour))
	given := make(chan *Turn, 3)
	for range cap(given) {
		queue(t, analyst, given)
	}
	for a.turns.running.Load() == 0 {
		a.turns.tick(tickPeriod, func() int { return 0 })
	}
	require.EqualValues(t, 1, a.turns.running.Load())
	for range cap(given) {
		a.turns.credit.Store(int64(time.Hour))
		(<-given).End(0)
	}
}

func TestTheGovernorEndsTurnsAndThenItself(t *testing.T) {
	a := New(Options{})
	turn := Turn{User: a.Join("user")}
	turn.Keep()
	require.Eventually(t, func() bool { return !turn.Keep().IsZero() }, patience, time.Millisecond)
	turn.End(0)
	require.Eventually(t, func() bool { return !a.turns.governed.Load() }, patience, 10*time.Millisecond)
}

func TestOneHostCannotTakeEveryConnection(t *testing.T) {
	door := NewDoor(8)
	admit := func(host string) (func(), error) { return door.Admit(&net.TCPAddr{IP: net.ParseIP(host)}) }
	for range 7 {
		_, err := admit("192.0.2.1")
		require.NoError(t, err)
	}
	_, err := admit("192.0.2.1")
	require.ErrorContains(t, err, "192.0.2.1 has 7")
	leave, err := admit("192.0.2.2")
	require.NoError(t, err)
	_, err = admit("192.0.2.3")
	require.ErrorContains(t, err, "the server has 8, which is minke.connections.max")
	leave()
	_, err = admit("192.0.2.3")
	require.NoError(t, err)
}

func TestFewLargeFramesArriveAtOnce(t *testing.T) {
	door, data := NewDoor(8), make([]byte, smallFrame+1)
	silent, hangUp := io.Pipe()
	for range maxLargeFrames {
		go func() {
			_, err := door.ReadFrame(silent, len(data))
			assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
		}()
	}
	await(t, &door.largeFrames, maxLargeFrames)
	_, err := door.ReadFrame(bytes.NewReader(data), len(data))
	require.ErrorIs(t, err, ErrCrowded)
	_, err = door.ReadFrame(bytes.NewReader(data), smallFrame)
	require.NoError(t, err)
	require.NoError(t, hangUp.Close())
	await(t, &door.largeFrames, 0)
	got, err := door.ReadFrame(bytes.NewReader(data), len(data))
	require.NoError(t, err)
	require.Equal(t, data, got)
}
