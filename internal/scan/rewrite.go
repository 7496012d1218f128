package scan

import (
	"bytes"
	"errors"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/schema"
)

// A Rewrite describes a flush or a compaction.
type Rewrite struct {
	Family *schema.Family
	Now    int64
	// ReadPoint is the oldest that an open scanner has. Later writes keep their
	// sequence numbers and take nothing away.
	ReadPoint uint64
	// Major says that the store has no older cells than these, and EarliestPut is
	// then the least timestamp of their puts.
	Major       bool
	EarliestPut int64
	// The rows are those from Start and before End. Empty bounds are open.
	Start, End []byte
	// Pace, unless nil, is told of the bytes read since its last call. An error from
	// it ends the rewrite; ErrPause does so in good order, at the next row.
	Pace func(bytes int64) error
	// MaxOutput, unless 0, pauses it once so many bytes have been kept.
	MaxOutput int64
}

// ErrPause is what Pace returns to ask for the rest of the rows to be left for later.
var ErrPause = errors.New("paused")

// paceBytes is about how much is read between calls of Pace.
const paceBytes = 128 << 10

// A Sink takes the cells that a Rewrite keeps, in order.
type Sink interface {
	Append(c cell.Cell, seq uint64) error
	// AppendRows takes a run's rows from one index up to another.
	AppendRows(run *cell.Run, from, to int) error
}

// Run gives sink the cells of the store that any read could still need. If it was
// paused it returns the first row that it has left.
func (r Rewrite) Run(store Store, sink Sink) (rest []byte, err error) {
	w := rewriter{Rewrite: r, sink: sink}
	w.init(rewritingPart, r.Family, r.Now, r.ReadPoint)
	if r.Major {
		w.purpose, w.earliestPut = rewritingAll, r.EarliestPut
	}
	w.open(store)
	w.jump(r.Start, true)
	for next := w.peek(); next != nil && w.err == nil; next = w.peek() {
		if len(r.End) > 0 && bytes.Compare(next, r.End) >= 0 {
			break
		}
		if w.paused || r.MaxOutput > 0 && w.kept >= r.MaxOutput {
			return bytes.Clone(next), nil
		}
		if !w.copyRows() {
			w.current = append(w.current[:0], next...)
			w.copyRow()
		}
		w.pace()
	}
	return nil, w.err
}

type rewriter struct {
	Rewrite
	family
	sink    Sink
	current []byte
	paused  bool
	kept    int64
}

func (w *rewriter) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

func (w *rewriter) pace() {
	if w.Pace == nil || w.touched < paceBytes {
		return
	}
	if err := w.Pace(w.touched); errors.Is(err, ErrPause) {
		w.paused = true
	} else {
		w.fail(err)
	}
	w.touched = 0
}

// copyRows passes on the next rows as they are, if it can.
func (w *rewriter) copyRows() bool {
	if !w.keepsAll(w.waiting[0].run) {
		return false
	}
	c, end := w.alone()
	if len(w.End) > 0 {
		end = rowsBefore(c, end, w.End, false)
	}
	if end <= c.row {
		return false
	}
	w.fail(w.sink.AppendRows(c.run, c.row, end))
	w.kept += int64(c.run.Rows[end].Offset - c.run.Rows[c.row].Offset)
	w.skipTo(c, end)
	return true
}

func (w *rewriter) copyRow() {
	w.enter(w.current)
	for w.beginRow(); len(w.active) > 0 && w.err == nil; w.pace() {
		c, seq, verdict := w.judgeTop()
		if seq <= w.ReadPoint && !w.Family.NewVersionBehavior {
			seq = 0
		}
		if verdict.Includes() {
			w.fail(w.sink.Append(c, seq))
			w.kept += int64(len(c))
		}
		w.follow(verdict)
	}
}
