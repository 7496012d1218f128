package hfile

import (
	"bytes"
	"encoding/binary"

	"github.com/minkedb/minke/internal/cell"
)

const (
	bloomVersion = 3
	bloomMurmur  = 1

	// Together these let about one absent key in a hundred through.
	bloomHashes     = 7
	bloomBitsPerKey = 10

	// bloomChunkKeys keeps a chunk near 30 KB, so that loading one is cheap.
	bloomChunkKeys = 24_000

	maxBloomHashes = 1 << 10
	maxBloomChunk  = 1<<28 - 1 // bytes whose bits an int32 can number
)

// murmur is the 32-bit MurmurHash2 as HBase has it: the bytes after the last
// whole word are sign-extended.
func murmur(data []byte, seed uint32) uint32 {
	const m = 0x5bd1e995
	h := seed ^ uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		k := binary.LittleEndian.Uint32(data) * m
		h = h*m ^ (k^k>>24)*m
	}
	if len(data) > 0 {
		for i, b := range data {
			h ^= uint32(int8(b)) << (8 * i)
		}
		h *= m
	}
	h = (h ^ h>>13) * m
	return h ^ h>>15
}

// A probe yields the bits that stand for a key.
type probe struct{ hash, step int32 }

func newProbe(key []byte) probe {
	first := murmur(key, 0)
	return probe{int32(first), int32(murmur(key, first))}
}

// next returns the place of the next bit in a chunk of size bytes.
func (p *probe) next(size int) (at uint32, mask byte) {
	sign := p.hash >> 31
	bit := uint32(p.hash^sign-sign) % uint32(8*size)
	p.hash += p.step
	return bit / 8, 1 << (bit % 8)
}

// A bloomWriter gathers keys into chunks. It keeps their hashes until a chunk
// ends, so that each chunk is just as large as its keys need.
type bloomWriter struct {
	pending    []probe
	first      []byte // of those pending
	last       []byte // only addOnce keeps it
	chunks     []indexEntry
	keys, size int64
}

func (b *bloomWriter) add(key []byte) {
	if len(b.pending) == 0 {
		b.first = bytes.Clone(key)
	}
	b.pending = append(b.pending, newProbe(key))
}

// addOnce is add for a key that may be the same as the last.
func (b *bloomWriter) addOnce(key []byte) {
	if b.keys == 0 && len(b.pending) == 0 || !bytes.Equal(key, b.last) {
		b.last = append(b.last[:0], key...)
		b.add(key)
	}
}

// writeChunk writes the pending keys, if there are at least so many.
func (b *bloomWriter) writeChunk(out *blockWriter, least int) {
	if len(b.pending) < least {
		return
	}
	size := (len(b.pending)*bloomBitsPerKey + 63) / 64 * 8
	block := append(out.start(), make([]byte, size)...)
	chunk := block[headerSize:]
	for _, p := range b.pending {
		for range bloomHashes {
			at, mask := p.next(size)
			chunk[at] |= mask
		}
	}
	b.chunks = append(b.chunks, indexEntry{out.write(bloomChunk, block), b.first})
	b.keys, b.size, b.pending = b.keys+int64(len(b.pending)), b.size+int64(size), b.pending[:0]
}

// appendIndex takes no comparator for keys that sort as plain bytes.
func (b *bloomWriter) appendIndex(dst []byte, comparator string) []byte {
	dst = be.AppendUint32(dst, bloomVersion)
	dst = be.AppendUint64(dst, uint64(b.size))
	dst = be.AppendUint32(dst, bloomHashes)
	dst = be.AppendUint32(dst, bloomMurmur)
	dst = be.AppendUint64(dst, uint64(b.keys))
	dst = be.AppendUint64(dst, uint64(b.size*8/bloomBitsPerKey))
	dst = be.AppendUint32(dst, uint32(len(b.chunks)))
	dst = append(appendVLong(dst, uint64(len(comparator))), comparator...)
	return appendRoot(dst, b.chunks)
}

// A bloomFilter is the index of a filter's chunks. Its zero value is no filter.
type bloomFilter struct {
	chunks *node
	hashes int
	size   int64
}

// parseBloomIndex returns no filter for one that hashes in another way, as a file
// reads rightly without it. Chunks end at or before limit. Keys are rows, or parts
// of rows, unless ofColumns.
func parseBloomIndex(body []byte, limit int64, ofColumns bool) (bloomFilter, error) {
	f := fieldReader{rest: body}
	version := f.number(4)
	size := f.number(8)
	hashes, hashType := f.number(4), f.number(4)
	f.bytes(16) // the number of keys, and the most that fit
	count := f.number(4)
	f.sized() // the comparator, which follows from the type of the keys
	entries := readRoot(&f, count)
	if f.short || hashes > maxBloomHashes {
		return bloomFilter{}, corrupt("malformed bloom filter index")
	}
	if version != bloomVersion || hashType != bloomMurmur || count == 0 {
		return bloomFilter{}, nil
	}
	if !ofColumns {
		for i, e := range entries {
			entries[i].key = cell.FirstOnRow(nil, e.key).Key()
		}
	}
	chunks, err := newNode(entries, limit)
	return bloomFilter{chunks, int(hashes), size}, err
}

// mayContain asks a filter of rows for row, or one of columns for column, which
// is a search key in that row with no family.
func (r *Reader) mayContain(f *bloomFilter, row []byte, column cell.Cell) (bool, error) {
	i := f.chunks.find(row, column)
	s := &f.chunks.slots[i]
	b := s.get()
	if b == nil {
		bits, err := r.readAlone(s.extent, bloomChunk)
		if err == nil && (len(bits) == 0 || len(bits) > maxBloomChunk) {
			err = corrupt("a bloom chunk of %d bytes", len(bits))
		}
		if err != nil {
			return false, r.blockError(s.offset, err)
		}
		b = r.keep(f.chunks, i, &block{bits: bits}, false)
	}
	key := row
	if column != nil {
		key = column.Key()
	}
	p := newProbe(key)
	for range f.hashes {
		if at, mask := p.next(len(b.bits)); b.bits[at]&mask == 0 {
			return false, nil
		}
	}
	return true, nil
}

// bloomRow returns as much of row as a filter of rows takes.
func (f *Format) bloomRow(row []byte) []byte {
	if f.Bloom == BloomRowPrefix {
		return row[:min(len(row), f.BloomPrefix)]
	}
	return row
}
