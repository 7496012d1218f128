package feedhttp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/auth"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/concur"
	"github.com/minkedb/minke/internal/exception"
)

const (
	// A quiet stream repeats its cursor this often, so that nothing on the way takes it for dead.
	heartbeat = 15 * time.Second
	// A reader that takes no batch within this time is hung up on.
	writePatience = time.Minute
)

// Serve answers a request with a table's changes, read by the client that it may use.
func Serve(w http.ResponseWriter, r *http.Request, c *client.Client, table string) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if r.Method != http.MethodGet {
		w.Header().Set("Allow", http.MethodGet)
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	s := &stream{w: w, control: http.NewResponseController(w)}
	feed, err := parseFeed(r.URL.RawQuery)
	if err == nil {
		err = s.serve(r.Context(), c, table, feed)
	}
	if err != nil {
		s.fail(err)
	}
}

func parseFeed(query string) (feed client.Feed, err error) {
	invalid := func(format string, args ...any) error {
		return fmt.Errorf("%w: "+format, append([]any{client.ErrInvalid}, args...)...)
	}
	values, err := url.ParseQuery(query)
	if err != nil {
		return feed, invalid("%w", err)
	}
	for key, given := range values {
		switch value := given[0]; key {
		case "since":
			// An unset variable in a script must not start a copy of the whole table.
			if feed.Since = client.Cursor(value); value == "" {
				err = errors.New("it is empty")
			}
		case "start":
			feed.Start = cell.Unescape(value)
		case "stop":
			feed.Stop = cell.Unescape(value)
		case "follow":
			feed.Follow, err = strconv.ParseBool(cmp.Or(value, "true"))
		case "skip-present":
			feed.SkipPresent, err = strconv.ParseBool(cmp.Or(value, "true"))
		default:
			if !auth.NamesCaller(key) {
				err = errors.New("there are only since, start, stop, follow and skip-present")
			}
		}
		if err == nil && len(given) > 1 {
			err = errors.New("it is given twice")
		}
		if err != nil {
			return feed, invalid("parameter %.40q: %w", key, err)
		}
	}
	return feed, nil
}

type stream struct {
	w       http.ResponseWriter
	control *http.ResponseController

	mu sync.Mutex
	// last is the latest batch without its changes. Its cursor is empty before the first.
	last client.ChangeBatch
}

func (s *stream) serve(ctx context.Context, c *client.Client, table string, feed client.Feed) error {
	// A server's limit on reading a request would otherwise end the stream.
	_ = s.control.SetReadDeadline(time.Time{})
	ctx, cancel := context.WithCancel(ctx)
	var beating sync.WaitGroup
	defer beating.Wait()
	defer cancel()
	beating.Go(func() {
		for concur.Sleep(ctx, heartbeat) == nil {
			if s.send(nil) != nil {
				break
			}
		}
		cancel()
	})
	for batch, err := range c.Changes(ctx, table, feed) {
		if err == nil {
			err = s.send(&batch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// send writes a batch, or with nil the last cursor again.
func (s *stream) send(batch *client.ChangeBatch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if batch = cmp.Or(batch, &s.last); batch.Cursor == "" {
		return nil
	}
	s.last = client.ChangeBatch{Cursor: batch.Cursor, CaughtUp: batch.CaughtUp}
	_ = s.control.SetWriteDeadline(time.Now().Add(writePatience)) // not every writer has one
	if err := WriteBatch(s.w, *batch); err != nil {
		return err
	}
	return s.control.Flush()
}

var failures = []struct {
	is     error
	code   string
	status int
}{
	{client.ErrInvalid, "invalid", http.StatusBadRequest},
	{exception.AccessDenied, "access_denied", http.StatusForbidden},
	{client.ErrTableNotFound, "table_not_found", http.StatusNotFound},
	{client.ErrTableDisabled, "table_disabled", http.StatusConflict},
	{client.ErrNoChanges, "no_changes", http.StatusConflict},
	{client.ErrCursorExpired, "cursor_expired", http.StatusGone},
	{client.ErrCursorForeign, "cursor_foreign", http.StatusGone},
}

func (s *stream) fail(err error) {
	code, status := "unavailable", http.StatusServiceUnavailable
	for _, f := range failures {
		if errors.Is(err, f.is) {
			code, status = f.code, f.status
		}
	}
	if s.last.Cursor == "" {
		s.w.WriteHeader(status)
	}
	encoder := json.NewEncoder(s.w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(struct { // the reader may have gone
		Op      string `json:"op"`
		Code    string `json:"code"`
		Message string `json:"message"`
	}{"error", code, err.Error()})
}
