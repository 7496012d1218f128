package rpc

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/minkedb/minke/internal/cellblock"
	"github.com/minkedb/minke/internal/concur"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/fair"
)

const (
	maxDetached      = 32
	handshakeTimeout = 30 * time.Second
	// Replies are gathered up to this size. A larger one is written from where it lies.
	gatherSize = 64 << 10
	// politeSize is the piece in which a large reply is written while another user is sheltered.
	politeSize = 24 << 10
	// While large replies of this many bytes wait for the socket, no further call is started.
	maxUnsent = 8 << 20
	// An idle connection or worker keeps no buffer larger than this.
	keepSize = 4 << 20
	// Nor a Scratch larger than this, which is several buffers.
	keepScratch = 4 * keepSize
)

// A conn is one client's socket: who reads it, and the replies on their way out.
type conn struct {
	server *Server
	socket net.Conn
	// stream is the socket, or what TLS and SASL have made of it in the handshake.
	stream net.Conn
	// leaveDoor stops counting the socket.
	leaveDoor func()

	// Set by the handshake.
	service    *atomic.Pointer[Service]
	client     Client
	compressor *cellblock.Compressor
	user       *fair.User
	// internal says that it is from one of the cluster's own processes.
	internal bool

	// turn is odd while the reader is in a step that may be slow. Whoever makes it
	// even again goes on reading, from unread.
	turn   atomic.Uint64
	unread atomic.Pointer[worker]
	// workers counts the goroutines. The last to leave closes the socket.
	workers atomic.Int32
	ended   atomic.Bool
	// unsent is the size of the large replies that are ready.
	unsent atomic.Int64
	// lastWait is how long held replies waited the last time.
	lastWait atomic.Int64
	callTime callTime
	// sharedUntil is the turn until which several of the client's threads are taken to use the connection.
	sharedUntil atomic.Uint64
	// awaiting counts the goroutines that hold memory and wait for the client. moves rises
	// whenever they get anywhere; dropStalled saw it at seenMoves since seenAt.
	awaiting  atomic.Int32
	moves     atomic.Uint64
	seenMoves uint64
	seenAt    time.Time
	// These belong to the watchdog. overdue is the last turn that it found slow.
	seenTurn uint64
	overdue  atomic.Uint64
	watched  atomic.Bool

	mu   sync.Mutex
	out  []byte
	held heldReplies

	// writing is held across a write to the socket.
	writing sync.Mutex
	spare   []byte
	pieces  net.Buffers
	// chunk is the pieces of one write, and kept what mayKeep counts of spare and out.
	chunk net.Buffers
	kept  int
}

type halfCloser interface {
	net.Conn
	CloseWrite() error
}

// heldReplies wait for one barrier.
type heldReplies struct {
	frames  []byte
	ids     []uint32
	barrier Barrier
	seq     uint64
}

func newConn(s *Server, socket net.Conn) *conn {
	c := &conn{server: s, socket: socket, stream: socket, leaveDoor: func() {}}
	c.workers.Store(1)
	return c
}

func (c *conn) start() {
	slow := time.AfterFunc(handshakeTimeout, c.interrupt)
	err := c.handshake()
	slow.Stop()
	if err == nil {
		c.client.Address = c.socket.RemoteAddr().String()
		c.client.Host, _, _ = net.SplitHostPort(c.client.Address) // a socket of TCP has a port
		if alias := c.server.options.Alias; alias != nil {
			c.client.Alias = alias(c.socket)
		}
		c.user, c.internal = c.server.options.Arbiter.Join(c.client.User), c.service.Load().Internal && !c.client.Stranger
		newWorker(c, nil).run()
		return
	}
	if _, classified := errors.AsType[exception.Class](err); classified {
		c.refuse(noCall, err)
	}
	c.flush()
	c.leave()
}

// interrupt makes the reader stop, and leaves running calls a moment to reply.
func (c *conn) interrupt() {
	c.ended.Store(true)
	_ = c.socket.SetReadDeadline(time.Now())
	_ = c.socket.SetWriteDeadline(time.Now().Add(closeGrace))
}

// refuse sends the error that ends the connection.
func (c *conn) refuse(id uint32, err error) {
	c.server.options.Logger.Debug("refusing a connection", "client", c.socket.RemoteAddr(), "error", err)
	c.fail(id, err)
	c.flush()
	c.linger()
}

