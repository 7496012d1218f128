package rest

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/gateway"
)

// maxPooled is the largest buffer that outlives its call.
const maxPooled = 1 << 20

// A call is one request and its reply.
type call struct {
	*server
	ctx context.Context
	w   http.ResponseWriter
	r   *http.Request
	// user is for whom client acts.
	user   string
	client *client.Client
	// path and rest are as they were sent, and name is decoded.
	path, name, rest string
	query            url.Values
	// holdsLarge says that it has one of the places for a large body.
	holdsLarge bool

	format    media
	streaming bool
	zipper    *gzip.Writer
	buffers
}

// buffers go from call to call. out is what has yet to be sent.
type buffers struct {
	in, out, scratch []byte
	sent             cellSet
	values           []client.Value
}

var calls = sync.Pool{New: func() any { return new(call) }}

func (s *server) newCall(w http.ResponseWriter, r *http.Request, user string) *call {
	c := calls.Get().(*call)
	c.server, c.ctx, c.w, c.r, c.user, c.client = s, r.Context(), w, r, user, s.env.Client(user)
	return c
}

func (c *call) release() {
	if c.holdsLarge {
		<-c.large
	}
	if c.zipper != nil {
		c.zipper.Reset(io.Discard)
		zippers.Put(c.zipper)
	}
	if max(cap(c.in), cap(c.out), cap(c.scratch)) <= maxPooled {
		*c = call{buffers: buffers{c.in[:0], c.out[:0], c.scratch[:0], c.sent, c.values[:0]}}
		calls.Put(c)
	}
}

// header takes a name in canonical form.
func (c *call) header(name string) string {
	if values := c.r.Header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// number returns a parameter of the query, or otherwise if there is none.
func (c *call) number(name string, otherwise int64) (int64, error) {
	text := c.query.Get(name)
	if text == "" {
		return otherwise, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, badRequest("the parameter %s must be a whole number, not %.50q", name, text)
	}
	return n, nil
}

func (c *call) flag(name string, otherwise bool) (bool, error) {
	switch text := c.query.Get(name); strings.ToLower(text) {
	case "":
		return otherwise, nil
	case "true":
		return true, nil
	case "false":
		return false, nil
	default:
		return false, badRequest("the parameter %s must be true or false, not %.50q", name, text)
	}
}

// body reads the whole body, which lasts as long as the call.
func (c *call) body(limit int) ([]byte, error) {
	if c.r.ContentLength > int64(limit) {
		return nil, tooLarge(limit)
	}
	var source io.Reader = c.r.Body
	switch encoding := strings.ToLower(c.header("Content-Encoding")); encoding {
	case "gzip", "x-gzip":
		unzipped, err := gzip.NewReader(http.MaxBytesReader(c.w, c.r.Body, int64(limit)))
		if err != nil {
			return nil, badRequest("the body is not in gzip: %v", err)
		}
		source = unzipped
	case "", "identity", "utf-8": // the last is a common mistake, which HBase overlooks
	default:
		return nil, refusal(http.StatusUnsupportedMediaType, "a Content-Encoding must be gzip, not %.50q", encoding)
	}
	for {
		if err := c.makeRoom(limit); err != nil {
			return nil, err
		}
		n, err := source.Read(c.in[len(c.in):cap(c.in)])
		switch c.in = c.in[:len(c.in)+n]; {
		case len(c.in) > limit:
			return nil, tooLarge(limit)
		case errors.Is(err, io.EOF) && len(c.in) > gateway.SmallMessage:
			return c.in, http.NewResponseController(c.w).SetReadDeadline(time.Time{})
		case errors.Is(err, io.EOF):
			return c.in, nil
		case err != nil:
			return nil, badRequest("cannot read the body: %v", err)
		}
	}
}

// makeRoom grows the buffer only as bytes arrive, since a Content-Length costs its sender nothing.
func (c *call) makeRoom(limit int) error {
	if len(c.in) >= smallBody && !c.holdsLarge {
		select {
		case c.large <- struct{}{}:
			c.holdsLarge = true
		case <-c.ctx.Done():
			return c.ctx.Err()
		}
	}
	// Until then, the deadline that every body starts with will do.
	if len(c.in) > gateway.SmallMessage {
		gateway.Allow(http.NewResponseController(c.w).SetReadDeadline, gateway.StallTimeout)
	}
	if len(c.in) == cap(c.in) {
		c.in = slices.Grow(c.in, min(max(len(c.in), 4<<10), limit+1-len(c.in)))
	}
	return nil
}

func tooLarge(limit int) error {
	return refusal(http.StatusRequestEntityTooLarge, "this body may have %d bytes, also once it is unzipped; that of cells is set by %s", limit, keyMaxBody)
}
