package thrift

import (
	"crypto/tls"
	"io"
	"net"
	"testing"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/stretchr/testify/require"
)

func TestAnIdleConnectionGivesWayOnlyWithoutRoom(t *testing.T) {
	address, _ := start(t, One, "minke.gateway.connections.max=2")
	silent, busy := dial(t, address, "buffered", "binary"), dial(t, address, "buffered", "binary")
	// The reply to the first shows that the start of the second has been read.
	busy.send("getTableNames")
	check(busy.p.WriteMessageBegin(background, "getTableNames", thrift.CALL, 2))
	busy.receive()
	require.Empty(t, dial(t, address, "http", "binary").call("getTableNames"))
	check(silent.socket.SetReadDeadline(time.Now().Add(30 * time.Second)))
	_, err := silent.socket.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
	encode(busy.p, fields{})
	require.Equal(t, fields{0: items{}}, busy.receive())
}

func TestAHandshakeMayNotStall(t *testing.T) {
	ours, theirs := net.Pipe()
	defer time.AfterFunc(30*time.Second, func() { _ = theirs.Close() }).Stop()
	secure := tls.Server(ours, new(tls.Config))
	require.Nil(t, (&conn{server: &server{stall: time.Millisecond}}).startTLS(secure))
	require.ErrorContains(t, secure.Handshake(), "timeout")
}

func TestGetsThatCostTheirSenderNothingAreRefused(t *testing.T) {
	address, _ := start(t, Two)
	c := dial(t, address, "buffered", "binary")
	check(c.p.WriteMessageBegin(background, "get", thrift.CALL, 1))
	for range 2 {
		check(c.p.WriteFieldBegin(background, "", thrift.STRUCT, 2))
		encode(c.p, fields{1: "r"})
	}
	encode(c.p, fields{1: "t"})
	c.thrown(1, "field 2 is given twice")
	c.fails(1, "IllegalArgumentException: a row key has 1 to", "getMultiple", "none", items{fields{1: "r"}, fields{}})
}
