package clientservice

import (
	"github.com/minkedb/minke/internal/quota"
	"github.com/minkedb/minke/internal/region"
	"github.com/minkedb/minke/internal/scan"
	"github.com/minkedb/minke/internal/wire"
)

func (x *exchange) serveGet() error {
	specifier, message, err := wire.Pair(x.call.Request)
	if err != nil {
		return err
	}
	t, err := x.find(specifier)
	if err == nil {
		err = x.admit(t.info, quota.Use{Reads: 1})
	}
	if err != nil {
		return err
	}
	return x.get(&t, message, 1)
}

// get serves a Get message, and adds a Result field to the response. After an
// error it has added nothing.
func (x *exchange) get(t *target, message []byte, field wire.Tag) error {
	if err := x.weigh(message); err != nil {
		return err
	}
	q := &x.query
	options, err := decodeQuery(message, &getFields, q, &x.columns)
	if err != nil {
		return err
	}
	if q.KeepTags, q.Alias = x.call.Client.Codec.Tags(), x.call.Client.Alias; options.existenceOnly && q.Filter == nil {
		q.Batch = 1
	}
	out := x.out()
	before := out.Len()
	x.page = scan.Page{Cells: out, MaxResults: 1, Pacer: x, Results: x.page.Results}
	err = x.route(t, q.Start, false, func(r *region.Region) error {
		if err := x.mayRead(r, q); err != nil {
			return err
		}
		return x.session.Get(r, q, &x.page, x.ownSeq)
	})
	if err != nil || options.existenceOnly {
		out.Truncate(before)
	}
	if err != nil {
		return err
	}
	x.noteGet(t.info, q.Start)
	b, mark := wire.Begin(x.call.Response, field)
	switch found := len(x.page.Results) > 0; {
	case options.existenceOnly:
		b = wire.AppendBool(b, 3, found)
	case found:
		b, _ = x.appendCells(b, x.page.Results[0].Cells, x.inline.Flatten())
	}
	if options.queryMetrics {
		b = appendQueryMetrics(b, 6, x.page.BlockBytes)
	}
	x.call.Response = wire.End(b, mark)
	return nil
}

// prefetch prepares for the gets among a few actions that are about to be served.
func (x *exchange) prefetch(t *target, actions []action) {
	rows := x.rows[:0]
	for i := range actions {
		// Clients send the row first.
		if r := wire.Read(actions[i].get); r.Next() && r.Tag == 1<<3|wire.Bytes {
			rows = append(rows, r.Bytes)
		}
	}
	if len(rows) > 1 && t.open != nil {
		t.open.Prefetch(rows)
	}
}
