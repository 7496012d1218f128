package cluster

import "github.com/minkedb/minke/internal/schema"

// A Snapshot is a table as it was: its schema and its regions' slice lists.
type Snapshot struct {
	Name  string
	Table *schema.Table
	// CreatedAt is in milliseconds, and TTL in seconds; a TTL of 0 is for ever.
	CreatedAt, TTL int64
	Kind           SnapshotKind
	Owner          string
	// Regions are in row order, and cover all rows.
	Regions []SnapshotRegion
}

// A SnapshotKind says how a snapshot was taken. The numbers are those on the wire.
type SnapshotKind uint8

// The kinds.
const (
	OfDisabledTable SnapshotKind = iota
	Flushed
	NotFlushed
)

// A SnapshotRegion is one region of a Snapshot.
type SnapshotRegion struct {
	Region schema.Region
	// Stores are keyed by family. A family with no files may be absent.
	Stores map[string]Store
	// Clock is the highest server timestamp in them.
	Clock int64
}
