package filter

import (
	"bytes"
	"math/rand/v2"

	"github.com/minkedb/minke/internal/cell"
)

// keyVerdict is for nodes that decide in skipRow. A list may show them the row anyway.
type keyVerdict struct {
	pass
	ruledOut bool
}

func (f *keyVerdict) judge(cell.Cell) Verdict { return includeIf(!f.ruledOut, NextRow) }
func (f *keyVerdict) veto() bool              { return f.ruledOut }
func (f *keyVerdict) reset()                  { f.ruledOut = false }

// Row is RowFilter: it keeps rows whose key passes the test.
func Row(test Test) Node { return &rowTest{test: test} }

type rowTest struct {
	keyVerdict
	test Test
}

func (f *rowTest) nature() nature { return testsKeys | judgesCells | resets | f.test.nature() }
func (f *rowTest) err() error     { return f.test.err() }

func (f *rowTest) skipRow(row []byte) bool {
	f.ruledOut = !f.test.passes(row)
	return f.ruledOut
}

// RandomRow is RandomRowFilter: it keeps each row with the given chance.
func RandomRow(chance float32) Node { return &randomRow{chance: chance} }

type randomRow struct {
	keyVerdict
	chance float32
}

func (f *randomRow) nature() nature { return testsKeys | judgesCells | judgesRows | resets }

func (f *randomRow) skipRow([]byte) bool {
	kept := rand.Float32() < f.chance
	f.ruledOut = !kept
	return f.ruledOut
}

// Nothing keeps nothing. It is FilterAllFilter, which gohbase can send.
func Nothing() Node { return nothing{} }

type nothing struct{ pass }

func (nothing) nature() nature          { return judgesCells | judgesRows }
func (nothing) judge(cell.Cell) Verdict { return Skip }
func (nothing) veto() bool              { return true }

// Page is PageFilter: it is done after size rows.
func Page(size int64) (Node, error) {
	if size < 0 {
		return nil, invalid("the page size %d is negative", size)
	}
	return &page{left: size}, nil
}

type page struct {
	pass
	left int64
}

func (f *page) nature() nature { return finishes | judgesRows | countsRows }
func (f *page) done() bool     { return f.left <= 0 }

func (f *page) veto() bool {
	f.left--
	return f.left < 0
}

// InclusiveStop is InclusiveStopFilter: it is done once the scan is past stop.
func InclusiveStop(stop []byte) Node { return &inclusiveStop{stop: stop} }

type inclusiveStop struct {
	directed
	stop []byte
	past bool
}

func (f *inclusiveStop) nature() nature          { return finishes | testsKeys | judgesCells | positional }
func (f *inclusiveStop) done() bool              { return f.past }
func (f *inclusiveStop) judge(cell.Cell) Verdict { return includeIf(!f.past, NextRow) }

func (f *inclusiveStop) skipRow(row []byte) bool {
	f.past = f.along(bytes.Compare(row, f.stop)) > 0
	return f.past
}

// rowSeeker is the nature of nodes that keep stretches of rows and seek between them.
const rowSeeker = finishes | judgesCells | resets | hinting | positional

// Prefix is PrefixFilter: it keeps rows that start with prefix. An empty prefix keeps
// every row, and a nil one none.
func Prefix(prefix []byte) Node { return &rowPrefix{prefix: prefix, target: prefix} }

type rowPrefix struct {
	directed
	prefix          []byte
	target          []byte // where the scan meets the prefix
	before, matches bool
	past            bool
	key             cell.Cell
}

func (f *rowPrefix) nature() nature { return rowSeeker | testsKeys | leaps }
func (f *rowPrefix) done() bool     { return f.past }
func (f *rowPrefix) veto() bool     { return !f.matches }
func (f *rowPrefix) reset()         { f.matches = false }

func (f *rowPrefix) reverse() {
	f.reversed, f.target = true, pastPrefix(bytes.Clone(f.prefix))
}

func (f *rowPrefix) skipRow(row []byte) bool {
	if f.prefix == nil {
		return true
	}
	d := f.along(comparePrefix(row, f.prefix))
	f.before, f.matches, f.past = d < 0, d == 0, d > 0
	return f.past
}

func (f *rowPrefix) rowHint([]byte) []byte {
	if !f.before {
		return nil
	}
	return clipRow(f.target)
}

func (f *rowPrefix) judge(cell.Cell) Verdict {
	if f.before {
		return Seek
	}
	return includeIf(f.matches, NextRow)
}

func (f *rowPrefix) hint(cell.Cell) cell.Cell {
	f.key = cell.FirstOnRow(f.key, clipRow(f.target))
	return f.key
}

// comparePrefix places key before, among or after the keys that start with prefix.
func comparePrefix(key, prefix []byte) int {
	return bytes.Compare(key[:min(len(key), len(prefix))], prefix)
}

// pastPrefix changes prefix into the first key after all that start with it. That is
// empty if there is none.
func pastPrefix(prefix []byte) []byte {
	for len(prefix) > 0 && prefix[len(prefix)-1] == 0xFF {
		prefix = prefix[:len(prefix)-1]
	}
	if len(prefix) > 0 {
		prefix[len(prefix)-1]++
	}
	return prefix
}

// clipRow makes a bound short enough for a search key. No stored row lies between the two.
func clipRow(row []byte) []byte { return row[:min(len(row), cell.MaxRowLen)] }
