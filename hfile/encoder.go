package hfile

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/minkedb/minke/internal/cell"
)

// A Writer gathers every block in the plain layout and encodes it when it is full,
// so that appending a cell is the same work in every format.

// A plainCell is a cell in a block that a Writer has gathered.
type plainCell struct {
	at                    int // where it starts in the body
	key, value, tags, seq []byte
}

func (c *plainCell) row() []byte    { return c.key[2 : 2+be.Uint16(c.key)] }
func (c *plainCell) column() []byte { return c.key[:len(c.key)-keyTrailer] }

// family returns the family with its length.
func (c *plainCell) family() []byte {
	rest := c.key[2+be.Uint16(c.key):]
	return rest[:1+rest[0]]
}

func (c *plainCell) qualifier() []byte { return c.column()[2+len(c.row())+len(c.family()):] }
func (c *plainCell) timestamp() uint64 { return be.Uint64(c.key[len(c.key)-keyTrailer:]) }
func (c *plainCell) kind() byte        { return c.key[len(c.key)-1] }

// read sets c to the cell at an offset in body, and returns the offset of the next.
func (c *plainCell) read(body []byte, at int, tags bool) int {
	keyEnd := at + lengthsSize + int(be.Uint32(body[at:]))
	end := keyEnd + int(be.Uint32(body[at+4:]))
	c.at, c.key, c.value = at, body[at+lengthsSize:keyEnd], body[keyEnd:end]
	if tags {
		c.tags = body[end+2:][:be.Uint16(body[end:])]
		end += 2 + len(c.tags)
	}
	_, width := readVLong(body[end:])
	c.seq = body[end : end+width]
	return end + width
}

// An encoder turns plain blocks into encoded ones.
type encoder struct {
	layout
	dictionary tagDictionary
}

// encode appends the encoded form of a plain body to dst.
func (e *encoder) encode(dst, body []byte) []byte {
	dst = be.AppendUint16(dst, encodingIDs[e.encoding])
	if e.encoding == RowIndex {
		return appendRowIndex(dst, body, e.tags)
	}
	dst = be.AppendUint32(dst, uint32(len(body)))
	e.dictionary.reset()
	var pair [2]plainCell
	c, last := &pair[0], &pair[1]
	for at := 0; at < len(body); c, last = last, c {
		at = c.read(body, at, e.tags)
		if e.encoding == Prefix {
			dst = appendPrefix(dst, last, c)
		} else {
			dst = appendDiff(dst, last, c, e.encoding == FastDiff)
		}
		if e.tags {
			if dst = appendVarint(dst, len(c.tags)); e.compressedTags {
				dst = e.dictionary.append(dst, c.tags)
			} else {
				dst = append(dst, c.tags...)
			}
		}
		dst = append(dst, c.seq...)
	}
	return dst
}

func appendVarint(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

// appendPrefix takes a last without a key for the first cell of a block.
func appendPrefix(dst []byte, last, c *plainCell) []byte {
	shared := 0
	if last.key != nil {
		// HBase's seeks count on timestamps being shared only within a column.
		shared = cell.CommonPrefix(last.column(), c.column())
		if shared == len(c.column()) && len(last.key) == len(c.key) {
			shared += cell.CommonPrefix(last.key[shared:], c.key[shared:])
		}
	}
	dst = appendVarint(appendVarint(appendVarint(dst, len(c.key)-shared), len(c.value)), shared)
	return append(append(dst, c.key[shared:]...), c.value...)
}

// appendDiff takes a last without a key for the first cell of a block.
func appendDiff(dst []byte, last, c *plainCell, fast bool) []byte {
	first := last.key == nil
	var same byte
	shared, previous := 0, uint64(0)
	switch {
	case first && fast:
		dst = appendVarint(appendVarint(append(dst, 0), len(c.key)), len(c.value))
		return append(append(append(dst, 0), c.key...), c.value...)
	case first:
		dst = append(dst, c.family()...)
	default:
		shared, previous = cell.CommonPrefix(last.column(), c.column()), last.timestamp()
		same = flagIf(len(last.key) == len(c.key), sameKeyLen) | flagIf(len(last.value) == len(c.value), sameValueLen) |
			flagIf(last.kind() == c.kind(), sameType)
	}
	flagsAt := len(dst)
	dst = append(dst, 0)
	if same&sameKeyLen == 0 {
		dst = appendVarint(dst, len(c.key))
	}
	if same&sameValueLen == 0 {
		dst = appendVarint(dst, len(c.value))
	}
	dst = appendVarint(dst, shared)
	if rowEnd := 2 + len(c.row()); shared < rowEnd {
		dst = append(append(dst, c.key[shared:rowEnd]...), c.qualifier()...)
	} else {
		dst = append(dst, c.column()[shared:]...)
	}
	var flags byte
	value := c.value
	if fast {
		sharedTime := min(bits.LeadingZeros64(previous^c.timestamp())/8, fastSharedTime)
		dst = append(dst, c.key[len(c.key)-keyTrailer+sharedTime:len(c.key)-1]...)
		if flags = same<<fastSameShift | byte(sharedTime); bytes.Equal(last.value, value) {
			flags, value = flags|fastSameValue, nil
		}
	} else {
		dst, flags = appendTimestamp(dst, c.timestamp(), previous)
		flags |= same
	}
	if dst[flagsAt] = flags; same&sameType == 0 {
		dst = append(dst, c.kind())
	}
	return append(dst, value...)
}

// appendTimestamp adds the shorter of a timestamp and its distance from the one before, and returns DIFF's flags.
func appendTimestamp(dst []byte, timestamp, previous uint64) ([]byte, byte) {
	split := func(v uint64) (magnitude uint64, width int, flags byte) {
		if int64(v) < 0 {
			v, flags = -v, diffNegative
		}
		return v, (bits.Len64(v|1) + 7) / 8, flags
	}
	magnitude, width, flags := split(timestamp)
	if m, w, f := split(previous - timestamp); w < width {
		magnitude, width, flags = m, w, f|diffRelative
	}
	return binary.LittleEndian.AppendUint64(dst, magnitude)[:len(dst)+width], flags | byte(width-1)<<diffWidthShift
}

func flagIf(condition bool, flag byte) byte {
	if condition {
		return flag
	}
	return 0
}
