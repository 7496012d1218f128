// Package socket is what servers share about TCP connections: accepting them, passing them
// on, bounding idle ones, and making reads and writes cheaper.
//
// Go treats every system call as one that may block. After an idle moment the first wakes the
// runtime's monitor thread, which costs more than a call of ours does. A socket of Go's never
// blocks, so Quick does not tell the runtime.
//
// Invariants:
//   - A Quick connection behaves as the one that it wraps, with its deadlines and errors.
//   - A connection that is given to a Lane is accepted from it or closed.
//   - A Lobby never refuses a connection, and never holds more than its room.
package socket

import (
	"net"
	"syscall"
)

// WakeMonitor is for the start of a busy spell, if work may be long. While the monitor
// sleeps no goroutine is preempted; once woken, it sleeps no further than the next timer.
func WakeMonitor() { _, _ = syscall.Write(-1, nil) }

// Listener returns a listener whose connections are Quick.
func Listener(l net.Listener) net.Listener { return listener{l} }

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return Quick(conn), err
}
