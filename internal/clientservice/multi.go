package clientservice

import (
	"cmp"
	"slices"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/region"
	"github.com/minkedb/minke/internal/wire"
)

// A batch is a RegionAction.
type batch struct {
	specifier, condition []byte
	atomic               bool
	// Its actions are x.actions[from:to].
	from, to int
}

// An action is a get, a service call, or else x.mutations[mutation].
type action struct {
	index, nonce uint64
	get, service []byte
	mutation     int
}

func (a *action) isMutation() bool { return a.mutation >= 0 }

// A client that cannot send the rest of a batch again may have a reply this many
// times MaxReply.
const hardReplyFactor = 3

func (x *exchange) serveMulti() error {
	x.batches, x.actions = x.batches[:0], x.actions[:0]
	var group uint64
	var condition []byte
	request := wire.Read(x.call.Request)
	for request.Next() {
		switch request.Tag {
		case 1<<3 | wire.Bytes:
			request.Check(x.decodeBatch(request.Bytes))
		case 2<<3 | wire.Varint:
			group = request.Uint
		case 3<<3 | wire.Bytes:
			condition = request.Bytes
		}
	}
	if request.Err != nil {
		return request.Err
	}
	// Clients before 2.4 send one batch, with its condition and outcome outside it.
	if condition != nil && len(x.batches) > 1 {
		return exception.DoNotRetry.New("one condition for %d regions", len(x.batches))
	}
	atomic, passed := condition != nil, true
	for i := range x.batches {
		b := &x.batches[i]
		if condition != nil {
			b.condition = condition
		}
		var mark int
		x.call.Response, mark = wire.Begin(x.call.Response, 1)
		t, err := x.find(b.specifier)
		if err == nil {
			err = x.admitBatch(t.info, b)
		}
		switch {
		case err != nil:
		case b.atomic || b.condition != nil:
			err = x.serveAtomic(&t, b, group)
			atomic, passed = true, x.write.Passed && err == nil
		default:
			x.serveEach(&t, x.actions[b.from:b.to], group)
		}
		if err != nil {
			x.call.Response = appendError(x.call.Response, 2, err)
		}
		x.call.Response = wire.End(x.call.Response, mark)
	}
	if atomic {
		x.call.Response = wire.AppendBool(x.call.Response, 2, passed)
	}
	return nil
}

func (x *exchange) decodeBatch(message []byte) error {
	if err := x.countAction(); err != nil {
		return err
	}
	b := batch{from: len(x.actions)}
	r := wire.Read(message)
	for r.Next() {
		switch r.Tag {
		case 1<<3 | wire.Bytes:
			b.specifier = r.Bytes
		case 2<<3 | wire.Varint:
			b.atomic = r.Bool()
		case 3<<3 | wire.Bytes:
			r.Check(x.decodeAction(r.Bytes))
		case 4<<3 | wire.Bytes:
			b.condition = r.Bytes
		}
	}
	b.to = len(x.actions)
	x.batches = append(x.batches, b)
	return r.Err
}

func (x *exchange) decodeAction(message []byte) (err error) {
	if err := x.countAction(); err != nil {
		return err
	}
	a := action{mutation: -1}
	var mutation []byte
	r := wire.Read(message)
	for r.Next() {
		switch r.Tag {
		case 1<<3 | wire.Varint:
			a.index = r.Uint
		case 2<<3 | wire.Bytes:
			mutation = r.Bytes
		case 3<<3 | wire.Bytes:
			a.get = r.Bytes
		case 4<<3 | wire.Bytes:
			a.service = r.Bytes
		}
	}
	switch {
	case r.Err != nil:
		return r.Err
	case len(mutation) > 0:
		a.mutation = len(x.mutations)
		a.nonce, err = x.decodeMutation(mutation)
	case len(a.get) == 0 && len(a.service) == 0:
		return exception.DoNotRetry.New("action %d is neither a get, a mutation nor a service call", a.index)
	}
	x.actions = append(x.actions, a)
	return err
}

