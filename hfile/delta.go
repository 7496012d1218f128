package hfile

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/minkedb/minke/internal/cell"
)

// PREFIX, DIFF and FAST_DIFF store each cell as its difference from the one before.

// keyTrailer is the timestamp and type that end a key.
const keyTrailer = 9

// The flags of a DIFF cell. Bits 4 to 6 hold the bytes of its timestamp, less one.
const (
	diffRelative   = 1 << 3 // the timestamp is to be taken from the one before
	diffWidthShift = 4
	diffNegative   = 1 << 7
)

// The flags of a FAST_DIFF cell.
const (
	fastSharedTime = 7 // masks how many bytes the timestamp shares with the one before
	fastSameShift  = 3
	fastSameValue  = 1 << 6
)

// What a cell has in common with the one before. DIFF keeps these in the lowest
// bits of its flags, and FAST_DIFF fastSameShift higher.
const (
	sameKeyLen = 1 << iota
	sameValueLen
	sameType
)

// A deltaDecoder holds the cell that it decoded last.
type deltaDecoder struct {
	in         fieldReader
	key, value []byte
	family     []byte // with its length, as in a key
	tags       []byte
	dictionary tagDictionary
}

// decode is as for decodePlain.
func (d *deltaDecoder) decode(run *cell.Run, body []byte, l layout, only []byte) error {
	d.in, d.key, d.value = fieldReader{rest: body}, d.key[:0], nil
	d.dictionary.reset()
	// A few bytes can repeat a long key or value, so the stated size has to bound the cells.
	room := min(d.in.number(4), maxBlockSize)
	if l.encoding == Diff {
		d.family = d.readFamily(d.in.rest)
		d.in.bytes(int64(len(d.family)))
	}
	for len(d.in.rest) > 0 {
		rest := d.in.rest
		if l.encoding == Prefix {
			d.readPrefix()
		} else {
			d.readDiff(l.encoding == FastDiff)
		}
		var tags []byte
		if l.tags {
			tags = d.readTags(l.compressedTags)
		}
		var seq int64
		if l.seqs {
			seq = d.in.vlong()
		}
		room -= int64(lengthsSize + len(d.key) + len(d.value) + len(tags))
		row, ok := keyRow(d.key)
		if !ok || d.in.short || seq < 0 || room < 0 || !cell.ValidTags(tags) {
			return badCell(body, rest)
		}
		if only != nil {
			if order := bytes.Compare(row, only); order < 0 {
				continue
			} else if order > 0 {
				break
			}
		}
		run.Data = cell.AppendParts(run.Data, d.key, d.value, tags)
		run.Add(uint64(seq))
	}
	return nil
}

// readFamily returns the family, with its length, that data starts with.
func (d *deltaDecoder) readFamily(data []byte) []byte {
	if d.in.require(len(data) > 0 && int(data[0]) < len(data)) {
		return data[:1+int(data[0])]
	}
	return nil
}

func (d *deltaDecoder) readPrefix() {
	in := &d.in
	rest, valueLen, shared := in.varint(), in.varint(), in.varint()
	if in.require(shared <= int64(len(d.key))) {
		d.key = append(d.key[:shared], in.bytes(rest)...)
		d.value = in.bytes(valueLen)
	}
}

func (d *deltaDecoder) readDiff(fast bool) {
	in, first := &d.in, len(d.key) == 0
	flags := in.byte()
	same := flags
	if fast {
		same >>= fastSameShift
	}
	keyLen, valueLen := int64(len(d.key)), int64(len(d.value))
	if same&sameKeyLen == 0 {
		keyLen = in.varint()
	}
	if same&sameValueLen == 0 {
		valueLen = in.varint()
	}
	shared := in.varint()
	if first && fast {
		key := in.bytes(keyLen)
		if row, ok := keyRow(key); in.require(ok && shared == 0) {
			d.key, d.family, d.value = append(d.key, key...), d.readFamily(key[2+len(row):]), in.bytes(valueLen)
		}
		return
	}
	var timestamp uint64
	var kind byte
	if !first {
		timestamp, kind = be.Uint64(d.key[len(d.key)-keyTrailer:]), d.key[len(d.key)-1]
	}
	d.readColumn(shared, keyLen-keyTrailer)
	if fast {
		width := 8 - int64(flags&fastSharedTime)
		timestamp = timestamp>>(8*width)<<(8*width) | uint64(in.number(width))
	} else {
		timestamp = d.readTimestamp(flags, timestamp)
	}
	if same&sameType == 0 {
		kind = in.byte()
	}
	d.key = append(be.AppendUint64(d.key, timestamp), kind)
	if !fast || flags&fastSameValue == 0 {
		d.value = in.bytes(valueLen)
	}
}

// readColumn leaves in key its first size bytes, up to the timestamp. The stored
// bytes omit those that are shared, and the family.
func (d *deltaDecoder) readColumn(shared, size int64) {
	in := &d.in
	if !in.require(shared <= int64(len(d.key))) {
		return
	}
	key := d.key[:shared]
	if shared < 2 {
		if key = append(key, in.bytes(2-shared)...); in.short {
			return
		}
	}
	if rowEnd := 2 + int64(be.Uint16(key)); shared < rowEnd {
		key = append(append(key, in.bytes(rowEnd-int64(len(key)))...), d.family...)
	}
	d.key = append(key, in.bytes(size-int64(len(key)))...)
}

func (d *deltaDecoder) readTimestamp(flags byte, previous uint64) uint64 {
	var padded [8]byte
	copy(padded[:], d.in.bytes(1+int64(flags>>diffWidthShift&7)))
	timestamp := binary.LittleEndian.Uint64(padded[:])
	if flags&diffNegative != 0 {
		timestamp = -timestamp
	}
	if flags&diffRelative != 0 {
		return previous - timestamp
	}
	return timestamp
}

func (d *deltaDecoder) readTags(compressed bool) []byte {
	size := d.in.varint()
	if !d.in.require(size <= cell.MaxTagsLen) || !compressed {
		return d.in.bytes(size)
	}
	d.tags = slices.Grow(d.tags[:0], int(size))
	for int64(len(d.tags)) < size && !d.in.short {
		tag := d.dictionary.read(&d.in)
		d.tags = append(be.AppendUint16(d.tags, uint16(len(tag))), tag...)
	}
	d.in.require(int64(len(d.tags)) == size)
	return d.tags
}
