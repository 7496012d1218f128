package rpc

import (
	"slices"
	"time"

	"github.com/minkedb/minke/internal/exception"
)

const (
	// A call may use this much memory without claiming it.
	freeSize = 64 << 10
	// Claims grow in steps, so that most calls make one.
	claimStep = 256 << 10
	// A request is in memory as it came, as it is stamped, and in the log's buffer.
	requestCopies = 3
	// queuedSize is what a scan claims before it starts, while memory is short.
	queuedSize = 3 << 20
	// maxRoomWait is how long a call waits for memory.
	maxRoomWait = 10 * time.Second
	// A connection has so many goroutines for nothing, and each further one for workerCost.
	freeWorkers, workerCost = 3, 48 << 10
	// Between calls a worker, or a connection, may keep buffers of this size unasked.
	leanSize = 32 << 10
	// A client that moves less than moveSize in stallTime loses its connection, if others lack memory.
	moveSize, stallTime = 1 << 20, 3 * time.Second
)

// ErrAbandoned ends a call whose client has gone or has stopped waiting.
var ErrAbandoned = exception.IO.New("the call was given up, as its client has gone or its timeout has passed")

var errNoRoom = exception.CallQueueTooBig.New("the server's memory for large requests and replies is taken; " +
	"try again, ask for less at a time, or raise minke.memory")

// TryHold is Hold if that need not wait.
func (c *Call) TryHold(size int64) bool {
	return size <= freeSize || c.worker.tryClaim(c.worker.claimFor(size))
}

// Hold claims memory for a call that now uses so many bytes beyond its request. It may wait,
// so the handler must hold no lock that other calls need.
func (c *Call) Hold(size int64) error {
	if c.TryHold(size) {
		return nil
	}
	return c.worker.awaitClaim(c.worker.claimFor(size))
}

// Overdraw is Hold that neither waits nor fails, for a call that is about to end.
func (c *Call) Overdraw(size int64) { c.worker.claim.Force(c.worker.claimFor(size)) }

// claimFor allows for the slack of buffers that grow.
func (w *worker) claimFor(size int64) int64 {
	return w.input + (size+size/4+claimStep-1)/claimStep*claimStep
}

func (w *worker) tryClaim(size int64) bool {
	if w.conn.internal {
		w.claim.Force(size) // the cluster must work whatever its clients do
	}
	if w.claim.Try(size) {
		return true
	}
	w.conn.server.dropStalled()
	return false
}

func (w *worker) awaitClaim(size int64) error {
	if w.await(size, true, func() bool { return false }) {
		return nil
	}
	return errNoRoom
}

func (w *worker) await(size int64, inUse bool, giveUp func() bool) bool {
	w.call.Detach()
	start := time.Now()
	return w.claim.Await(size, inUse, func() bool {
		w.conn.server.dropStalled()
		return w.call.Abandoned() || time.Since(start) > maxRoomWait || giveUp()
	})
}

// holdInput claims memory for a request, or for what it has been inflated to.
func (w *worker) holdInput(size int) error {
	if w.input = int64(size) * requestCopies; w.tryClaim(w.input) {
		return nil
	}
	return w.awaitClaim(w.input)
}

// awaitBuffer claims memory for more of a large frame. Until then its client is not read
// from, which is what slows it down. It returns the size of the buffer to read on in: the one
// wanted, or after a wait just what is needed. That is 0 if the connection ends.
func (w *worker) awaitBuffer(needed, wanted int) int {
	c, claim := w.conn, int64(needed)*requestCopies
	if claim <= w.claim.Size() {
		return wanted
	}
	// The client's time starts now, however long ago dropStalled saw it last.
	defer c.moves.Add(1)
	if w.tryClaim(claim) {
		return wanted
	}
	w.setInput(slices.Clone(w.unread())) // a buffer that earlier calls have left would wait unclaimed
	if !w.claim.Await(claim, false, func() bool {
		c.server.dropStalled()
		return c.ended.Load()
	}) {
		return 0
	}
	return needed
}

// finish gives back all that a call has had.
func (w *worker) finish() {
	w.call.Out.Reset()
	w.lane.End(0)
	w.claim.Release()
	w.input = 0
}

// Compete notes that the user reads or writes data, and so is to be sheltered from others' heavy work.
func (c *Call) Compete() { c.worker.conn.user.Called(c.worker.arrived) }

// Pace is called often during work that may be long, and waits whenever it is another user's
// turn. That begins once the handler calls its work heavy, or the call has turned out slow. It
// returns the time, or zero if little has passed.
func (c *Call) Pace(heavy bool) (now time.Time) {
	if w := c.worker; heavy || w.lane.Held() || w.detached || w.isOverdue() {
		return w.lane.Keep()
	}
	return now
}

// isOverdue reports a call that has turned out slow. The watchdog does not see one that another reader has overtaken.
func (w *worker) isOverdue() bool {
	return w.conn.overdue.Load() == w.turn || w.conn.turn.Load() != w.turn && time.Since(w.arrived) > watchPeriod
}

// Queue comes before work that may turn out heavy. If others wait for memory or for their turns
// it does so now, while it has no buffers and keeps no memstore alive. For memory it waits no
// longer than until deadline, unless that is zero.
func (c *Call) Queue(deadline time.Time) {
	w := c.worker
	if w.claim.Crowded() {
		// Without the memory, Hold decides later.
		w.await(w.claimFor(queuedSize), false, func() bool { return !w.claim.Crowded() || !deadline.IsZero() && time.Now().After(deadline) })
	}
	if w.lane.Crowded() {
		w.lane.Keep()
	}
}

// Rest ends the call's turn, before it waits for anything.
func (c *Call) Rest() { c.worker.lane.End(0) }

// mayKeep reports whether buffers of this size may stay between calls. counted is what their
// owner has of the server's allowance for that. A size of 0 gives it back.
func (s *Server) mayKeep(counted *int, size int) bool {
	if size <= leanSize {
		size = 0
	}
	if size == *counted {
		return true
	}
	fits := s.kept.Add(int64(size-*counted)) <= s.maxKept || size < *counted
	if *counted = size; !fits {
		s.mayKeep(counted, 0)
	}
	return fits
}

// awaitingClient brackets a wait for the client during which memory is held.
func (c *conn) awaitingClient(change int32) {
	c.moves.Add(1)
	c.awaiting.Add(change)
}

// dropStalled is called while memory is short. It closes the connections whose clients hold
// some and neither send the rest of a request nor read their replies.
func (s *Server) dropStalled() {
	if !s.dropping.TryLock() {
		return
	}
	defer s.dropping.Unlock()
	now := time.Now()
	if now.Sub(s.dropped) < stallTime/10 {
		return
	}
	s.dropped = now
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		if moves := c.moves.Load(); moves != c.seenMoves || c.awaiting.Load() == 0 {
			c.seenMoves, c.seenAt = moves, now
		} else if now.Sub(c.seenAt) >= stallTime && c.socket.Close() == nil {
			c.ended.Store(true)
			s.options.Logger.Warn("closed a connection that held memory while its client neither read nor sent", "client", c.socket.RemoteAddr().String())
		}
	}
}
