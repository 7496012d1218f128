package rpc

import (
	"sync/atomic"
	"time"
)

// A further goroutine, and the write of its own that its reply needs, cost server and client a third of this.
const worthAWorker = 120 * time.Microsecond

// A callTime is about how long a connection's calls have lately taken for each row. Most clients send
// all their threads' calls over one connection, so if those wait for a disk or decompress, serving them
// in turn would leave the disk and the other cores idle. Batches of quick rows only lose by being spread.
type callTime struct{ nanoseconds atomic.Int64 }

// note takes the mean of some calls. One that was merely interrupted counts for little.
func (t *callTime) note(took time.Duration) {
	const weight = 8
	old := t.nanoseconds.Load()
	t.nanoseconds.Store(old + (min(int64(took), 2*old+int64(worthAWorker))-old)/weight)
}

// workers returns how many goroutines should serve calls that have arrived together.
func (t *callTime) workers() int32 {
	return int32(min(1+t.nanoseconds.Load()/int64(worthAWorker), maxDetached))
}
