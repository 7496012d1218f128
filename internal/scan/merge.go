package scan

import (
	"bytes"
	"slices"

	"github.com/minkedb/minke/internal/cell"
)

// A cursor is a place in one source.
type cursor struct {
	source cell.Source
	// age decides between equal keys: the younger source has the later write.
	age int
	// run is nil past the source's end. The cursor is on its cell i, in its row row,
	// which ends before cell rowEnd.
	run            *cell.Run
	i, row, rowEnd int
	cell           cell.Cell
	// overshot says that a move within a row found no more of it and went on to a later one.
	overshot bool
}

func (c *cursor) toRow(row int) {
	c.row, c.i, c.rowEnd = row, int(c.run.Rows[row].Cell), int(c.run.Rows[row+1].Cell)
	c.cell = c.run.Cell(c.i)
}

// endsRow reports whether the run holds all that is left of the cursor's row.
func (c *cursor) endsRow() bool { return c.run.EndsRow || c.rowEnd < c.run.Len() }

// A merge yields one family's cells from all its sources, a row at a time:
//
//	peek, enter; then top, with next and seek, until it is nil or leave is called
//
// Every cursor that has cells left is in one of three queues. A store has few
// sources, so each queue is a sorted slice, which also has its runner-up at hand.
type merge struct {
	order
	cursors []cursor
	// waiting are at the start of a row that has not been entered, nearest first.
	waiting []*cursor
	// active are in the current row, least cell first.
	active []*cursor
	// behind are done with the current row. They move on only when another is wanted,
	// so that a get reads no block beyond its own.
	behind []*cursor
	row    []byte
	key    []byte
	// touched adds up the sizes of the runs that the sources have given.
	touched int64
	// err ends every cursor that meets it. The caller checks it before it trusts a row.
	err error
}

// An order is the sequence in which a scan visits rows.
type order struct {
	reversed bool
	// custom is nil for byte order.
	custom func(a, b []byte) int
}

// compare is negative if the scan meets row a before row b.
func (o order) compare(a, b []byte) int {
	if o.reversed {
		a, b = b, a
	}
	if o.custom != nil {
		return o.custom(a, b)
	}
	return bytes.Compare(a, b)
}

// attach takes sources, youngest first, and leaves them all behind.
func (m *merge) attach(sources []cell.Source) {
	m.detach()
	m.cursors = slices.Grow(m.cursors, len(sources))[:len(sources)]
	for age, source := range sources {
		m.cursors[age].source, m.cursors[age].age = source, age
		m.behind = append(m.behind, &m.cursors[age])
	}
}

func (m *merge) detach() {
	clear(m.cursors)
	m.cursors, m.err = m.cursors[:0], nil
	m.exhaust()
}

// exhaust gives up all rows that are left.
func (m *merge) exhaust() { m.waiting, m.active, m.behind = m.waiting[:0], m.active[:0], m.behind[:0] }

func (m *merge) place(c *cursor, run *cell.Run, i int, err error) bool {
	if c.run = run; err != nil {
		m.err, c.run = err, nil
	}
	if c.run == nil {
		return false
	}
	c.i, c.row, c.cell = i, 0, run.Cell(i)
	m.touched += int64(len(run.Data))
	if i > 0 {
		c.row = run.RowOf(i)
	}
	c.rowEnd = int(run.Rows[c.row+1].Cell)
	return true
}

func (m *merge) seekSource(c *cursor, key cell.Cell) bool {
	run, i, err := c.source.Seek(key)
	return m.place(c, run, i, err)
}

func (m *merge) nextRun(c *cursor) bool {
	run, err := c.source.Next()
	return m.place(c, run, 0, err)
}

// moveTo puts a cursor on the first row that the scan meets at or after row, or
// strictly after it. An empty row is the very start.
func (m *merge) moveTo(c *cursor, row []byte, inclusive bool) bool {
	if m.reversed {
		if len(row) == 0 {
			row = nil
		} else if inclusive {
			if m.key = cell.FirstOnRow(m.key, row); m.seekSource(c, m.key) && bytes.Equal(c.cell.Row(), row) {
				return true
			}
		}
		if m.err == nil {
			row, m.err = c.source.RowBefore(row)
		}
		if m.err != nil || row == nil {
			return false
		}
	} else if !inclusive && len(row) > 0 {
		m.key = cell.LastOnRow(m.key, row)
		return m.seekSource(c, m.key)
	}
	m.key = cell.FirstOnRow(m.key, row)
	return m.seekSource(c, m.key)
}

// pass moves a cursor that is behind on to its next row.
func (m *merge) pass(c *cursor) bool {
	overshot := c.overshot
	c.overshot = false
	switch {
	case m.reversed:
		// Row 0 may have started in the run before.
		if !overshot && c.row > 1 {
			c.toRow(c.row - 1)
			return true
		}
	case overshot:
		return c.run != nil
	case c.rowEnd < c.run.Len():
		c.toRow(c.row + 1)
		return true
	case c.run.EndsRow:
		return m.nextRun(c)
	}
	return m.moveTo(c, m.row, false)
}

func (m *merge) wait(c *cursor) {
	i := len(m.waiting)
	for m.waiting = append(m.waiting, c); i > 0 && m.compare(c.cell.Row(), m.waiting[i-1].cell.Row()) < 0; i-- {
		m.waiting[i], m.waiting[i-1] = m.waiting[i-1], c
	}
}

// peek returns the next row, or nil. The bytes last until the merge moves.
func (m *merge) peek() []byte {
	for _, c := range m.behind {
		if m.pass(c) {
			m.wait(c)
		}
	}
	if m.behind = m.behind[:0]; len(m.waiting) == 0 {
		return nil
	}
	return m.waiting[0].cell.Row()
}

