package client

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/schema"
)

// KeepChanges is the table attribute that says for how long its changes are kept, such as
// "7d", "36h" or a number of seconds.
const KeepChanges = schema.KeyKeepChanges

// The errors that end a feed for good.
const (
	// ErrNoChanges says that the table does not keep its changes.
	ErrNoChanges = exception.NoChanges
	// ErrCursorExpired says that changes after the cursor are no longer kept.
	ErrCursorExpired = exception.CursorExpired
	// ErrCursorForeign refuses a cursor that is malformed, is for other rows or another
	// table, or is from before the table was truncated, restored, lost a family or
	// stopped keeping changes.
	ErrCursorForeign = exception.CursorForeign
)

// A Feed says which changes to read. The zero Feed gives a table's present rows, and the
// changes that are made meanwhile.
type Feed struct {
	// Since is the cursor of an earlier batch. Without one, each row comes as it is at
	// present before its changes do.
	Since Cursor
	// SkipPresent, without Since, leaves the present rows out.
	SkipPresent bool
	// Start and Stop limit the rows, as in a Scan. Since must be for at least those.
	Start, Stop []byte
	// Follow waits for more changes, instead of ending with the first batch that is CaughtUp.
	Follow bool
}

// A ChangeKind says what a Change does.
type ChangeKind uint8

// The kinds.
const (
	// ChangePut stores Cells in Row. An increment or append shows as a put of its result.
	ChangePut ChangeKind = iota + 1
	// ChangeDelete adds the markers in Cells to Row, or with Purged removes all of Row.
	ChangeDelete
	// ChangeDrop removes the rows from Row to before Stop. An empty bound is open.
	ChangeDrop
)

// A Change is one step in the history of a row, or of a range of rows.
type Change struct {
	Kind ChangeKind
	// Stop is set only if the change Drops.
	Row, Stop []byte
	// Cells have the timestamps that they were stored with.
	Cells []Cell
	// TTL, unless zero, is the cells' own time to live.
	TTL time.Duration
	// Present marks a row as it was when the feed began, Loaded the cells of a bulk
	// load, and Purged what a purge has removed.
	Present, Loaded, Purged bool
}

// Drops reports that all cells from Row to before Stop are gone, whatever their timestamps,
// and that no marker is left to mask later ones.
func (c Change) Drops() bool { return c.Kind == ChangeDrop || c.Purged }

// A ChangeBatch is changes in the order in which they are to be applied. It may have none.
type ChangeBatch struct {
	Changes []Change
	// Cursor resumes the feed just after this batch.
	Cursor Cursor
	// CaughtUp says that all changes from before the call of Changes have been given.
	CaughtUp bool
}

// Changes yields a table's durable changes, each once and in order for each row. An error
// is the last thing that it yields. HBase does not have this call.
func (c *Client) Changes(ctx context.Context, table string, feed Feed) iter.Seq2[ChangeBatch, error] {
	return func(yield func(ChangeBatch, error) bool) {
		f, err := c.newFollower(table, feed)
		if err == nil {
			err = f.run(ctx, func(batch ChangeBatch) bool { return yield(batch, nil) })
		}
		if err != nil {
			yield(ChangeBatch{}, err)
		}
	}
}

func decodeChanges(messages []*pb.FeedChange) (changes []Change, err error) {
	for _, m := range messages {
		switch kind := m.GetKind(); kind {
		case uint32(cluster.Dropped), uint32(cluster.Purged):
			rows := m.Rows.Range()
			c := Change{Kind: ChangeDrop, Row: rows.Start, Stop: rows.End, Purged: kind == uint32(cluster.Purged)}
			if c.Purged && len(c.Row) > 0 && bytes.Equal(c.Stop, OneRow(c.Row).Stop) {
				c.Kind = ChangeDelete
			}
			changes = append(changes, c)
		case uint32(cluster.Written), uint32(cluster.Loaded), uint32(cluster.Copied):
			like := Change{Loaded: kind == uint32(cluster.Loaded), Present: kind == uint32(cluster.Copied)}
			if changes, err = appendCellChanges(changes, like, m.Cells); err != nil {
				return nil, err
			}
		default:
			return nil, fmt.Errorf("a change is of kind %d, which only a newer client knows", kind)
		}
	}
	return changes, nil
}

