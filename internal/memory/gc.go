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
	// programSize is about the resident part of the binary, which the runtime does not count,
	// and what is allocated during a collection.
	programSize = 44 << 20
)

// CollectOften makes the process collect garbage long before its heap has doubled.
// Memstores and cached blocks need no marking, so a collection costs little, and
// Go's default would double the memory that they take. Near limit, which is for the whole
// process, it collects sooner and hands pages back. GOGC or GOMEMLIMIT, if set, is left in charge.
func CollectOften(limit int64) {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		pace(goal{limit: limit})
	}
}

// A goal is the heap size at which to collect, and when that was decided.
type goal struct {
	bytes float64
	at    time.Time
	limit int64
}

// pace runs after each collection, or after two if the second had begun before it ran.
func pace(last goal) {
	sample := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}, {Name: "/memory/classes/heap/unused:bytes"},
	}
	metrics.Read(sample)
	const smallestHeap = 4 << 20
	live := float64(max(sample[0].Value.Uint64(), smallestHeap))
	next := last.next(time.Now(), live)
	debug.SetGCPercent(int(100 * (next.bytes - live) / live))
	debug.SetMemoryLimit(next.ceiling(live, float64(sample[1].Value.Uint64()+sample[2].Value.Uint64())))
	runtime.AddCleanup(new(*byte), pace, next)
}

func (g goal) next(now time.Time, live float64) goal {
	g.bytes = max(live+max(live/headroomShare, minHeadroom), g.bytes*math.Exp2(-now.Sub(g.at).Seconds()/halfLife.Seconds()))
	g.at = now
	return g
}

// ceiling returns the runtime's memory limit, given what it holds beside objects. The runtime knows
// the goal only as a multiple of what is live. Should that leap before pace runs again, so would the goal.
func (g goal) ceiling(live, beside float64) int64 {
	wanted := min(g.limit-programSize, int64(g.bytes+g.bytes/2+beside)+minHeadroom)
	// A limit that live memory has passed would have the collector run without a pause.
	return max(wanted, int64(live+live/(2*headroomShare))+minHeadroom*3/4)
}
