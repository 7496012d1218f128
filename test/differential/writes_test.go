//go:build outside

package differential

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cellblock"
	"github.com/minkedb/minke/internal/filter/filtertest"
	"github.com/minkedb/minke/internal/pb"
)

type qualifierValue = pb.MutationProto_ColumnValue_QualifierValue

const (
	put       = pb.MutationProto_PUT
	del       = pb.MutationProto_DELETE
	increment = pb.MutationProto_INCREMENT
	appendTo  = pb.MutationProto_APPEND
)

func (p *program) write() {
	p.columnsWritten = map[string]bool{}
	p.clock.around(func() {
		switch n := p.IntN(20); {
		case n < 12:
			p.mutate()
		case n < 15:
			p.mutateRow()
		case n < 19:
			p.batch()
		default:
			p.mutateRows()
		}
	})
}

func (p *program) mutate() {
	row := p.row()
	m, condition, region := p.mutation(row), p.condition(row, 4), p.regionOrWrongOne(row)
	if kind := m.GetMutateType(); condition == nil && (kind == put || kind == appendTo) && p.oneIn(40) {
		// The key's bytes put the cell just under, at or over the limit.
		m.ColumnValue[0].QualifierValue[0].Value = bytes.Repeat(p.text(1), maxCellSize-24-p.IntN(8))
	}
	sent, cells := p.pack(m, nil)
	run := func(s *side) { s.mutate(region, sent, condition, cells) }
	p.compare(&pb.MutateRequest{Mutation: m, Condition: condition}, run)
	if m.Nonce != nil && p.oneIn(4) && !retryMeetsDefect(m, condition) {
		p.compare(m, run) // a retry
	}
}

// mutateRow sends a RowMutations.
func (p *program) mutateRow() {
	row := p.row()
	action := &pb.RegionAction{Atomic: new(true), Condition: p.condition(row, 2)}
	for i := range 1 + p.Uint32N(3) {
		action.Action = append(action.Action, &pb.Action{Index: new(i), Mutation: p.mutation(row)})
	}
	if readsClockTwice(action) {
		action.Condition = nil
	}
	p.multi([]int{p.regionOrWrongOne(row)}, []*pb.RegionAction{action})
}

// batch sends actions that are not atomic. The clock may tick between them, so each
// mutation has a row to itself.
func (p *program) batch() {
	var regions []int
	var actions []*pb.RegionAction
	written := map[string]bool{}
	for i := range 1 + p.Uint32N(8) {
		row, action := p.row(), &pb.Action{Index: new(i)}
		if written[string(row)] || p.oneIn(4) {
			action.Get = p.newGet(row)
		} else {
			action.Mutation, written[string(row)] = p.mutation(row), true
		}
		region := p.regionOrWrongOne(row)
		if !slices.Contains(regions, region) {
			regions, actions = append(regions, region), append(actions, &pb.RegionAction{})
		}
		batch := actions[slices.Index(regions, region)]
		batch.Action = append(batch.Action, action)
	}
	p.multi(regions, actions)
}

func (p *program) multi(regions []int, actions []*pb.RegionAction) {
	var cells cell.List
	var sent []*pb.RegionAction
	for _, batch := range actions {
		packed := &pb.RegionAction{Atomic: batch.Atomic, Condition: batch.Condition}
		for _, a := range batch.Action {
			action := &pb.Action{Index: a.Index, Get: a.Get}
			if a.Mutation != nil {
				action.Mutation, cells = p.pack(a.Mutation, cells)
			}
			packed.Action = append(packed.Action, action)
		}
		sent = append(sent, packed)
	}
	p.compare(&pb.MultiRequest{RegionAction: actions}, func(s *side) { s.multi(regions, sent, cells) })
}

func (p *program) mutateRows() {
	request := &pb.MutateRowsRequest{}
	for range 1 + p.IntN(3) {
		request.MutationRequest = append(request.MutationRequest, p.mutation(p.row()))
	}
	region := p.regionOrWrongOne(request.MutationRequest[0].Row)
	for range p.IntN(3) {
		if row := p.row(); p.regionOf(row) == region {
			request.Condition = append(request.Condition, p.condition(row, 1))
		}
	}
	p.compare(request, func(s *side) { s.mutateRows(region, request) })
}

