package filter

import (
	"bytes"

	"github.com/minkedb/minke/internal/cell"
)

// list has what the two kinds of FilterList share.
type list struct {
	directed
	members []member
	is      nature
}

type member struct {
	Node
	is nature
}

func (m *member) finished() bool { return m.is.has(finishes) && m.done() }

func newList(nodes []Node) list {
	l := list{members: make([]member, len(nodes))}
	for i, n := range nodes {
		l.members[i] = member{n, n.nature()}
		l.is |= n.nature() &^ hinting
	}
	return l
}

// having returns the members to which a step matters.
func (l *list) having(step nature) []Node {
	var nodes []Node
	for _, m := range l.members {
		if m.is.has(step) {
			nodes = append(nodes, m.Node)
		}
	}
	return nodes
}

func (l *list) nature() nature { return l.is }

func (l *list) reverse() {
	l.reversed = true
	for _, m := range l.members {
		m.reverse()
	}
}

func (l *list) essential(family []byte) bool {
	for _, m := range l.members {
		if m.essential(family) {
			return true
		}
	}
	return false
}

func (l *list) trim(row cell.List) cell.List {
	for _, m := range l.members {
		row = m.trim(row)
	}
	return row
}

func (l *list) reset() {
	for _, m := range l.members {
		if m.is.has(resets) {
			m.reset()
		}
	}
}

func (l *list) err() error {
	for _, m := range l.members {
		if !m.is.has(canFail) {
			continue
		}
		if err := m.err(); err != nil {
			return err
		}
	}
	return nil
}

// AllOf is a FilterList with MUST_PASS_ALL. With no members it keeps everything.
func AllOf(members ...Node) Node {
	if len(members) == 0 {
		return pass{}
	}
	return &allOf{list: newList(members)}
}

type allOf struct {
	list
	seekers []Node // the members that said Seek for the last cell
}

func (l *allOf) done() bool {
	for _, m := range l.members {
		if m.finished() {
			return true
		}
	}
	return false
}

// skipRow holds its answer back if a member may have a hint to give for a cell.
func (l *allOf) skipRow(row []byte) bool {
	var skip, mayHint bool
	for _, m := range l.members {
		switch {
		case m.finished():
			return true
		case m.is.has(testsKeys) && m.skipRow(row):
			skip = true
		case m.is.has(hinting):
			mayHint = true
		}
	}
	return skip && !mayHint
}

func (l *allOf) rowHint(row []byte) []byte {
	var farthest []byte
	for _, m := range l.members {
		if to := m.rowHint(row); to != nil && (farthest == nil || l.along(bytes.Compare(to, farthest)) > 0) {
			farthest = to
		}
	}
	return farthest
}

// judge keeps a dropped cell from the later members, so that they do not count it.
func (l *allOf) judge(c cell.Cell) Verdict {
	l.seekers = l.seekers[:0]
	reach := Include
	for i := range l.members {
		m, verdict := &l.members[i], NextRow
		if !m.finished() {
			verdict = m.judge(c)
		}
		if reach = max(reach, verdict.reach()); verdict.Includes() {
			continue
		}
		if verdict == Seek {
			l.seekers = append(l.seekers, m.Node)
		}
		for _, later := range l.members[i+1:] {
			if later.is.has(hinting) && later.judge(c) == Seek {
				l.seekers = append(l.seekers, later.Node)
			}
		}
		if len(l.seekers) > 0 {
			return Seek
		}
		return reach.dropping()
	}
	return reach
}

func (l *allOf) hint(c cell.Cell) cell.Cell {
	var farthest cell.Cell
	for _, n := range l.seekers {
		if n.done() {
			continue
		}
		if key := n.hint(c); key != nil && (farthest == nil || l.compare(key, farthest) > 0) {
			farthest = key
		}
	}
	return farthest
}

func (l *allOf) transform(c cell.Cell) cell.Cell {
	for _, m := range l.members {
		if m.is.has(transforms) {
			c = m.transform(c)
		}
	}
	return c
}

