package hfile

import (
	"encoding/binary"

	"github.com/minkedb/minke/internal/cell"
)

const (
	bloomVersion = 3
	bloomMurmur  = 1

	// Together these let about one absent row in a hundred through.
	bloomHashes     = 7
	bloomBitsPerRow = 10

	// bloomChunkRows keeps a chunk near 30 KB, so that loading one is cheap.
	bloomChunkRows = 24_000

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

// A probe yields the bits that stand for a row.
type probe struct{ hash, step int32 }

func newProbe(row []byte) probe {
	first := murmur(row, 0)
	return probe{int32(first), int32(murmur(row, first))}
}

// next returns the place of the next bit in a chunk of size bytes.
func (p *probe) next(size int) (at uint32, mask byte) {
	sign := p.hash >> 31
	bit := uint32(p.hash^sign-sign) % uint32(8*size)
	p.hash += p.step
	return bit / 8, 1 << (bit % 8)
}

// A bloomWriter gathers rows into chunks. It keeps their hashes until a chunk
// ends, so that each chunk is just as large as its rows need.
type bloomWriter struct {
	pending    []probe
	firstRow   []byte // of those pending
	chunks     []indexEntry
	rows, size int64
}

func (b *bloomWriter) add(row []byte) {
	if len(b.pending) == 0 {
		b.firstRow = append([]byte(nil), row...)
	}
	b.pending = append(b.pending, newProbe(row))
}

// writeChunk writes the pending rows, if there are any.
func (b *bloomWriter) writeChunk(out *blockWriter) {
	if len(b.pending) == 0 {
		return
	}
	size := (len(b.pending)*bloomBitsPerRow + 63) / 64 * 8
	block := append(out.start(), make([]byte, size)...)
	chunk := block[headerSize:]
	for _, p := range b.pending {
		for range bloomHashes {
			at, mask := p.next(size)
			chunk[at] |= mask
		}
	}
	b.chunks = append(b.chunks, indexEntry{out.write(bloomChunk, block), b.firstRow})
	b.rows, b.size, b.pending = b.rows+int64(len(b.pending)), b.size+int64(size), b.pending[:0]
}

func (b *bloomWriter) writeMeta(out *blockWriter) {
	block := be.AppendUint32(out.start(), bloomVersion)
	block = be.AppendUint64(block, uint64(b.size))
	block = be.AppendUint32(block, bloomHashes)
	block = be.AppendUint32(block, bloomMurmur)
	block = be.AppendUint64(block, uint64(b.rows))
	block = be.AppendUint64(block, uint64(b.size*8/bloomBitsPerRow))
	block = be.AppendUint32(block, uint32(len(b.chunks)))
	block = append(block, 0) // no comparator: the keys are plain rows
	out.write(bloomMeta, appendRoot(block, b.chunks))
}

// A bloomFilter is the index of a file's row filter. Its zero value is no filter.
type bloomFilter struct {
	chunks *node
	hashes int
}

// parseBloomMeta returns no filter for one that hashes in another way, as a file
// reads rightly without it. Chunks end at or before limit.
func parseBloomMeta(body []byte, limit int64) (bloomFilter, error) {
	f := fieldReader{rest: body}
	version := f.number(4)
	f.bytes(8) // the size of all chunks
	hashes, hashType := f.number(4), f.number(4)
	f.bytes(16) // the number of keys, and the most that fit
	count, comparator := f.number(4), f.sized()
	entries := readRoot(&f, count)
	if f.short || hashes > maxBloomHashes {
		return bloomFilter{}, corrupt("malformed bloom filter index")
	}
	if version != bloomVersion || hashType != bloomMurmur || len(comparator) > 0 || count == 0 {
		return bloomFilter{}, nil
	}
	for i, e := range entries {
		entries[i].key = cell.FirstOnRow(nil, e.key).Key()
	}
	chunks, err := newNode(entries, limit)
	return bloomFilter{chunks, int(hashes)}, err
}

func bloomContains(chunk, row []byte, hashes int) bool {
	p := newProbe(row)
	for range hashes {
		if at, mask := p.next(len(chunk)); chunk[at]&mask == 0 {
			return false
		}
	}
	return true
}
