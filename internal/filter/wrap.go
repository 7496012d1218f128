package filter

import "github.com/minkedb/minke/internal/cell"

// wrapping has what all filters around another one share. As in HBase, they keep
// the scan's direction from the inner filter.
type wrapping struct {
	pass
	inner Node
}

func (w *wrapping) essential(family []byte) bool    { return w.inner.essential(family) }
func (w *wrapping) transform(c cell.Cell) cell.Cell { return w.inner.transform(c) }
func (w *wrapping) reset()                          { w.inner.reset() }
func (w *wrapping) err() error                      { return w.inner.err() }

// SkipRows is SkipFilter: it drops a row unless inner says plain Include for every
// cell. The inner filter is not asked about keys or whole rows.
func SkipRows(inner Node) Node { return &skipRows{wrapping: wrapping{inner: inner}} }

type skipRows struct {
	wrapping
	failed bool
}

func (f *skipRows) nature() nature {
	return f.inner.nature()&(transforms|canFail|remembers) | judgesCells | judgesRows | resets | watchesCells
}

func (f *skipRows) judge(c cell.Cell) Verdict {
	verdict := f.inner.judge(c)
	f.failed = f.failed || verdict != Include
	return verdict
}

func (f *skipRows) veto() bool { return f.failed }

func (f *skipRows) reset() {
	f.failed = false
	f.inner.reset()
}

// WhileMatch is WhileMatchFilter: it is done once inner rules out a key or a row, or
// says anything but plain Include.
func WhileMatch(inner Node) Node { return &whileMatch{wrapping: wrapping{inner: inner}} }

type whileMatch struct {
	wrapping
	failed bool
}

func (f *whileMatch) nature() nature {
	return f.inner.nature()&^(leaps|hinting|trims) | finishes | judgesCells | judgesRows | picksCells | watchesCells | remembers
}

func (f *whileMatch) note(failure bool) bool {
	f.failed = f.failed || failure
	return failure
}

func (f *whileMatch) done() bool              { return f.failed || f.inner.done() }
func (f *whileMatch) skipRow(row []byte) bool { return f.note(f.inner.skipRow(row)) }
func (f *whileMatch) veto() bool              { return f.note(f.inner.veto()) }

func (f *whileMatch) judge(c cell.Cell) Verdict {
	verdict := f.inner.judge(c)
	f.note(verdict != Include)
	return verdict
}

// Wrap is FilterWrapper, which HBase means for its own use but gohbase can send. It
// acts as inner does, but asks it about a row twice, so a Page counts each row double.
func Wrap(inner Node) Node { return &wrapper{wrapping{inner: inner}} }

type wrapper struct{ wrapping }

func (f *wrapper) nature() nature {
	is := f.inner.nature()&^(leaps|hinting) | trims
	if is.has(countsRows) {
		is |= remembers
	}
	return is
}

func (f *wrapper) done() bool                 { return f.inner.done() }
func (f *wrapper) skipRow(row []byte) bool    { return f.inner.skipRow(row) }
func (f *wrapper) judge(c cell.Cell) Verdict  { return f.inner.judge(c) }
func (f *wrapper) hint(c cell.Cell) cell.Cell { return f.inner.hint(c) }
func (f *wrapper) veto() bool                 { return f.inner.veto() }

func (f *wrapper) trim(row cell.List) cell.List {
	if row = f.inner.trim(row); len(row) > 0 && f.inner.veto() {
		return row[:0]
	}
	return row
}
