package hbasedir

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/schema"
)

// openMOBFiles bounds the files that one mobReader keeps open.
const openMOBFiles = 32

// A mobReader fetches the values that one file's cells refer to.
type mobReader struct {
	ctx        context.Context
	file       *File
	open       map[place]*mobFile
	now        int64
	cell, tags []byte
}

type mobFile struct {
	*input
	it hfile.Iterator
	// run is the block that was read last, which the next cell is likely in.
	run *cell.Run
}

func newMOBReader(ctx context.Context, f *File) *mobReader {
	return &mobReader{ctx: ctx, file: f, open: map[place]*mobFile{}, now: time.Now().UnixMilli()}
}

func (m *mobReader) close() {
	for _, f := range m.open {
		f.close()
	}
}

// resolve returns the cell that a reference stands for, which lasts until the next call.
// It returns any other cell as it is.
func (m *mobReader) resolve(reference cell.Cell) (cell.Cell, error) {
	table, refers := m.file.owner, false
	m.tags = m.tags[:0]
	for tagType, value := range reference.EachTag {
		switch tagType {
		case tagMOB:
			refers = true
		case tagMOBTable:
			table = schema.ParseTableName(string(value))
		default:
			m.tags = cell.AppendTag(m.tags, tagType, value)
		}
	}
	if !refers || reference.Type() != cell.Put {
		return reference, nil
	}
	value, err := m.fetch(table, reference)
	// HBase removes a MOB file once all of it has expired, and leaves the references.
	// A marker keeps such a version gone even if the TTL is raised.
	if family := m.file.Family; errors.Is(err, fs.ErrNotExist) && family.MinVersions == 0 && reference.Timestamp() < m.now-family.TTL {
		m.cell = cell.Append(m.cell[:0], reference.Row(), reference.Family(), reference.Qualifier(), reference.Timestamp(), cell.Delete, nil)
		return m.cell, nil
	} else if err != nil {
		return nil, fmt.Errorf("the MOB value of %s: %w", columnOf(reference), err)
	}
	m.cell = cell.AppendParts(m.cell[:0], reference.Key(), value, m.tags)
	return m.cell, nil
}

// fetch reads a reference's value, which is the true value's length and a file's name.
func (m *mobReader) fetch(table schema.TableName, reference cell.Cell) ([]byte, error) {
	const lengthSize = 4
	text := reference.Value()
	if len(text) <= lengthSize {
		return nil, errors.New("the reference names no file")
	}
	f, err := m.openFile(place{table, mobRegion(table).Encoded(), m.file.family, string(text[lengthSize:])})
	if err != nil {
		return nil, err
	}
	found, err := f.find(reference)
	if err != nil {
		return nil, err
	}
	if found == nil || !bytes.Equal(found.Key(), reference.Key()) {
		return nil, fmt.Errorf("%s does not hold it", f.name)
	}
	if length := binary.BigEndian.Uint32(text); len(found.Value()) != int(length) {
		return nil, fmt.Errorf("it has %d bytes in %s, but the reference says %d", len(found.Value()), f.name, length)
	}
	return found.Value(), nil
}

func (m *mobReader) openFile(p place) (*mobFile, error) {
	if f := m.open[p]; f != nil {
		return f, nil
	}
	if err := p.check(); err != nil {
		return nil, err
	}
	// Any will do: references go round the files, which defeats least-recently-used.
	for other, f := range m.open {
		if len(m.open) < openMOBFiles {
			break
		}
		f.close()
		delete(m.open, other)
	}
	in, err := m.file.folder.openInput(m.ctx, p)
	if err != nil {
		return nil, err
	}
	f := &mobFile{input: in}
	f.it.Reset(in.Reader, hfile.ReadOptions{})
	m.open[p] = f
	return f, nil
}

// find returns the first cell at or after a key, or nil. Keys come in order.
func (f *mobFile) find(key cell.Cell) (_ cell.Cell, err error) {
	var i int
	if f.run != nil {
		i = f.run.Search(key)
	}
	if f.run == nil || i == f.run.Len() {
		if f.run, i, err = f.it.Seek(key); f.run == nil {
			return nil, err
		}
	}
	return f.run.Cell(i), nil
}
