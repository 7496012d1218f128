package region

import (
	"hash/maphash"
	"math/bits"
	"sync"
	"sync/atomic"
	"time"
)

var rowSeed = maphash.MakeSeed()

func hashRow(row []byte) uint64 { return maphash.Bytes(rowSeed, row) }

// rowLocks share 64 locks among all rows, so that a set of them is one word and is
// always taken in the same order.
type rowLocks [64]struct {
	sync.Mutex
	// deletedAt is the server's time of the last Delete here, and deleted has a bit
	// for each row that was deleted in that millisecond.
	deletedAt int64
	deleted   uint64
}

func lockOf(hash uint64) uint64 { return 1 << (hash % 64) }

func (l *rowLocks) lock(set uint64) {
	for ; set != 0; set &= set - 1 {
		l[bits.TrailingZeros64(set)].Lock()
	}
}

func (l *rowLocks) unlock(set uint64) {
	for ; set != 0; set &= set - 1 {
		l[bits.TrailingZeros64(set)].Unlock()
	}
}

func (l *rowLocks) noteDelete(hash uint64, now int64) {
	lock := &l[hash%64]
	if lock.deletedAt != now {
		lock.deletedAt, lock.deleted = now, 0
	}
	lock.deleted |= lockOf(hash >> 6)
}

// mayMask reports whether a Delete of the row could mask a write stamped now.
func (l *rowLocks) mayMask(hash uint64, now int64) bool {
	return l[hash%64].deletedAt >= now && l[hash%64].deleted&lockOf(hash>>6) != 0
}

// A clock gives the server's timestamps for one region. It never goes back.
type clock struct{ last atomic.Int64 }

func (c *clock) advance(to int64) int64 {
	for {
		last := c.last.Load()
		if last >= to || c.last.CompareAndSwap(last, to) {
			return max(last, to)
		}
	}
}

// after returns a later timestamp. It waits out the millisecond, since a clock that
// is only pushed on would run away from real time.
func (c *clock) after(timestamp int64, now func() int64) int64 {
	time.Sleep(time.Until(time.Now().Truncate(time.Millisecond).Add(time.Millisecond)))
	return c.advance(max(now(), timestamp+1))
}
