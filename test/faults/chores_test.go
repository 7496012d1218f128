//go:build outside && linux

package faults

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpcclient"
)

// A chore is an operator's call, with the region servers that it keeps busy.
type chore struct {
	servers []*process
	do      func(context.Context) error
}

const (
	splitting  = "split"
	merging    = "merge"
	moving     = "move"
	compacting = "major compaction"
	rolling    = "log roll"
)

var errNoChore = errors.New("the regions do not allow it")

// plan draws a chore of the given kind.
func (b *testbed) plan(ctx context.Context, random *rand.Rand, what string) (c chore, err error) {
	regions, err := b.observer.Regions(ctx, table)
	if err != nil {
		return c, err
	}
	row := []byte(keyAt(random.Float64()))
	i := slices.IndexFunc(regions, func(r client.Region) bool { return r.Contains(row) })
	if what == merging {
		i = random.IntN(max(1, len(regions)-1))
	}
	if i < 0 || what == merging && len(regions) < 2 {
		return c, errNoChore
	}
	c.servers = []*process{b.at(regions[i].Server)}
	switch what {
	case splitting:
		c.do = func(ctx context.Context) error { return b.operator.Split(ctx, table, row) }
	case merging:
		c.servers = append(c.servers, b.at(regions[i+1].Server))
		c.do = func(ctx context.Context) error { return b.operator.Merge(ctx, regions[i], regions[i+1]) }
	case moving:
		to := pickOne(random, slices.DeleteFunc(b.servers(), func(p *process) bool { return p == c.servers[0] }))
		c.servers = append(c.servers, to)
		c.do = func(ctx context.Context) error { return b.operator.Move(ctx, regions[i].Encoded, to.rpcAddress()) }
	case compacting:
		c.do = func(ctx context.Context) error {
			return b.operator.StartCompaction(ctx, table, client.Compaction{Major: true})
		}
	case rolling:
		c.do = func(ctx context.Context) error { return rollLog(ctx, regions[i].Server) }
	}
	if slices.Contains(c.servers, nil) {
		return c, errNoChore
	}
	return c, nil
}

func rollLog(ctx context.Context, server string) error {
	conn, err := rpcclient.Dial(ctx, server, rpcclient.Options{Service: rpcclient.AdminService, User: "faults"})
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.Call(ctx, "RollWALWriter", &pb.RollWALWriterRequest{}, &pb.RollWALWriterResponse{}, nil)
	return err
}

// anyChore keeps the number of regions near its first.
func (b *testbed) anyChore(ctx context.Context, random *rand.Rand) string {
	reshape := splitting
	if regions, _ := b.observer.Regions(ctx, table); len(regions) > firstRegions-3+random.IntN(6) {
		reshape = merging
	}
	return pickOne(random, []string{reshape, reshape, reshape, moving, moving, moving, rolling, rolling, compacting})
}

func pickOne[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }
