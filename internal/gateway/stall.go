package gateway

import (
	"io"
	"time"
)

const (
	// StallTimeout ends a request or a reply over HTTP that makes no progress.
	StallTimeout = time.Minute
	// SmallMessage is the size up to which a message holds too little to be worth a timer of its own.
	SmallMessage = 64 << 10
)

// Allow sets a deadline, or with zero lifts it.
func Allow(setDeadline func(time.Time) error, wait time.Duration) {
	var deadline time.Time
	if wait > 0 {
		deadline = time.Now().Add(wait)
	}
	_ = setDeadline(deadline) // only a closed socket refuses, and then so does the next read or write
}

// WriteWatched gives up on a peer that takes no megabyte within stall. It leaves the deadline set.
func WriteWatched(to io.Writer, setDeadline func(time.Time) error, stall time.Duration, data []byte) error {
	for {
		Allow(setDeadline, stall)
		n, err := to.Write(data[:min(1<<20, len(data))])
		if data = data[n:]; err != nil || len(data) == 0 {
			return err
		}
	}
}
