package filter

import (
	"bytes"
	"cmp"
	"encoding/binary"
)

// infallible is the base of comparators that can compare any bytes.
type infallible struct{ value []byte }

func (c *infallible) Value() []byte { return c.value }
func (c *infallible) Err() error    { return nil }
func (c *infallible) neverFails()   {}

// fallible is the base of the others.
type fallible struct {
	value   []byte
	failure error
}

func (c *fallible) Value() []byte { return c.value }
func (c *fallible) Err() error    { return c.failure }

// fail records the first failure and returns a result for Compare.
func (c *fallible) fail(format string, args ...any) int {
	if c.failure == nil {
		c.failure = invalid(format, args...)
	}
	return 1
}

// matchSign is Compare's result for comparators that know no order.
func matchSign(matches bool) int {
	if matches {
		return 0
	}
	return 1
}

// Binary is BinaryComparator: it compares unsigned bytes.
func Binary(value []byte) Comparator { return &binaryComparator{infallible{value}} }

type binaryComparator struct{ infallible }

func (c *binaryComparator) Compare(stored []byte) int { return bytes.Compare(c.value, stored) }

// BinaryPrefix is BinaryPrefixComparator: it ignores stored bytes past the value's length.
func BinaryPrefix(value []byte) Comparator { return &prefixComparator{infallible{value}} }

type prefixComparator struct{ infallible }

func (c *prefixComparator) Compare(stored []byte) int { return -comparePrefix(stored, c.value) }

// BinaryComponent is BinaryComponentComparator: it compares the stored bytes at an
// offset, and fails if there are too few.
func BinaryComponent(value []byte, offset uint32) Comparator {
	return &componentComparator{fallible{value: value}, int64(offset)}
}

type componentComparator struct {
	fallible
	offset int64
}

func (c *componentComparator) Compare(stored []byte) int {
	end := c.offset + int64(len(c.value))
	if end > int64(len(stored)) {
		return c.fail("BinaryComponentComparator needs %d bytes at offset %d, but met only %d bytes in all", len(c.value), c.offset, len(stored))
	}
	return bytes.Compare(c.value, stored[c.offset:end])
}

// Long is LongComparator: it compares signed big-endian numbers, and fails on
// anything but eight bytes. As in HBase, the given value may have bytes to spare.
func Long(value []byte) (Comparator, error) {
	if len(value) < 8 {
		return nil, invalid("a long has 8 bytes, not %d", len(value))
	}
	return &longComparator{fallible{value: value[:8]}, int64(binary.BigEndian.Uint64(value))}, nil
}

type longComparator struct {
	fallible
	number int64
}

func (c *longComparator) Compare(stored []byte) int {
	if len(stored) != 8 {
		return c.fail("LongComparator needs 8 bytes, but met %d", len(stored))
	}
	return cmp.Compare(c.number, int64(binary.BigEndian.Uint64(stored)))
}

// A BitOp is a bitwise operator, numbered as on the wire.
type BitOp int32

// The bitwise operators.
const (
	BitAnd BitOp = iota + 1
	BitOr
	BitXor
)

// Bit is BitComparator: it matches bytes of the value's length for which the operator
// leaves some bit set.
func Bit(value []byte, op BitOp) (Comparator, error) {
	if op < BitAnd || op > BitXor {
		return nil, invalid("there is no bitwise operator %d", op)
	}
	return &bitComparator{infallible{value}, op}, nil
}

type bitComparator struct {
	infallible
	op BitOp
}

func (c *bitComparator) Compare(stored []byte) int {
	if len(stored) != len(c.value) {
		return 1
	}
	for i, a := range c.value {
		if b := stored[i]; c.op == BitAnd && a&b != 0 || c.op == BitOr && a|b != 0 || c.op == BitXor && a != b {
			return 0
		}
	}
	return 1
}

// Null is NullComparator: it matches nothing that is stored, not even an empty value.
func Null() Comparator { return &nullComparator{} }

type nullComparator struct{ infallible }

func (c *nullComparator) Compare([]byte) int { return 1 }

// refusing fails as soon as it is used.
type refusing struct {
	fallible
	reason string
}

func (c *refusing) Compare([]byte) int { return c.fail("%s", c.reason) }