// jump passes over all rows before row, and over row itself unless inclusive.
func (m *merge) jump(row []byte, inclusive bool) {
	m.leave()
	n := 0
	for ; n < len(m.waiting); n++ {
		if d := m.compare(m.waiting[n].cell.Row(), row); d > 0 || d == 0 && inclusive {
			break
		}
	}
	m.behind, m.waiting = append(m.behind, m.waiting[:n]...), drop(m.waiting, n)
	for _, c := range m.behind {
		if c.overshot = false; m.moveTo(c, row, inclusive) {
			m.wait(c)
		}
	}
	m.behind = m.behind[:0]
}

// drop removes a queue's first n and keeps its memory.
func drop(queue []*cursor, n int) []*cursor {
	for i, c := range queue[n:] { //nolint:staticcheck // A queue is too short to repay the call that copy makes.
		queue[i] = c
	}
	return queue[:len(queue)-n]
}

// enter starts a row that is not beyond the one that peek returned. The caller
// keeps the row's bytes unchanged until its next peek or jump.
func (m *merge) enter(row []byte) {
	m.row = row
	n := 0
	for ; n < len(m.waiting) && bytes.Equal(m.waiting[n].cell.Row(), row); n++ {
		m.activate(m.waiting[n])
	}
	m.waiting = drop(m.waiting, n)
}

// enterAt starts in the middle of a row, or at its start, right after attach.
func (m *merge) enterAt(row []byte, key cell.Cell) {
	m.row = row
	cursors := m.behind
	m.behind = m.behind[:0]
	for _, c := range cursors {
		if m.stillInRow(c, m.seekSource(c, key)) {
			m.activate(c)
		} else {
			m.behind = append(m.behind, c)
		}
	}
}

func (c *cursor) before(other *cursor) bool {
	d := cell.CompareInFamily(c.cell, other.cell)
	return d < 0 || d == 0 && c.age < other.age
}

func (m *merge) activate(c *cursor) {
	i := len(m.active)
	for m.active = append(m.active, c); i > 0 && c.before(m.active[i-1]); i-- {
		m.active[i], m.active[i-1] = m.active[i-1], c
	}
}

// leave is done with the current row.
func (m *merge) leave() {
	for _, c := range m.active { //nolint:staticcheck // As in drop.
		m.behind = append(m.behind, c)
	}
	m.active = m.active[:0]
}

func (m *merge) stillInRow(c *cursor, found bool) bool {
	c.overshot = !found || !bytes.Equal(c.cell.Row(), m.row)
	return !c.overshot
}

// requeue sorts the first active cursor back in after a move.
func (m *merge) requeue(inRow bool) {
	c := m.active[0]
	if !inRow {
		m.active, m.behind = drop(m.active, 1), append(m.behind, c)
		return
	}
	for i := 1; i < len(m.active) && m.active[i].before(c); i++ {
		m.active[i-1], m.active[i] = m.active[i], c
	}
}

// beforeOlderRun reports that next would fetch a run which starts with older versions of the top cell.
func (m *merge) beforeOlderRun() bool {
	c := m.active[0]
	return c.run.MidColumn && c.i == c.run.Len()-1
}

// next moves past the top cell.
func (m *merge) next() {
	c := m.active[0]
	if c.i+1 < c.rowEnd {
		c.i++
		if c.cell = c.run.Cell(c.i); len(m.active) > 1 {
			m.requeue(true)
		}
		return
	}
	m.requeue(!c.endsRow() && m.stillInRow(c, m.nextRun(c)))
}

// seek moves to the first cell at or after a key of this row and family.
func (m *merge) seek(key cell.Cell) {
	for len(m.active) > 0 && cell.CompareInFamily(m.active[0].cell, key) < 0 {
		c := m.active[0]
		low, high := c.i+1, c.rowEnd
		// The very next cell is the likeliest.
		for middle := low; low < high; middle = (low + high) / 2 {
			if cell.CompareInFamily(c.run.Cell(middle), key) < 0 {
				low = middle + 1
			} else {
				high = middle
			}
		}
		if low < c.rowEnd {
			c.i, c.cell = low, c.run.Cell(low)
			m.requeue(true)
		} else {
			m.requeue(!c.endsRow() && m.stillInRow(c, m.seekSource(c, key)))
		}
	}
}

// alone returns the cursor that peek found, and the index in its run up to which
// its rows are whole and in no other source. It is for forward scans in byte order.
func (m *merge) alone() (c *cursor, end int) {
	c = m.waiting[0]
	if end = c.run.RowCount(); !c.run.EndsRow {
		end--
	}
	if len(m.waiting) > 1 {
		end = rowsBefore(c, end, m.waiting[1].cell.Row(), false)
	}
	return c, end
}

// rowsBefore lowers end to where the cursor's run reaches row, or passes it if inclusive.
func rowsBefore(c *cursor, end int, row []byte, inclusive bool) int {
	if end <= c.row || bytes.Compare(c.run.Row(end-1), row) < 0 {
		return end
	}
	at, found := c.run.SearchRow(row)
	if found && inclusive {
		at++
	}
	return min(end, at)
}

// skipTo moves the cursor that alone returned past its rows before end.
func (m *merge) skipTo(c *cursor, end int) {
	m.waiting = drop(m.waiting, 1)
	if end < c.run.RowCount() {
		c.toRow(end)
	} else if !m.nextRun(c) {
		return
	}
	m.wait(c)
}
