package clientservice

import (
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cellblock"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/region"
	"github.com/minkedb/minke/internal/wire"
)

// appendCells adds to a Result message the count of its cells in the cell block, or,
// for a client without cell blocks, the first so many of inline. It returns the rest.
func (x *exchange) appendCells(b []byte, count int, inline cell.List) ([]byte, cell.List) {
	if x.call.Client.Codec != cellblock.None {
		if count > 0 {
			b = wire.AppendUint(b, 2, uint64(count))
		}
		return b, nil
	}
	for range count {
		c := cell.At(inline)
		inline = inline[len(c):]
		var mark int
		b, mark = wire.Begin(b, 1)
		b = wire.AppendBytes(b, 1, c.Row())
		b = wire.AppendBytes(b, 2, c.Family())
		b = wire.AppendBytes(b, 3, c.Qualifier())
		b = wire.AppendUint(b, 4, uint64(c.Timestamp()))
		b = wire.AppendUint(b, 5, uint64(c.Type()))
		b = wire.End(wire.AppendBytes(b, 6, c.Value()), mark)
	}
	return b, inline
}

// appendWritten adds a Result field with the new cells of those mutations that want them.
func (x *exchange) appendWritten(b []byte, field wire.Tag, mutations []region.Mutation, withTags bool) []byte {
	out, count := x.out(), 0
	for i := range mutations {
		if mutations[i].Quiet {
			continue
		}
		for c := range mutations[i].Result.All {
			var tags []byte
			if withTags && x.call.Client.Codec.Tags() {
				tags = c.Tags()
			}
			out.Data, count = cell.AppendParts(out.Data, c.Key(), c.Value(), tags), count+1
		}
	}
	b, mark := wire.Begin(b, field)
	b, _ = x.appendCells(b, count, x.inline.Data)
	return wire.End(b, mark)
}

// appendError adds a NameBytesPair field with an exception's class and text.
func appendError(b []byte, field wire.Tag, err error) []byte {
	b, mark := wire.Begin(b, field)
	b = wire.AppendBytes(b, 1, string(exception.ClassOf(err)))
	return wire.End(wire.AppendBytes(b, 2, exception.Text(err)), mark)
}

// appendConditionMetrics adds the QueryMetrics of x.write's condition, if it asks for them.
func (x *exchange) appendConditionMetrics(b []byte, field wire.Tag) []byte {
	if c := x.write.Conditions; len(c) > 0 && c[0].Measured {
		return appendQueryMetrics(b, field, c[0].BlockBytes)
	}
	return b
}

// appendQueryMetrics adds a QueryMetrics field.
func appendQueryMetrics(b []byte, field wire.Tag, blockBytes int64) []byte {
	b, mark := wire.Begin(b, field)
	return wire.End(wire.AppendUint(b, 1, uint64(blockBytes)), mark)
}
