package hfile

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/minkedb/minke/internal/cell"
)

// A layout says how a file's data blocks hold their cells.
type layout struct {
	encoding Encoding
	// tags and seqs say what follows the value of each cell.
	tags, seqs, compressedTags bool
}

// encodingIDs are what encoded blocks start with.
var encodingIDs = [...]uint16{Prefix: 2, Diff: 3, FastDiff: 4, RowIndex: 7}

// encodingFor takes the name that the file info gives, which may be empty.
func encodingFor(name []byte) (Encoding, error) {
	i := slices.Index(encodingNames, string(name))
	if i < 0 && len(name) > 0 {
		return 0, fmt.Errorf("data block encoding %s is %w", cell.Escape(name), ErrUnsupported)
	}
	return Encoding(max(i, 0)), nil
}

// isDelta reports whether each cell is stored as its difference from the one before.
func (e Encoding) isDelta() bool { return e != NoEncoding && e != RowIndex }

func (l layout) blockKind() kind {
	if l.encoding == NoEncoding {
		return dataBlock
	}
	return encodedBlock
}

// decode is decodePlain for any encoding. It keeps its buffers in *delta, which may be nil at first.
func (l layout) decode(run *cell.Run, body, only []byte, delta **deltaDecoder) error {
	if l.encoding == NoEncoding {
		return decodePlain(run, body, l, only)
	}
	if len(body) < 2 || be.Uint16(body) != encodingIDs[l.encoding] {
		return corrupt("it is not in the file's encoding, %s", l.encoding)
	}
	if l.encoding == RowIndex {
		return decodeRowIndex(run, body[2:], l, only)
	}
	if *delta == nil {
		*delta = new(deltaDecoder)
	}
	return (*delta).decode(run, body[2:], l, only)
}

const (
	sizePrefix  = 4 // what a cell.Cell has before the bytes that a file stores
	lengthsSize = 8 // a stored cell's key length and value length
	minKeySize  = 12
)

// keyRow returns the row in a key, and whether the key's lengths add up.
func keyRow(key []byte) ([]byte, bool) {
	if len(key) < minKeySize {
		return nil, false
	}
	rowLen := int(be.Uint16(key))
	if rowLen > cell.MaxRowLen || minKeySize+rowLen > len(key) {
		return nil, false
	}
	familyLen := int(key[2+rowLen])
	return key[2 : 2+rowLen], familyLen <= cell.MaxFamilyLen && minKeySize+rowLen+familyLen <= len(key)
}

// decodePlain checks the lengths of the cells in body and adds them to run. If only
// is not nil it adds just the cells of that row.
func decodePlain(run *cell.Run, body []byte, l layout, only []byte) error {
	for rest := body; len(rest) > 0; {
		if len(rest) < lengthsSize {
			return badCell(body, rest)
		}
		keyEnd := lengthsSize + int(be.Uint32(rest))
		size := keyEnd + int(be.Uint32(rest[4:]))
		if size > len(rest) {
			return badCell(body, rest)
		}
		row, ok := keyRow(rest[lengthsSize:keyEnd])
		if !ok {
			return badCell(body, rest)
		}
		next := size
		if l.tags {
			if next += 2; next > len(rest) {
				return badCell(body, rest)
			}
			if tagsLen := int(be.Uint16(rest[size:])); tagsLen > 0 {
				if next+tagsLen > len(rest) || !cell.ValidTags(rest[next:next+tagsLen]) {
					return badCell(body, rest)
				}
				next += tagsLen
				size = next
			}
		}
		var seq int64
		if l.seqs {
			width := 1
			if next >= len(rest) || rest[next] != 0 {
				if seq, width = readVLong(rest[next:]); width == 0 || seq < 0 {
					return badCell(body, rest)
				}
			}
			next += width
		}
		stored := rest[:size]
		rest = rest[next:]
		if only != nil {
			if d := bytes.Compare(row, only); d < 0 {
				continue
			} else if d > 0 {
				break
			}
		}
		run.Data = append(be.AppendUint32(run.Data, uint32(size)), stored...)
		run.Add(uint64(seq))
	}
	return nil
}

func badCell(body, rest []byte) error {
	return corrupt("the lengths in the cell at byte %d do not add up", len(body)-len(rest))
}
