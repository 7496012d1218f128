package filter

import (
	"bytes"
	"slices"

	"github.com/minkedb/minke/internal/cell"
)

// A FuzzyKey matches the rows that have its bytes wherever Fixed is true.
type FuzzyKey struct {
	Bytes []byte
	Fixed []bool
}

// mismatch returns the first fixed place at which row differs, or -1. As in HBase, a
// short row need only match as far as it goes.
func (k *FuzzyKey) mismatch(row []byte) int {
	for i, b := range row[:min(len(row), len(k.Bytes))] {
		if k.Fixed[i] && b != k.Bytes[i] {
			return i
		}
	}
	return -1
}

// next builds, in buf, the bound at which a scan that stands at row meets the next
// full-length match. It reports false if there is none.
func (k *FuzzyKey) next(buf, row []byte, reversed bool) ([]byte, bool) {
	at := k.mismatch(row)
	if at < 0 {
		return append(buf[:0], row...), true
	}
	first, last, step := byte(0), byte(0xFF), byte(1)
	if reversed {
		first, last, step = last, first, 0xFF
	}
	changed := k.Bytes[at]
	if (row[at] > changed) != reversed {
		// The fixed byte is behind us, so a free place before it must move on.
		for at >= 0 && (k.Fixed[at] || row[at] == last) {
			at--
		}
		if at < 0 {
			return buf, false
		}
		changed = row[at] + step
	}
	buf = append(append(buf[:0], row[:at]...), changed)
	end := len(buf)
	for i := at + 1; i < len(k.Bytes); i++ {
		if k.Fixed[i] {
			buf, end = append(buf, k.Bytes[i]), i+1
		} else {
			buf = append(buf, first)
		}
	}
	if reversed {
		return pastPrefix(buf[:end]), true
	}
	return buf[:end], true
}

// FuzzyRow is FuzzyRowFilter: it keeps rows that match any of the keys.
func FuzzyRow(keys []FuzzyKey) (Node, error) {
	if len(keys) == 0 {
		return nil, invalid("there are no fuzzy keys")
	}
	f := &fuzzyRow{keys: keys, ahead: make([]fuzzyBound, len(keys))}
	for i, k := range keys {
		if len(k.Bytes) != len(k.Fixed) {
			return nil, invalid("the key %s has %d bytes but its mask has %d", cell.Escape(k.Bytes), len(k.Bytes), len(k.Fixed))
		}
		f.ahead[i].key = &keys[i]
	}
	return f, nil
}

type fuzzyRow struct {
	directed
	keys            []FuzzyKey
	ahead           []fuzzyBound // for each key that can still match
	tested, matches bool
	key             cell.Cell
}

type fuzzyBound struct {
	key *FuzzyKey
	row []byte // nil until it is first needed
}

// The filter remembers in that its seeks pass over short rows that it would keep.
func (f *fuzzyRow) nature() nature { return rowSeeker | remembers }
func (f *fuzzyRow) done() bool     { return len(f.ahead) == 0 }
func (f *fuzzyRow) veto() bool     { return f.tested && !f.matches }
func (f *fuzzyRow) reset()         { f.tested = false }

func (f *fuzzyRow) judge(c cell.Cell) Verdict {
	if !f.tested {
		row := c.Row()
		f.tested, f.matches = true, slices.ContainsFunc(f.keys, func(k FuzzyKey) bool { return k.mismatch(row) < 0 })
	}
	return includeIf(f.matches, Seek)
}

func (f *fuzzyRow) hint(c cell.Cell) cell.Cell {
	var nearest []byte
	row, live := c.Row(), f.ahead[:0]
	for _, bound := range f.ahead {
		if bound.row == nil || f.along(bytes.Compare(row, bound.row)) >= 0 {
			var found bool
			if bound.row, found = bound.key.next(bound.row, row, f.reversed); !found {
				continue
			}
		}
		if live = append(live, bound); nearest == nil || f.along(bytes.Compare(bound.row, nearest)) < 0 {
			nearest = bound.row
		}
	}
	if f.ahead = live; f.done() {
		return nil
	}
	f.key = cell.FirstOnRow(f.key, clipRow(nearest))
	return f.key
}
