// Package cellblock converts between cell.List and the cell block of an RPC frame,
// in the codec and compression that the connection's header names.
//
// Invariants:
//   - Every cell that Decode returns has passed cell.Parse.
//   - A codec without tags yields cells without tags, so a client cannot slip any in.
//   - An error has a class that clients do not retry.
package cellblock

import (
	"encoding/binary"
	"fmt"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/exception"
)

// A Codec is a layout of cells in a block.
type Codec uint8

// The codecs. With None there are no blocks: cells travel inside the messages.
const (
	None Codec = iota
	KeyValue
	KeyValueWithTags
	Cell
	CellWithTags
)

const codecPackage = "org.apache.hadoop.hbase.codec."

var codecClasses = [...]string{
	KeyValue:         codecPackage + "KeyValueCodec",
	KeyValueWithTags: codecPackage + "KeyValueCodecWithTags",
	Cell:             codecPackage + "CellCodec",
	CellWithTags:     codecPackage + "CellCodecWithTags",
}

// ParseCodec returns the codec of a Java class, and None for "".
func ParseCodec(class string) (Codec, error) {
	for c, name := range codecClasses {
		if name == class {
			return Codec(c), nil
		}
	}
	return None, exception.UnsupportedCellCodec.New("the cell codec %s is not supported", class)
}

// Class reverses ParseCodec.
func (c Codec) Class() string { return codecClasses[c] }

// Tags reports whether cells keep their tags on the wire.
func (c Codec) Tags() bool { return c == KeyValueWithTags || c == CellWithTags }

// Native reports whether the bytes on the wire are a cell.List as they are.
func (c Codec) Native() bool { return c == KeyValue || c == KeyValueWithTags }

// Decode checks an uncompressed block and returns its cells. A native codec returns
// block itself, unless it has tags to drop. Otherwise the cells are built in
// scratch[:0], which must not overlap block.
func (c Codec) Decode(scratch, block []byte) (cells cell.List, err error) {
	switch {
	case len(block) == 0:
		return nil, nil
	case c == None:
		return nil, exception.DoNotRetry.New("a cell block was sent on a connection that names no cell codec")
	case c.Native():
		cells, err = c.decodeNative(scratch, block)
	default:
		cells, err = c.decodeFields(scratch, block)
	}
	if err != nil {
		return nil, exception.DoNotRetry.New("cell block: %w", err)
	}
	return cells, nil
}

func (c Codec) decodeNative(scratch, block []byte) (cell.List, error) {
	verbatim := true
	for rest := block; len(rest) > 0; {
		one, after, err := cell.Parse(rest)
		if err != nil {
			return nil, fmt.Errorf("offset %d: %w", len(block)-len(rest), err)
		}
		// HBase ignores tags under KeyValueCodec, and an empty list is the same as none.
		if one.HasTags() && (!c.Tags() || one.Tags() == nil) {
			verbatim = false
		}
		rest = after
	}
	if verbatim {
		return block, nil
	}
	cells := scratch[:0]
	for one := range cell.List(block).All {
		var tags []byte
		if c.Tags() {
			tags = one.Tags()
		}
		cells = cell.AppendParts(cells, one.Key(), one.Value(), tags)
	}
	return cells, nil
}

// Append adds the uncompressed block of cells to dst. Unless c.Tags, the cells have
// no tags. The codec must not be None.
func (c Codec) Append(dst []byte, cells cell.List) []byte {
	if c.Native() {
		return append(dst, cells...)
	}
	for one := range cells.All {
		dst = appendField(appendField(appendField(dst, one.Row()), one.Family()), one.Qualifier())
		dst = append(be.AppendUint64(dst, uint64(one.Timestamp())), byte(one.Type()))
		dst = appendField(dst, one.Value())
		if c.Tags() {
			dst = appendField(dst, one.Tags())
		}
		dst = be.AppendUint64(dst, 0)
	}
	return dst
}

// Cell and CellWithTags spell a cell as: row, family, qualifier, i64 timestamp, u8 type,
// value, tags (CellWithTags only), i64 sequence number. Bytes follow a u32 length. The
// sequence number is a server's own business, so it is neither read nor given away.

var be = binary.BigEndian

func appendField(dst, field []byte) []byte {
	return append(be.AppendUint32(dst, uint32(len(field))), field...)
}

func (c Codec) decodeFields(scratch, block []byte) (cell.List, error) {
	cells := scratch[:0]
	for r := (reader{rest: block}); len(r.rest) > 0; {
		offset, start := len(block)-len(r.rest), len(cells)
		row, family, qualifier, stamp, value := r.field(), r.field(), r.field(), r.take(9), r.field()
		var tags []byte
		if c.Tags() {
			tags = r.field()
		}
		if r.take(8); r.short {
			return nil, fmt.Errorf("offset %d: %w: the block ends within it", offset, cell.ErrMalformed)
		}
		if len(row) > cell.MaxRowLen || len(family) > cell.MaxFamilyLen || len(tags) > cell.MaxTagsLen {
			return nil, fmt.Errorf("offset %d: %w: a row of %d bytes, a family of %d and tags of %d",
				offset, cell.ErrMalformed, len(row), len(family), len(tags))
		}
		cells = cell.Append(cells, row, family, qualifier, int64(be.Uint64(stamp)), cell.Type(stamp[8]), value)
		if len(tags) > 0 {
			cells = append(be.AppendUint16(cells, uint16(len(tags))), tags...)
			be.PutUint32(cells[start:], uint32(len(cells)-start-4))
		}
		if _, _, err := cell.Parse(cells[start:]); err != nil {
			return nil, fmt.Errorf("offset %d: %w", offset, err)
		}
	}
	return cells, nil
}

// A reader cuts bytes off the front, and remembers having run out.
type reader struct {
	rest  []byte
	short bool
}

func (r *reader) take(n uint32) []byte {
	if int64(n) > int64(len(r.rest)) {
		r.short = true
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) field() []byte {
	if length := r.take(4); !r.short {
		return r.take(be.Uint32(length))
	}
	return nil
}
