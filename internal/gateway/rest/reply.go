package rest

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"net/http"
	"strconv"
	"sync"

	"github.com/klauspost/compress/gzip"

	"github.com/minkedb/minke/internal/gateway"
)

const (
	// streamAfter is how much of a reply is gathered before any is sent.
	streamAfter = 256 << 10
	// Less than worthZipping arrives no sooner for being compressed.
	worthZipping = 4 << 10
	// The library measures a body of up to shortBody itself.
	shortBody = 2 << 10
)

var (
	zippers = sync.Pool{New: func() any {
		w, _ := gzip.NewWriterLevel(io.Discard, gzip.BestSpeed) // the level is valid
		return w
	}}
	gzipped, noCache = []string{"gzip"}, []string{"no-cache"}
)

// begin sets the headers of a reply with a body, and reports whether that must be in gzip.
func (c *call) begin() bool {
	header := c.w.Header()
	header["Content-Type"], header["Cache-Control"] = c.format.header(), noCache
	zip := c.acceptsGzip()
	if zip {
		header["Content-Encoding"] = gzipped
	}
	return zip
}

// flush sends what has been gathered. From then on the status cannot change.
func (c *call) flush() error {
	if !c.streaming {
		if c.streaming = true; c.begin() {
			c.zipper = zippers.Get().(*gzip.Writer)
			c.zipper.Reset(c.w)
		}
	}
	var to io.Writer = c.w
	if c.zipper != nil {
		to = c.zipper
	}
	err := c.writeWatched(to, c.out)
	c.out = c.out[:0]
	return err
}

// writeWatched leaves a deadline, which the library lifts after the reply.
func (c *call) writeWatched(to io.Writer, data []byte) error {
	return gateway.WriteWatched(to, http.NewResponseController(c.w).SetWriteDeadline, gateway.StallTimeout, data)
}

// finish sends the rest of the body.
func (c *call) finish() error {
	if c.streaming || len(c.out) > worthZipping && c.acceptsGzip() {
		if err := c.flush(); err != nil || c.zipper == nil {
			return err
		}
		return c.zipper.Close()
	}
	body := c.out
	if c.begin() {
		c.scratch = appendStored(c.scratch[:0], body)
		body = c.scratch
	}
	if len(body) > shortBody {
		c.w.Header()["Content-Length"] = []string{strconv.Itoa(len(body))}
	}
	if len(body) > gateway.SmallMessage {
		_ = c.writeWatched(c.w, body) // the client has gone
	} else {
		_, _ = c.w.Write(body) // likewise
	}
	return nil
}

// appendStored wraps less than 64 KiB as gzip without compressing it. Some clients unzip
// whatever comes, once they have asked for gzip.
func appendStored(b, body []byte) []byte {
	b = append(b, "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff\x01"...)
	b = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(b, uint16(len(body))), ^uint16(len(body)))
	b = binary.LittleEndian.AppendUint32(append(b, body...), crc32.ChecksumIEEE(body))
	return binary.LittleEndian.AppendUint32(b, uint32(len(body)))
}

// abort puts the cause at the end of a stream, and breaks the connection.
func (c *call) abort(cause error) {
	c.out = append(c.out[:0], "\r\nthe reply is cut short: "+cause.Error()+"\r\n"...)
	if c.flush() == nil && (c.zipper == nil || c.zipper.Flush() == nil) {
		_ = http.NewResponseController(c.w).Flush() // the connection ends either way
	}
	panic(http.ErrAbortHandler)
}

// created answers that there is a new resource at a path.
func (c *call) created(path string) error {
	scheme := "http://"
	if c.r.TLS != nil || c.header("X-Forwarded-Proto") == "https" {
		scheme = "https://"
	}
	c.w.Header().Set("Location", scheme+c.r.Host+path)
	c.w.WriteHeader(http.StatusCreated)
	return nil
}
