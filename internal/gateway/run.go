package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/concur"
	"github.com/minkedb/minke/internal/coord/discovery"
	"github.com/minkedb/minke/internal/settings"
	"github.com/minkedb/minke/internal/socket"
)

// retryPause is the wait between tries to reach the cluster.
const retryPause = 200 * time.Millisecond

// A Gateway has its port. Connections wait there until Run has found the cluster.
type Gateway struct {
	Options
	// Address is where clients reach it, as host:port.
	Address  string
	listener net.Listener
	calls    Calls
}

// Listen binds a gateway's port. Run or Close must follow.
func Listen(o Options) (*Gateway, error) {
	listener, port, err := settings.Listen(o.Bind, o.Port, o.Kind.PortKey)
	if err != nil {
		return nil, fmt.Errorf("the %s gateway: %w", o.Kind.Name, err)
	}
	return &Gateway{Options: o, Address: net.JoinHostPort(o.Host, strconv.Itoa(port)), listener: socket.Listener(listener)}, nil
}

// Close gives up the port.
func (g *Gateway) Close() {
	_ = g.listener.Close() // a protocol that has served it has closed it already
}

// Run waits for the cluster, calls ready, and serves until ctx ends. It then finishes its
// calls and returns nil.
func (g *Gateway) Run(ctx context.Context, ready func()) error {
	defer g.Close()
	c, anonymous := g.connect(ctx)
	if c == nil {
		return nil
	}
	defer c.Close()
	listing := g.newListing(c)
	endpoint := &discovery.Endpoint{Records: listing.records, Kind: g.Kind.Name, Group: g.Group}
	protocol := g.build(&Env{
		Calls: &g.calls, Discovery: endpoint, Door: g.door, Logger: g.Logger, Lobby: socket.NewLobby(g.connections),
		onLoopback: g.listener.Addr().(*net.TCPAddr).IP.IsLoopback(), options: &g.Options, client: c, anonymous: anonymous,
	})
	failed := make(chan error, 1)
	go func() { failed <- protocol.Serve(g.listener) }()
	listed, leave := context.WithCancel(ctx)
	var listers sync.WaitGroup
	listers.Go(func() { listing.keep(listed, sync.OnceFunc(ready)) })
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	leave()
	listers.Wait()
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), g.DrainTimeout)
	defer cancel()
	if errors.Is(protocol.Shutdown(drain), context.DeadlineExceeded) {
		unfinished, _ := g.calls.Read()
		g.Logger.Warn("stopping with calls in flight", "calls", unfinished, "waited", g.DrainTimeout)
	}
	return err
}

// connect returns nil if ctx ends before the cluster answers.
func (g *Gateway) connect(ctx context.Context) (_ *client.Client, anonymous string) {
	g.Cluster.Security = g.credentials
	for said := ""; ; {
		c, err := client.Connect(ctx, g.Cluster)
		if err == nil {
			if anonymous, err = g.anonymity.settle(ctx, c); err == nil {
				return c, anonymous
			}
			c.Close()
		}
		if concur.Sleep(ctx, retryPause) != nil {
			return nil, ""
		}
		if err.Error() != said {
			said = err.Error()
			g.Logger.Warn("waiting for the cluster", "error", err)
		}
	}
}
