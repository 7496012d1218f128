package scan

import (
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
}

// A Sink takes the cells that a Rewrite keeps, in order.
type Sink interface {
	Append(c cell.Cell, seq uint64) error
	// AppendRows takes a run's rows from one index up to another.
	AppendRows(run *cell.Run, from, to int) error
}

// Run gives sink the cells of the store that any read could still need.
func (r Rewrite) Run(store Store, sink Sink) error {
	var f family
	f.init(rewritingPart, r.Family, r.Now, r.ReadPoint)
	if r.Major {
		f.purpose, f.earliestPut = rewritingAll, r.EarliestPut
	}
	f.open(store)
	f.jump(nil, true)
	var row []byte
	for next := f.peek(); next != nil && f.err == nil; next = f.peek() {
		if f.keepsAll(f.waiting[0].run) {
			if c, end := f.alone(); end > c.row {
				if err := sink.AppendRows(c.run, c.row, end); err != nil {
					return err
				}
				f.skipTo(c, end)
				continue
			}
		}
		row = append(row[:0], next...)
		f.enter(row)
		for f.beginRow(); len(f.active) > 0; {
			c, seq, verdict := f.judgeTop()
			if seq <= r.ReadPoint && !r.Family.NewVersionBehavior {
				seq = 0
			}
			if verdict.Includes() {
				if err := sink.Append(c, seq); err != nil {
					return err
				}
			}
			f.follow(verdict)
		}
	}
	return f.err
}
