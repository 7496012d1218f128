package thrift

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/minkedb/minke/internal/gateway"
	"github.com/minkedb/minke/internal/socket"
)

// A conn is one client's connection.
type conn struct {
	*server
	// raw is what was accepted, and socket that or TLS over it.
	raw, socket net.Conn
	guest       *socket.Guest
	// claimed is set by whoever is first: a call that begins, or Shutdown.
	claimed atomic.Bool
	// stream carries the messages. It is the socket, unless SASL has put a layer on that.
	stream io.ReadWriter
	// user is whom the calls act for, or empty for the gateway itself.
	user string
	// first is all the memory that an idle connection holds.
	first [2 << 10]byte
}

func (c *conn) close() {
	_ = c.socket.Close() // all that there was to say has been said
}

// A transport is what carries a connection's messages.
type transport uint8

const (
	buffered transport = iota
	framed
	overHTTP
	overSASL
	overTLS
)

// sniffLength bytes tell the transports apart. Every first message is longer.
const sniffLength = 5

func sniff(first []byte) transport {
	switch start, fifth := first[0], first[4]; {
	case start >= 0x80:
		return buffered
	case start >= 'A' && start <= 'Z':
		return overHTTP
	case start == 0x16 && first[1] == 3:
		return overTLS
	case start == saslStart && string(first[1:4]) == "\x00\x00\x00" && fifth > 0 && fifth <= 20: // the length of a mechanism's name
		return overSASL
	case fifth == 0x80 || fifth == thrift.COMPACT_PROTOCOL_ID || fifth == 0:
		return framed
	}
	return buffered // the oldest binary protocol, which starts with the method's name
}

// noTLS is the alert "handshake failure".
const noTLS = "\x15\x03\x01\x00\x02\x02\x28"

// serve starts TLS once the first bytes have been seen, so that a client without it can be told.
func (c *conn) serve() {
	first := c.start(c.raw)
	if secured := c.env.Door.TLS(); secured != nil && first != nil {
		if sniff(first) != overTLS {
			c.turnAway(first, errors.New("this gateway takes only TLS (hbase.thrift.ssl.enabled)"))
			c.close()
			return
		}
		first = c.startTLS(tls.Server(replaying(c.raw, first), secured))
	}
	if first == nil {
		c.close()
		return
	}
	switch transport := sniff(first); transport {
	case overHTTP:
		if c.claimed.CompareAndSwap(false, true) {
			c.env.Lobby.Leave(c.raw) // the HTTP server counts it from here on
			c.toWeb.Give(replaying(c.socket, first))
		}
		return
	case overTLS:
		c.hangUp([]byte(noTLS), errors.New("the client speaks TLS, and hbase.thrift.ssl.enabled is not set"))
	case overSASL:
		c.serveSASL(first)
	default:
		if err := c.identify(); err != nil {
			c.turnAway(first, err)
		} else {
			c.serveMessages(first, transport == framed)
		}
	}
	c.close()
}

// start goes on with a socket, and returns its first bytes, or nil if it ends before them.
func (c *conn) start(socket net.Conn) []byte {
	c.socket, c.stream = socket, socket
	n, err := io.ReadAtLeast(socket, c.first[:], sniffLength)
	if err != nil {
		return nil
	}
	return c.first[:n]
}

// startTLS is start after a handshake, in which the peer may not stall.
func (c *conn) startTLS(secure *tls.Conn) []byte {
	gateway.Allow(secure.SetDeadline, c.stall)
	if secure.Handshake() != nil {
		return nil
	}
	gateway.Allow(secure.SetDeadline, 0)
	return c.start(secure)
}

// identify settles the user of a connection without SASL.
func (c *conn) identify() (err error) {
	if c.env.Door.HasKerberos() {
		return errors.New("this gateway needs Kerberos: use the SASL transport with GSSAPI, or HTTP with SPNEGO")
	}
	if secure, ok := c.socket.(*tls.Conn); ok {
		c.user, err = c.env.Door.Certified(new(secure.ConnectionState()))
	}
	return err
}

// turnAway answers a connection's first bytes with why it is not served, and reads no more of its call.
func (c *conn) turnAway(first []byte, why error) {
	transport := sniff(first)
	switch transport {
	case overHTTP:
		c.hangUp([]byte("HTTP/1.0 400 Bad Request\r\nContent-Type: text/plain\r\n\r\n"+why.Error()+"\n"), why)
	case overSASL:
		c.hangUp(saslMessage(saslBad, []byte(why.Error())), why)
	default:
		var refusal call
		refusal.in.Attach(bytes.NewReader(nil), first)
		refusal.failApplication(refusal.in.Begin(transport == framed, c.maxMessage), thrift.UNKNOWN_APPLICATION_EXCEPTION, why.Error())
		c.hangUp(refusal.out.Finish(transport == framed), why)
	}
}

func (c *conn) serveMessages(first []byte, framed bool) {
	for len(first) > 0 && c.claimed.CompareAndSwap(false, true) && c.serveReady(first, framed) {
		if c.claimed.Store(false); c.closing.Load() {
			return
		}
		first = c.await()
	}
}

// await returns the first bytes of the next call, or none if the connection has ended.
func (c *conn) await() []byte {
	n, _ := io.ReadAtLeast(c.stream, c.first[:], 1)
	return c.first[:n]
}

// serveReady answers the calls that have begun to arrive, and reports whether more can follow.
func (c *conn) serveReady(first []byte, framed bool) bool {
	c.guest.Busy()
	defer c.guest.Idle()
	call := c.newCall(c.life, c.user)
	defer call.release()
	call.in.Attach(c, first)
	for call.in.Buffered() {
		c.env.Calls.Begin()
		reply := call.answer(framed)
		err := call.in.Broken
		if err == nil {
			err = writeWatched(c.stream, c.socket.SetWriteDeadline, c.stall, reply)
		}
		c.env.Calls.End()
		if call.in.Broken != nil {
			c.hangUp(reply, err)
		}
		if err != nil {
			return false
		}
	}
	return true
}

// Read reads the rest of a message that has begun.
func (c *conn) Read(p []byte) (int, error) {
	return readWatched(c.stream, c.socket.SetReadDeadline, c.stall, p)
}

// hangUp sends a last reply. It takes what the peer still sends, or closing would reset the
// connection, and the peer would see that in the reply's place.
func (c *conn) hangUp(reply []byte, why error) {
	c.env.Logger.Warn("closing a connection", "client", c.socket.RemoteAddr(), "error", why)
	gateway.Allow(c.socket.SetDeadline, 30*time.Second)
	if _, err := c.stream.Write(reply); err != nil {
		return
	}
	if half, ok := c.socket.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // the peer may have gone
	}
	if c.claimed.Store(false); !c.closing.Load() {
		_, _ = io.Copy(io.Discard, c.socket) // however it ends
	}
}
