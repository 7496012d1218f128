package rest

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/gateway"
)

func getRow(c *call) error {
	spec, err := c.rowSpec(c.rest)
	query, queryErr := c.queryOf(spec)
	if err := cmp.Or(err, queryErr, c.accept(structuredOrRaw)); err != nil {
		return err
	}
	if c.format == raw && len(spec.columns) != 1 {
		return badRequest("raw bytes are for exactly one column, as in /TABLE/ROW/FAMILY:QUALIFIER; for more, send an Accept header with one of %v", structured)
	}
	if spec.isRange {
		return c.sendRange(spec, query)
	}
	row, err := c.client.Get(c.ctx, c.name, client.Get{Row: spec.row, Query: query})
	switch {
	case err != nil:
		return absentIfDisabled(err)
	case len(row.Cells) == 0:
		return errNoCells
	case c.format == raw:
		return c.sendValue(&row.Cells[0])
	}
	w := c.rowWriter()
	w.add(row.Key, row.Cells)
	return w.end()
}

// absentIfDisabled gives HBase's status for a get.
func absentIfDisabled(err error) error {
	if errors.Is(err, client.ErrTableDisabled) {
		return refusal(http.StatusNotFound, "%s", exception.Text(err))
	}
	return err
}

// between takes equal bounds for one row, as HBase does here.
func between(start, stop []byte) client.Scan {
	return client.Scan{Start: start, Stop: stop, IncludeStop: len(start) > 0 && bytes.Equal(start, stop), MaxResultSize: fetchSize, Reuse: true}
}

// fetchSize bounds what a scan holds in the gateway.
const fetchSize = 512 << 10

func (c *call) sendRange(spec rowSpec, query client.Query) error {
	scan := between(spec.row, spec.end)
	if scan.Query = query; c.format == raw {
		scan.Limit = 1
	}
	w := c.rowWriter()
	for row, err := range c.client.Scan(c.ctx, c.name, scan) {
		if err == nil && c.format == raw {
			return c.sendValue(&row.Cells[0])
		} else if err == nil {
			err = w.stream(row)
		}
		if err != nil {
			return err
		}
	}
	return w.endUnlessEmpty()
}

// getsAtOnce bounds the rows of a multiget that are in memory.
const getsAtOnce = 256

func getRows(c *call) error {
	filter, err := c.filterText()
	if err := cmp.Or(err, c.accept(structured)); err != nil {
		return err
	}
	var shared [][]byte
	for column := range strings.FieldsFuncSeq(c.rest, func(r rune) bool { return r == ',' }) {
		if column, err = url.PathUnescape(column); err != nil {
			return badRequest("the path: %v", err)
		}
		shared = append(shared, []byte(column))
	}
	var specs []rowSpec
	for _, text := range c.query["row"] {
		spec, err := c.rowSpec(text)
		if err != nil {
			return err
		} else if spec.isRange {
			return badRequest("a multiget takes single rows, not %.50q; a comma in a key is %%252C here, or use e=b64", text)
		}
		specs = append(specs, spec)
	}
	w := c.rowWriter()
	reads := gateway.Multiget{Table: c.name, Count: len(specs), AtOnce: gateway.GetsAtOnce(getsAtOnce, len(c.rest)+len(filter))}
	err = reads.Run(c.ctx, c.client, func(i int) (client.Operation, error) { return c.getOf(specs[i], shared, filter) }, func(result client.Result) error {
		if len(result.Row.Cells) == 0 {
			return nil
		}
		return w.stream(result.Row)
	})
	if err != nil {
		return absentIfDisabled(err)
	}
	return w.endUnlessEmpty()
}

// getOf gives a row the columns and the filter that all share.
func (c *call) getOf(spec rowSpec, shared [][]byte, filter string) (client.Get, error) {
	spec.columns = slices.Concat(spec.columns, shared)
	slices.SortFunc(spec.columns, bytes.Compare)
	query, err := c.queryOf(spec)
	query.Filter = filter
	return client.Get{Row: spec.row, Query: query}, err
}

// scanTable is the stateless scan.
func scanTable(c *call) error {
	scan, err := c.statelessScan()
	limit, limitErr := c.number("limit", math.MaxInt64)
	if err := cmp.Or(err, limitErr, c.accept(structured)); err != nil {
		return err
	}
	w, frames := c.rowWriter(), frameWriter{call: c}
	scan.Limit = int(min(max(limit, 1), math.MaxInt32))
	// The limit counts the parts of a row one by one.
	for row, err := range c.client.Scan(c.ctx, c.name, scan) {
		switch {
		case err != nil, limit <= 0:
		case w.dialect == nil:
			err = frames.add(row.Key, row.Cells)
		default:
			err = w.stream(row)
		}
		if err != nil {
			return err
		}
		if limit <= 1 {
			break
		}
		limit--
	}
	return w.end()
}

func (c *call) statelessScan() (client.Scan, error) {
	var errs [10]error
	var from, to, batch int64
	var prefix string
	var includeStart, cacheBlocks bool
	scan := between([]byte(c.query.Get("startrow")), []byte(c.query.Get("endrow")))
	prefix, errs[0] = url.PathUnescape(c.rest)
	from, errs[1] = c.number("starttime", 0)
	to, errs[2] = c.number("endtime", math.MaxInt64)
	batch, errs[3] = c.number("batchsize", 0)
	scan.Versions, errs[4] = c.versions("maxversions")
	scan.Filter, errs[5] = c.filterText()
	scan.Reversed, errs[6] = c.flag("reversed", false)
	cacheBlocks, errs[7] = c.flag("cacheblocks", true)
	includeStart, errs[8] = c.flag("includeStartRow", true)
	scan.IncludeStop, errs[9] = c.flag("includeStopRow", scan.IncludeStop)
	scan.TimeRange, scan.Batch, scan.NoCacheBlocks, scan.ExcludeStart = client.Between(from, to), int(max(batch, 0)), !cacheBlocks, !includeStart
	var columns [][]byte
	for _, column := range c.query["column"] {
		columns = append(columns, []byte(strings.TrimSpace(column)))
	}
	if scan.Columns = splitColumns(columns); prefix != "" {
		narrow(&scan, []byte(prefix))
	}
	return scan, cmp.Or(errs[:]...)
}

// narrow limits a scan to the rows with a prefix.
func narrow(s *client.Scan, prefix []byte) {
	low, includeLow, high, includeHigh := s.Start, !s.ExcludeStart, s.Stop, s.IncludeStop
	if s.Reversed {
		low, includeLow, high, includeHigh = high, includeHigh, low, includeLow
	}
	if bytes.Compare(low, prefix) < 0 {
		low, includeLow = prefix, true
	}
	if end := client.PrefixEnd(prefix); end != nil && (len(high) == 0 || bytes.Compare(high, end) >= 0) {
		high, includeHigh = end, false
	}
	if s.Reversed {
		low, includeLow, high, includeHigh = high, includeHigh, low, includeLow
	}
	s.Start, s.ExcludeStart, s.Stop, s.IncludeStop = low, !includeLow, high, includeHigh
}
