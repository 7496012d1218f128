// Package cell defines the unit of data and the sorted streams that carry it.
//
// A cell keeps one byte layout, HBase's KeyValue, from the socket through the
// log, the memstore and the block cache to the socket again:
//
//	u32 size of all that follows
//	u32 key length
//	u32 value length
//	key:  u16 row length, row, u8 family length, family, qualifier, i64 timestamp, u8 type
//	value
//	only if it has tags: u16 tags length, tags
//
// Invariants:
//   - Bytes from outside become a Cell only through Parse or Append. Every other
//     function trusts the lengths in them.
//   - Cells are ordered by Compare everywhere.
//   - A Cell that another goroutine can reach is never written to.
package cell

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
)

// A Cell is one version of one column, or a delete marker.
type Cell []byte

// A Type tells a value from the kinds of delete marker. At equal timestamps the
// higher type sorts first, so a marker is met before what it masks.
type Type uint8

// The types. Minimum and Maximum occur only in search keys.
const (
	Minimum             Type = 0
	Put                 Type = 4
	Delete              Type = 8
	DeleteFamilyVersion Type = 10
	DeleteColumn        Type = 12
	DeleteFamily        Type = 14
	Maximum             Type = 255
)

// MasksFamily reports whether the type is a marker that reaches across columns.
// Such a marker has an empty qualifier.
func (t Type) MasksFamily() bool { return t == DeleteFamily || t == DeleteFamilyVersion }

const (
	// Latest as a mutation's timestamp asks for the server's time. It sorts first.
	Latest int64 = math.MaxInt64
	// Oldest sorts after every stored timestamp.
	Oldest int64 = math.MinInt64

	// MaxRowLen is the longest row key.
	MaxRowLen = math.MaxInt16
	// MaxFamilyLen is the longest family name.
	MaxFamilyLen = math.MaxInt8

	keyStart   = 12
	rowStart   = keyStart + 2
	keyTrailer = 9 // timestamp and type
	minKeyLen  = 2 + 1 + keyTrailer
)

var be = binary.BigEndian

// ErrMalformed reports bytes whose lengths do not describe a cell.
var ErrMalformed = errors.New("malformed cell")

// Parse checks the cell at the start of data and returns it, without copying,
// and the bytes after it.
func Parse(data []byte) (c Cell, rest []byte, err error) {
	if len(data) < keyStart+minKeyLen {
		return nil, nil, fmt.Errorf("%w: only %d bytes are left", ErrMalformed, len(data))
	}
	size, keyLen, valueLen := 4+int64(be.Uint32(data)), int64(be.Uint32(data[4:])), int64(be.Uint32(data[8:]))
	valueEnd := keyStart + keyLen + valueLen
	if size > int64(len(data)) || valueEnd > size {
		return nil, nil, fmt.Errorf("%w: a key of %d bytes and a value of %d in a cell of %d, with %d bytes left",
			ErrMalformed, keyLen, valueLen, size, len(data))
	}
	rowLen := int64(be.Uint16(data[keyStart:]))
	if rowLen > MaxRowLen || minKeyLen+rowLen > keyLen {
		return nil, nil, fmt.Errorf("%w: a row of %d bytes in a key of %d", ErrMalformed, rowLen, keyLen)
	}
	if familyLen := int64(data[rowStart+rowLen]); familyLen > MaxFamilyLen || minKeyLen+rowLen+familyLen > keyLen {
		return nil, nil, fmt.Errorf("%w: a row of %d bytes and a family of %d in a key of %d", ErrMalformed, rowLen, familyLen, keyLen)
	}
	if valueEnd < size {
		if tags := data[valueEnd:size]; len(tags) < 2 || int(be.Uint16(tags)) != len(tags)-2 || !ValidTags(tags[2:]) {
			return nil, nil, fmt.Errorf("%w: the %d bytes after its value are not tags", ErrMalformed, len(tags))
		}
	}
	return Cell(data[:size:size]), data[size:], nil
}

// Append adds a cell without tags to dst. The caller has checked the lengths of
// the row and the family.
func Append(dst, row, family, qualifier []byte, timestamp int64, t Type, value []byte) []byte {
	keyLen := minKeyLen + len(row) + len(family) + len(qualifier)
	dst = slices.Grow(dst, keyStart+keyLen+len(value))
	dst = be.AppendUint32(dst, uint32(8+keyLen+len(value)))
	dst = be.AppendUint32(dst, uint32(keyLen))
	dst = be.AppendUint32(dst, uint32(len(value)))
	dst = be.AppendUint16(dst, uint16(len(row)))
	dst = append(dst, row...)
	dst = append(dst, byte(len(family)))
	dst = append(dst, family...)
	dst = append(dst, qualifier...)
	dst = be.AppendUint64(dst, uint64(timestamp))
	dst = append(dst, byte(t))
	return append(dst, value...)
}

