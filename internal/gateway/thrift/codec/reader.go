package codec

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/apache/thrift/lib/go/thrift"
)

// MaxItems bounds the elements of all the lists and maps of a message. A few bytes on the
// wire can stand for a few hundred in memory.
const MaxItems = 4 << 20

// A Reader steps through messages. It stands on one value at a time, which one of its
// methods takes. A value that none takes is skipped.
//
//	for id := range r.Fields {
//		switch id { ... }
//	}
//
// After an error the methods return zeros, and the loops end.
type Reader struct {
	protocols
	// Broken is why the message cannot be read to its end.
	Broken error
	// Refused is why a message that can be read is not acceptable.
	Refused error
	// kind is the type of the value ahead, and then that of the one after it in a map's entry.
	kind, then thrift.TType
	field      int16
	items      int
}

// Attach starts on a source, some of whose bytes have been read already.
func (r *Reader) Attach(source io.Reader, read []byte) {
	r.source, r.data, r.at = source, append(r.data[:0], read...), 0
}

// Buffered reports whether bytes have been read that no message has taken.
func (r *Reader) Buffered() bool { return r.at < len(r.data) }

// Cap returns the memory that the Reader holds.
func (r *Reader) Cap() int { return cap(r.data) }

// A Header is the start of a message.
type Header struct {
	Method   string
	Type     thrift.TMessageType
	Sequence int32
	Compact  bool
}

// Begin starts on a message of at most limit bytes in either protocol, and stands on its struct.
func (r *Reader) Begin(framed bool, limit int) (h Header) {
	if r.at > len(r.data)/2 {
		r.data, r.at = r.data[:copy(r.data, r.data[r.at:])], 0
	}
	r.dropped, r.limit, r.framed = -r.at, limit, false
	r.setEnd()
	afresh, size := r.Broken != nil, 0
	r.Broken, r.Refused, r.items, r.kind, r.then, r.field = nil, nil, 0, thrift.STRUCT, thrift.STOP, 0
	if framed {
		length, err := r.take(4)
		if r.Broken = err; err != nil {
			return h
		}
		size = int(binary.BigEndian.Uint32(length))
		r.dropped, r.limit, r.framed = -r.at, size, true
		r.setEnd()
	}
	if r.Broken = r.fill(1); r.Broken != nil {
		return h
	}
	h.Compact = r.data[r.at] == thrift.COMPACT_PROTOCOL_ID
	r.use(h.Compact, afresh)
	if size > limit {
		r.limit = limit // the header is read all the same, so that the refusal can answer it
		r.setEnd()
	}
	if h.Method, h.Type, h.Sequence, r.Broken = r.p.ReadMessageBegin(background); size > limit {
		r.Broken = tooLarge(limit)
	}
	return h
}

// End skips what is left of the message.
func (r *Reader) End() {
	r.skip()
	if r.Broken == nil && r.framed && r.dropped+r.at < r.limit {
		r.Broken = errors.New("the frame goes on after its message")
	}
}

// Refuse records that the message is not acceptable. The rest of it is only skipped.
func (r *Reader) Refuse(err error) {
	if r.Refused == nil {
		r.Refused = err
	}
}

// ErrWrongType marks the refusal of a value that has another type than it is read as.
var ErrWrongType = errors.New("wrong type")

// is takes the value ahead if it has that type.
func (r *Reader) is(want thrift.TType) bool {
	if r.kind != want || r.Broken != nil {
		r.refuseType(want)
		return false
	}
	r.kind, r.then = r.then, thrift.STOP
	return true
}

func (r *Reader) refuseType(want thrift.TType) {
	r.Refuse(fmt.Errorf("%w: field %d holds a %s, not a %s", ErrWrongType, r.field, r.kind, want))
}

func (r *Reader) skip() {
	for r.kind != thrift.STOP && r.Broken == nil {
		r.Broken = r.p.Skip(background, r.kind)
		r.kind, r.then = r.then, thrift.STOP
	}
}

