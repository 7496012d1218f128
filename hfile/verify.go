package hfile

import (
	"bytes"
	"fmt"
	"os"
	"slices"

	"github.com/minkedb/minke/internal/cell"
)

// verifyCache bounds the index and bloom blocks that Verify holds.
const verifyCache = 8 << 20

// Verify reads every block from the file, whatever is cached, and returns the
// first fault: a checksum, cells out of order, or an index, bloom filter or file
// info that disagrees with the cells. Other reads may go on meanwhile.
func (r *Reader) Verify() error { return r.VerifyEach(func(*cell.Run) error { return nil }) }

// VerifyEach is Verify that also shows each sound block to visit, whose error ends it.
func (r *Reader) VerifyEach(visit func(*cell.Run) error) error {
	if r.closed.Load() {
		return fmt.Errorf("hfile %s: %w", r.path, os.ErrClosed)
	}
	fresh, err := Open(r.file, r.size, r.path, NewCache(verifyCache))
	if err != nil {
		return err
	}
	v := verifier{Reader: fresh, it: Iterator{reader: fresh}, previous: -1, others: map[extent]string{}}
	run, _, err := v.it.Seek(cell.FirstOnRow(nil, nil))
	for ; run != nil; run, err = v.it.Next() {
		if err := v.checkBlock(run); err != nil {
			return err
		}
		if err := visit(run); err != nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	if err := v.checkUpTo(v.blocksEnd); err != nil {
		return err
	}
	if err := v.checkTotals(); err != nil {
		return v.blockError(v.blocksEnd, err)
	}
	return nil
}

// A verifier follows the index through the data blocks, and reads what lies between them too.
type verifier struct {
	*Reader
	it       Iterator
	end      int64             // of the blocks that are checked
	previous int64             // the offset of the last data block
	others   map[extent]string // the magic of every other block
	last     cell.Cell         // the last key of that data block
	key      cell.Cell
	seen     stats
}

func (v *verifier) checkBlock(run *cell.Run) error {
	at := v.it.at()
	e := at.node.slots[at.i].extent
	header, err := v.it.window.read(v.Reader, e)
	if err != nil {
		return v.blockError(e.offset, err)
	}
	// HBase's reverse scans follow these.
	if previous := int64(be.Uint64(header[atPrevious:])); previous != v.previous {
		return v.blockError(e.offset, corrupt("it follows the data block at offset %d, but names %d", v.previous, previous))
	}
	if err := v.checkUpTo(e.offset); err != nil {
		return err
	}
	separator := at.node.key(at.i)
	if v.last == nil && !bytes.Equal(separator.Row(), run.Row(0)) || v.last != nil && cell.Compare(v.last, separator) >= 0 {
		return v.blockError(e.offset, corrupt("its key in the index, %s, does not part it from what is before", keyText(separator)))
	}
	var last cell.Cell
	for i := range run.Len() {
		c := run.Cell(i)
		if !v.withinInfo(c, run.Seq(i)) {
			return v.blockError(e.offset, corrupt("the file info rules out the timestamp, sequence number or tags of %s", keyText(c)))
		}
		if ok, err := v.inFilters(c, last); err != nil {
			return err
		} else if !ok {
			return v.blockError(e.offset, corrupt("a bloom filter lacks %s", keyText(c)))
		}
		if v.seen.cells++; c.Type() != cell.Put {
			v.seen.noteMarker(c.Type())
		}
		last = c
	}
	v.last, v.previous, v.end = cell.AppendParts(v.last[:0], last.Key(), nil, nil), e.offset, e.offset+int64(e.size)
	return nil
}

func (v *verifier) withinInfo(c cell.Cell, seq uint64) bool {
	info, timestamp := &v.info, c.Timestamp()
	return info.MinTime <= timestamp && timestamp <= info.MaxTime && seq <= info.MaxSeq &&
		(info.HasTags || !c.HasTags()) && (c.Type() != cell.Put || info.EarliestPut <= timestamp)
}

// inFilters reports whether each bloom filter has c. Last, if not nil, is the cell before.
func (v *verifier) inFilters(c, last cell.Cell) (ok bool, err error) {
	ok = true
	if last == nil || !bytes.Equal(last.Row(), c.Row()) {
		ok, err = v.MayContainRow(c.Row())
	}
	if ok && v.markerBloom.chunks != nil && c.Type().MasksFamily() {
		ok, err = v.mayContain(&v.markerBloom, c.Row(), nil)
	}
	if ok && v.columnBloom.chunks != nil {
		v.key = cell.FirstOnColumn(v.key, c.Row(), nil, c.Qualifier())
		ok, err = v.mayContain(&v.columnBloom, c.Row(), v.key)
	}
	return ok, err
}

// checkUpTo checks the blocks before an offset, none of which may hold cells.
func (v *verifier) checkUpTo(offset int64) error {
	if offset < v.end {
		return v.blockError(offset, corrupt("it overlaps the block before"))
	}
	for v.end < offset {
		e, magic, err := v.readOther(offset - v.end)
		if err != nil {
			return v.blockError(v.end, err)
		}
		v.others[e], v.end = magic, v.end+int64(e.size)
	}
	return nil
}

// readOther checks the next block, which takes at most room bytes.
func (v *verifier) readOther(room int64) (e extent, magic string, err error) {
	header := make([]byte, headerSize)
	if err := v.readAt(header, v.end); err != nil {
		return e, "", err
	}
	size, k := headerSize+int64(be.Uint32(header[atDiskSize:])), kind(slices.Index(magics[:], string(header[:magicSize])))
	if k != leafIndex && k != intermediateIndex && k != bloomChunk && k != metaBlock {
		return e, "", corrupt("its type is %q, but the index has no data block here", header[:magicSize])
	}
	if size > min(room, maxBlockSize) {
		return e, "", corrupt("its %d bytes overlap the block after", size)
	}
	e = extent{v.end, int32(size)}
	_, err = v.readAlone(e, k)
	return e, magics[k], err
}

func (v *verifier) checkTotals() error {
	switch seen := v.seen; {
	case seen.cells != v.info.Cells:
		return corrupt("the file has %d cells, but its trailer says %d", seen.cells, v.info.Cells)
	case v.countsMarkers && seen.markers != v.info.Markers:
		return corrupt("the file has %d markers, but its file info says %d", seen.markers, v.info.Markers)
	// Releases of HBase differ in which of these they count, and only ask whether there are any.
	case seen.familyDeletes > 0 && !v.info.FamilyMarkers:
		return corrupt("the file has %d family markers, but its file info says that it has none", seen.familyDeletes)
	case !bytes.Equal(v.last, v.lastKey):
		return corrupt("the file ends with %s, but its file info says %s", keyText(v.last), keyText(v.lastKey))
	}
	for _, e := range v.metaBlocks {
		if v.others[e.extent] != magics[metaBlock] {
			return corrupt("the meta block %s is not at offset %d", cell.Escape(e.key), e.offset)
		}
	}
	return nil
}
