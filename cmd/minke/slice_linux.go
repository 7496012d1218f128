package main

import (
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// askForShortSlices has Linux (from 6.12) run our threads in short turns, and so
// sooner after they wake. Their share of the CPU stays the same. On a busy machine
// a log sync otherwise waits for the CPU longer than for the disk.
func askForShortSlices() {
	const slice = 200 * time.Microsecond
	// It is only advice, and later threads inherit it.
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		if attributes, err := unix.SchedGetAttr(id, 0); err == nil && attributes.Policy == unix.SCHED_NORMAL {
			attributes.Runtime = uint64(slice)
			_ = unix.SchedSetAttr(id, attributes, 0)
		}
	}
}
