//go:build !race

package socket

import (
	"net"
	"sync"
	"syscall"
	"unsafe"
)

// The runtime cannot interrupt a call that it does not know of, so one copies no more than this.
const maxStep = 256 << 10

// The kernel takes no more pieces in one call.
const maxPieces = 1024

// Quick wraps a TCP connection, and returns any other as it is.
func Quick(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return conn
	}
	c := &quick{TCPConn: tcp}
	c.reading.init(syscall.SYS_RECVFROM, raw.Read)
	c.writing.init(syscall.SYS_SENDTO, raw.Write)
	c.gathering.init(syscall.SYS_WRITEV, raw.Write)
	return c
}

type quick struct {
	*net.TCPConn
	// writing.mu also guards gathering and its vector.
	reading, writing, gathering direction
	vector                      []syscall.Iovec
}

// A direction keeps the state of its one call, so that none is allocated.
type direction struct {
	trap    uintptr
	await   func(func(uintptr) bool) error
	attempt func(uintptr) bool

	mu    sync.Mutex
	first unsafe.Pointer
	count int
	moved uintptr
	errno syscall.Errno
}

func (d *direction) init(trap uintptr, await func(func(uintptr) bool) error) {
	d.trap, d.await = trap, await
	d.attempt = func(fd uintptr) (done bool) {
		d.moved, _, d.errno = syscall.RawSyscall6(d.trap, fd, uintptr(d.first), uintptr(d.count), syscall.MSG_NOSIGNAL, 0, 0)
		return d.errno != syscall.EAGAIN
	}
}

// move makes one call that moves bytes, with mu held. It returns 0 for any other outcome, which
// the wrapped connection is then left to meet and name.
func (d *direction) move(first unsafe.Pointer, count int) (n int, cause syscall.Errno) {
	d.first, d.count, d.errno = first, count, 0
	err := d.await(d.attempt)
	if d.first = nil; err != nil || d.errno == syscall.EINTR {
		return 0, 0
	} else if d.errno != 0 {
		return 0, d.errno
	}
	return int(d.moved), 0
}

// failure is for an error that the kernel reports only once.
func (c *quick) failure(op string, cause syscall.Errno) error {
	return &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: cause}
}

func (c *quick) Read(p []byte) (int, error) {
	c.reading.mu.Lock()
	defer c.reading.mu.Unlock()
	if len(p) > 0 {
		if n, cause := c.reading.move(unsafe.Pointer(&p[0]), min(len(p), maxStep)); cause != 0 {
			return 0, c.failure("read", cause)
		} else if n > 0 {
			return n, nil
		}
	}
	return c.TCPConn.Read(p)
}

func (c *quick) Write(p []byte) (n int, err error) {
	c.writing.mu.Lock()
	defer c.writing.mu.Unlock()
	for n < len(p) {
		moved, cause := c.writing.move(unsafe.Pointer(&p[n]), min(len(p)-n, maxStep))
		if n += moved; cause != 0 {
			return n, c.failure("write", cause)
		} else if moved == 0 {
			rest, err := c.TCPConn.Write(p[n:])
			return n + rest, err
		}
	}
	return n, nil
}

// WritePieces is pieces.WriteTo(conn), and quick if conn is.
func WritePieces(conn net.Conn, pieces *net.Buffers) error {
	if c, ok := conn.(*quick); ok {
		c.writing.mu.Lock()
		defer c.writing.mu.Unlock()
		for moved := 1; moved > 0; {
			var cause syscall.Errno
			if moved, cause = c.gather(pieces); cause != 0 {
				return c.failure("writev", cause)
			} else if len(*pieces) == 0 {
				return nil
			}
		}
		conn = c.TCPConn
	}
	_, err := pieces.WriteTo(conn)
	return err
}

// gather is move for the first of some pieces. It removes what it has written.
func (c *quick) gather(pieces *net.Buffers) (moved int, cause syscall.Errno) {
	rest, room := *pieces, maxStep
	for c.vector = c.vector[:0]; room > 0 && len(c.vector) < min(len(rest), maxPieces); {
		piece := rest[len(c.vector)]
		entry := syscall.Iovec{Base: unsafe.SliceData(piece)}
		entry.SetLen(min(len(piece), room))
		c.vector, room = append(c.vector, entry), room-len(piece)
	}
	moved, cause = c.gathering.move(unsafe.Pointer(unsafe.SliceData(c.vector)), len(c.vector))
	clear(c.vector)
	n := moved
	for ; len(rest) > 0 && len(rest[0]) <= n; rest = rest[1:] {
		n -= len(rest[0])
	}
	if *pieces = rest; n > 0 {
		rest[0] = rest[0][n:]
	}
	return moved, cause
}
