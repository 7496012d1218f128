package rpc

import (
	"encoding/binary"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/wire"
)

// A frame is: u32 size, delimited header, delimited message, cell block.

type requestHeader struct {
	id         uint32
	method     []byte
	hasMessage bool
	blockSize  uint64
	timeout    time.Duration
}

// decode reads the header at the start of a frame, and returns what follows it.
func (h *requestHeader) decode(frame []byte) (rest []byte, ok bool) {
	raw, n := protowire.ConsumeBytes(frame)
	if n < 0 {
		return nil, false
	}
	r := wire.Read(raw)
	for r.Next() {
		switch r.Tag {
		case 1<<3 | wire.Varint:
			h.id = uint32(r.Uint)
		case 3<<3 | wire.Bytes:
			h.method = r.Bytes
		case 4<<3 | wire.Varint:
			h.hasMessage = r.Bool()
		case 5<<3 | wire.Bytes:
			meta := wire.Read(r.Bytes)
			for meta.Next() {
				if meta.Tag == 1<<3|wire.Varint {
					h.blockSize = meta.Uint
				}
			}
			r.Check(meta.Err)
		case 7<<3 | wire.Varint:
			h.timeout = time.Duration(uint32(r.Uint)) * time.Millisecond
		}
	}
	return frame[n:], r.Err == nil
}

// split parts what follows the header.
func (h *requestHeader) split(rest []byte) (message, block []byte, err error) {
	if h.hasMessage {
		var n int
		if message, n = protowire.ConsumeBytes(rest); n < 0 {
			return nil, nil, exception.DoNotRetry.New("the request's message is longer than its frame")
		}
		rest = rest[n:]
	}
	if h.blockSize > uint64(len(rest)) {
		return nil, nil, exception.DoNotRetry.New("a cell block of %d bytes in a frame that has %d left", h.blockSize, len(rest))
	}
	return message, rest[:h.blockSize], nil
}

// appendReply adds a frame, up to where its cell block starts.
func appendReply(out []byte, id uint32, message []byte, blockSize int) []byte {
	start := len(out)
	out, header := wire.BeginDelimited(append(out, 0, 0, 0, 0))
	out = wire.AppendUint(out, 1, uint64(id))
	if blockSize > 0 {
		var meta int
		out, meta = wire.Begin(out, 3)
		out = wire.End(wire.AppendUint(out, 1, uint64(blockSize)), meta)
	}
	out = protowire.AppendBytes(wire.End(out, header), message)
	binary.BigEndian.PutUint32(out[start:], uint32(len(out)-start-4+blockSize))
	return out
}

// appendFailure adds a frame that carries an exception.
func appendFailure(out []byte, id uint32, err error) []byte {
	start, class := len(out), exception.ClassOf(err)
	out, header := wire.BeginDelimited(append(out, 0, 0, 0, 0))
	out, failure := wire.Begin(wire.AppendUint(out, 1, uint64(id)), 2)
	out = wire.AppendBytes(out, 1, string(class))
	out = wire.AppendBytes(out, 2, exception.Text(err))
	out = wire.AppendBool(out, 5, !class.Retryable())
	out = wire.End(wire.End(out, failure), header)
	binary.BigEndian.PutUint32(out[start:], uint32(len(out)-start-4))
	return out
}