func (l *allOf) veto() bool {
	for _, m := range l.members {
		if m.veto() {
			return true
		}
	}
	return false
}

// OneOf is a FilterList with MUST_PASS_ONE. With no members it keeps everything.
func OneOf(members ...Node) Node {
	if len(members) == 0 {
		return pass{}
	}
	l := &oneOf{list: newList(members), last: make([]answer, len(members))}
	l.is |= judgesCells | resets | picksCells | watchesCells
	if len(l.having(leaps)) < len(members) {
		l.is &^= leaps
	}
	return l
}

type oneOf struct {
	list
	last []answer // by member
}

// An answer is what a member last said in this row. The list may go on to cells that
// the member asked to pass over, and must then answer for it.
type answer struct {
	verdict Verdict
	key     cell.Cell // of the cell, if the verdict reaches beyond it
}

func (l *oneOf) done() bool {
	for _, m := range l.members {
		if !m.finished() {
			return false
		}
	}
	return true
}

func (l *oneOf) skipRow(row []byte) bool {
	skip := true
	for _, m := range l.members {
		if !m.finished() && !m.skipRow(row) {
			skip = false
		}
	}
	return skip
}

func (l *oneOf) rowHint(row []byte) []byte {
	var nearest []byte
	for _, m := range l.members {
		if m.finished() {
			continue
		}
		to := m.rowHint(row)
		if to == nil {
			return nil
		}
		if nearest == nil || l.along(bytes.Compare(to, nearest)) < 0 {
			nearest = to
		}
	}
	return nearest
}

func (l *oneOf) judge(c cell.Cell) Verdict {
	reach := IncludeAndNextRow
	var asked, seeking int
	var kept bool
	for i := range l.members {
		m, last := &l.members[i], &l.last[i]
		if m.finished() {
			last.verdict = Skip
			continue
		}
		l.ask(m, last, c)
		reach, kept = min(reach, last.verdict.reach()), kept || last.verdict.Includes()
		if asked++; last.verdict == Seek {
			seeking++
		}
	}
	switch {
	case kept:
		return reach
	case asked == 0:
		return Skip
	case seeking == asked:
		return Seek
	}
	return reach.dropping()
}

// ask brings a member's last answer up to the cell c.
func (l *oneOf) ask(m *member, last *answer, c cell.Cell) {
	var covered bool
	switch last.verdict {
	case IncludeAndNextColumn, NextColumn:
		covered = bytes.Equal(last.key.Column(), c.Column())
	case IncludeAndNextRow, NextRow:
		covered = bytes.Equal(last.key.Family(), c.Family())
	case Seek:
		key := m.hint(last.key)
		covered = key != nil && l.compare(c, key) < 0
	}
	if covered {
		last.verdict = last.verdict.dropping()
	} else {
		last.verdict = m.judge(c)
	}
	if last.verdict == Seek || !covered && last.verdict.reach() != Include {
		last.key = cell.AppendParts(last.key[:0], c.Key(), nil, nil)
	}
}

func (l *oneOf) hint(c cell.Cell) cell.Cell {
	var nearest cell.Cell
	for _, m := range l.members {
		if m.finished() {
			continue
		}
		key := m.hint(c)
		if key == nil {
			return nil
		}
		if nearest == nil || l.compare(key, nearest) < 0 {
			nearest = key
		}
	}
	return nearest
}

func (l *oneOf) transform(c cell.Cell) cell.Cell {
	for i, m := range l.members {
		if m.is.has(transforms) && l.last[i].verdict.Includes() {
			c = m.transform(c)
		}
	}
	return c
}

func (l *oneOf) veto() bool {
	for _, m := range l.members {
		if !m.veto() {
			return false
		}
	}
	return true
}

func (l *oneOf) reset() {
	l.list.reset()
	for i := range l.last {
		l.last[i].verdict = Skip
	}
}
