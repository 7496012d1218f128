// Package wire reads and writes protobuf fields in place. The few messages that every
// get, put and scan carries go through it, because building a generated struct for
// one costs more than serving it. All others use internal/pb.
//
// Invariant: nothing here allocates, and the bytes that it returns are the input's own.
package wire

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/minkedb/minke/internal/exception"
)

// A Tag is a field's number times eight, plus Varint or Bytes: 3<<3 | wire.Bytes.
type Tag uint64

// The wire types that the hot messages use.
const (
	Varint = Tag(protowire.VarintType)
	Bytes  = Tag(protowire.BytesType)
)

// ErrMalformed reports a message that protobuf cannot read.
var ErrMalformed = exception.DoNotRetry.New("malformed protobuf message")

// A Reader steps through a message's fields:
//
//	r := wire.Read(message)
//	for r.Next() {
//		switch r.Tag { ... }
//	}
//	return r.Err
type Reader struct {
	Tag Tag
	// Uint is the value of a Varint field, and Bytes that of a Bytes field.
	Uint  uint64
	Bytes []byte
	Err   error
	rest  []byte
}

// Read starts at a message's first field.
func Read(message []byte) Reader { return Reader{rest: message} }

// Next moves to the next field, and reports false at the end or on an error.
func (r *Reader) Next() bool {
	b := r.rest
	if len(b) == 0 {
		return false
	}
	// Nearly every tag, length and number fits in one byte. No field has the number 0.
	if len(b) >= 2 && (b[0]-8)|b[0]|b[1] < 0x80 {
		r.Tag = Tag(b[0])
		if end := 2 + int(b[1]); r.Tag&7 == Bytes && end <= len(b) {
			r.Bytes, r.rest = b[2:end], b[end:]
			return true
		} else if r.Tag&7 == Varint {
			r.Uint, r.rest = uint64(b[1]), b[2:]
			return true
		}
	}
	number, kind, n := protowire.ConsumeTag(b)
	if n > 0 {
		r.Tag, b = Tag(number)<<3|Tag(kind), b[n:]
		switch Tag(kind) {
		case Varint:
			r.Uint, n = protowire.ConsumeVarint(b)
		case Bytes:
			r.Bytes, n = protowire.ConsumeBytes(b)
		default:
			n = protowire.ConsumeFieldValue(number, kind, b)
		}
	}
	if n < 0 {
		r.Err, r.rest = ErrMalformed, nil
		return false
	}
	r.rest = b[n:]
	return true
}

// Check stops the reader with err, if that is not nil.
func (r *Reader) Check(err error) {
	if err != nil {
		r.Err, r.rest = err, nil
	}
}

// Bool returns the value of a Varint field as a flag.
func (r *Reader) Bool() bool { return r.Uint != 0 }

// Pair returns a message's Bytes fields 1 and 2, which is all that many messages have.
func Pair(message []byte) (first, second []byte, err error) {
	r := Read(message)
	for r.Next() {
		switch r.Tag {
		case 1<<3 | Bytes:
			first = r.Bytes
		case 2<<3 | Bytes:
			second = r.Bytes
		}
	}
	return first, second, r.Err
}

// AppendUint adds a Varint field.
func AppendUint(b []byte, number Tag, value uint64) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(b, uint64(number<<3|Varint)), value)
}

// AppendBool adds a flag.
func AppendBool(b []byte, number Tag, value bool) []byte {
	return AppendUint(b, number, protowire.EncodeBool(value))
}

// AppendBytes adds a Bytes field.
func AppendBytes[T string | []byte](b []byte, number Tag, value T) []byte {
	return append(binary.AppendUvarint(binary.AppendUvarint(b, uint64(number<<3|Bytes)), uint64(len(value))), value...)
}

// Begin starts a nested message, to be closed by End with the returned mark.
func Begin(b []byte, number Tag) (_ []byte, mark int) {
	return BeginDelimited(binary.AppendUvarint(b, uint64(number<<3|Bytes)))
}

// BeginDelimited starts a message that has a length and no tag.
func BeginDelimited(b []byte) (_ []byte, mark int) { return append(b, 0), len(b) + 1 }

// End writes the length of the message that started at mark.
func End(b []byte, mark int) []byte {
	size := len(b) - mark
	if extra := protowire.SizeVarint(uint64(size)) - 1; extra > 0 {
		b = append(b, make([]byte, extra)...)
		copy(b[mark+extra:], b[mark:])
	}
	binary.PutUvarint(b[mark-1:], uint64(size))
	return b
}
