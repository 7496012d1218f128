package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Between collections the heap grows by a tenth, or by minHeadroom if that is more.
const minPercent, minHeadroom = 10, 32 << 20

// CollectOften makes the process collect garbage long before its heap has doubled.
// Memstores and cached blocks need no marking, so a collection costs little, and
// Go's default would double the memory that they take. GOGC, if set, is left in charge.
func CollectOften() {
	if os.Getenv("GOGC") == "" {
		pace(struct{}{})
	}
}

// pace runs after each collection.
func pace(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	const smallestHeap = 4 << 20
	debug.SetGCPercent(max(minPercent, int(100*minHeadroom/max(live[0].Value.Uint64(), smallestHeap))))
	runtime.AddCleanup(new(*byte), pace, struct{}{})
}
