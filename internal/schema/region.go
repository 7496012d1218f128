package schema

import (
	"bytes"
	"crypto/md5"
	"encoding/hex"
	"strconv"
)

// The tables that the master serves from the catalog.
var (
	MetaTable      = TableName{SystemNamespace, "meta"}
	NamespaceTable = TableName{SystemNamespace, "namespace"}
)

// A Region is a range of a table's rows: from Start, and before End. An empty
// Start or End is open.
type Region struct {
	Table      TableName
	Start, End []byte
	// ID is when the region was made, in milliseconds. A region that takes over
	// rows from another has a higher one, or clients keep the old one cached.
	ID int64
}

// Name returns the name that clients address the region by, which is also its row
// in hbase:meta.
func (r Region) Name() string {
	if r.Table == MetaTable {
		return r.stem()
	}
	return r.stem() + "." + r.Encoded() + "."
}

// Encoded returns the region's short name.
func (r Region) Encoded() string {
	if r.Table == MetaTable {
		return "1588230740"
	}
	sum := r.Hash()
	return hex.EncodeToString(sum[:])
}

// Hash returns the bytes that a user region's Encoded spells.
func (r Region) Hash() [md5.Size]byte { return md5.Sum(r.appendStem(make([]byte, 0, 128))) }

func (r Region) stem() string { return string(r.appendStem(make([]byte, 0, 128))) }

func (r Region) appendStem(b []byte) []byte {
	b = append(append(b, r.Table.String()...), ',')
	return strconv.AppendInt(append(append(b, r.Start...), ','), r.ID, 10)
}

// Contains reports whether the row is in the region's range.
func (r Region) Contains(row []byte) bool {
	return bytes.Compare(row, r.Start) >= 0 && (len(r.End) == 0 || bytes.Compare(row, r.End) < 0)
}
