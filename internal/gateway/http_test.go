package gateway

import (
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/config"
)

type watchedRecorder struct {
	*httptest.ResponseRecorder
	deadline time.Time
}

func (w *watchedRecorder) SetReadDeadline(deadline time.Time) error {
	w.deadline = deadline
	return nil
}

func TestEveryBodyHasADeadline(t *testing.T) {
	env := &Env{Logger: slog.New(slog.DiscardHandler), options: &Options{browsers: newBrowserGuard(config.New(nil))}}
	for _, body := range []string{"", "x"} {
		w := &watchedRecorder{ResponseRecorder: httptest.NewRecorder()}
		env.HTTPServer(http.NotFoundHandler()).Handler.ServeHTTP(w, httptest.NewRequest(http.MethodPut, "/", strings.NewReader(body)))
		require.Equal(t, body == "", w.deadline.IsZero())
	}
}

func TestASecuredServerSpeaksTLS(t *testing.T) {
	model := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts that
	defer model.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := overTLS{&http.Server{Handler: http.NotFoundHandler()}, model.TLS}
	go func() { _ = server.Serve(listener) }()
	response, err := model.Client().Get("https://" + listener.Addr().String())
	require.NoError(t, err)
	require.Equal(t, http.StatusNotFound, response.StatusCode)
	require.NoError(t, response.Body.Close())
	require.NoError(t, server.Close())
}
