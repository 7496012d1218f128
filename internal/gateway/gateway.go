// Package gateway runs the Thrift and REST gateways: their settings, their port, their
// connection to the cluster and their registration. The protocols are its subpackages.
//
// Invariants:
//   - A gateway keeps nothing that its cluster needs, so any number may run.
//   - Every setting is read, and the port is bound, before anything waits for the cluster.
//   - It is listed only while it accepts connections: it leaves before it finishes its calls.
//   - It listens on loopback unless its settings name another address.
//   - Its connections are bounded, and one is closed for being idle only to make room.
package gateway

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/auth"
	"github.com/minkedb/minke/internal/config"
	"github.com/minkedb/minke/internal/socket"
)

// A Protocol translates the calls that arrive on a listener into calls of a client.
// The listener is plain: TLS is for the protocol to start. Env.Secured makes one of an *http.Server.
type Protocol interface {
	// Serve returns once the listener fails or Shutdown is called. After Shutdown its result is ignored.
	Serve(net.Listener) error
	// Shutdown closes the listener and idle connections, and waits for the calls in flight
	// until the context ends.
	Shutdown(context.Context) error
}

// A Configurer reads a protocol's own settings, reporting bad ones with site.Reject, and
// returns what builds the protocol once there is a cluster.
type Configurer func(site *config.Config) func(*Env) Protocol

// An Env is what a protocol is built from.
type Env struct {
	// Calls must be told of every call.
	Calls *Calls
	// Discovery answers at discovery.Path. Every protocol serves it, through HTTPServer.
	Discovery http.Handler
	// Door, which may be nil, tells who a caller is. HTTPServer uses it by itself.
	Door   *auth.Door
	Logger *slog.Logger
	// Lobby must count every connection. HTTPServer uses it by itself.
	Lobby *socket.Lobby

	onLoopback bool
	options    *Options
	client     *client.Client
	// anonymous stands in for an empty name.
	anonymous string
}

// Client returns the client that acts for a caller, whose name may be empty. It is cheap,
// and the result is not to be closed.
func (e *Env) Client(user string) *client.Client { return e.client.As(cmp.Or(user, e.anonymous)) }

// Own returns the client with the gateway's own rights, which must serve no caller's request.
func (e *Env) Own() *client.Client { return e.client }

// Calls counts a gateway's calls, for its load.
type Calls struct{ begun, ended atomic.Uint64 }

// Begin counts a call as in flight until End.
func (c *Calls) Begin() { c.begun.Add(1) }

// End follows Begin.
func (c *Calls) End() { c.ended.Add(1) }

// Read returns how many calls are in flight, and how many have ever begun.
func (c *Calls) Read() (inFlight int, total uint64) {
	ended := c.ended.Load() // first, so that the difference is never negative
	total = c.begun.Load()
	return int(total - ended), total
}
