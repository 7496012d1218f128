package balance

import (
	"math"
	"slices"
)

// levelTables brings the servers within one region of each other in each table.
func (p *plan) levelTables() {
	tables := make([][]*region, len(p.lead))
	for i := range p.regions {
		r := &p.regions[i]
		tables[r.table] = append(tables[r.table], r)
	}
	var holders []*server
	for _, regions := range tables {
		holders = holders[:0]
		for _, r := range regions {
			if r.at.held = append(r.at.held, r); len(r.at.held) == 1 {
				holders = append(holders, r.at)
			}
		}
		givers, takers := p.level(len(regions), holders, func(s *server) int { return len(s.held) })
		for i, from := range givers {
			if p.room <= 0 {
				return
			}
			p.move(p.choose(&from.held, takers[i], func(*region) bool { return true }), takers[i])
		}
		for _, s := range holders {
			s.held = s.held[:0]
		}
	}
}

// levelTotals brings the servers within one region of each other overall. The fuller of two
// servers leads in some table, and giving up a region of that one keeps the table level.
func (p *plan) levelTotals() {
	givers, takers := p.level(len(p.regions), p.servers, func(s *server) int { return len(s.regions) })
	leads := func(r *region) bool { return p.lead[r.table] > 0 }
	for i := 0; i < len(givers) && p.room > 0; {
		from, to := givers[i], takers[i]
		done, offered := p.compare(from, to), slices.Clone(from.regions)
		for ; i < len(givers) && p.room > 0 && givers[i] == from && takers[i] == to; i++ {
			p.pass(p.choose(&offered, to, leads), from, to)
		}
		done()
	}
}

// level returns the ends of the fewest moves that spread some regions evenly. Where it has
// the choice, the servers with the most regions of all tables give, and those with the fewest take.
func (p *plan) level(regions int, holders []*server, count func(*server) int) (givers, takers []*server) {
	n := len(p.servers)
	floor, ceiling := regions/n, (regions+n-1)/n
	for _, s := range holders {
		for range count(s) - ceiling {
			givers = append(givers, s)
		}
	}
	if floor > 0 {
		for _, s := range p.byCount {
			for range floor - count(s) {
				takers = append(takers, s)
			}
		}
	}
	for i := 0; len(takers) < len(givers); i++ {
		if s := p.byCount[i]; count(s) <= floor {
			takers = append(takers, s)
		}
	}
	for i := n - 1; len(givers) < len(takers); i-- {
		if s := p.byCount[i]; count(s) >= ceiling {
			givers = append(givers, s)
		}
	}
	return givers, takers
}

const (
	// sample is how many regions are looked at for one move.
	sample = 32
	// enough is the part of the usual bulk with which a server needs no exchange later.
	enough = 0.85
)

// choose takes a region off a list, for a server that has too few. Best is one that is
// moving anyway. Next is the lightest, whose flush and cold cache cost least, unless the
// taker would end up so light that more moves would follow.
func (p *plan) choose(offered *[]*region, to *server, allowed func(*region) bool) *region {
	lacks := max(1, len(p.regions)/len(p.servers)-len(to.regions))
	wanted := max(0, enough*p.bulk(p.usual)-p.bulk(to.weights)) / float64(lacks)
	list := *offered
	var best *region
	least := math.Inf(1)
	i := len(list) - 1
	for ; i >= 0 && len(list)-i <= sample; i-- {
		r := list[i]
		if !allowed(r) {
			list[i], list = list[len(list)-1], list[:len(list)-1]
			continue
		}
		miss := math.Abs(p.bulk(r.weights) - wanted)
		if r.moved() {
			miss = -1
		}
		if miss < least {
			best, least = r, miss
		}
	}
	i += 1 + slices.Index(list[i+1:], best)
	*offered = slices.Delete(list, i, i+1)
	return best
}
