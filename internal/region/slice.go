package region

import (
	"bytes"
	"sort"

	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/schema"
)

// A file is an open slice. Its Rows are never empty.
type file struct {
	cluster.Slice
	*handle
	// clipped says that the file has rows outside the slice's, which liveSize leaves out.
	clipped  bool
	liveSize int64
}

// openFile returns a file with a reference for the caller.
func (r *Region) openFile(slice cluster.Slice) (*file, error) {
	h, err := r.host.open(slice)
	if err != nil {
		return nil, err
	}
	if len(slice.Rows) == 0 {
		slice.Rows = []cluster.RowRange{{}}
	}
	f, info, first := &file{Slice: slice, handle: h, liveSize: slice.Size}, h.reader.Info(), slice.Rows[0]
	if f.clipped = bytes.Compare(info.FirstRow, first.Start) < 0 || !before(info.LastRow, first.End); f.clipped {
		// A damaged index fails the reads that meet it, not the whole region.
		if size, err := f.sizeBetween(cluster.RowRange{}); err == nil {
			f.liveSize = size
		}
	}
	return f, nil
}

// before reports whether a row sorts before a range's end.
func before(row, end []byte) bool { return len(end) == 0 || bytes.Compare(row, end) < 0 }

// rangeFrom returns the index of the first of the slice's ranges that ends after row.
func (f *file) rangeFrom(row []byte) int {
	return sort.Search(len(f.Rows), func(i int) bool { return before(row, f.Rows[i].End) })
}

// holds reports whether a row of the file would count.
func (f *file) holds(row []byte) bool { return !f.clipped || f.spans(row) }

// spans reports whether a row is in one of the slice's ranges.
func (f *file) spans(row []byte) bool {
	i := f.rangeFrom(row)
	return i < len(f.Rows) && bytes.Compare(row, f.Rows[i].Start) >= 0
}

func (f *file) sizeBetween(rows cluster.RowRange) (total int64, err error) {
	for _, r := range cluster.Within(f.Rows, rows) {
		size, err := f.reader.SizeBetween(r.Start, r.End)
		if err != nil {
			return 0, err
		}
		total += size
	}
	return min(total, f.Size), nil
}

// A sliceSource is a cell.Source over the rows of a file that count.
type sliceSource struct {
	whole hfile.Iterator
	file  *file
	// part is what counts of a block that a range ends in.
	part cell.Run
	// skipFrom, unless nil, is where the run returned last was cut off.
	skipFrom []byte
	key      []byte
	loaded   loadedSource
}

// open returns the source to read f by, for a reader to whom the sequence numbers up
// to settled are all alike.
func (s *sliceSource) open(f *file, o hfile.ReadOptions, settled uint64) (source cell.Source) {
	s.file, s.skipFrom, source = f, nil, s
	// A get has asked holds already.
	if s.whole.Reset(f.reader, o); !f.clipped || o.Row != nil {
		source = &s.whole
	}
	if !f.Loaded {
		return source
	}
	if s.loaded.Source, s.loaded.seq = source, f.MaxSeq; f.MaxSeq <= settled {
		s.loaded.seq = 0
	}
	return &s.loaded
}

// close lets go of the file and its blocks.
func (s *sliceSource) close() {
	if s.file.Loaded {
		s.loaded.run = cell.Run{Seqs: s.loaded.run.Seqs}
	}
	s.file = nil
	s.whole.Reset(nil, hfile.ReadOptions{})
}

// settledAt returns the sequence number up to which a family's cells need none, at a read point.
func settledAt(readPoint uint64, family *schema.Family) uint64 {
	if family.NewVersionBehavior {
		return 0
	}
	return readPoint
}

func (s *sliceSource) Seek(key cell.Cell) (*cell.Run, int, error) {
	for row := key.Row(); ; {
		i := s.file.rangeFrom(row)
		if i == len(s.file.Rows) {
			return nil, 0, nil
		}
		rows := s.file.Rows[i]
		if bytes.Compare(key.Row(), rows.Start) < 0 {
			s.key = cell.FirstOnRow(s.key, rows.Start)
			key = s.key
		}
		run, at, err := s.whole.Seek(key)
		if run == nil {
			return nil, 0, err
		}
		if row = run.Cell(at).Row(); before(row, rows.End) {
			run, skipped := s.clip(run, rows)
			return run, at - skipped, nil
		}
	}
}

func (s *sliceSource) Next() (*cell.Run, error) {
	from := s.skipFrom
	if from == nil {
		run, err := s.whole.Next()
		if run == nil {
			return nil, err
		}
		if from = run.Row(0); s.file.holds(from) {
			run, _ = s.clip(run, s.file.Rows[s.file.rangeFrom(from)])
			return run, nil
		}
	}
	s.key = cell.FirstOnRow(s.key, from)
	run, _, err := s.Seek(s.key)
	return run, err
}

// clip returns the run's rows within a range, and how many cells come before them.
func (s *sliceSource) clip(run *cell.Run, rows cluster.RowRange) (*cell.Run, int) {
	from, _ := run.SearchRow(rows.Start)
	to := run.RowCount()
	if s.skipFrom = nil; !before(run.Row(to-1), rows.End) {
		to, _ = run.SearchRow(rows.End)
		s.skipFrom = rows.End
	} else if from == 0 {
		return run, 0
	}
	s.part.Reset()
	for i := int(run.Rows[from].Cell); i < int(run.Rows[to].Cell); i++ {
		s.part.Data = append(s.part.Data, run.Cell(i)...)
		s.part.Add(run.Seq(i))
	}
	s.part.EndsRow = run.EndsRow || s.skipFrom != nil
	s.part.Seal()
	return &s.part, int(run.Rows[from].Cell)
}

func (s *sliceSource) RowBefore(row []byte) (_ []byte, err error) {
	for {
		if row, err = s.whole.RowBefore(row); row == nil || s.file.holds(row) {
			return row, err
		}
		i := s.file.rangeFrom(row)
		if i == 0 {
			return nil, nil
		}
		row = s.file.Rows[i-1].End
	}
}
