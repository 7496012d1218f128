// Package ensemble is a cluster process's session with real ZooKeeper: its membership,
// its lease, the election of masters, and the znodes that clients read.
//
// Below zookeeper.znode.parent there are:
//
//	hbaseid                 the cluster's id
//	meta-region-server      the server of hbase:meta
//	master                  the active master; ephemeral
//	table/TABLE             whether a table is enabled, for 1.x clients
//	minke-masters/NAME@N    a master, of which the lowest N is elected; ephemeral
//	minke-servers/NAME      a region server; ephemeral
//	minke-gateways/NAME     a gateway, with its address, group and load as JSON; ephemeral
//
// Invariants:
//   - A member has one session in its life. When that ends, its process must exit.
//   - A member's node outlasts its lease, unless its process is dead. So whoever sees
//     the node gone may take over its work.
//   - Every operation is repeated until ZooKeeper answers, and allows for an earlier
//     try having taken effect.
//   - With credentials, anybody can read its znodes and nobody else can change them.
//   - Nothing is written under a parent that holds HBase's znodes.
package ensemble

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/minkedb/minke/internal/auth"
)

const (
	retryPause = 20 * time.Millisecond
	// quietWait is how long ZooKeeper may be silent before the log says so.
	quietWait = 2 * time.Second
)

var (
	// ErrExpired ends a session that ZooKeeper has given up.
	ErrExpired = errors.New("the ZooKeeper session has expired, so other processes take over this one's work")
	// ErrStandalone is how Connect refuses the endpoint of `minke start`.
	ErrStandalone = errors.New("a cluster needs a real ZooKeeper")
	errClosed     = errors.New("the ZooKeeper session is closed")
)

// Options configure a Session.
type Options struct {
	// Quorum holds host:port for each member of the ensemble.
	Quorum []string
	Parent string
	// Timeout is the session timeout to ask for. ZooKeeper may grant another.
	Timeout     time.Duration
	Logger      *slog.Logger
	Credentials auth.ZooKeeper
}

// A Session is safe for concurrent use.
type Session struct {
	options Options
	conn    *zk.Conn
	life    context.Context
	end     context.CancelCauseFunc
	// granted is the timeout in ZooKeeper's last handshake.
	granted atomic.Int64
	// lostAt is when the connection broke, or nil while there is one.
	lostAt atomic.Pointer[time.Time]
	// complained is set from a warning about an outage until its end.
	complained atomic.Bool
	// admitted is set once ZooKeeper has taken the credentials.
	admitted atomic.Bool

	mu   sync.Mutex
	view View
	// changed is closed and replaced when view changes.
	changed chan struct{}
	// resumed is closed and replaced at each new connection.
	resumed chan struct{}
}

// Connect waits until it has a session, and refuses a parent that belongs to HBase. It writes nothing.
func Connect(ctx context.Context, o Options) (*Session, error) {
	s := &Session{options: o, changed: make(chan struct{}), resumed: make(chan struct{})}
	s.life, s.end = context.WithCancelCause(context.Background())
	s.lostAt.Store(new(time.Now()))
	var err error
	s.conn, _, err = zk.Connect(o.Quorum, o.Timeout, zk.WithHostProvider(&rotation{session: s}), zk.WithDialer(s.dial),
		zk.WithEventCallback(s.observe), zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, s.Close)
	if err = cmp.Or(s.refuseStandalone(), s.refuseHBase()); err == nil {
		err = s.watchPublished()
	}
	if !stop() || err != nil {
		s.Close()
		return nil, errors.Join(ctx.Err(), err)
	}
	if s.Timeout() != o.Timeout {
		o.Logger.Warn("ZooKeeper has granted another session timeout; see its minSessionTimeout and maxSessionTimeout",
			"asked", o.Timeout, "granted", s.Timeout())
	}
	return s, nil
}

// observe runs in the library's own loop, so an expiry is known before the next dial.
func (s *Session) observe(event zk.Event) {
	if event.Type != zk.EventSession {
		return
	}
	switch event.State {
	case zk.StateExpired:
		s.end(ErrExpired)
	case zk.StateHasSession:
		s.mu.Lock()
		close(s.resumed)
		s.resumed = make(chan struct{})
		s.mu.Unlock()
		if s.lostAt.Store(nil); s.complained.Swap(false) {
			s.options.Logger.Info("ZooKeeper answers", "member", event.Server)
		}
	default:
		s.lostAt.CompareAndSwap(nil, new(time.Now()))
		if s.outage() > quietWait && s.Err() == nil && !s.complained.Swap(true) {
			s.options.Logger.Warn("waiting for ZooKeeper", "quorum", strings.Join(s.options.Quorum, ","))
		}
	}
}

// outage returns how long there has been no connection.
func (s *Session) outage() time.Duration {
	if lost := s.lostAt.Load(); lost != nil {
		return time.Since(*lost)
	}
	return 0
}

// Timeout returns the session timeout that ZooKeeper has granted.
func (s *Session) Timeout() time.Duration { return time.Duration(s.granted.Load()) }

// Done is closed when the session has ended, and Err then says why.
func (s *Session) Done() <-chan struct{} { return s.life.Done() }

// Err returns why the session has ended, or nil.
func (s *Session) Err() error { return context.Cause(s.life) }

// Close gives up the lease and then the session, with its ephemeral nodes. It may be repeated.
func (s *Session) Close() {
	if s.end(errClosed); errors.Is(s.Err(), ErrExpired) {
		go s.conn.Close() // it may wait a second for a reply that cannot come
		return
	}
	s.conn.Close()
}

// do repeats an operation for as long as the connection is what fails.
func (s *Session) do(operation func() error) error {
	for s.Err() == nil {
		err := operation()
		if !connectionFailed(err) {
			return err
		}
		time.Sleep(retryPause)
	}
	return s.Err()
}

// after is do for reads that must see every write which ZooKeeper has acknowledged to anyone.
func (s *Session) after(read func() error) error {
	return s.do(func() error {
		if _, err := s.conn.Sync("/"); err != nil {
			return err
		}
		return read()
	})
}

func (s *Session) path(below ...string) string {
	return path.Join(s.options.Parent, path.Join(below...))
}

// makePath makes a persistent znode and those above it.
func (s *Session) makePath(name string) error {
	err := s.do(func() error {
		// An ancestor that exists may be closed to us, so it is not for Create to find out.
		exists, _, err := s.conn.Exists(name)
		if err == nil && !exists {
			_, err = s.conn.Create(name, nil, zk.FlagPersistent, s.acl())
		}
		return err
	})
	switch {
	case errors.Is(err, zk.ErrNoNode):
		if err := s.makePath(path.Dir(name)); err != nil {
			return err
		}
		return s.makePath(name)
	case err != nil && !errors.Is(err, zk.ErrNodeExists):
		return fmt.Errorf("cannot create the znode %s: %w", name, err)
	}
	return nil
}
