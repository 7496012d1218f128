package thrift

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/minkedb/minke/internal/gateway"
)

// A peer may be idle between calls for ever. Within one it holds memory, so it must keep up.

// readWatched reads on in a request that has begun.
func readWatched(from io.Reader, setDeadline func(time.Time) error, stall time.Duration, p []byte) (int, error) {
	gateway.Allow(setDeadline, stall)
	n, err := from.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return n, fmt.Errorf("the rest of the request did not come within %s (%s)", stall, keyStall)
	}
	gateway.Allow(setDeadline, 0)
	return n, err
}

// writeWatched sends a reply.
func writeWatched(to io.Writer, setDeadline func(time.Time) error, stall time.Duration, reply []byte) error {
	if len(reply) <= gateway.SmallMessage {
		_, err := to.Write(reply)
		return err
	}
	defer gateway.Allow(setDeadline, 0)
	return gateway.WriteWatched(to, setDeadline, stall, reply)
}
