package hfile

import "bytes"

const (
	dictionarySize = 127
	// literalTag stands where the first byte of an entry's number would.
	literalTag = 0xFF
)

// A tagDictionary numbers the tags that a block has used most recently. Its writer
// and its reader build the same one as they go. Its entries point into the block.
type tagDictionary struct {
	tags   [dictionarySize][]byte
	hashes [dictionarySize]uint32 // only for writing
	used   [dictionarySize]uint32 // the clock at the last use
	count  int
	clock  uint32
}

func (d *tagDictionary) reset() { d.count, d.clock = 0, 0 }

func (d *tagDictionary) use(i int) {
	d.clock++
	d.used[i] = d.clock
}

// add returns the number of a new entry, which is the least recently used once all are taken.
func (d *tagDictionary) add(tag []byte) int {
	i := d.count
	if i < dictionarySize {
		d.count++
	} else {
		i = 0
		oldest := d.used[0]
		for j, used := range &d.used {
			if used < oldest {
				i, oldest = j, used
			}
		}
	}
	d.tags[i] = tag
	d.use(i)
	return i
}

func (d *tagDictionary) find(tag []byte, hash uint32) int {
	for i, h := range d.hashes[:d.count] {
		if h == hash && bytes.Equal(d.tags[i], tag) {
			return i
		}
	}
	return -1
}

// append adds to dst the compressed form of a cell's tags.
func (d *tagDictionary) append(dst, tags []byte) []byte {
	for len(tags) > 0 {
		tag := tags[2:][:be.Uint16(tags)]
		tags = tags[2+len(tag):]
		hash := murmur(tag, 0)
		if i := d.find(tag, hash); i >= 0 {
			d.use(i)
			dst = be.AppendUint16(dst, uint16(i))
		} else {
			d.hashes[d.add(tag)] = hash
			dst = append(appendVarint(append(dst, literalTag), len(tag)), tag...)
		}
	}
	return dst
}

// read takes one tag, which is its type and its bytes.
func (d *tagDictionary) read(in *fieldReader) []byte {
	first := in.byte()
	if first == literalTag {
		tag := in.bytes(in.varint())
		d.add(tag)
		return tag
	}
	i := int(first)<<8 | int(in.byte())
	if !in.require(i < d.count) {
		return nil
	}
	d.use(i)
	return d.tags[i]
}
