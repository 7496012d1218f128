package balance

import (
	"container/heap"
	"maps"
	"slices"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/schema"
)

// A Placer finds servers for regions that have none. It deals each table's regions in
// rounds, one to each server and the emptiest first, so that a table is spread over all
// servers even if one has far more room. It is not safe for concurrent use.
type Placer struct {
	names []cluster.ServerName
	// waiting are the servers that may be next. The others have had a region of table in this round.
	waiting seats
	served  []seat
	table   schema.TableName
	// placed counts each table's regions, and dealt those that each server has had.
	placed map[schema.TableName]int
	dealt  map[hand]int
}

type hand struct {
	table  schema.TableName
	server int
}

// NewPlacer returns a Placer over servers that hold so many regions each.
func NewPlacer(counts map[cluster.ServerName]int) *Placer {
	p := &Placer{names: slices.SortedFunc(maps.Keys(counts), compareNames), placed: map[schema.TableName]int{}, dealt: map[hand]int{}}
	for i, name := range p.names {
		heap.Push(&p.waiting, seat{i, counts[name]})
	}
	return p
}

// Place returns the server for one more region, or the zero name if there are no servers.
// It takes logarithmic time on average if a table's regions are placed one after another.
func (p *Placer) Place(table schema.TableName) cluster.ServerName {
	if len(p.names) == 0 {
		return cluster.ServerName{}
	}
	if table != p.table || len(p.waiting) == 0 {
		for _, s := range p.served {
			heap.Push(&p.waiting, s)
		}
		p.table, p.served = table, p.served[:0]
	}
	round := p.placed[table] / len(p.names)
	for p.dealt[hand{table, p.waiting[0].server}] > round {
		p.served = append(p.served, heap.Pop(&p.waiting).(seat))
	}
	next := heap.Pop(&p.waiting).(seat)
	next.regions++
	p.served = append(p.served, next)
	p.dealt[hand{table, next.server}]++
	if p.placed[table]++; p.placed[table]%len(p.names) == 0 {
		p.served, p.waiting = append(p.served, p.waiting...), p.waiting[:0]
	}
	return p.names[next.server]
}

type seat struct{ server, regions int }

// seats are a heap with the emptiest server on top.
type seats []seat

func (h seats) Len() int      { return len(h) }
func (h seats) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *seats) Push(s any)   { *h = append(*h, s.(seat)) }

func (h seats) Less(i, j int) bool {
	return h[i].regions < h[j].regions || h[i].regions == h[j].regions && h[i].server < h[j].server
}

func (h *seats) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
