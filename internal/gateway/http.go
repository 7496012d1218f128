package gateway

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/minkedb/minke/internal/config"
	"github.com/minkedb/minke/internal/coord/discovery"
	"github.com/minkedb/minke/internal/web"
)

const (
	keyOrigins = "minke.gateway.origins"
	// maxHeader has room for a Kerberos ticket, and for the URL of a long multiget.
	maxHeader = 1 << 20
)

// A browserGuard keeps web pages from using a gateway that only their reader can reach.
type browserGuard struct {
	crossOrigin *http.CrossOriginProtection
	// names are those of the trusted origins.
	names []string
}

func newBrowserGuard(site *config.Config) browserGuard {
	g := browserGuard{crossOrigin: http.NewCrossOriginProtection()}
	for origin := range strings.FieldsFuncSeq(site.String(keyOrigins, ""), func(r rune) bool { return r == ',' || r <= ' ' }) {
		parsed, err := url.Parse(origin)
		if err != nil || g.crossOrigin.AddTrustedOrigin(origin) != nil {
			site.Reject(keyOrigins, "want a list such as https://app.example.com,http://localhost:3000")
			break
		}
		g.names = append(g.names, parsed.Hostname())
	}
	return g
}

var noSniffing, sandbox = []string{"nosniff"}, []string{"default-src 'none'; sandbox"}

// HTTPServer returns the server of a protocol that runs over HTTP. It answers at
// discovery.Path itself, refuses what a web page has made a browser send, and keeps
// browsers from running any reply. The handler learns its user from auth.Caller.
// Idle connections stay open while there is room.
func (e *Env) HTTPServer(handler http.Handler) *http.Server {
	o := e.options
	names := append([]string{o.Host, o.Bind}, o.browsers.names...)
	handler = e.Door.Wrap(handler)
	serve := func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength != 0 {
			// Also for a body that nobody wants, which the library reads. It lifts the deadline at the body's end.
			Allow(http.NewResponseController(w).SetReadDeadline, StallTimeout)
		}
		header := w.Header()
		header["X-Content-Type-Options"], header["Content-Security-Policy"] = noSniffing, sandbox
		switch {
		case e.onLoopback && !web.NamesOneOf(r.Host, names...):
			http.Error(w, fmt.Sprintf("this gateway is on loopback, and does not answer to the name %.100q; a proxy's goes in %s", r.Host, keyOrigins), http.StatusForbidden)
		case o.browsers.crossOrigin.Check(r) != nil:
			http.Error(w, "a web page of another origin may not write, unless that is in "+keyOrigins, http.StatusForbidden)
		case r.URL.Path == discovery.Path:
			e.Discovery.ServeHTTP(w, r)
		default:
			handler.ServeHTTP(w, r)
		}
	}
	return &http.Server{
		Handler: http.HandlerFunc(serve), ReadHeaderTimeout: StallTimeout, MaxHeaderBytes: maxHeader,
		ConnState: e.Lobby.Track, ErrorLog: slog.NewLogLogger(e.Logger.Handler(), slog.LevelWarn),
	}
}

// Secured returns the Protocol of a server that has the port to itself, with TLS if that is on.
func (e *Env) Secured(server *http.Server) Protocol {
	if secured := e.Door.TLS(); secured != nil {
		return overTLS{server, secured}
	}
	return server
}

type overTLS struct {
	*http.Server
	config *tls.Config
}

func (s overTLS) Serve(listener net.Listener) error {
	return s.Server.Serve(tls.NewListener(listener, s.config))
}
