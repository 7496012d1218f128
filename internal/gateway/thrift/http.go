package thrift

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/minkedb/minke/internal/auth"
)

var contentType = []string{"application/x-thrift"}

// ServeHTTP answers the one call in a POST, at any path.
func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "this is a gateway for "+s.own.name+", whose calls are sent by POST", http.StatusMethodNotAllowed)
		return
	}
	s.env.Calls.Begin()
	defer s.env.Calls.End()
	call := s.newCall(r.Context(), auth.Caller(r.Context()))
	defer call.release()
	control := http.NewResponseController(w)
	call.in.Attach(watchedBody{r.Body, control, s.stall}, nil)
	reply := call.answer(false)
	if call.in.Broken != nil {
		// A client that is still sending would not read the reply.
		_, _ = io.Copy(io.Discard, io.LimitReader(watchedBody{r.Body, control, s.stall}, 1<<30))
	}
	w.Header()["Content-Type"], w.Header()["Content-Length"] = contentType, []string{strconv.Itoa(len(reply))}
	_ = writeWatched(w, control.SetWriteDeadline, s.stall, reply) // the peer has gone
}

// A watchedBody gives up on a peer that stops sending.
type watchedBody struct {
	body    io.Reader
	control *http.ResponseController
	stall   time.Duration
}

func (b watchedBody) Read(p []byte) (int, error) {
	return readWatched(b.body, b.control.SetReadDeadline, b.stall, p)
}

// A replayed connection yields again the bytes that were sniffed.
type replayed struct {
	net.Conn
	first []byte
}

func (r *replayed) Read(p []byte) (int, error) {
	if len(r.first) == 0 {
		return r.Conn.Read(p)
	}
	n := copy(p, r.first)
	r.first = r.first[n:]
	return n, nil
}

// NetConn lets a Lobby close the connection beneath its TLS.
func (r *replayed) NetConn() net.Conn { return r.Conn }

// A replayedTLS lets the HTTP server see the client's certificate.
type replayedTLS struct{ replayed }

func (r *replayedTLS) ConnectionState() tls.ConnectionState {
	return r.Conn.(*tls.Conn).ConnectionState()
}

func replaying(socket net.Conn, first []byte) net.Conn {
	r := replayed{socket, slices.Clone(first)}
	if _, secure := socket.(*tls.Conn); secure {
		return &replayedTLS{r}
	}
	return &r
}
