package rpc

import (
	"bufio"
	"encoding/binary"
	"errors"
	"net"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/internal/auth"
	"github.com/minkedb/minke/internal/auth/certs"
	"github.com/minkedb/minke/internal/auth/sasl"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/socket"
)

const (
	saslSuccess, saslError = 0, 1
	// The pieces of a large reply are joined to this size before they are encrypted.
	joinSize = 256 << 10
)

// errRefused ends a connection that has been told why, in the way of TLS or SASL.
var errRefused = errors.New("refused")

// A greeting is what a handshake has learnt before the connection's header.
type greeting struct {
	auth.Evidence
	protection sasl.Protection
}

// Auth returns how the server authenticates, or nil.
func (c *Call) Auth() *auth.Server { return c.worker.conn.server.options.Auth }

// ClusterID returns the id of the server's cluster.
func (c *Call) ClusterID() string { return *c.worker.conn.server.clusterID.Load() }

func (c *conn) logRefusal(err error) {
	c.server.options.Logger.Warn("refusing a connection", "client", c.socket.RemoteAddr(), "error", err)
}

// deny ends a handshake. Java passes over an exception for the whole connection unless that
// is fatal, so the reason goes out in both classes.
func (c *conn) deny(err error) error {
	c.logRefusal(err)
	c.fail(noCall, exception.AccessDenied.New("%w", err))
	return exception.FatalConnection.New("%w", err)
}

// encrypt starts TLS if the first bytes ask for it, and reports whether they did.
func (c *conn) encrypt(first []byte, g *greeting) (bool, error) {
	switch a := c.server.options.Auth; {
	case a == nil || a.TLS == nil:
		return false, nil
	case certs.IsHandshake(first):
		secured := certs.Accept(c.socket, first, a.TLS)
		if err := secured.Handshake(); err != nil {
			c.logRefusal(err)
			c.linger()
			return false, errRefused
		}
		c.stream, g.TLS = secured, new(secured.ConnectionState())
		return true, nil
	case !a.AllowsPlain:
		return false, c.deny(errors.New("this server takes only TLS; set hbase.client.netty.tls.enabled"))
	}
	return false, nil
}

// tellPrincipal answers a client that does not know whether it has reached a master or a region server.
func (c *conn) tellPrincipal() error {
	defer c.flush()
	a := c.server.options.Auth
	if !a.HasKerberos() {
		c.out = appendFailure(c.out, noCall, exception.SecurityNotEnabled.New("this server does not authenticate"))
		return nil
	}
	response, err := proto.Marshal(&pb.SecurityPreamableResponse{ServerPrincipal: &a.Principal})
	c.out = appendReply(c.out, noCall, response, 0)
	return err
}

// authenticate runs SASL. Each token from the client follows its length, and each of ours a status too.
func (c *conn) authenticate(g *greeting) error {
	exchange := c.server.options.Auth.Exchange(g.Method, g.From)
	for {
		token, err := c.readSized()
		if err != nil {
			return err
		}
		reply, done, err := exchange.Step(token)
		if err != nil {
			c.logRefusal(err)
			class := exception.Sasl
			if g.Method == auth.Token {
				class = exception.InvalidToken
			}
			c.sendSASL(saslError, []byte(class), []byte(err.Error()))
			c.linger()
			return errRefused
		} else if reply != nil {
			c.sendSASL(saslSuccess, reply)
		}
		if done != nil {
			// Java wraps all the calls that it sends together as one message.
			c.stream, g.Proved, g.protection = done.Protect(c.stream, 2*c.server.options.MaxRequest+sasl.MaxMessage), done.Peer, done.Protection
			return nil
		}
	}
}

func (c *conn) sendSASL(status uint32, parts ...[]byte) {
	c.out = binary.BigEndian.AppendUint32(c.out, status)
	for _, part := range parts {
		c.out = append(binary.BigEndian.AppendUint32(c.out, uint32(len(part))), part...)
	}
	c.flush()
}

func (c *conn) identify(header *pb.ConnectionHeader, g *greeting) (auth.Identity, error) {
	// Such a client waits to hear of keys for a cipher of HBase's own. Told of none, it stays with SASL's.
	if g.protection == sasl.Privacy && header.GetRpcCryptoCipherTransformation() != "" {
		c.write(make([]byte, 4), nil)
	}
	g.Effective, g.Real = header.GetUserInfo().GetEffectiveUser(), header.GetUserInfo().GetRealUser()
	id, err := c.server.options.Auth.Identify(g.Evidence)
	if err != nil {
		return id, c.deny(err)
	}
	return id, nil
}

var joiners = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, joinSize) }}

// writePieces is one system call on a plain socket. Otherwise each piece would be a record, and a call, of its own.
func (c *conn) writePieces(pieces *net.Buffers) error {
	if c.stream == c.socket {
		return socket.WritePieces(c.socket, pieces)
	}
	joiner := joiners.Get().(*bufio.Writer)
	defer joiners.Put(joiner)
	defer joiner.Reset(nil)
	joiner.Reset(c.stream)
	_, _ = pieces.WriteTo(joiner) // Flush repeats the error
	return joiner.Flush()
}
