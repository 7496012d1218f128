package meta

import (
	"bytes"
	"cmp"
)

// A key is a row of hbase:meta, or a scan's bound, cut at its first and last comma.
type key struct {
	table, start, id []byte
	commas           int // 0, 1, or 2 for more: a start key may hold any number
}

func parseKey(row []byte) key {
	table, rest, found := bytes.Cut(row, []byte{','})
	if !found {
		return key{table: table}
	}
	last := bytes.LastIndexByte(rest, ',')
	if last < 0 {
		return key{table: table, start: rest, commas: 1}
	}
	return key{table, rest[:last], rest[last+1:], 2}
}

// CompareRows is the row order of hbase:meta: by table, then start key, then region
// id. A row sorts before those that only add parts to it, so "t" is before "t,",
// which is before "t,,1".
func CompareRows(a, b []byte) int {
	x, y := parseKey(a), parseKey(b)
	return cmp.Or(
		bytes.Compare(x.table, y.table), bytes.Compare(x.start, y.start),
		cmp.Compare(x.commas, y.commas), bytes.Compare(x.id, y.id))
}
