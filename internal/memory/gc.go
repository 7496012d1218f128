package memory

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// Between collections the heap grows by an eighth, or by minHeadroom if that is more.
	headroomShare, minHeadroom = 8, 32 << 20
	// The size at which it is collected falls by half in this time, at the fastest.
	// Flushes and compactions free much at once and soon need it again, and memory
	// that has gone back to the kernel is slow to come again.
	halfLife = time.Minute
)

// CollectOften makes the process collect garbage long before its heap has doubled.
// Memstores and cached blocks need no marking, so a collection costs little, and
// Go's default would double the memory that they take. GOGC, if set, is left in charge.
func CollectOften() {
	if os.Getenv("GOGC") == "" {
		pace(goal{})
	}
}

// A goal is the heap size at which to collect, and when that was decided.
type goal struct {
	bytes float64
	at    time.Time
}

// pace runs after each collection.
func pace(last goal) {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	const smallestHeap = 4 << 20
	live := float64(max(sample[0].Value.Uint64(), smallestHeap))
	next := goal{at: time.Now()}
	next.bytes = max(live+max(live/headroomShare, minHeadroom), last.bytes*math.Exp2(-next.at.Sub(last.at).Seconds()/halfLife.Seconds()))
	debug.SetGCPercent(int(100 * (next.bytes - live) / live))
	runtime.AddCleanup(new(*byte), pace, next)
}