// AppendParts adds to dst the cell with a given Key, Value and Tags.
func AppendParts(dst, key, value, tags []byte) []byte {
	start, size := len(dst), 8+len(key)+len(value)
	dst = slices.Grow(dst, 4+size)
	dst = be.AppendUint32(dst, uint32(size))
	dst = be.AppendUint32(dst, uint32(len(key)))
	dst = be.AppendUint32(dst, uint32(len(value)))
	dst = append(append(dst, key...), value...)
	if len(tags) > 0 {
		return AddTags(dst, start, tags)
	}
	return dst
}

// AddTags gives tags to the last cell in dst, which begins at start and has none.
func AddTags(dst []byte, start int, tags []byte) []byte {
	dst = append(be.AppendUint16(dst, uint16(len(tags))), tags...)
	be.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

// FirstOnRow builds, in buf, a search key before every cell of the row.
func FirstOnRow(buf, row []byte) Cell { return Append(buf[:0], row, nil, nil, Latest, Maximum, nil) }

// FirstOnColumn builds, in buf, a search key before every cell of the column.
func FirstOnColumn(buf, row, family, qualifier []byte) Cell {
	return Append(buf[:0], row, family, qualifier, Latest, Maximum, nil)
}

// LastOnColumn builds, in buf, a search key after every cell of the column.
func LastOnColumn(buf, row, family, qualifier []byte) Cell {
	return Append(buf[:0], row, family, qualifier, Oldest, Minimum, nil)
}

// LastOnRow builds, in buf, a search key after every cell of the row. Its family
// is longer than any that is stored.
func LastOnRow(buf, row []byte) Cell { return LastOnColumn(buf, row, lastFamily, nil) }

var lastFamily = bytes.Repeat([]byte{0xFF}, MaxFamilyLen+1)

// At returns the checked cell that data starts with.
func At(data []byte) Cell { return Cell(data[:4+be.Uint32(data)]) }

func (c Cell) keyEnd() int { return keyStart + int(be.Uint32(c[4:])) }
func (c Cell) rowEnd() int { return rowStart + int(be.Uint16(c[keyStart:])) }

// Key returns everything from the row's length to the type.
func (c Cell) Key() []byte { return c[keyStart:c.keyEnd()] }

// Row returns the row key.
func (c Cell) Row() []byte { return c[rowStart:c.rowEnd()] }

// Family returns the family's name.
func (c Cell) Family() []byte {
	at := c.rowEnd()
	return c[at+1 : at+1+int(c[at])]
}

// Qualifier returns the column's name within its family.
func (c Cell) Qualifier() []byte {
	at := c.rowEnd()
	return c[at+1+int(c[at]) : c.keyEnd()-keyTrailer]
}

// Column returns bytes that are equal for two cells exactly when their rows,
// families and qualifiers are. They do not sort as cells do.
func (c Cell) Column() []byte { return c[keyStart : c.keyEnd()-keyTrailer] }

// Timestamp returns the version, in milliseconds.
func (c Cell) Timestamp() int64 { return int64(be.Uint64(c[c.keyEnd()-keyTrailer:])) }

// SetTimestamp changes the version of a cell that is not shared yet.
func (c Cell) SetTimestamp(timestamp int64) {
	be.PutUint64(c[c.keyEnd()-keyTrailer:], uint64(timestamp))
}

// Type returns whether the cell is a value or a marker.
func (c Cell) Type() Type { return Type(c[c.keyEnd()-1]) }

// Value returns the stored bytes.
func (c Cell) Value() []byte {
	at := c.keyEnd()
	return c[at : at+int(be.Uint32(c[8:]))]
}

// HasTags reports whether anything follows the value.
func (c Cell) HasTags() bool { return len(c) > c.keyEnd()+int(be.Uint32(c[8:])) }

// Tags returns the encoded tags, or nil.
func (c Cell) Tags() []byte {
	if at := c.keyEnd() + int(be.Uint32(c[8:])) + 2; at < len(c) {
		return c[at:]
	}
	return nil
}

// Compare orders cells by row, family and qualifier ascending, then by timestamp
// and type descending.
func Compare(a, b Cell) int {
	if d := bytes.Compare(a.Row(), b.Row()); d != 0 {
		return d
	}
	if d := bytes.Compare(a.Family(), b.Family()); d != 0 {
		return d
	}
	return CompareInFamily(a, b)
}

// CompareInFamily is Compare for two cells of the same row and family.
func CompareInFamily(a, b Cell) int {
	if d := bytes.Compare(a.Qualifier(), b.Qualifier()); d != 0 {
		return d
	}
	if d := cmp.Compare(b.Timestamp(), a.Timestamp()); d != 0 {
		return d
	}
	return int(b.Type()) - int(a.Type())
}

// A List is checked cells laid end to end.
type List []byte

// All yields each cell: for c := range list.All.
func (l List) All(yield func(Cell) bool) {
	for len(l) > 0 {
		c := At(l)
		l = l[len(c):]
		if !yield(c) {
			return
		}
	}
}
