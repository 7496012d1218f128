package rpc

import (
	"encoding/binary"

	"github.com/minkedb/minke/internal/monitor"
)

// read waits for more bytes, and reports false when the connection is over.
func (w *worker) read() bool {
	c, rest := w.conn, w.unread()
	frame := 0
	if len(rest) >= 4 {
		frame = int(binary.BigEndian.Uint32(rest))
	}
	size := w.bufferFor(len(rest), frame)
	if size > largeFrame && frame >= largeFrame {
		if size = w.awaitBuffer(min(size, frame+initialRead), size); size == 0 {
			return false
		}
		rest = w.unread()
	}
	if size != cap(w.in) {
		w.setInput(append(make([]byte, 0, size), rest...))
	} else if w.next > 0 {
		w.in = append(w.in[:0], rest...)
	}
	if w.next = 0; len(rest) == 0 {
		w.trim()
	}
	claimed := w.claim.Size() > 0
	if claimed {
		c.awaiting.Add(1)
	}
	had, end := len(w.in), cap(w.in)
	if frame >= largeFrame {
		end = min(end, frame+initialRead/2) // what follows is copied for the next reader, which has no claim
	}
	n, err := c.stream.Read(w.in[had:end])
	if w.in = w.in[:had+n]; claimed {
		if c.awaiting.Add(-1); had/moveSize != (had+n)/moveSize || had+n == end {
			c.moves.Add(1)
		}
	}
	if err != nil {
		c.ended.Store(true)
	}
	return err == nil
}

// setInput replaces the buffer that is read into. What earlier calls have left may point into the old one.
func (w *worker) setInput(in []byte) {
	call := &w.call
	if cap(w.in) > largeFrame {
		call.Scratch, call.ScratchSize, call.Note = nil, 0, monitor.Note{}
	}
	w.in, w.next, call.Request, call.Cells = in, 0, nil, nil
}

// bufferFor returns the size of the buffer in which to read on behind the unread bytes.
func (w *worker) bufferFor(unread, frame int) int {
	switch size := cap(w.in); {
	case size > keepSize && w.next > 0:
		return max(initialRead, 2*unread)
	case len(w.in) < size || w.next >= largeFrame && unread <= size/2:
		return size
	case w.next > 0:
		return 2 * size
	}
	// One frame fills it. Few steps leave little garbage, but each must be earned by bytes that have come.
	if frame <= 8*cap(w.in) {
		return frame + max(initialRead, min(frame/8, moveSize))
	}
	return 4 * cap(w.in)
}

// trim gives up buffers that large calls have left behind: all of them, if the server's other
// connections keep too much.
func (w *worker) trim() {
	call := &w.call
	call.Request, call.Cells = nil, nil
	if size := w.keepUpTo(keepSize, keepScratch); !w.conn.server.mayKeep(&w.kept, size) {
		w.keepUpTo(initialRead, initialRead)
	}
}

// keepUpTo drops each buffer, and the Scratch, that is larger, and returns the size of the rest.
func (w *worker) keepUpTo(buffer, scratch int) (size int) {
	call := &w.call
	if cap(w.in) > buffer {
		w.setInput(make([]byte, 0, initialRead))
	}
	if call.ScratchSize > scratch {
		call.Scratch, call.ScratchSize = nil, 0
	}
	for _, b := range [...]*[]byte{&call.Response, &call.Out.Data, &w.inflated, &w.decoded, &w.encoded, &w.deflated, &w.head, &w.held.frames} {
		if cap(*b) > buffer {
			*b = nil
		}
		size += cap(*b)
	}
	return size + cap(w.in) + call.ScratchSize
}
