package hfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/minkedb/minke/internal/cell"
)

// A File is what a Reader reads. ReadAt is called concurrently.
type File interface {
	io.ReaderAt
	io.Closer
}

// A Reader is an open file. It is safe for concurrent use; cells come from an Iterator.
type Reader struct {
	root   *node // nil for a file without cells
	levels int
	bloom  bloomFilter
	info   Info

	lastKey   cell.Cell
	codec     *codec
	encoding  encoding
	layout    layout
	blocksEnd int64 // where the root index starts, after every block that it leads to

	file   File
	path   string
	cache  *Cache
	closed atomic.Bool
}

// Open reads the trailer, root index and file info of a file of the given size.
// The path is only for errors. Close closes f; if Open fails, f is left open.
//
// With a nil cache, no data block is kept, and every index and bloom block that
// was needed once is.
func Open(f File, size int64, path string, cache *Cache) (*Reader, error) {
	r := &Reader{file: f, path: path, cache: cache}
	tail := make([]byte, max(0, min(size, trailerSize)))
	tailAt := size - int64(len(tail))
	var t trailer
	err := r.readAt(tail, tailAt)
	if err == nil {
		t, err = parseTrailer(tail, size)
	}
	if err == nil {
		r.codec, err = codecFor(t.codec)
	}
	if err != nil {
		return nil, fmt.Errorf("hfile %s: trailer at offset %d: %w", path, tailAt, err)
	}
	r.levels, r.blocksEnd = t.levels, t.root
	if offset, err := r.loadOnOpen(t); err != nil {
		return nil, r.blockError(offset, err)
	}
	return r, nil
}

// loadOnOpen reads the blocks from the root index to the trailer. With an error
// it returns the offset of the block at fault.
func (r *Reader) loadOnOpen(t trailer) (int64, error) {
	// The trailer has no checksum, so its word alone must not size a large read.
	magic := make([]byte, magicSize)
	if err := r.readAt(magic, t.root); err != nil {
		return t.root, err
	} else if string(magic) != magics[rootIndex] {
		return t.root, corrupt("the trailer places the root index here, but it is not")
	}
	rest := make([]byte, t.offset-t.root)
	if err := r.readAt(rest, t.root); err != nil {
		return t.root, err
	}
	// The second block is the index of meta blocks, which nothing here needs.
	required := [...]kind{rootIndex, rootIndex, fileInfo}
	rowBloom := false
	for i := 0; i < len(required) || len(rest) > 0; i++ {
		offset := t.offset - int64(len(rest))
		raw, after, err := cutBlock(rest)
		if err != nil {
			return offset, err
		}
		magic := string(raw[:magicSize])
		if i < len(required) {
			magic = magics[required[i]]
		}
		body, err := openBlock(raw, magic, r.codec, new([]byte))
		switch {
		case err != nil:
		case i == 0:
			err = r.parseRoot(body, t)
		case i == 2:
			rowBloom, err = r.parseFileInfo(body, t)
		case rowBloom && magic == magics[bloomMeta]:
			r.bloom, err = parseBloomMeta(body, r.blocksEnd)
		}
		if err != nil {
			return offset, err
		}
		rest = after
	}
	return 0, nil
}

func (r *Reader) parseRoot(body []byte, t trailer) (err error) {
	f := fieldReader{rest: body}
	entries := readRoot(&f, t.rootEntries)
	if t.levels > 1 {
		f.bytes(midKeySize)
	}
	if f.short || len(f.rest) > 0 || (t.cells == 0) != (len(entries) == 0) {
		return corrupt("it is not the root of %d entries and %d levels, over %d cells, that the trailer describes",
			t.rootEntries, t.levels, t.cells)
	}
	if len(entries) > 0 {
		r.root, err = newNode(entries, r.blocksEnd)
	}
	return err
}

// Info returns what the file says of itself. The caller must not change it.
func (r *Reader) Info() *Info { return &r.info }

// MayContainRow returns false only if the file has no cell of row, going by its
// range of keys and its bloom filter.
func (r *Reader) MayContainRow(row []byte) (bool, error) {
	if r.root == nil || bytes.Compare(row, r.info.FirstRow) < 0 || bytes.Compare(row, r.info.LastRow) > 0 {
		return false, nil
	}
	chunks := r.bloom.chunks
	if chunks == nil {
		return true, nil
	}
	i := chunks.find(row, nil)
	s := &chunks.slots[i]
	b := s.get()
	if b == nil {
		bits, err := r.readAlone(s.extent, bloomChunk)
		if err == nil && (len(bits) == 0 || len(bits) > maxBloomChunk) {
			err = corrupt("a bloom chunk of %d bytes", len(bits))
		}
		if err != nil {
			return false, r.blockError(s.offset, err)
		}
		b = r.keep(chunks, i, &block{bits: bits}, false)
	}
	return bloomContains(b.bits, row, r.bloom.hashes), nil
}

// Evict drops the file's blocks from the cache and returns their number.
func (r *Reader) Evict() (blocks int) {
	if r.cache == nil {
		return 0
	}
	return r.cache.drop(r.root, r.bloom.chunks)
}

// Close evicts the file's blocks and closes it. Shared runs stay valid.
func (r *Reader) Close() error {
	if r.closed.Swap(true) {
		return fmt.Errorf("hfile %s: %w", r.path, os.ErrClosed)
	}
	r.Evict()
	return r.file.Close()
}

// keep offers b to the cache for slot i of n, and returns the block to use.
func (r *Reader) keep(n *node, i int, b *block, inMemory bool) *block {
	if r.cache == nil {
		n.slots[i].block.Store(b)
		return b
	}
	return r.cache.add(r, n, i, b, inMemory)
}

// readAlone returns the body of an index or bloom block, in memory of its own.
func (r *Reader) readAlone(e extent, k kind) ([]byte, error) {
	raw := roomFor[byte](int(e.size))[:e.size]
	if err := r.readAt(raw, e.offset); err != nil {
		return nil, err
	}
	return openBlock(raw, magics[k], r.codec, new([]byte))
}

func (r *Reader) readAt(buf []byte, offset int64) error {
	if r.closed.Load() {
		return os.ErrClosed
	}
	n, err := r.file.ReadAt(buf, offset)
	switch {
	case n == len(buf):
		return nil
	case errors.Is(err, io.EOF):
		return corrupt("the file is cut short: it ends before offset %d", offset+int64(len(buf)))
	}
	return err
}

func (r *Reader) blockError(offset int64, err error) error {
	return fmt.Errorf("hfile %s: block at offset %d: %w", r.path, offset, err)
}
