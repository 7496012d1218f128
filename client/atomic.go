package client

import (
	"bytes"
	"cmp"
	"context"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/wire"
)

// An Operator compares a Condition's Value, on its left, with the stored value, as bytes.
type Operator uint8

// The operators.
const (
	Equal Operator = iota
	NotEqual
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
)

var compareTypes = [...]pb.CompareType{
	Equal: pb.CompareType_EQUAL, NotEqual: pb.CompareType_NOT_EQUAL,
	Less: pb.CompareType_LESS, LessOrEqual: pb.CompareType_LESS_OR_EQUAL,
	Greater: pb.CompareType_GREATER, GreaterOrEqual: pb.CompareType_GREATER_OR_EQUAL,
}

// A Condition tests a row, by one column's newest value or by a filter.
type Condition struct {
	Family, Qualifier []byte
	Operator          Operator
	// An empty Value equals a column that is absent or empty.
	Value []byte
	// Filter takes the place of the fields above. It holds if it lets any cell through.
	Filter    string
	TimeRange TimeRange
}

// condition returns the field of a region's share that tests a row.
func (e *encoder) condition(c *Condition, row []byte) ([]byte, error) {
	start := len(e.fields)
	at := e.open(4)
	e.bytes(1, row)
	e.timeRange(6, c.TimeRange)
	switch {
	case (c.Filter == "") == (len(c.Family) == 0):
		e.fail("a condition needs either a column or a filter")
	case int(c.Operator) >= len(compareTypes):
		e.fail("%d is not an operator", c.Operator)
	case c.Filter != "":
		e.filter(7, c.Filter, EncodedFilter{})
	default:
		e.bytes(2, c.Family)
		e.bytes(3, c.Qualifier)
		e.uint(4, uint64(compareTypes[c.Operator]))
		e.pair(5, hbase+"filter.BinaryComparator", wire.AppendBytes(nil, 1, wire.AppendBytes(nil, 1, c.Value)))
	}
	e.close(at)
	return e.fields[start:], e.err
}

// CheckAndMutate applies mutations of one row, all or none, if that row meets the
// condition, and reports whether it did. The Row holds what increments and appends made.
// A call whose reply is lost is sent again, so its own change can be why the condition fails.
func (c *Client) CheckAndMutate(ctx context.Context, table string, condition Condition, mutations ...Mutation) (bool, Row, error) {
	return c.atomically(ctx, table, &condition, mutations)
}

// MutateRow is CheckAndMutate without a condition.
func (c *Client) MutateRow(ctx context.Context, table string, mutations ...Mutation) (Row, error) {
	_, row, err := c.atomically(ctx, table, nil, mutations)
	return row, err
}

func (c *Client) atomically(ctx context.Context, table string, condition *Condition, mutations []Mutation) (applied bool, row Row, err error) {
	if len(mutations) == 0 {
		return false, Row{}, invalid("there is no mutation to apply")
	}
	e := newEncoder()
	defer e.release()
	var key, test []byte
	for i, m := range mutations {
		a, err := m.encode(e)
		if err != nil {
			return false, Row{}, err
		}
		if i > 0 && !bytes.Equal(a.row, key) {
			return false, Row{}, invalid("the mutations are of two rows, '%s' and '%s'", cell.Escape(key), cell.Escape(a.row))
		}
		key, e.actions = a.row, append(e.actions, a)
	}
	if condition != nil {
		if test, err = e.condition(condition, key); err != nil {
			return false, Row{}, err
		}
	}
	err = c.onRow(ctx, table, key, func(l *location) error {
		request := &e.request
		request.reset()
		b, at := wire.Begin(request.encoded, 1)
		request.encoded = wire.AppendBool(appendRegion(b, l), 2, true) // atomic
		for i := range e.actions {
			request.appendAction(i, &e.actions[i])
		}
		request.encoded = wire.End(append(request.encoded, test...), at)
		outcomes, block, err := c.multi(ctx, l.endpoint(), request, 1)
		if err != nil {
			return err
		}
		applied, row, err = outcomes[0].processed, Row{}, outcomes[0].failure
		outcomes[0].takeResults(&block, func(_ int, result Result) {
			if err = cmp.Or(err, result.Err); len(result.Row.Cells) > 0 {
				row = result.Row
			}
		})
		return err
	})
	return applied && err == nil, row, err
}
