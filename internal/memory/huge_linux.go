package memory

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// The runtime maps its heap upwards, in steps of this size.
	heapStep = 4 << 20
	// A process that never holds more than this is left with small pages.
	smallHeap = 16 << 20
)

var (
	made atomic.Int64
	// advised is where the last stretch that was given huge pages ends.
	advised atomic.Uintptr
)

// adviseHuge asks for huge pages for the part of the heap that holds fresh memory.
// Most kernels give them only on request. They save a fault for every 4 KB that a
// memstore or the cache grows, and a TLB miss on most reads.
func adviseHuge(fresh []byte) {
	start := uintptr(unsafe.Pointer(unsafe.SliceData(fresh)))
	end := (start + uintptr(cap(fresh)) + heapStep - 1) &^ (heapStep - 1)
	if end <= advised.Load() || made.Add(int64(cap(fresh))) < smallHeap {
		return
	}
	advised.Store(end)
	start &^= heapStep - 1
	_, _, _ = unix.RawSyscall(unix.SYS_MADVISE, start, end-start, unix.MADV_HUGEPAGE) // only advice
}
