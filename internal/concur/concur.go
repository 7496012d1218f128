// Package concur holds the ways in which goroutines wait for and wake each other, and tell each other the time.
//
// Invariants:
//   - Nothing here starts a goroutine.
//   - A key's lock has one holder at a time, and takes memory only while it has one.
package concur

import (
	"context"
	"time"
)

// Sleep is Pause with nothing to wake it, and returns ctx's error.
func Sleep(ctx context.Context, d time.Duration) error {
	Pause(ctx, d, nil)
	return ctx.Err()
}

// Pause waits for so long, or less if wake yields or is closed. It reports whether ctx goes on.
func Pause(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Nudge wakes the reader of a channel with room for one, which then does the work of all
// who have nudged it. It never blocks.
func Nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
