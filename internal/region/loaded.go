package region

import "github.com/minkedb/minke/internal/cell"

// A loadedSource gives all cells of a bulk-loaded file one sequence number. Those that
// the file stores come from another log, and mean nothing here.
type loadedSource struct {
	cell.Source
	seq uint64
	run cell.Run
}

func (s *loadedSource) Seek(key cell.Cell) (*cell.Run, int, error) {
	run, at, err := s.Source.Seek(key)
	return s.stamp(run), at, err
}

func (s *loadedSource) Next() (*cell.Run, error) {
	run, err := s.Source.Next()
	return s.stamp(run), err
}

func (s *loadedSource) stamp(run *cell.Run) *cell.Run {
	if run == nil || s.seq == 0 && len(run.Seqs) == 0 {
		return run
	}
	seqs := s.run.Seqs[:0]
	for s.seq != 0 && len(seqs) < run.Len() {
		seqs = append(seqs, s.seq)
	}
	s.run = *run
	s.run.Seqs, s.run.Shared = seqs, false
	return &s.run
}
