//go:build outside && linux

package faults

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"sync/atomic"

	"github.com/tsuna/gohbase"
	"github.com/tsuna/gohbase/hrpc"
	gopb "github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/client"
)

// Each write goes to the same column of both families, so a row is torn if they differ.
const (
	table         = "faults"
	valueColumn   = "value"
	counterColumn = "count"
)

var families = []string{"a", "b"}

func encodeCount(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

// encodeValue makes a value long enough to fill memstores and logs.
func encodeValue(id int64) []byte {
	if id == 0 {
		return nil
	}
	return bytes.Repeat(encodeCount(id), 40)
}

// cells returns a state as it is stored, by family and qualifier.
func (s state) cells() map[string]map[string][]byte {
	cells := map[string]map[string][]byte{}
	for _, family := range families {
		columns := map[string][]byte{}
		if s.value != 0 {
			columns[valueColumn] = encodeValue(s.value)
		}
		if s.count != 0 {
			columns[counterColumn] = encodeCount(s.count)
		}
		if len(columns) > 0 {
			cells[family] = columns
		}
	}
	return cells
}

// decode returns the state that cells stand for, and an error if they stand for none.
func decode(cells []client.Cell) (s state, err error) {
	for _, c := range cells {
		if len(c.Value) >= 8 && string(c.Qualifier) == valueColumn {
			s.value = int64(binary.BigEndian.Uint64(c.Value))
		} else if len(c.Value) >= 8 {
			s.count = int64(binary.BigEndian.Uint64(c.Value))
		}
	}
	missing := s.cells()
	for _, c := range cells {
		if want, ok := missing[string(c.Family)][string(c.Qualifier)]; !ok || !bytes.Equal(want, c.Value) {
			return s, fmt.Errorf("%s:%s is %.16x beside %+v", c.Family, c.Qualifier, c.Value, s)
		}
		delete(missing[string(c.Family)], string(c.Qualifier))
	}
	for family, columns := range missing {
		for column := range maps.Keys(columns) {
			return s, fmt.Errorf("%s:%s is missing beside %+v", family, column, s)
		}
	}
	return s, nil
}

// A driver is a client library.
type driver interface {
	// call makes the call that o describes. It calls again before each attempt after the
	// first that may take effect a second time.
	call(ctx context.Context, key string, o operation, again func()) (cells []client.Cell, applied bool, err error)
	// scan yields the rows from first to last, both included, a few to a reply.
	scan(ctx context.Context, first, last string) iter.Seq2[client.Row, error]
}

// ours hides its retries, so with more than one attempt it may only read and increment.
type ours struct{ *client.Client }

func (c ours) call(ctx context.Context, key string, o operation, _ func()) (cells []client.Cell, applied bool, err error) {
	values, amounts := client.Put{Row: []byte(key)}, client.Increment{Row: []byte(key)}
	for _, family := range families {
		values.Values = append(values.Values, client.Value{Family: []byte(family), Qualifier: []byte(valueColumn), Value: encodeValue(o.argument)})
		amounts.Amounts = append(amounts.Amounts, client.Amount{Family: []byte(family), Qualifier: []byte(counterColumn), By: o.argument})
	}
	var got client.Row
	switch o.kind {
	case put:
		err = c.Put(ctx, table, values)
	case remove:
		err = c.Delete(ctx, table, client.Delete{Row: []byte(key)})
	case checkAndPut:
		condition := client.Condition{Family: []byte(families[0]), Qualifier: []byte(valueColumn), Value: encodeValue(o.expected)}
		applied, _, err = c.CheckAndMutate(ctx, table, condition, values)
	case increment:
		got, err = c.Increment(ctx, table, amounts)
	default:
		got, err = c.Get(ctx, table, client.Get{Row: []byte(key)})
	}
	return got.Cells, applied, err
}

func (c ours) scan(ctx context.Context, first, last string) iter.Seq2[client.Row, error] {
	// So small a reply ends in the middle of a row.
	return c.Scan(ctx, table, client.Scan{Start: []byte(first), Stop: []byte(last), IncludeStop: true, Reversed: first > last, MaxResultSize: 4000})
}

type theirs struct{ gohbase.Client }

// gohbase sets a call's region before each attempt, and encodes the call if it gets as far as
// sending it. On a broken connection it makes hundreds of attempts that do not.
type attempts struct {
	encoded atomic.Bool
	again   func()
}

func (a *attempts) begin() {
	if a.encoded.Swap(false) {
		a.again()
	}
}

type countedMutate struct {
	*hrpc.Mutate
	attempts
}

func (m *countedMutate) SetRegion(r hrpc.RegionInfo) { m.begin(); m.Mutate.SetRegion(r) }
func (m *countedMutate) ToProto() proto.Message      { m.encoded.Store(true); return m.Mutate.ToProto() }

func (m *countedMutate) SerializeCellBlocks() (proto.Message, [][]byte, uint32) {
	m.encoded.Store(true)
	return m.Mutate.SerializeCellBlocks()
}

// A countedCheck is never sent with a cell block.
type countedCheck struct {
	*hrpc.CheckAndPut
	attempts
}

func (c *countedCheck) SetRegion(r hrpc.RegionInfo) { c.begin(); c.CheckAndPut.SetRegion(r) }
func (c *countedCheck) ToProto() proto.Message      { c.encoded.Store(true); return c.CheckAndPut.ToProto() }

func (c theirs) call(ctx context.Context, key string, o operation, again func()) (cells []client.Cell, applied bool, err error) {
	var mutation *hrpc.Mutate
	switch o.kind {
	case put, checkAndPut:
		mutation, err = hrpc.NewPutStr(ctx, table, key, state{value: o.argument}.cells())
	case remove:
		mutation, err = hrpc.NewDelStr(ctx, table, key, nil)
	case increment:
		mutation, err = hrpc.NewIncStr(ctx, table, key, state{count: o.argument}.cells())
	default:
		request, err := hrpc.NewGetStr(ctx, table, key)
		if err != nil {
			return nil, false, err
		}
		result, err := c.Get(request)
		return convert(result).Cells, false, err
	}
	if err != nil {
		return nil, false, err
	}
	var request hrpc.Call = &countedMutate{mutation, attempts{again: again}}
	if o.kind == checkAndPut {
		check, err := hrpc.NewCheckAndPut(mutation, families[0], valueColumn, encodeValue(o.expected))
		if err != nil {
			return nil, false, err
		}
		request = &countedCheck{check, attempts{again: again}}
	}
	message, err := c.Client.(gohbase.RPCClient).SendRPC(request)
	if err != nil {
		return nil, false, err
	}
	response := message.(*gopb.MutateResponse)
	return convert(hrpc.ToLocalResult(response.Result)).Cells, o.kind == checkAndPut && response.GetProcessed(), nil
}

// scan goes forwards only.
func (c theirs) scan(ctx context.Context, first, last string) iter.Seq2[client.Row, error] {
	return func(yield func(client.Row, error) bool) {
		request, err := hrpc.NewScanRangeStr(ctx, table, first, last+"\x00", hrpc.NumberOfRows(5))
		if err != nil {
			yield(client.Row{}, err)
			return
		}
		scanner := c.Scan(request)
		for {
			result, err := scanner.Next()
			if errors.Is(err, io.EOF) || !yield(convert(result), err) || err != nil {
				return
			}
		}
	}
}

func convert(result *hrpc.Result) (r client.Row) {
	if result != nil {
		for _, c := range result.Cells {
			r.Key, r.Cells = c.Row, append(r.Cells, client.Cell{Family: c.Family, Qualifier: c.Qualifier, Value: c.Value})
		}
	}
	return r
}
