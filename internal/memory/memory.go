// Package memory fits the Go runtime to a heap that is mostly large, long-lived and
// free of pointers.
//
// Invariant: all memory stays the garbage collector's, so nothing is freed while it is in use.
package memory

import (
	"github.com/KimMachineGun/automemlimit/memlimit"
	system "github.com/pbnjay/memory"
)

// Available returns the bytes of memory that the machine, or the process's cgroup, has.
func Available() int64 {
	total := system.TotalMemory()
	if limit, err := memlimit.FromCgroup(); err == nil {
		total = min(total, limit)
	}
	return int64(total)
}

// Keep notes that newly allocated bytes are for a memstore or the block cache, and returns them.
func Keep(fresh []byte) []byte {
	adviseHuge(fresh)
	return fresh
}
