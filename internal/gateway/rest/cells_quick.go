package rest

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strconv"
)

// readQuickly reads JSON and XML as programs usually write them, many times faster than the
// standard library. It gives up on all else (escapes, comments, namespaces, mistakes), which
// readInFull then reads or explains.
func (s *cellSet) readQuickly(format media, body []byte) bool {
	s.arena = slices.Grow(s.arena, base64.StdEncoding.DecodedLen(len(body))+1)
	q := quickReader{set: s, rest: body}
	switch format {
	case jsonText:
		q.jsonSet()
	case xmlText:
		q.xmlSet()
	default:
		return false
	}
	q.skipSpace()
	return !q.failed && len(q.rest) == 0
}

// A quickReader that has failed has nothing left to read, which ends every loop.
type quickReader struct {
	set    *cellSet
	rest   []byte
	failed bool
}

func (q *quickReader) require(ok bool) bool {
	if !ok {
		q.failed, q.rest = true, nil
	}
	return ok
}

func isSpace(b byte) bool { return b <= ' ' && (b == ' ' || b == '\n' || b == '\t' || b == '\r') }

func (q *quickReader) skipSpace() {
	for len(q.rest) > 0 && isSpace(q.rest[0]) {
		q.rest = q.rest[1:]
	}
}

// take reads a token, if that comes next.
func (q *quickReader) take(token string) bool {
	q.skipSpace()
	if len(q.rest) < len(token) || string(q.rest[:len(token)]) != token {
		return false
	}
	q.rest = q.rest[len(token):]
	return true
}

// takeByte is take, but quicker.
func (q *quickReader) takeByte(b byte) bool {
	if q.skipSpace(); len(q.rest) == 0 || q.rest[0] != b {
		return false
	}
	q.rest = q.rest[1:]
	return true
}

// until reads what comes before a byte, and that.
func (q *quickReader) until(end byte) (text []byte) {
	if i := bytes.IndexByte(q.rest, end); q.require(i >= 0) {
		text, q.rest = q.rest[:i], q.rest[i+1:]
	}
	return text
}

func (q *quickReader) quoted() []byte {
	q.require(q.takeByte('"'))
	return q.until('"')
}

func (q *quickReader) base64(text []byte) []byte {
	free := q.set.arena[len(q.set.arena):cap(q.set.arena)]
	n, err := base64.StdEncoding.Decode(free, text)
	// The decoder passes over line breaks, which JSON forbids.
	q.require(err == nil && base64.StdEncoding.EncodedLen(n) == len(text))
	q.set.arena = q.set.arena[:len(q.set.arena)+n]
	return free[:n:n]
}

func (q *quickReader) number(text []byte) int64 {
	n, err := strconv.ParseInt(string(text), 10, 64)
	q.require(err == nil && (text[0] != '0' || len(text) == 1))
	return n
}

// more reports whether a JSON object or list has another member after the i that have been read.
func (q *quickReader) more(i int, opening, closing byte) bool {
	if i == 0 {
		return q.require(q.takeByte(opening)) && !q.takeByte(closing)
	}
	return !q.takeByte(closing) && q.require(q.takeByte(','))
}

func (q *quickReader) jsonName() []byte {
	name := q.quoted()
	q.require(q.takeByte(':'))
	return name
}

func (q *quickReader) jsonSet() {
	q.require(q.takeByte('{') && string(q.jsonName()) == "Row")
	for i := 0; q.more(i, '[', ']'); i++ {
		q.jsonRow()
	}
	q.require(q.takeByte('}'))
}

func (q *quickReader) jsonRow() {
	var key []byte
	first := len(q.set.cells)
	for i := 0; q.more(i, '{', '}'); i++ {
		if name := q.jsonName(); string(name) == "key" {
			key = q.base64(q.quoted())
		} else if q.require(string(name) == "Cell" && len(q.set.cells) == first) {
			for i := 0; q.more(i, '[', ']'); i++ {
				q.jsonCell()
			}
		}
	}
	q.set.endRow(key, first)
}

func (q *quickReader) jsonCell() {
	cell := untimed
	for i := 0; q.more(i, '{', '}'); i++ {
		switch string(q.jsonName()) {
		case "column":
			cell.column = q.base64(q.quoted())
		case "$":
			cell.value = q.base64(q.quoted())
		case "timestamp":
			q.skipSpace()
			digits := q.rest[:max(0, slices.IndexFunc(q.rest, func(b byte) bool { return b < '0' || b > '9' }))]
			q.rest = q.rest[len(digits):]
			cell.timestamp = q.number(digits)
		default:
			q.require(false)
		}
	}
	q.set.cells = append(q.set.cells, cell)
}

func (q *quickReader) xmlSet() {
	if q.take(`<?xml version="1.0"`) {
		_ = q.take(`encoding="UTF-8"`) || q.take(`encoding="utf-8"`)
		q.take(`standalone="yes"`)
		q.require(q.take("?>"))
	}
	q.require(q.take("<CellSet>"))
	for q.take("<Row ") {
		q.require(q.take("key="))
		key, first := q.base64(q.quoted()), len(q.set.cells)
		q.require(q.takeByte('>'))
		for q.take("<Cell ") {
			q.xmlCell()
		}
		q.require(q.take("</Row>"))
		q.set.endRow(key, first)
	}
	q.require(q.take("</CellSet>"))
}

func (q *quickReader) xmlCell() {
	cell := untimed
	for !q.failed && !q.takeByte('>') {
		if q.take("column=") {
			cell.column = q.base64(q.quoted())
		} else if q.require(q.take("timestamp=")) {
			cell.timestamp = q.number(q.quoted())
		}
	}
	cell.value = q.base64(q.until('<'))
	q.require(len(q.rest) > 0 && q.rest[0] == '/' && q.take("/Cell>"))
	q.set.cells = append(q.set.cells, cell)
}
