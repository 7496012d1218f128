// Package balance decides which server holds which region. It does no I/O.
//
// Counts come first: a plan brings the servers within one region of each other, for each
// table and overall. Size and then load are evened out by exchanges that keep those counts.
//
// Invariants:
//   - A plan moves a region at most once, and its moves may be made in any order.
//   - Once a plan that was not cut short by its limit has been carried out, the next is empty.
//   - Load and size start moves only at a margin that noise of a fifth cannot reach from an even state.
package balance

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/schema"
)

// A Server is one that may give and take regions.
type Server struct {
	Name    cluster.ServerName
	Regions []Region
}

// A Region is what a plan weighs of one.
type Region struct {
	Name  string
	Table schema.TableName
	// Size is in bytes.
	Size int64
	// Load is requests a second, smoothed by the caller.
	Load float64
}

// A Move takes a region from one server to another.
type Move struct {
	Region   string
	From, To cluster.ServerName
}

// Plan returns at most limit moves, or with a limit of 0 as many as it takes. An
// exchange is two moves, so a limit of 1 evens out little but counts.
func Plan(servers []Server, limit int) []Move {
	if len(servers) < 2 {
		return nil
	}
	p := newPlan(servers, cmp.Or(limit, math.MaxInt))
	p.levelTables()
	p.levelTotals()
	p.evenOut()
	var moves []Move
	for i := range p.regions {
		if r := &p.regions[i]; r.moved() {
			moves = append(moves, Move{r.name, r.home.name, r.at.name})
		}
	}
	return moves
}

// A measure is load or size. Both are kept as integers, so that a sum does not depend on its order.
type measure int

const (
	load measure = iota // thousandths of a request a second
	size
)

type weights [2]int64

// trivial is the difference between two servers that is worth no move.
var trivial = weights{load: 50 * 1000, size: 1 << 30}

// maxWeight keeps the sum of millions of regions from overflowing.
const maxWeight = 1 << 42

type region struct {
	name     string
	table    int
	weights  weights
	home, at *server
	// index is its place in at.regions.
	index int
}

func (r *region) moved() bool { return r.at != r.home }

type server struct {
	name    cluster.ServerName
	regions []*region
	weights weights
	// rank is its place in plan.byCount.
	rank int
	// held are its regions of the table that is being levelled.
	held []*region
}

// A plan is the cluster as it will be after the moves so far.
type plan struct {
	regions []region
	// servers are in order of name, and byCount of how many regions they have.
	servers, byCount []*server
	// usual is what a server weighs, leaving aside regions that outweigh a whole server.
	usual weights
	// room is how many more regions may leave home.
	room int
	// lead is, for each table, how many more regions of it one server has than another.
	lead []int
}

func compareNames(a, b cluster.ServerName) int {
	return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Port, b.Port), cmp.Compare(a.StartCode, b.StartCode))
}

func newPlan(servers []Server, limit int) *plan {
	servers = slices.SortedFunc(slices.Values(servers), func(a, b Server) int { return compareNames(a.Name, b.Name) })
	count := 0
	for _, s := range servers {
		count += len(s.Regions)
	}
	p := &plan{regions: make([]region, 0, count), room: limit}
	tables := map[schema.TableName]int{}
	var total weights
	for _, given := range servers {
		s := &server{name: given.Name, regions: make([]*region, 0, len(given.Regions))}
		for _, r := range given.Regions {
			table, known := tables[r.Table]
			if !known {
				table = len(tables)
				tables[r.Table] = table
			}
			w := weights{size: min(max(r.Size, 0), maxWeight)}
			if r.Load > 0 {
				w[load] = int64(min(r.Load*1000, maxWeight))
			}
			p.regions = append(p.regions, region{name: r.Name, table: table, weights: w, home: s})
			s.add(&p.regions[len(p.regions)-1])
		}
		total[load], total[size] = total[load]+s.weights[load], total[size]+s.weights[size]
		p.servers = append(p.servers, s)
	}
	for m, sum := range total {
		mean, ordinary := sum/int64(len(servers)), sum
		for i := range p.regions {
			if w := p.regions[i].weights[m]; w > mean {
				ordinary -= w
			}
		}
		p.usual[m] = ordinary / int64(len(servers))
	}
	p.lead, p.byCount = make([]int, len(tables)), slices.Clone(p.servers)
	slices.SortStableFunc(p.byCount, func(a, b *server) int { return cmp.Compare(len(a.regions), len(b.regions)) })
	for i, s := range p.byCount {
		s.rank = i
	}
	return p
}

func (s *server) add(r *region) {
	r.at, r.index, s.regions = s, len(s.regions), append(s.regions, r)
	s.weights[load] += r.weights[load]
	s.weights[size] += r.weights[size]
}

func (s *server) remove(r *region) {
	last := s.regions[len(s.regions)-1]
	last.index, s.regions[r.index] = r.index, last
	s.regions = s.regions[:len(s.regions)-1]
	s.weights[load] -= r.weights[load]
	s.weights[size] -= r.weights[size]
}

func (p *plan) move(r *region, to *server) {
	if r.moved() {
		p.room++
	}
	// At the edge of those with its count, a server is in order with one more or less too.
	p.rerank(r.at, p.firstWith(len(r.at.regions)))
	r.at.remove(r)
	p.rerank(to, p.firstWith(len(to.regions)+1)-1)
	to.add(r)
	if r.moved() {
		p.room--
	}
}

func (p *plan) firstWith(count int) int {
	return sort.Search(len(p.byCount), func(i int) bool { return len(p.byCount[i].regions) >= count })
}

func (p *plan) rerank(s *server, rank int) {
	other := p.byCount[rank]
	p.byCount[rank], p.byCount[s.rank] = s, other
	other.rank, s.rank = s.rank, rank
}

// compare sets lead for two servers, and returns a function that clears it. Regions
// may pass between the two meanwhile, by pass.
func (p *plan) compare(a, b *server) (done func()) {
	for _, r := range a.regions {
		p.lead[r.table]++
	}
	for _, r := range b.regions {
		p.lead[r.table]--
	}
	return func() {
		for _, s := range []*server{a, b} {
			for _, r := range s.regions {
				p.lead[r.table] = 0
			}
		}
	}
}

// pass moves a region to the other of two servers that are being compared.
func (p *plan) pass(r *region, a, b *server) {
	if r.at == a {
		p.lead[r.table] -= 2
		p.move(r, b)
	} else {
		p.lead[r.table] += 2
		p.move(r, a)
	}
}

// bulk puts load and size on one scale, on which a usual server has 1 of each.
func (p *plan) bulk(w weights) (sum float64) {
	for m := range w {
		sum += float64(w[m]) / float64(max(p.usual[m], trivial[m]))
	}
	return sum
}
