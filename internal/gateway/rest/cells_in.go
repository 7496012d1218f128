package rest

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"net/http"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/wire"
)

// A cellSet is the rows of a request. Its memory is used again for the next.
type cellSet struct {
	rows  []sentRow
	cells []sentCell
	// arena holds what has been decoded from base64.
	arena []byte
}

// A sentRow's key is nil if the path is to give it.
type sentRow struct {
	key   []byte
	cells []sentCell
}

// A sentCell's column is nil if the path is to give it.
type sentCell struct {
	column, value []byte
	timestamp     int64
}

// untimed is a cell that asks for the server's time.
var untimed = sentCell{timestamp: cell.Latest}

func (c *sentCell) time() *int64 {
	if c.timestamp == cell.Latest {
		return nil
	}
	return &c.timestamp
}

func (s *cellSet) reset() { s.rows, s.cells, s.arena = s.rows[:0], s.cells[:0], s.arena[:0] }

// endRow makes a row of the cells from first on.
func (s *cellSet) endRow(key []byte, first int) {
	s.rows = append(s.rows, sentRow{key, s.cells[first:]})
}

// maxParts bounds the rows and cells of a request, since an empty one takes far more memory than text.
const maxParts = 1_000_000

var errTooManyParts = refusal(http.StatusRequestEntityTooLarge, "a request has at most %d rows and cells together", maxParts)

func (s *cellSet) checkSize() error {
	if len(s.rows)+len(s.cells) > maxParts {
		return errTooManyParts
	}
	return nil
}

// crowded reports whether text has more marks than maxParts rows and cells need. A decoder
// takes memory for each value and attribute, even for one that it then refuses.
func crowded(format media, body []byte) bool {
	count := func(mark byte) int { return bytes.Count(body, []byte{mark}) }
	switch format {
	case jsonText: // a cell has three members
		return count('{') > maxParts || count(',') > 3*maxParts
	case xmlText: // a cell has two tags and two attributes
		return count('<') > 2*maxParts || count('"')+count('\'') > 4*maxParts
	}
	return false
}

// read may leave the set pointing into body.
func (s *cellSet) read(format media, body []byte) error {
	if len(body) > maxParts && crowded(format, body) {
		return errTooManyParts
	}
	if s.reset(); s.readQuickly(format, body) {
		return nil
	}
	s.reset()
	return s.readInFull(format, body)
}

func (s *cellSet) readInFull(format media, body []byte) error {
	m := cellSetModel{set: s}
	if err := decode(format, body, &m); err != nil {
		return err
	}
	for _, row := range m.Rows {
		first := len(s.cells)
		for _, cell := range row.Cells {
			s.cells = append(s.cells, sentCell{cell.Column, cell.Value, cell.Timestamp.or(untimed.timestamp)})
		}
		s.endRow(row.Key, first)
	}
	return nil
}

type cellSetModel struct {
	strict
	XMLName xml.Name `xml:"CellSet" json:"-"`
	Rows    []struct {
		strict
		Key   blob `xml:"key,attr" json:"key"`
		Cells []struct {
			strict
			Column    blob    `xml:"column,attr" json:"column"`
			Timestamp *number `xml:"timestamp,attr" json:"timestamp"`
			Value     blob    `xml:",chardata" json:"$"`
		} `xml:"Cell" json:"Cell"`
	} `xml:"Row" json:"Row"`

	// set is where protobuf is read to, in place.
	set *cellSet
}

func (m *cellSetModel) readField(r *wire.Reader) {
	if r.Tag != 1<<3|wire.Bytes {
		return
	}
	var key []byte
	first := len(m.set.cells)
	row := wire.Read(r.Bytes)
	for row.Next() {
		switch row.Tag {
		case 1<<3 | wire.Bytes:
			key = row.Bytes
		case 2<<3 | wire.Bytes:
			cell, err := readProtoCell(row.Bytes)
			m.set.cells = append(m.set.cells, cell)
			row.Check(cmp.Or(err, m.set.checkSize()))
		}
	}
	m.set.endRow(key, first)
	r.Check(cmp.Or(row.Err, m.set.checkSize()))
}

func readProtoCell(message []byte) (sentCell, error) {
	cell := untimed
	r := wire.Read(message)
	for r.Next() {
		switch r.Tag {
		case 2<<3 | wire.Bytes:
			cell.column = r.Bytes
		case 3<<3 | wire.Varint:
			cell.timestamp = int64(r.Uint)
		case 4<<3 | wire.Bytes:
			cell.value = r.Bytes
		}
	}
	return cell, r.Err
}