func (p *program) mutation(row []byte) *pb.MutationProto {
	for {
		kind := oneOf(p, put, put, put, put, put, del, del, del, increment, appendTo)
		m := &pb.MutationProto{Row: row, MutateType: &kind, Durability: sometimes(p, 4, pb.MutationProto_Durability(p.IntN(4)))}
		for range oneOf(p, 1, 1, 2, 3, 5) {
			p.addCell(m)
		}
		switch {
		case kind == del && p.oneIn(10):
			m.ColumnValue, m.Timestamp = nil, p.writeTime(8)
		case kind == increment || kind == appendTo:
			p.nonce++
			m.Nonce, m.TimeRange = sometimes(p, 2, p.nonce), p.timeRange(8)
			if p.oneIn(8) {
				m.Attribute = append(m.Attribute, &pb.NameBytesPair{Name: new("_rr_"), Value: []byte{0}})
			}
		}
		if kind != del && p.oneIn(10) {
			ttl := oneOf(p, 30*time.Minute, 10*time.Hour).Milliseconds()
			m.Attribute = append(m.Attribute, &pb.NameBytesPair{Name: new("_ttl"), Value: binary.BigEndian.AppendUint64(nil, uint64(ttl))})
		}
		if !p.writeMeetsDefect(m) {
			return m
		}
	}
}

// writeTime leaves the time to the server once in n times.
func (p *program) writeTime(n int) *uint64 {
	if p.oneIn(n) {
		return new(uint64(cell.Latest))
	}
	return new(uint64(p.timestamp()))
}

func (p *program) value() []byte {
	if p.oneIn(30) {
		return bytes.Repeat(p.text(1), 300) // A few of these fill a block.
	}
	return p.text(oneOf(p, 1, 1, 1, 2, 2, 0))
}

// counter is a column that mostly holds a long.
const counter = "n"

func (p *program) addCell(m *pb.MutationProto) {
	v := &qualifierValue{Qualifier: p.qualifier(), Value: p.value(), Timestamp: p.writeTime(5)}
	switch m.GetMutateType() {
	case increment:
		if !p.oneIn(10) {
			v.Qualifier = []byte(counter)
		}
		v.Value, v.Timestamp = binary.BigEndian.AppendUint64(nil, uint64(p.Int64N(7)-2)), p.writeTime(1)
	case appendTo:
		v.Timestamp = p.writeTime(1)
	case del:
		v.Value, v.DeleteType = nil, new(oneOf[pb.MutationProto_DeleteType](p, 0, 0, 0, 0, 1, 1, 2, 3))
		if v.GetDeleteType() >= pb.MutationProto_DELETE_FAMILY {
			v.Qualifier, v.Timestamp = nil, p.writeTime(12)
		}
	}
	name := []byte(p.family().name)
	at, found := slices.BinarySearchFunc(m.ColumnValue, name, func(c *pb.MutationProto_ColumnValue, name []byte) int { return bytes.Compare(c.Family, name) })
	if !found {
		m.ColumnValue = slices.Insert(m.ColumnValue, at, &pb.MutationProto_ColumnValue{Family: name})
	}
	m.ColumnValue[at].QualifierValue = append(m.ColumnValue[at].QualifierValue, v)
}

// pack may move a mutation's cells to the end of a cell block.
func (p *program) pack(m *pb.MutationProto, block cell.List) (*pb.MutationProto, cell.List) {
	if p.codec == cellblock.None || p.oneIn(3) || len(m.ColumnValue) == 0 {
		return m, block
	}
	var count int32
	for _, column := range m.ColumnValue {
		for _, v := range column.QualifierValue {
			kind := cell.Put
			if v.DeleteType != nil {
				kind = []cell.Type{cell.Delete, cell.DeleteColumn, cell.DeleteFamily, cell.DeleteFamilyVersion}[*v.DeleteType]
			}
			block, count = cell.Append(block, m.Row, column.Family, v.Qualifier, int64(v.GetTimestamp()), kind, v.Value), count+1
		}
	}
	return &pb.MutationProto{
		Row: m.Row, MutateType: m.MutateType, Timestamp: m.Timestamp, Attribute: m.Attribute, Durability: m.Durability,
		TimeRange: m.TimeRange, Nonce: m.Nonce, AssociatedCellCount: &count,
	}, block
}

func (p *program) condition(row []byte, oneIn int) *pb.Condition {
	if !p.oneIn(oneIn) {
		return nil
	}
	for {
		c, q := &pb.Condition{Row: row, TimeRange: p.timeRange(5)}, &pb.Scan{StartRow: row, StopRow: row}
		if q.TimeRange = c.TimeRange; p.oneIn(3) {
			c.Filter = p.Filter(p.IntN(2))
			q.Filter = c.Filter
		} else {
			c.Family, c.Qualifier, c.CompareType = []byte(p.family().name), p.qualifier(), new(pb.CompareType(p.IntN(6)))
			c.Comparator = filtertest.Comparator(&pb.BinaryComparator{Comparable: &pb.ByteArrayComparable{Value: p.value()}})
			q.Column = []*pb.Column{{Family: c.Family, Qualifier: [][]byte{c.Qualifier}}}
		}
		if !p.meetsDefect(&read{Scan: q, program: p, get: true}) {
			return c
		}
	}
}