// Fields yields the number of each field of a struct. It refuses one that is repeated, which
// would be a list that MaxItems does not count.
func (r *Reader) Fields(yield func(int16) bool) {
	if !r.is(thrift.STRUCT) {
		return
	}
	after := r.kind
	_, r.Broken = r.p.ReadStructBegin(background)
	var seen uint64 // no struct has a field above 63
	for wanted := true; r.Broken == nil; {
		if ahead := r.data[r.at:r.end]; !r.compact && len(ahead) >= 3 && ahead[0] != thrift.STOP {
			r.kind, r.field, r.at = thrift.TType(ahead[0]), int16(binary.BigEndian.Uint16(ahead[1:])), r.at+3 // as in Writer
		} else if _, r.kind, r.field, r.Broken = r.p.ReadFieldBegin(background); r.kind == thrift.STOP || r.Broken != nil {
			break
		}
		bit := uint64(1) << uint16(r.field)
		if seen&bit != 0 && r.Refused == nil {
			r.Refused = fmt.Errorf("field %d is given twice", r.field)
		}
		seen |= bit
		wanted = wanted && r.Refused == nil && yield(r.field)
		r.skip()
	}
	if r.Broken == nil {
		r.kind, r.Broken = after, r.p.ReadStructEnd(background)
	}
}

// List yields once for each element.
func (r *Reader) List(yield func() bool) {
	if r.is(thrift.LIST) {
		kind, size, err := r.p.ReadListBegin(background)
		r.Broken = err
		r.each(size, kind, thrift.STOP, yield)
	}
}

// Map yields once for each entry, whose key and then value are to be taken.
func (r *Reader) Map(yield func() bool) {
	if r.is(thrift.MAP) {
		key, value, size, err := r.p.ReadMapBegin(background)
		r.Broken = err
		r.each(size, key, value, yield)
	}
}

func (r *Reader) each(size int, kind, then thrift.TType, yield func() bool) {
	if r.items += size; r.items > MaxItems {
		r.Refuse(fmt.Errorf("the request has more than %d items in its lists", MaxItems))
	}
	if size > 0 && kind == thrift.STOP {
		r.Broken = cmp.Or(r.Broken, errors.New("the elements of a list or map have no type"))
	}
	after := r.kind
	for wanted := true; size > 0 && r.Broken == nil; size-- {
		r.kind, r.then = kind, then
		wanted = wanted && r.Refused == nil && yield()
		r.skip()
	}
	r.kind = after
}

// Bytes takes a string. It is nil only after an error.
func (r *Reader) Bytes() (value []byte) {
	if !r.is(thrift.STRING) {
		return nil
	}
	// The protocols would make a copy.
	var size uint64
	if r.compact {
		size, r.Broken = binary.ReadUvarint(&r.buffer)
	} else if value, r.Broken = r.take(4); r.Broken == nil {
		size = uint64(binary.BigEndian.Uint32(value))
	}
	if r.Broken != nil {
		return nil
	}
	value, r.Broken = r.take(int(min(size, math.MaxInt32)))
	return value
}

// Text takes a string, and copies it.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Bool takes a flag.
func (r *Reader) Bool() (value bool) {
	if r.is(thrift.BOOL) {
		value, r.Broken = r.p.ReadBool(background)
	}
	return value
}

// I16 takes a number of 16 bits.
func (r *Reader) I16() (value int16) {
	if r.is(thrift.I16) {
		value, r.Broken = r.p.ReadI16(background)
	}
	return value
}

// I32 takes a number of 32 bits, or an enum.
func (r *Reader) I32() int {
	var value int32
	if r.is(thrift.I32) {
		value, r.Broken = r.p.ReadI32(background)
	}
	return int(value)
}

// I64 takes a number of 64 bits.
func (r *Reader) I64() (value int64) {
	if r.is(thrift.I64) {
		value, r.Broken = r.p.ReadI64(background)
	}
	return value
}

// Strings takes a list of strings.
func (r *Reader) Strings() (all [][]byte) {
	for range r.List {
		all = append(all, r.Bytes())
	}
	return all
}
