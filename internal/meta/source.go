package meta

import (
	"bytes"
	"iter"

	"github.com/minkedb/minke/internal/cell"
)

// A row is made from a record of the catalog when it is read.
type row struct {
	key       []byte
	timestamp int64
	// columns returns at least one, in order.
	columns func() []column
}

type column struct {
	qualifier string
	value     []byte
}

// A walk yields rows in order from near a key, upward or downward. It may begin
// with a few on the wrong side of the key, but leaves out none on the right side.
type walk func(from []byte) iter.Seq[row]

// A source is the cell.Source of one family, whose rows are those of its walks together.
type source struct {
	family   []byte
	compare  func(a, b []byte) int
	up, down []walk
	run      cell.Run
}

// afterAll sorts after every table and namespace, whose names are UTF-8.
var afterAll = []byte{0xFF}

// nearest returns the first row beyond a key, or at it if inclusive. The direction is 1 or -1.
func (s *source) nearest(walks []walk, direction int, from []byte, inclusive bool) (best row) {
	for _, walk := range walks {
		for r := range walk(from) {
			if d := direction * s.compare(r.key, from); d < 0 || d == 0 && !inclusive {
				continue
			}
			if best.key == nil || direction*s.compare(r.key, best.key) < 0 {
				best = r
			}
			break
		}
	}
	return best
}

func (s *source) load(r row) *cell.Run {
	if r.key == nil {
		return nil
	}
	s.run.Reset()
	for _, c := range r.columns() {
		s.run.Data = cell.Append(s.run.Data, r.key, s.family, []byte(c.qualifier), r.timestamp, cell.Put, c.value)
		s.run.Add(0)
	}
	s.run.Seal()
	s.run.EndsRow = true
	return &s.run
}

func (s *source) Seek(key cell.Cell) (*cell.Run, int, error) {
	key = bytes.Clone(key) // it may lie in the run that is about to be overwritten
	run := s.load(s.nearest(s.up, 1, key.Row(), true))
	if run == nil || !bytes.Equal(run.Row(0), key.Row()) {
		return run, 0, nil
	}
	if i := run.Search(key); i < run.Len() {
		return run, i, nil
	}
	run, err := s.Next()
	return run, 0, err
}

func (s *source) Next() (*cell.Run, error) {
	return s.load(s.nearest(s.up, 1, s.run.Row(0), false)), nil
}

func (s *source) RowBefore(row []byte) ([]byte, error) {
	if row == nil {
		row = afterAll
	}
	return s.nearest(s.down, -1, row, false).key, nil
}

// rowsOf turns a sequence of records into one of rows.
func rowsOf[T any](records iter.Seq[T], convert func(T) row) iter.Seq[row] {
	return func(yield func(row) bool) {
		records(func(record T) bool { return yield(convert(record)) })
	}
}

// only is a walk, in either direction, over a single row.
func only(r row) walk {
	return func([]byte) iter.Seq[row] { return func(yield func(row) bool) { yield(r) } }
}
