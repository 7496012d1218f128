package migrate

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/concur"
)

// parallelScans is how many regions are compared at once.
const parallelScans = 8

// ErrDiffers says that HBase and Minke read a row differently.
var ErrDiffers = errors.New("HBase and Minke read the snapshot differently")

// A Tally sums up what was read of some rows: every version that a scan can see.
type Tally struct {
	Rows, Cells int64
	// Checksum is the sum of each row's SHA-256, cut to 64 bits.
	Checksum uint64
}

func (t *Tally) add(other Tally) {
	t.Rows, t.Cells, t.Checksum = t.Rows+other.Rows, t.Cells+other.Cells, t.Checksum+other.Checksum
}

// A rowTally is a Tally of one row. The zero one stands for no row.
type rowTally struct {
	key []byte
	Tally
}

// A side is one of the two tables that are compared.
type side struct {
	client *client.Client
	table  string
}

// tallyRows calls visit for each row in a range. No row need fit in memory.
func (s side) tallyRows(ctx context.Context, rows cluster.RowRange, visit func(rowTally)) error {
	var row rowTally
	var head []byte
	sum := sha256.New()
	finish := func() {
		if row.key != nil {
			row.Checksum = binary.BigEndian.Uint64(sum.Sum(head[:0]))
			visit(row)
		}
	}
	scan := client.Scan{Start: rows.Start, Stop: rows.End, AllowPartial: true, Query: client.Query{Versions: client.AllVersions, NoCacheBlocks: true}}
	for part, err := range s.client.Scan(ctx, s.table, scan) {
		if err != nil {
			return err
		}
		if !bytes.Equal(part.Key, row.key) {
			finish()
			row = rowTally{bytes.Clone(part.Key), Tally{Rows: 1}}
			sum.Reset()
		}
		for _, c := range part.Cells {
			head = cell.Append(head[:0], part.Key, c.Family, c.Qualifier, c.Timestamp, c.Type, binary.BigEndian.AppendUint32(nil, uint32(len(c.Value))))
			sum.Write(head)
			sum.Write(c.Value)
		}
		row.Cells += int64(len(part.Cells))
	}
	finish()
	return nil
}

// A comparison reads the same rows from HBase and from Minke.
type comparison struct {
	hbase, minke side
	// pauses are waited between further readings of a row that differs.
	pauses []time.Duration
}

// run compares ranges of rows, and tells progress of each that is done.
func (c comparison) run(ctx context.Context, ranges []cluster.RowRange, progress func(done, total int)) (total Tally, err error) {
	var mu sync.Mutex
	done := 0
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelScans)
	for _, rows := range ranges {
		group.Go(func() error {
			tally, err := c.compareRange(ctx, rows)
			mu.Lock()
			defer mu.Unlock()
			total.add(tally)
			done++
			progress(done, len(ranges))
			return err
		})
	}
	err = group.Wait()
	return total, err
}

func (c comparison) compareRange(ctx context.Context, rows cluster.RowRange) (total Tally, err error) {
	group, ctx := errgroup.WithContext(ctx)
	// A stream that fails is not closed, so that it is not taken for one that has ended.
	stream := func(s side) (next func() rowTally) {
		tallies := make(chan rowTally, 1024)
		group.Go(func() error {
			err := s.tallyRows(ctx, rows, func(row rowTally) {
				select {
				case tallies <- row:
				case <-ctx.Done():
				}
			})
			if err == nil {
				close(tallies)
			}
			return err
		})
		return func() (row rowTally) {
			select {
			case row = <-tallies:
			case <-ctx.Done():
			}
			return row
		}
	}
	nextTheirs, nextOurs := stream(c.hbase), stream(c.minke)
	group.Go(func() (err error) {
		for theirs, ours := nextTheirs(), nextOurs(); err == nil && ctx.Err() == nil && (theirs.key != nil || ours.key != nil); {
			row := theirs
			if row.key == nil || ours.key != nil && bytes.Compare(ours.key, row.key) < 0 {
				row = ours
			}
			agreed := bytes.Equal(theirs.key, ours.key) && theirs.Tally == ours.Tally
			if bytes.Equal(theirs.key, row.key) {
				theirs = nextTheirs()
			}
			if bytes.Equal(ours.key, row.key) {
				ours = nextOurs()
			}
			if !agreed {
				row.Tally, err = c.reread(ctx, row.key)
			}
			total.add(row.Tally)
		}
		return cmp.Or(err, ctx.Err())
	})
	err = group.Wait()
	return total, err
}

// reread settles a row that differed. A cell's TTL may have ended between the two readings,
// or on one of the two clocks; no other difference goes away.
func (c comparison) reread(ctx context.Context, key []byte) (Tally, error) {
	var theirs, ours Tally
	only := cluster.RowRange{Start: key, End: append(bytes.Clone(key), 0)}
	for _, pause := range c.pauses {
		theirs, ours = Tally{}, Tally{}
		err := cmp.Or(concur.Sleep(ctx, pause),
			c.hbase.tallyRows(ctx, only, func(row rowTally) { theirs = row.Tally }),
			c.minke.tallyRows(ctx, only, func(row rowTally) { ours = row.Tally }))
		if err != nil || theirs == ours {
			return ours, err
		}
	}
	return ours, fmt.Errorf("%w: row '%s' has %d cells with checksum %016x in HBase, and %d with %016x in Minke",
		ErrDiffers, cell.Escape(key), theirs.Cells, theirs.Checksum, ours.Cells, ours.Checksum)
}
