package socket

import (
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

type guest struct {
	net.Conn
	closed bool
}

func (g *guest) Close() error {
	g.closed = true
	return nil
}

func TestTheQuietestConnectionGivesWay(t *testing.T) {
	lobby := NewLobby(2)
	var left, busy, quiet, late guest
	lobby.Enter(&left)
	lobby.Leave(&left)
	lobby.Track(&busy, http.StateNew)
	lobby.Track(&quiet, http.StateNew)
	lobby.Track(&busy, http.StateActive)
	lobby.Track(&late, http.StateNew)
	lobby.Track(&quiet, http.StateActive)
	lobby.Track(&quiet, http.StateClosed)
	require.Equal(t, []bool{false, false, true, false}, []bool{left.closed, busy.closed, quiet.closed, late.closed})
	require.Equal(t, 2, lobby.count)
}

type layer struct{ net.Conn }

func (l *layer) NetConn() net.Conn { return l.Conn }
func (*layer) Close() error        { panic("this would wait for the peer") }

func TestABusyConnectionGivesWayLast(t *testing.T) {
	lobby := NewLobby(2)
	var feed, idle, busy, late guest
	lobby.Enter(&feed).Busy()
	lobby.Enter(&layer{&layer{&idle}}).Idle()
	lobby.Enter(&busy).Busy()
	require.Equal(t, []bool{false, true}, []bool{feed.closed, idle.closed})
	lobby.Enter(&late)
	require.Equal(t, []bool{true, false, false}, []bool{feed.closed, busy.closed, late.closed})
}