// appendCellChanges makes a change of each stretch of cells with the same row, kind and TTL.
func appendCellChanges(changes []Change, next Change, cells []byte) ([]Change, error) {
	count := 0
	for rest := cells; len(rest) > 0; count++ {
		var err error
		if _, rest, err = cell.Parse(rest); err != nil {
			return nil, err
		}
	}
	all, from := make([]Cell, count), 0
	for i := range all {
		c, rest, _ := cell.Parse(cells) // as above
		// Clipped, so that a caller's append cannot write over the next cell.
		cells, next.Row, next.Kind, next.TTL = rest, slices.Clip(c.Row()), ChangeDelete, 0
		if c.Type() == TypePut {
			next.Kind = ChangePut
		}
		for tag, value := range c.EachTag {
			if tag == cell.TagTTL {
				millis := int64(binary.BigEndian.Uint64(value))
				next.TTL = time.Duration(min(max(millis, 1), math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
			}
		}
		if n := len(changes); i == 0 || changes[n-1].Kind != next.Kind || changes[n-1].TTL != next.TTL || !bytes.Equal(changes[n-1].Row, next.Row) {
			changes, from = append(changes, next), i
		}
		all[i] = Cell{slices.Clip(c.Family()), slices.Clip(c.Qualifier()), c.Timestamp(), c.Type(), slices.Clip(c.Value())}
		changes[len(changes)-1].Cells = slices.Clip(all[from : i+1])
	}
	return changes, nil
}

// Apply makes changes to a table that has their families, in order and with their timestamps.
// After an error some have been made, and the call can be repeated.
func (c *Client) Apply(ctx context.Context, table string, changes []Change) error {
	for len(changes) > 0 {
		n, err := 1, error(nil)
		switch first := changes[0]; {
		case first.Purged:
			var rows []Rows
			for n = 0; n < min(len(changes), cluster.MaxPurgeRanges) && changes[n].Purged; n++ {
				rows = append(rows, changes[n].rows())
			}
			_, err = c.Purge(ctx, table, Purge{Rows: rows})
		case first.Drops():
			_, err = c.DropRange(ctx, table, first.rows().Start, first.Stop)
		default:
			n, err = c.applyWrites(ctx, table, changes)
		}
		if err != nil {
			return err
		}
		changes = changes[n:]
	}
	return nil
}

// rows never has both bounds open, which the calls that remove rows take for a mistake.
func (c Change) rows() Rows {
	if len(c.Row) == 0 && len(c.Stop) == 0 {
		return Rows{Start: []byte{0}}
	}
	return Rows{c.Row, c.Stop}
}

// applyWrites makes the first changes in one batch, and returns how many those are. A batch
// keeps no order, so it has one mutation for each row, and ends where that will not do.
func (c *Client) applyWrites(ctx context.Context, table string, changes []Change) (n int, err error) {
	var joined []Change
	places := map[string]int{}
	for ; n < len(changes) && !changes[n].Drops(); n++ {
		change := changes[n]
		if len(change.Cells) == 0 {
			return 0, fmt.Errorf("%w: a change of row %.200s has no cells", ErrInvalid, cell.Escape(change.Row))
		}
		if i, seen := places[string(change.Row)]; !seen {
			change.Cells = slices.Clip(change.Cells)
			places[string(change.Row)], joined = len(joined), append(joined, change)
		} else if joined[i].Kind == change.Kind && joined[i].TTL == change.TTL {
			joined[i].Cells = append(joined[i].Cells, change.Cells...)
		} else {
			break
		}
	}
	batch := make([]Operation, len(joined))
	for i, change := range joined {
		batch[i] = change.mutation()
	}
	_, err = c.Batch(ctx, table, batch...)
	return n, err
}

func (c Change) mutation() Mutation {
	if c.Kind == ChangePut {
		put := Put{Row: c.Row, TTL: c.TTL}
		for _, v := range c.Cells {
			put.Values = append(put.Values, Value{Family: v.Family, Qualifier: v.Qualifier, Value: v.Value, Timestamp: new(v.Timestamp)})
		}
		return put
	}
	del := Delete{Row: c.Row}
	for _, m := range c.Cells {
		del.Markers = append(del.Markers, Marker{Type: m.Type, Family: m.Family, Qualifier: m.Qualifier, Timestamp: new(m.Timestamp)})
	}
	return del
}