func (x *exchange) serveAtomic(t *target, b *batch, group uint64) error {
	actions := x.actions[b.from:b.to]
	var mutations []region.Mutation
	var nonce uint64
	for _, a := range actions {
		if !a.isMutation() {
			return exception.DoNotRetry.New("an atomic batch can hold only mutations")
		}
		mutations, nonce = x.mutations[actions[0].mutation:a.mutation+1], cmp.Or(a.nonce, nonce)
	}
	if err := x.applyAtomic(t, mutations, b.condition, group, nonce); err != nil {
		return err
	}
	// The first entry has the cells of all, without tags. Under a condition, only that needs a Result.
	computed := x.write.Passed && slices.ContainsFunc(mutations, func(m region.Mutation) bool { return m.Kind.IsDelta() })
	for i := range actions {
		mark := x.beginEntry(uint64(i))
		if b.condition == nil || computed && i == 0 {
			x.call.Response, mutations = x.appendWritten(x.call.Response, 2, mutations, false), nil
		}
		if i == 0 {
			x.call.Response = x.appendConditionMetrics(x.call.Response, 6)
		}
		x.endEntry(mark, nil)
	}
	x.call.Response = wire.AppendBool(x.call.Response, 3, x.write.Passed)
	return nil
}

func (x *exchange) beginEntry(index uint64) (mark int) {
	x.call.Response, mark = wire.Begin(x.call.Response, 1)
	x.call.Response = wire.AppendUint(x.call.Response, 1, index)
	return mark
}

func (x *exchange) endEntry(mark int, err error) {
	if err != nil {
		x.call.Response = appendError(x.call.Response, 3, err)
	}
	x.call.Response = wire.End(x.call.Response, mark)
}

// serveEach serves actions that succeed or fail one by one. As in HBase, puts and
// deletes are held back and written together, at the end or before an increment or
// append. The entries keep the order of the request.
func (x *exchange) serveEach(t *target, actions []action, group uint64) {
	for len(actions) > 0 {
		stretch := 0
		for stretch < len(actions) && (!actions[stretch].isMutation() || !x.mutations[actions[stretch].mutation].Kind.IsDelta()) {
			stretch++
		}
		if stretch > 0 {
			x.serveStretch(t, actions[:stretch])
			actions = actions[stretch:]
			continue
		}
		a := &actions[0]
		mutations, mark := x.mutations[a.mutation:a.mutation+1], x.beginEntry(a.index)
		err := x.paceBatch()
		if err == nil {
			err = x.applyAtomic(t, mutations, nil, group, a.nonce)
		}
		if err == nil {
			x.call.Response = x.appendWritten(x.call.Response, 2, mutations, true)
		}
		x.endEntry(mark, err)
		actions = actions[1:]
	}
}

// serveStretch serves actions among which is no increment or append.
func (x *exchange) serveStretch(t *target, actions []action) {
	start := len(x.call.Response)
	first, last := -1, -1
	for i := range actions {
		a := &actions[i]
		if a.isMutation() {
			if last = a.mutation; first < 0 {
				first = last
			}
			continue
		}
		if i%cell.PrefetchGroup == 0 {
			x.prefetch(t, actions[i:min(i+cell.PrefetchGroup, len(actions))])
		}
		mark, err := x.beginEntry(a.index), x.paceBatch()
		if err == nil && len(a.get) > 0 {
			err = x.get(t, a.get, 2)
		} else if err == nil {
			err = x.callInBatch(t, a.service)
		}
		x.endEntry(mark, err)
	}
	if first < 0 {
		return
	}
	x.applyEach(t, x.mutations[first:last+1])

	// The reads' entries are put back among those of the writes.
	x.entries = append(x.entries[:0], x.call.Response[start:]...)
	x.call.Response = x.call.Response[:start]
	reads := wire.Read(x.entries)
	for i := range actions {
		a := &actions[i]
		if !a.isMutation() {
			reads.Next()
			x.call.Response = wire.AppendBytes(x.call.Response, 1, reads.Bytes)
			continue
		}
		mark, err := x.beginEntry(a.index), x.mutations[a.mutation].Err
		if err == nil {
			x.call.Response = wire.AppendBytes(x.call.Response, 2, "")
		}
		x.endEntry(mark, plainWriteError(err))
	}
}

// checkReplySize refuses one more result for a reply that is too large already.
func (x *exchange) checkReplySize() error {
	size, limit := int64(len(x.call.Response)+x.call.Out.Len()), x.options.MaxReply
	switch {
	case size <= limit:
	case x.call.Client.AtLeast(1, 2):
		return exception.MultiActionResultTooLarge.New("the reply has passed %d bytes", limit)
	case size > hardReplyFactor*limit:
		return exception.DoNotRetry.New("the reply has passed %d bytes; ask for fewer rows in one batch", hardReplyFactor*limit)
	}
	return nil
}
