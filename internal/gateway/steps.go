package gateway

import (
	"context"

	"github.com/minkedb/minke/client"
)

// GetsAtOnce returns how many of a request's gets go in one batch, up to most. The request
// gives once the columns, filter or attributes that they share, and a batch repeats those
// bytes for each.
func GetsAtOnce(most, sharedBytes int) int {
	const room = 1 << 20
	return min(most, max(1, room/max(1, sharedBytes)))
}

// A Multiget is the reads of one request, of which few are in memory at a time.
type Multiget struct {
	Table string
	// Count is the number of reads, and AtOnce the most in one batch.
	Count, AtOnce int
}

// Run hands the results to take, in order. It holds no more than one reply of each server.
func (m Multiget) Run(ctx context.Context, c *client.Client, read func(int) (client.Operation, error), take func(client.Result) error) error {
	reads := make([]client.Operation, 0, min(m.Count, m.AtOnce))
	for done, step := 0, m.AtOnce; done < m.Count; {
		reads = reads[:0]
		for i := done; i < min(done+step, m.Count); i++ {
			operation, err := read(i)
			if err != nil {
				return err
			}
			reads = append(reads, operation)
		}
		results, err := c.ReadSome(ctx, m.Table, reads...)
		if err != nil {
			return err
		}
		for _, result := range results {
			if err := take(result); err != nil {
				return err
			}
		}
		// What is read past the end of the results is read in vain, so the next step follows this one's yield.
		done, step = done+len(results), min(m.AtOnce, len(results)+len(results)/2+1)
	}
	return nil
}
