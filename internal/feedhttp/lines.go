// Package feedhttp gives a table's changes as JSON Lines, on a writer or over HTTP.
//
// Invariants:
//   - A cursor's line follows the changes that it is past, so a reader that stops
//     anywhere and resumes from the last cursor that it has read misses nothing.
//   - Every stored byte is spelled as by cell.Escape.
//   - A stream that fails after it has begun ends with a line that says why.
package feedhttp

import (
	"io"
	"strconv"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cell"
)

var ops = map[client.ChangeKind]string{client.ChangePut: "put", client.ChangeDelete: "delete", client.ChangeDrop: "drop"}

// writeSize is about the most that one call of a writer is given.
const writeSize = 64 << 10

// WriteBatch writes a line for each change and one for the cursor. Each call of w has whole lines.
func WriteBatch(w io.Writer, batch client.ChangeBatch) error {
	var text []byte
	for i := range batch.Changes {
		if text = appendChange(text, &batch.Changes[i]); len(text) >= writeSize {
			if _, err := w.Write(text); err != nil {
				return err
			}
			text = text[:0]
		}
	}
	text = cell.AppendQuoted(append(text, `{"op":"cursor","cursor":`...), []byte(batch.Cursor))
	text = strconv.AppendBool(append(text, `,"caught_up":`...), batch.CaughtUp)
	_, err := w.Write(append(text, "}\n"...))
	return err
}

func appendChange(text []byte, c *client.Change) []byte {
	text = append(append(text, `{"op":"`...), ops[c.Kind]...)
	if c.Kind == client.ChangeDrop {
		text = cell.AppendQuoted(append(text, `","start":`...), c.Row)
		text = cell.AppendQuoted(append(text, `,"stop":`...), c.Stop)
	} else {
		text = cell.AppendQuoted(append(text, `","row":`...), c.Row)
	}
	before := `,"cells":[{`
	for _, v := range c.Cells {
		text, before = cell.AppendMembers(append(text, before...), v.Family, v.Qualifier, v.Timestamp, v.Type, v.Value), "},{"
	}
	if len(c.Cells) > 0 {
		text = append(text, "}]"...)
	}
	if ttl := c.TTL.Milliseconds(); ttl != 0 {
		text = strconv.AppendInt(append(text, `,"ttl":`...), ttl, 10)
	}
	if c.Present {
		text = append(text, `,"present":true`...)
	}
	if c.Loaded {
		text = append(text, `,"loaded":true`...)
	}
	if c.Purged {
		text = append(text, `,"purged":true`...)
	}
	return append(text, "}\n"...)
}