// linger reads on for a moment, because closing with bytes unread resets the connection,
// and the client may lose the last reply.
func (c *conn) linger() {
	if socket, ok := c.socket.(halfCloser); ok && socket.CloseWrite() == nil {
		defer time.AfterFunc(closeGrace, c.interrupt).Stop()
		_, _ = io.Copy(io.Discard, socket)
	}
}

func (c *conn) leave() {
	if c.workers.Add(-1) == 0 {
		_ = c.socket.Close()
		if c.user != nil {
			c.user.Leave()
		}
		c.server.mayKeep(&c.kept, 0)
		c.leaveDoor()
		c.server.forget(c)
	}
}

// takeOver starts a new reader, if the present one is still in the given turn.
func (c *conn) takeOver(turn uint64) {
	// The old reader takes mu, to flush, before it lets go of its buffer.
	c.mu.Lock()
	defer c.mu.Unlock()
	workers := c.workers.Load()
	paid := workers >= freeWorkers && !c.internal
	if workers > maxDetached || c.unsent.Load() >= maxUnsent || paid && !c.user.Take(workerCost) {
		return
	}
	if c.turn.CompareAndSwap(turn, turn+1) {
		old := c.unread.Load()
		old.paid = paid
		c.workers.Add(1)
		go newWorker(c, old.unread()).run()
	} else if paid {
		c.user.Return(workerCost)
	}
}

func (c *conn) fail(id uint32, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out = appendFailure(c.out, id, err)
}

// gather queues a small reply, and reports whether enough wait to send them now.
func (c *conn) gather(id uint32, call *Call) (full bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	frames := &c.out
	if held := &c.held; call.barrier != nil {
		frames, held.ids, held.barrier, held.seq = &held.frames, append(held.ids, id), call.barrier, max(held.seq, call.seq)
	}
	*frames = appendReply(*frames, id, call.Response, call.Out.Len())
	for piece := range call.Out.Pieces {
		*frames = append(*frames, piece...)
	}
	return len(*frames) >= gatherSize
}

// takeHeld swaps the held replies for an emptied set.
func (c *conn) takeHeld(mine *heldReplies) {
	c.mu.Lock()
	defer c.mu.Unlock()
	*mine, c.held = c.held, heldReplies{frames: mine.frames[:0], ids: mine.ids[:0]}
}

// flush writes the gathered replies.
func (c *conn) flush() { c.write(nil, nil) }

// write sends the gathered replies, then frames, then the cells of call if it is not nil.
func (c *conn) write(frames []byte, call *Call) {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	out := c.out
	c.out = c.spare[:0]
	c.mu.Unlock()
	c.spare = out

	var err error
	switch {
	case call != nil:
		pieces := append(c.pieces[:0], out, frames)
		for piece := range call.Out.Pieces {
			pieces = append(pieces, piece)
		}
		err = c.writeLarge(pieces)
		clear(pieces)
		c.pieces = pieces
	case len(out)+len(frames) > 0:
		c.spare = append(out, frames...)
		_, err = c.stream.Write(c.spare)
	}
	if cap(c.spare) > max(leanSize, c.kept)/2 && !c.server.mayKeep(&c.kept, 2*cap(c.spare)) {
		c.spare = nil
	}
	if err != nil {
		// Part of a frame may have left, so no other must follow it, or wait to.
		c.ended.Store(true)
		_ = c.socket.Close()
	}
}

// writeLarge writes a little at a time, which shows whether the client reads. While another
// user is sheltered it writes less still, as the kernel does not interrupt itself for that user's calls.
func (c *conn) writeLarge(pieces net.Buffers) error {
	for len(pieces) > 0 {
		n, size, most := 0, 0, moveSize
		if c.user.MustGiveWay() {
			concur.YieldCore()
			most = politeSize
		}
		for ; n < len(pieces) && size < most; n++ {
			size += len(pieces[n])
		}
		var rest []byte
		if last := pieces[n-1]; size > 2*most {
			cut := len(last) - (size - most)
			pieces[n-1], rest = last[:cut], last[cut:]
		}
		c.chunk = pieces[:n]
		if err := c.writePieces(&c.chunk); err != nil {
			return err
		}
		if c.moves.Add(1); rest != nil {
			n--
			pieces[n] = rest
		}
		pieces = pieces[n:]
	}
	return nil
}
