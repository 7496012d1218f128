package socket

import (
	"math"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
)

// A Lobby bounds connections that no other limit counts. The one that has been idle for
// longest gives way, so idle ones shut out nobody. A busy one does only if all are busy.
// It is safe for concurrent use.
type Lobby struct {
	room int
	// arrivals is the clock by which guests are ranked, so a call reads no other and takes no lock.
	arrivals atomic.Uint64
	// guests has a *Guest for each net.Conn. It and count change only under mu.
	guests sync.Map

	mu    sync.Mutex
	count int
}

// A Guest is a connection in a Lobby.
type Guest struct {
	lobby *Lobby
	conn  net.Conn
	// rank is lowest for the one that gives way next.
	rank atomic.Uint64
}

// Busy says that a call has begun.
func (g *Guest) Busy() { g.rank.Store(1<<63 | g.lobby.arrivals.Load()) }

// Idle says that no call is under way.
func (g *Guest) Idle() { g.rank.Store(2*g.lobby.arrivals.Load() + 1) }

// NewLobby returns a Lobby for so many connections.
func NewLobby(room int) *Lobby { return &Lobby{room: room} }

// Enter counts an idle connection until it leaves, and closes another if there is no room.
func (l *Lobby) Enter(conn net.Conn) *Guest {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.count++; l.count > l.room {
		l.makeRoom()
	}
	guest := &Guest{lobby: l, conn: conn}
	guest.rank.Store(2 * l.arrivals.Add(1))
	l.guests.Store(conn, guest)
	return guest
}

func (l *Lobby) makeRoom() {
	var conn net.Conn
	lowest := uint64(math.MaxUint64)
	for _, value := range l.guests.Range {
		guest := value.(*Guest)
		if rank := guest.rank.Load(); rank < lowest {
			conn, lowest = guest.conn, rank
		}
	}
	l.guests.Delete(conn)
	l.count--
	// To close TLS would wait for the peer.
	for {
		layer, ok := conn.(interface{ NetConn() net.Conn })
		if !ok {
			break
		}
		conn = layer.NetConn()
	}
	_ = conn.Close() // whoever serves it hears of that
}

// Leave stops counting a connection, unless it has given way already.
func (l *Lobby) Leave(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, counted := l.guests.LoadAndDelete(conn); counted {
		l.count--
	}
}

// Track is for an http.Server's ConnState.
func (l *Lobby) Track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		l.Enter(conn)
	case http.StateClosed, http.StateHijacked:
		l.Leave(conn)
	default:
		if guest, counted := l.guests.Load(conn); counted && state == http.StateActive {
			guest.(*Guest).Busy()
		} else if counted {
			guest.(*Guest).Idle()
		}
	}
}
