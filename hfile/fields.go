package hfile

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// appendVLong adds v, which is not negative, in Hadoop's variable-length form.
func appendVLong(dst []byte, v uint64) []byte {
	if v < 128 {
		return append(dst, byte(v))
	}
	width := (bits.Len64(v) + 7) / 8
	dst = append(dst, byte(-112-width))
	for shift := 8 * (width - 1); shift >= 0; shift -= 8 {
		dst = append(dst, byte(v>>shift))
	}
	return dst
}

// readVLong returns the number that data starts with and the bytes that it
// takes, which are zero if data ends too soon.
func readVLong(data []byte) (v int64, size int) {
	if len(data) == 0 {
		return 0, 0
	}
	first := int(int8(data[0]))
	if first >= -112 {
		return int64(first), 1
	}
	width, negative := -112-first, first < -120
	if negative {
		width -= 8
	}
	if len(data) <= width {
		return 0, 0
	}
	for _, b := range data[1 : 1+width] {
		v = v<<8 | int64(b)
	}
	if negative {
		v = ^v
	}
	return v, 1 + width
}

// A fieldReader takes fields off the front of a block's body. Once one does not
// fit, short is set and all are zero, so that a parser checks only once.
type fieldReader struct {
	rest  []byte
	short bool
}

func (f *fieldReader) bytes(n int64) []byte {
	if f.short = f.short || n < 0 || n > int64(len(f.rest)); f.short {
		return nil
	}
	field := f.rest[:n]
	f.rest = f.rest[n:]
	return field
}

// number takes a big-endian integer of size bytes.
func (f *fieldReader) number(size int64) (v int64) {
	for _, b := range f.bytes(size) {
		v = v<<8 | int64(b)
	}
	return v
}

// require marks the body as malformed unless ok, and reports whether it is still sound.
func (f *fieldReader) require(ok bool) bool {
	f.short = f.short || !ok
	return !f.short
}

func (f *fieldReader) byte() byte {
	if !f.require(len(f.rest) > 0) {
		return 0
	}
	b := f.rest[0]
	f.rest = f.rest[1:]
	return b
}

// varint takes a length of seven bits to the byte, lowest first.
func (f *fieldReader) varint() int64 {
	v, size := binary.Uvarint(f.rest)
	if !f.require(size > 0 && v <= math.MaxInt32) {
		return 0
	}
	f.rest = f.rest[size:]
	return int64(v)
}

func (f *fieldReader) vlong() int64 {
	v, size := readVLong(f.rest)
	f.bytes(int64(max(size, 1)))
	return v
}

// sized takes bytes that follow their length as a vlong.
func (f *fieldReader) sized() []byte { return f.bytes(f.vlong()) }
