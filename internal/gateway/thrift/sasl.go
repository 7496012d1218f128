package thrift

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/minkedb/minke/internal/auth/sasl"
	"github.com/minkedb/minke/internal/gateway"
)

// Thrift's SASL transport starts with messages of a status, a length and a body.
const (
	saslStart = 1 + iota
	saslOK
	saslBad
	saslError
	saslComplete
)

// maxToken has room for a ticket that lists many groups.
const maxToken = 128 << 10

func saslMessage(status byte, body []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{status}, uint32(len(body))), body...)
}

func readSASL(from io.Reader) (status byte, body []byte, err error) {
	var header [5]byte
	if _, err := io.ReadFull(from, header[:]); err != nil {
		return 0, nil, err
	}
	size := int64(binary.BigEndian.Uint32(header[1:]))
	if size > maxToken {
		return 0, nil, fmt.Errorf("a SASL message of %d bytes; the limit is %d", size, maxToken)
	}
	if body, err = io.ReadAll(io.LimitReader(from, size)); err == nil && int64(len(body)) < size {
		err = io.ErrUnexpectedEOF
	}
	return header[0], body, err
}

// serveSASL settles the connection's user by Kerberos, and then serves its calls.
func (c *conn) serveSASL(first []byte) {
	socket := replaying(c.socket, first)
	gateway.Allow(socket.SetDeadline, c.stall)
	result, err := c.negotiate(socket)
	if err != nil {
		c.hangUp(saslMessage(saslBad, []byte(err.Error())), err)
		return
	}
	gateway.Allow(socket.SetDeadline, 0)
	// Without protection, SASL's frames are those of the framed transport.
	c.stream = result.Protect(socket, c.maxMessage+sasl.MaxMessage)
	c.serveMessages(c.await(), result.Layer == nil)
}

func (c *conn) negotiate(socket io.ReadWriter) (*sasl.Result, error) {
	door := c.env.Door
	if !door.HasKerberos() {
		return nil, errors.New("the client speaks SASL, and this gateway does not use Kerberos (hbase.thrift.security.qop)")
	}
	if _, mechanism, err := readSASL(socket); err != nil {
		return nil, err
	} else if string(mechanism) != "GSSAPI" {
		return nil, fmt.Errorf("the SASL mechanism is %.20q, and this gateway takes only GSSAPI", mechanism)
	}
	for exchange := door.Exchange(c.socket.RemoteAddr()); ; {
		status, token, err := readSASL(socket)
		if err != nil {
			return nil, err
		}
		if status != saslOK && status != saslComplete {
			return nil, fmt.Errorf("the client gave up authenticating: %.200q", token)
		}
		reply, done, err := exchange.Step(token)
		if status = saslOK; err == nil && done != nil {
			status = saslComplete
			c.user, err = door.Known(done.Peer)
		}
		if err != nil {
			return nil, err
		}
		if _, err := socket.Write(saslMessage(status, reply)); err != nil || done != nil {
			return done, err
		}
	}
}
