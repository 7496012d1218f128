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
	bloom  bloomFilter // of rows, or of their prefixes
	info   Info

	lastKey   cell.Cell
	format    Format
	layout    layout
	blocksEnd int64 // where the root index starts, after every block that it leads to

	// Only Verify and Describe need these.
	trailer                  trailer
	columnBloom, markerBloom bloomFilter
	metaBlocks               []indexEntry
	countsMarkers            bool

	file   File
	size   int64
	path   string
	cache  *Cache
	closed atomic.Bool
	// cachedCells counts the cells of its blocks in the cache.
	cachedCells atomic.Int64
}

// Open reads the trailer, root index and file info of a file of the given size.
// The path is only for errors. Close closes f; if Open fails, f is left open.
//
// With a nil cache, no data block is kept, and every index and bloom block that
// was needed once is.
func Open(f File, size int64, path string, cache *Cache) (*Reader, error) {
	r := &Reader{file: f, size: size, path: path, cache: cache}
	tail := make([]byte, max(0, min(size, trailerSize)))
	tailAt := size - int64(len(tail))
	var t trailer
	err := r.readAt(tail, tailAt)
	if err == nil {
		t, err = parseTrailer(tail, size)
	}
	if err != nil {
		return nil, fmt.Errorf("hfile %s: trailer at offset %d: %w", path, tailAt, err)
	}
	r.trailer, r.levels, r.blocksEnd, r.format.Compression = t, t.levels, t.root, t.compression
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
	required := [...]kind{rootIndex, rootIndex, fileInfo}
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
		body, err := openBlock(raw, magic, r.format.Compression, new([]byte))
		switch {
		case err != nil:
		case i == 0:
			r.format.Checksum, r.format.BytesPerChecksum = checksumOf(raw), int(be.Uint32(raw[atChecksumSpan:]))
			err = r.parseRoot(body, t)
		case i == 1:
			err = r.parseMetaIndex(body, t)
		case i == 2:
			err = r.parseFileInfo(body, t)
		case magic == magics[markerBloomMeta]:
			r.markerBloom, err = parseBloomIndex(body, r.blocksEnd, false)
		case magic != magics[bloomMeta]:
		case r.format.Bloom == BloomRowCol:
			r.columnBloom, err = parseBloomIndex(body, r.blocksEnd, true)
		case r.format.Bloom != NoBloom:
			r.bloom, err = parseBloomIndex(body, r.blocksEnd, false)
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

// parseMetaIndex reads the names of the blocks that an application may add to a file.
func (r *Reader) parseMetaIndex(body []byte, t trailer) error {
	f := fieldReader{rest: bytes.Clone(body)}
	if r.metaBlocks = readRoot(&f, t.metaEntries); f.short || len(f.rest) > 0 {
		return corrupt("it is not the index of %d meta blocks that the trailer describes", t.metaEntries)
	}
	return nil
}

// A Description is how a file is built.
type Description struct {
	// Format has NoBloom for a file without a filter, and PlainTags for one without compressed tags.
	Format
	// MajorVersion is 2 or 3.
	MajorVersion, MinorVersion int
	IndexLevels                int
	// Size is the length of the file.
	Size int64
}

// Describe returns how the file is built.
func (r *Reader) Describe() Description {
	return Description{r.format, int(r.trailer.major), int(r.trailer.minor), r.levels, r.size}
}

// Info returns what the file says of itself. The caller must not change it.
func (r *Reader) Info() *Info { return &r.info }

// MayContainRow returns false only if the file has no cell of row, going by its
// range of keys and its bloom filter.
func (r *Reader) MayContainRow(row []byte) (bool, error) {
	if r.root == nil || bytes.Compare(row, r.info.FirstRow) < 0 || bytes.Compare(row, r.info.LastRow) > 0 {
		return false, nil
	}
	if r.bloom.chunks == nil {
		return true, nil
	}
	return r.mayContain(&r.bloom, r.format.bloomRow(row), nil)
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
	return openBlock(raw, magics[k], r.format.Compression, new([]byte))
}

func (r *Reader) readAt(buf []byte, offset int64) error { return r.readFrom(r.file, buf, offset) }

func (r *Reader) readFrom(file io.ReaderAt, buf []byte, offset int64) error {
	if r.closed.Load() {
		return os.ErrClosed
	}
	n, err := file.ReadAt(buf, offset)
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
