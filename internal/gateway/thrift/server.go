// Package thrift serves HBase's two Thrift services by translating their calls into a client's.
//
// Invariants:
//   - One port takes every transport and protocol: a connection's first bytes say which.
//   - A connection is closed for being idle only to make room. One that is at fault is told why first.
//   - A call is read whole and checked before any of it is carried out.
//   - A reply that is not an error is complete. A scanner that has lost rows answers only errors.
//   - Requests, replies and the number of scanners are bounded.
package thrift

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/minkedb/minke/internal/config"
	"github.com/minkedb/minke/internal/gateway"
	"github.com/minkedb/minke/internal/socket"
)

// One configures a gateway for Thrift 1, the service "Hbase".
func One(site *config.Config) func(*gateway.Env) gateway.Protocol {
	return configure(site, service{"Thrift 1", methodsOfOne}, service{"Thrift 2", methodsOfTwo})
}

// Two configures a gateway for Thrift 2, the service "THBaseService".
func Two(site *config.Config) func(*gateway.Env) gateway.Protocol {
	return configure(site, service{"Thrift 2", methodsOfTwo}, service{"Thrift 1", methodsOfOne})
}

type service struct {
	name    string
	methods func() map[string]method
}

const (
	keyMaxMessage  = "hbase.ipc.max.request.size"
	keyStall       = "hbase.thrift.server.socket.read.timeout"
	keyScannerIdle = "hbase.client.scanner.timeout.period"
	keyMaxScanners = "minke.thrift.max.scanners"
)

// A server is a gateway.Protocol.
type server struct {
	env *gateway.Env
	// other is the service that a mistaken client may speak.
	own, other service
	methods    map[string]method
	readOnly   bool
	// maxMessage bounds a request and a reply.
	maxMessage int
	// stall is how long a peer may pause within a message. Zero is for ever.
	stall    time.Duration
	scanners *scanners
	// life ends once calls are no longer waited for.
	life context.Context
	end  context.CancelFunc
	web  *http.Server
	// toWeb carries the connections that turn out to speak HTTP.
	toWeb *socket.Lane

	closing  atomic.Bool
	mu       sync.Mutex
	listener net.Listener
	conns    map[*conn]struct{}
	serving  sync.WaitGroup
}

func configure(site *config.Config, own, other service) func(*gateway.Env) gateway.Protocol {
	readOnly := site.Bool(gateway.Thrift.ReadOnlyKey, false)
	maxMessage, maxScanners := site.Int64(keyMaxMessage, 256<<20), site.Int(keyMaxScanners, 4096)
	stall, scannerIdle := site.Millis(keyStall, time.Minute), site.Millis(keyScannerIdle, time.Minute)
	for key, n := range map[string]int64{keyMaxMessage: maxMessage, keyMaxScanners: int64(maxScanners), keyScannerIdle: int64(scannerIdle)} {
		if n <= 0 {
			site.Reject(key, "want more than 0")
		}
	}
	return func(env *gateway.Env) gateway.Protocol {
		s := &server{
			env: env, own: own, other: other, methods: own.methods(), readOnly: readOnly, maxMessage: int(min(maxMessage, 1<<30)), stall: stall,
			// Twice the period, as in HBase: the client works through a batch between its calls.
			scanners: newScanners(maxScanners, 2*scannerIdle), toWeb: socket.NewLane(nil), conns: map[*conn]struct{}{},
		}
		s.life, s.end = context.WithCancel(context.Background())
		s.web = env.HTTPServer(s)
		return s
	}
}

// Serve accepts connections until Shutdown.
func (s *server) Serve(listener net.Listener) error {
	s.mu.Lock()
	s.listener = listener
	s.mu.Unlock()
	s.toWeb.Address = listener.Addr()
	go func() { _ = s.web.Serve(s.toWeb) }() // it ends only by Shutdown
	go s.scanners.expire(s.life)
	if s.closing.Load() {
		return nil
	}
	for accepted := range socket.Accepted(listener, s.env.Logger) {
		s.admit(&conn{server: s, raw: accepted, socket: accepted})
	}
	return net.ErrClosed
}

func (s *server) admit(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing.Load() {
		c.close()
		return
	}
	s.conns[c] = struct{}{}
	c.guest = s.env.Lobby.Enter(c.raw)
	s.serving.Go(func() {
		c.serve()
		s.env.Lobby.Leave(c.raw)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c)
	})
}

// Shutdown closes the port and idle connections, and waits for the calls in flight.
func (s *server) Shutdown(ctx context.Context) error {
	defer s.end()
	s.mu.Lock()
	s.closing.Store(true)
	if s.listener != nil {
		_ = s.listener.Close() // it may have failed already
	}
	s.mu.Unlock()
	s.closeConns(func(c *conn) bool { return c.claimed.CompareAndSwap(false, true) })
	defer context.AfterFunc(ctx, func() {
		s.end()
		s.closeConns(func(*conn) bool { return true })
		_ = s.web.Close() // nothing is left to do about it
	})()
	_ = s.toWeb.Close()
	err := s.web.Shutdown(ctx)
	s.serving.Wait()
	s.scanners.closeUnused(ctx, time.Now())
	return errors.Join(err, ctx.Err())
}

func (s *server) closeConns(which func(*conn) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		if which(c) {
			_ = c.raw.Close() // not TLS, which may wait for the peer
		}
	}
}
