package rest

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"strings"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/exception"
)

const idBytes = 16

// createScanner does not look at the table yet, as in HBase.
func createScanner(c *call) error {
	s := &cursor{definition: definition{Table: c.name, User: c.user}}
	if err := c.readForm(&s.Form); err != nil {
		return err
	}
	encoded, err := json.Marshal(s.definition)
	if err := cmp.Or(err, s.open(c.client)); err != nil {
		return err
	}
	// The ledger is written with the gateway's own rights, so one who may not read must not fill it.
	if c.env.ChecksRights() {
		if _, err := c.client.Exists(c.ctx, c.name, client.Get{Row: []byte{0}}); errors.Is(err, client.ErrAccessDenied) {
			return err
		}
	}
	var id [idBytes]byte
	_, _ = rand.Read(id[:]) // it never fails
	s.entry = entry{hex.AppendEncode(nil, id[:]), encoded, progress{}.encode()}
	if err := c.ledger.add(c.ctx, s.entry); err != nil {
		return err
	}
	c.scanners.keep(s)
	return c.created(strings.TrimSuffix(c.path, "/") + "/" + string(s.entry.id))
}

// cursor finds the scanner that the path names, which must be the caller's.
func (c *call) cursor() (s *cursor, err error) {
	if len(c.rest) != 2*idBytes {
		return nil, errNoScanner
	}
	if s = c.scanners.take(c.rest); s == nil {
		e, err := c.ledger.load(c.ctx, []byte(c.rest))
		if err != nil {
			return nil, err
		}
		if s, err = newCursor(e); err != nil {
			return nil, c.ledger.explain(err)
		}
	}
	if s.User != c.user {
		s.close()
		return nil, refusal(http.StatusForbidden, "this scanner is another user's; a proxy repeats its doAs in each request")
	}
	return s, nil
}

func deleteScanner(c *call) error {
	s, err := c.cursor()
	if err != nil {
		return err
	}
	s.close()
	return c.ledger.remove(c.ctx, s.entry.id)
}

// A pageRequest's number is 0 for whichever is next.
type pageRequest struct{ number, rows, cells int64 }

func nextPage(c *call) error {
	if c.r.Method == http.MethodHead {
		c.w.Header().Set("Allow", "GET, DELETE")
		return refusal(http.StatusMethodNotAllowed, "HEAD would lose a page")
	}
	var p pageRequest
	var errs [3]error
	p.number, errs[0] = c.number("page", 0)
	p.rows, errs[1] = c.number("n", 0)
	p.cells, errs[2] = c.number("c", 0)
	if err := cmp.Or(cmp.Or(errs[:]...), c.accept(structuredOrRaw)); err != nil {
		return err
	}
	for {
		s, err := c.cursor()
		if err != nil {
			return err
		}
		if err = c.sendPage(s, p); err == nil {
			return nil
		}
		s.close()
		if errors.Is(err, client.ErrTableDisabled) {
			return refusal(http.StatusGone, "%s", exception.Text(err))
		} else if !errors.Is(err, errOvertaken) || c.streaming {
			return err
		}
		c.out = c.out[:0]
	}
}

// seek readies the cursor for the page of a number, which is the next or the last.
func (c *call) seek(s *cursor, number int64) error {
	if number != 0 && number != s.Pages+1 {
		if err := c.ledger.confirm(c.ctx, s.entry); err != nil {
			return err
		} else if number != s.Pages {
			return refusal(http.StatusConflict, "this scanner has given out %d pages, so it can repeat the last or give the next, but not page %d", s.Pages, number)
		}
		s.close()
		*s = cursor{entry: s.entry, definition: s.definition, progress: progress{Pages: s.Pages - 1, To: s.From}}
	}
	if s.rows == nil {
		return s.open(c.client)
	}
	return nil
}

// sendPage gives the cursor back to the cache, unless it fails.
func (c *call) sendPage(s *cursor, p pageRequest) error {
	if err := c.seek(s, p.number); err != nil {
		return err
	}
	if c.format == raw {
		p.cells = 1
	} else if p.cells <= 0 {
		p.cells = s.Form.batch()
	}
	if p.rows <= 0 {
		p.rows = math.MaxInt64
	}
	w := c.rowWriter()
	var only client.Cell
	for p.cells > 0 && int64(w.rows) < p.rows {
		key, cells, err := s.take(c.ctx, p.cells)
		if err != nil {
			return err
		} else if len(cells) == 0 {
			break
		}
		if len(c.out) >= streamAfter {
			if err := c.streamPage(s); err != nil {
				return err
			}
		}
		if c.format == raw {
			w.rows++ // its one value is sent below
		} else {
			w.add(key, cells)
		}
		p.cells, only = p.cells-int64(len(cells)), cells[0]
	}
	if w.rows == 0 {
		if err := c.ledger.confirm(c.ctx, s.entry); err != nil {
			return err
		}
		s.close()
		c.w.WriteHeader(http.StatusNoContent)
		return nil
	}
	// A page that nobody waits for is not counted, and one that is being counted is not left in doubt.
	if err := c.ctx.Err(); err != nil {
		return err
	} else if err := s.commit(context.WithoutCancel(c.ctx), c.ledger); err != nil {
		return err
	}
	if c.format != raw {
		c.scanners.keep(s)
		_ = w.end() // the client has gone
		return nil
	}
	c.w.Header().Set("X-Row", base64.StdEncoding.EncodeToString(s.To.Row))
	c.w.Header().Set("X-Column", base64.StdEncoding.EncodeToString(appendColumn(nil, &only)))
	defer c.scanners.keep(s)
	_ = c.sendValue(&only) // the client has gone
	return nil
}

// streamPage sends a part of a long page. After the first there is no starting again, so the cursor must be up to date.
func (c *call) streamPage(s *cursor) error {
	if !c.streaming {
		if err := c.ledger.confirm(c.ctx, s.entry); err != nil {
			return err
		}
	}
	return c.flush()
}
