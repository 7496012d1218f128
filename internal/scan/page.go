package scan

import (
	"bytes"
	"time"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/filter"
)

const (
	// The Pacer is called, and the clock read, once in this many rows and cells.
	stepsPerCheck = 2048
	// The Pacer is called more often under a filter, which may take any time, and as the page grows.
	filteredStepsPerCheck, bytesPerCheck = 32, 64 << 10
	// A page that has not yet made stepsPerCheck goes on for this long past its deadline, to get somewhere.
	slowStepsGrace = 250 * time.Millisecond
)

// Next fills a page.
func (s *Scanner) Next(p *Page) error {
	s.page = p
	p.Results, p.Size, p.rows, p.Scanned, p.Filtered = p.Results[:0], 0, 0, 0, 0
	p.More, p.TimedOut, p.BlockBytes, p.Started, p.Tombstones = true, false, 0, 0, 0
	s.steps = p.Work
	if s.planCheck(); s.unconfirmed {
		p.rows++
	}
	for p.More && !p.full() && s.err == nil {
		switch {
		case s.inRow:
			s.readResult()
		case s.ended:
			p.More = false
		case s.takeRows():
			p.More = s.hasRow()
		default:
			s.startRow()
		}
	}
	// Nothing follows, and a client holds back a row that may go on.
	if last := len(p.Results) - 1; (p.full() && p.RowsReached || !p.More) && last >= 0 {
		p.Results[last].Partial = false
	}
	s.blockBytes()
	return s.failure()
}

// blockBytes returns the size of the runs met since its last call, and adds it to the page's.
func (s *Scanner) blockBytes() (size int64) {
	for i := range s.families {
		r := &s.families[i]
		size, r.touched = size+r.touched, 0
	}
	s.page.BlockBytes += size
	return size
}

// step counts work, and reports whether the page must end for its deadline or client.
func (s *Scanner) step(n int) bool {
	p := s.page
	if p.Work += n; p.Work >= p.paceAt || p.Size >= p.paceSize {
		s.checkIn()
	}
	return p.TimedOut
}

func (s *Scanner) planCheck() {
	p := s.page
	if p.paceAt, p.paceSize = p.Work+stepsPerCheck, p.Size+bytesPerCheck; s.filter != nil {
		p.stride = min(2*p.stride+1, filteredStepsPerCheck)
		p.paceAt = p.Work + p.stride
	}
}

func (s *Scanner) checkIn() {
	p := s.page
	var now time.Time
	if p.Pacer != nil && s.err == nil {
		now, s.err = p.Pacer.Pace(p)
	}
	// Time has passed, perhaps all in the last step.
	if !now.IsZero() {
		p.stride = 0
	}
	s.planCheck()
	switch s.err = s.failure(); {
	case s.err != nil:
		p.TimedOut = true
	case p.Deadline.IsZero() || p.TimedOut:
	case p.Work-s.steps >= stepsPerCheck:
		s.steps, p.TimedOut = p.Work, time.Now().After(p.Deadline)
	case !now.IsZero():
		p.TimedOut = now.Sub(p.Deadline) > slowStepsGrace
	}
}

// peek returns the next row within the bounds, or nil.
func (s *Scanner) peek() []byte {
	var next []byte
	for i := range s.families {
		if row := s.families[i].peek(); row != nil && (next == nil || s.compare(row, next) < 0) {
			next = row
		}
	}
	switch {
	case next == nil:
	case s.query.OneRow:
		if !bytes.Equal(next, s.query.Start) {
			return nil
		}
	case len(s.stop) > 0:
		if d := s.compare(next, s.stop); d > 0 || d == 0 && !s.includeStop {
			return nil
		}
	}
	return next
}

// hasRow reports, between rows, whether there is another to look at.
func (s *Scanner) hasRow() bool {
	s.ended = s.query.OneRow || s.FilterDone() || s.peek() == nil
	return !s.ended
}

func (s *Scanner) startRow() {
	p := s.page
	if s.gate != nil && s.skipGated() {
		return
	}
	row := s.peek()
	if s.ended = row == nil; s.ended {
		return
	}
	s.row = append(s.row[:0], row...)
	for i := range s.families {
		r := &s.families[i]
		r.enter(s.row)
		r.beginRow()
		r.taken = 0
	}
	s.inRow, s.current = true, 0
	if s.filter == nil || !s.filter.Done() && !s.filter.SkipRow(s.row) {
		// A list can be done with a key and yet not skip it. Then the next row must not count.
		if p.Counting && s.FilterDone() {
			s.endFamilies(nil)
		}
		return
	}
	p.Filtered++
	if s.ended = s.filter.Done(); s.ended {
		s.inRow = false
		return
	}
	p.Scanned++
	hint := s.filter.RowHint(s.row)
	for i := range s.families {
		r := &s.families[i]
		if r.leave(); len(hint) > 0 && s.compare(hint, s.row) > 0 {
			r.jump(hint, true)
		}
	}
	s.endRow()
	s.ended = s.query.OneRow
}

func (s *Scanner) endRow() {
	s.inRow = false
	if s.filter != nil {
		s.filter.Reset()
	}
	s.step(1)
}

