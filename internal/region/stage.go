package region

import (
	"encoding/binary"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/filter"
	"github.com/minkedb/minke/internal/scan"
)

// staging is the part of a Session that turns mutations into the cells to store,
// while their rows are locked.
type staging struct {
	region *Region
	write  *Write
	// parts has room for the record's header, then a list of cells for each mutation.
	parts [][]byte
	// built holds cells that are not the request's own. Growing it leaves those
	// that were handed out where they are.
	built []byte
	// nonce is the write's key, and what a repeat needs to give the same result.
	header, nonce, tags, value []byte
	deltas                     []cell.Cell

	lookup    scan.Query
	selection [1]scan.Selection
	column    [1][]byte
	found     cell.Rope
	page      scan.Page
}

// A session keeps no buffer that has grown beyond this.
const keepSize = 1 << 20

func (s *Session) begin(r *Region, w *Write) {
	if cap(s.built)+cap(s.value)+cap(s.found.Data) > keepSize {
		s.built, s.value, s.found = nil, nil, cell.Rope{}
	}
	s.region, s.write, s.parts, s.built = r, w, append(s.parts[:0], nil), s.built[:0]
	s.nonce = binary.BigEndian.AppendUint64(s.nonce[:0], nonceKey(w.NonceGroup, w.Nonce))
}

func (s *Session) end() {
	clear(s.parts)
	s.region, s.write = nil, nil
}

// look reads from a locked row, with the writes up to seq, durable or not.
func (s *Session) look(seq uint64) (cell.List, error) {
	s.write.Seq = max(s.write.Seq, seq)
	s.found.Reset()
	s.page = scan.Page{Cells: &s.found, Results: s.page.Results}
	s.lookup.CacheBlocks, s.lookup.KeepTags = true, true
	err := s.get(s.region, &s.lookup, &s.page, func() uint64 { return seq })
	return s.found.Flatten(), err
}

// lookAt returns a column's newest versions. They last until the next look.
func (s *Session) lookAt(row, family, qualifier []byte, times scan.TimeRange, versions int, seq uint64) (cell.List, error) {
	s.column[0] = qualifier
	s.selection[0] = scan.Selection{Family: family, Columns: s.column[:]}
	s.lookup = scan.Query{Start: row, Families: s.selection[:], Times: times, MaxVersions: versions}
	return s.look(seq)
}

// testConditions sets Passed, and returns the latest timestamp that they looked at.
func (s *Session) testConditions() (checkedAt int64, err error) {
	for i := range s.write.Conditions {
		c, seq := &s.write.Conditions[i], s.region.applied.Load()
		var found cell.List
		if c.Filter != nil {
			s.lookup = scan.Query{Start: c.Row, Times: c.Times, MaxVersions: 1, Filter: c.Filter}
			found, err = s.look(seq)
		} else {
			found, err = s.lookAt(c.Row, c.Family, c.Qualifier, c.Times, 1, seq)
		}
		if err != nil {
			return 0, err
		}
		c.BlockBytes = s.page.BlockBytes
		if holds, err := c.holds(found); !holds || err != nil {
			return 0, err
		}
		if len(found) > 0 {
			checkedAt = max(checkedAt, cell.At(found).Timestamp())
		}
	}
	s.write.Passed = true
	return checkedAt, nil
}

func (c *Condition) holds(found cell.List) (bool, error) {
	switch {
	case c.Filter != nil:
		return len(found) > 0, nil
	case len(c.Given.Value()) == 0:
		empty := len(found) == 0 || len(cell.At(found).Value()) == 0
		return empty != (c.Op == filter.NotEqual), nil
	case len(found) == 0:
		return false, nil
	case c.Op == filter.NoOp:
		return false, exception.DoNotRetry.New("a condition cannot compare with NO_OP")
	}
	return c.Op.Holds(c.Given.Compare(cell.At(found).Value())), c.Given.Err()
}

// stage adds a mutation's cells to parts.
func (s *Session) stage(m *Mutation, now, checkedAt int64) (err error) {
	cells := m.Cells
	switch m.Kind {
	case Put:
		// A put stamped before the cell that its condition saw would hide behind it.
		stamp(cells, max(now, checkedAt))
	case Delete:
		cells, err = s.stageDelete(m, now)
	default:
		cells, err = s.stageDeltas(m, now)
	}
	if err == nil && m.TTL != NoTTL && !m.Kind.IsDelta() {
		cells, err = s.withTTL(cells, m.TTL)
	}
	if err == nil && len(cells) > 0 {
		s.parts = append(s.parts, cells)
	}
	return err
}

func stamp(cells cell.List, now int64) {
	for c := range cells.All {
		if c.Timestamp() == cell.Latest {
			c.SetTimestamp(now)
		}
	}
}

func (s *Session) withTTL(cells cell.List, ttl int64) (_ cell.List, err error) {
	start := len(s.built)
	for c := range cells.All {
		if s.tags, err = appendTags(s.tags[:0], ttl, c); err != nil {
			return nil, err
		}
		s.built = cell.AppendParts(s.built, c.Key(), c.Value(), s.tags)
	}
	return s.built[start:], nil
}

func (s *Session) stageDelete(m *Mutation, now int64) (cell.List, error) {
	cells := m.Cells
	if len(cells) == 0 {
		start := len(s.built)
		for _, family := range s.region.table.Families {
			s.built = cell.Append(s.built, m.Row, family.Name, nil, m.Timestamp, cell.DeleteFamily, nil)
		}
		cells = s.built[start:]
	}
	// The nth version delete of a column without a time is of its nth newest version.
	var nth map[string]int
	for c := range cells.All {
		if c.Type() != cell.Delete || c.Timestamp() != cell.Latest {
			continue
		}
		n := 1
		if len(c) < len(cells) {
			if nth == nil {
				nth = map[string]int{}
			}
			nth[string(c.Column())]++
			n = nth[string(c.Column())]
		}
		versions, err := s.lookAt(m.Row, c.Family(), c.Qualifier(), scan.AllTime, n, s.region.applied.Load())
		if err != nil {
			return nil, err
		}
		for version := range versions.All {
			if n--; n == 0 {
				c.SetTimestamp(version.Timestamp())
			}
		}
	}
	stamp(cells, now)
	return cells, nil
}
