package region

import (
	"encoding/binary"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/minkedb/minke/internal/cell"
)

// The layout of a log record is drawn in docs/formats/wal.md.
const recordWrite = 1

// An ID is a region's Hash.
type ID = [16]byte

func appendRecordPrefix(b []byte, id ID, epoch uint64) []byte {
	return binary.AppendUvarint(append(append(b, recordWrite), id[:]...), epoch)
}

func appendRecordHeader(b []byte, clock int64, nonce []byte) []byte {
	return protowire.AppendBytes(binary.AppendUvarint(b, uint64(clock)), nonce)
}

// A Record is one Write as the log has it.
type Record struct {
	Region ID
	Epoch  uint64
	// Clock is the server's time for the write.
	Clock int64
	Cells cell.List
	nonce []byte
}

var errBadRecord = errors.New("the record is not a region's write")

// ParseRecord reads a record in place.
func ParseRecord(b []byte) (Record, error) {
	const idEnd = 1 + len(ID{})
	if len(b) < idEnd || b[0] != recordWrite {
		return Record{}, errBadRecord
	}
	record, rest := Record{Region: ID(b[1:idEnd])}, b[idEnd:]
	var numbers [2]uint64
	for i := range numbers {
		var n int
		if numbers[i], n = protowire.ConsumeVarint(rest); n < 0 {
			return Record{}, errBadRecord
		}
		rest = rest[n:]
	}
	nonce, n := protowire.ConsumeBytes(rest)
	if n < 0 || len(nonce) > 0 && len(nonce) < nonceKeySize {
		return Record{}, errBadRecord
	}
	record.Epoch, record.Clock, record.nonce, record.Cells = numbers[0], int64(numbers[1]), nonce, rest[n:]
	return record, nil
}

// Replay takes in a record of the region from a dead server's log, unless it has been flushed.
// Records come in order, and the region takes no other writes.
func (r *Region) Replay(seq uint64, data []byte) error {
	record, err := ParseRecord(data)
	if err != nil {
		return err
	}
	r.writing.Lock()
	defer r.writing.Unlock()
	// All of a region's families are flushed together.
	if seq <= r.applied.Load() {
		return nil
	}
	for rest := []byte(record.Cells); len(rest) > 0; {
		c, after, err := cell.Parse(rest)
		if err == nil && r.table.FamilyIndex(c.Family()) < 0 {
			err = r.table.NoSuchFamily(c.Family())
		}
		if err != nil {
			return fmt.Errorf("write %d of region %s: %w", seq, r, err)
		}
		rest = after
	}
	r.clock.advance(record.Clock)
	r.absorb(seq, record.nonce, record.Cells)
	return nil
}