// readResult reads the rest of the row, or as much as one result takes.
func (s *Scanner) readResult() {
	p := s.page
	s.mark, s.cells = len(p.Cells.Data), 0
	sizeBefore, limited := p.Size, false
	for ; s.current < len(s.families) && !limited; s.current++ {
		limited = s.readFamily(&s.families[s.current])
	}
	for s.current--; s.current < len(s.families) && len(s.families[s.current].active) == 0; {
		s.current++
	}
	if s.current < len(s.families) {
		if s.cells > 0 {
			s.addResult(s.cells, true)
		}
		return
	}

	p.Scanned++
	if s.traits.JudgesRows {
		kept := s.filter.FinishRow(p.Cells.Data[s.mark:])
		p.Cells.Data, s.cells = p.Cells.Data[:s.mark+len(kept)], 0
		for range kept.All {
			s.cells++
		}
		p.Size = sizeBefore + int64(len(kept)+s.cells*cellOverhead)
	}
	s.endRow()
	if s.cells == 0 {
		if p.Filtered++; s.cut {
			s.cut, s.unconfirmed = false, true
			p.rows++
		}
		s.ended = s.query.OneRow
		return
	}
	s.addResult(s.cells, false)
	// A result that met a limit does not tell the client that the region has ended.
	p.More = limited && !s.FilterDone() && !s.query.OneRow || s.hasRow()
}

func (s *Scanner) addResult(cells int, partial bool) {
	p := s.page
	p.Results = append(p.Results, Result{cells, partial, s.blockBytes()})
	if !s.cut {
		p.Started++
	}
	if s.cut, s.unconfirmed = partial, false; !partial {
		p.rows++
	}
}

// readFamily goes through the family's cells in the current row, and adds those
// that pass to the result. It reports that a limit ended the result.
func (s *Scanner) readFamily(r *reader) (limited bool) {
	p, q := s.page, s.query
	cuttable := p.Partials && !s.traits.JudgesRows
	if s.filter == nil && s.takeFamily(r) {
		return false
	}
	sizeBefore := p.Size
	for len(r.active) > 0 && !limited {
		c, _, verdict := r.judgeTop()
		if verdict == filter.Skip && c.Type() != cell.Put {
			if p.Tombstones++; p.Tombstones == 1 {
				s.firstTombstone = append(s.firstTombstone[:0], s.row...)
			}
		}
		filtered := s.filter != nil && verdict.Includes()
		if filtered {
			verdict = r.combine(verdict, s.filter.Cell(c))
		}
		if verdict.Includes() {
			if r.taken++; r.taken > q.StoreOffset {
				s.add(c)
				limited = s.cells == q.Batch || cuttable && p.sizeReached()
				if r.taken-q.StoreOffset == q.StoreLimit {
					verdict = filter.NextRow
				}
			}
			if p.MaxRowSize > 0 && p.Size-sizeBefore > p.MaxRowSize {
				s.err = exception.RowTooBig.New("row %s is larger than hbase.table.max.rowsize, %d bytes; scan it in parts",
					cell.Escape(s.row), p.MaxRowSize)
			}
		}
		switch {
		case verdict == filter.Seek:
			r.followHint(c, s.filter.Hint(c))
		// At a limit the old versions stay, since HBase calls a result partial while its row has any cell left.
		case verdict == filter.Include && r.beforeOlderRun() && r.hasAllVersions() && !limited:
			r.nextColumn()
		default:
			r.follow(verdict)
		}
		if filtered && s.filter.Done() {
			s.endFamilies(r)
		}
		if s.step(1) && cuttable || s.err != nil {
			return true
		}
	}
	return limited
}

// endFamilies is for a filter that is done in the middle of a row. As in HBase,
// that ends every family with cells left in it, whatever Reset does to the filter.
func (s *Scanner) endFamilies(current *reader) {
	for i := range s.families {
		if r := &s.families[i]; r == current || len(r.active) > 0 {
			r.exhaust()
		}
	}
}

// combine joins the rules' verdict, which includes the cell, with the filter's.
func (r *reader) combine(ours, theirs filter.Verdict) filter.Verdict {
	lastVersion := ours == filter.IncludeAndNextColumn
	if !theirs.Includes() {
		if theirs == filter.Skip && lastVersion {
			return filter.NextColumn
		}
		return theirs
	}
	r.passed++
	switch {
	case r.passed <= r.maxPassed:
		return max(ours, theirs)
	case theirs == filter.IncludeAndNextRow:
		return filter.NextRow
	}
	return filter.NextColumn
}

func (s *Scanner) add(c cell.Cell) {
	if s.traits.Transforms {
		c = s.filter.Transform(c)
	}
	out := s.page.Cells
	before := len(out.Data)
	if c.HasTags() && !s.query.KeepTags {
		out.Data = cell.AppendParts(out.Data, c.Key(), c.Value(), nil)
	} else {
		out.Data = append(out.Data, c...)
	}
	s.page.Size += int64(len(out.Data) - before + cellOverhead)
	s.cells++
}
