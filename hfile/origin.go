package hfile

import (
	"github.com/minkedb/minke/internal/pb"
)

// An Origin is what HBase notes in a file about how it came to be.
type Origin struct {
	// BulkLoadTime is when a tool wrote it for a bulk load, in milliseconds, or 0.
	BulkLoadTime int64
	// KeepsSeqs says that its cells keep their sequence numbers although it was bulk loaded.
	KeepsSeqs bool
	// Replaces names the files that a compaction merged into it.
	Replaces []string
}

// Origin reads the file info again, since serving a file needs none of this.
func (r *Reader) Origin() (Origin, error) {
	o, err := r.readOrigin()
	if err != nil {
		return o, r.blockError(r.trailer.root, err)
	}
	return o, nil
}

func (r *Reader) readOrigin() (o Origin, err error) {
	var block []byte
	rest := make([]byte, r.trailer.offset-r.trailer.root)
	err = r.readAt(rest, r.trailer.root)
	// The root index and the meta index come first.
	for i := 0; i < 3 && err == nil; i++ {
		block, rest, err = cutBlock(rest)
	}
	if err == nil {
		block, err = openBlock(block, magics[fileInfo], r.format.Compression, new([]byte))
	}
	if err != nil {
		return o, err
	}
	e, err := parseInfoEntries(block)
	if err != nil {
		return o, err
	}
	o.BulkLoadTime, o.KeepsSeqs = e.number("BULKLOAD_TIMESTAMP", 8, 0), e.number("SKIP_RESET_SEQ_ID", 1, 0) != 0
	const keyReplaces = "COMPACTION_EVENT_KEY"
	var event pb.CompactionEventTracker
	if value, ok := e.values[keyReplaces]; ok && pb.ParseMagic(value, &event) != nil {
		e.malformed(keyReplaces)
	}
	for _, name := range event.CompactedStoreFile {
		o.Replaces = append(o.Replaces, string(name))
	}
	return o, e.err
}
