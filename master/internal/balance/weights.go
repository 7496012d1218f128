package balance

import (
	"cmp"
	"slices"
	"sort"
)

// A margin is how many times heavier one thing must be than another to count as heavier.
// Noise of a fifth either way changes a ratio by at most 1.5.
const (
	// narrow is as even as a plan tries to make things. Noise does not take that to wide.
	narrow = 1.05
	// A swap that helps by the wide margin helps whatever the noise, so such swaps come to an end.
	wide = 1.6
	// gross calls for swaps at the narrow margin. Those may have been misled by noise, but
	// even with the opposite noise on top their result is not gross.
	gross = 2.4
)

const (
	// partners is how many of the lightest servers a heavy one is compared with.
	// At the narrow margin it is more, so that noise brings up none that was not tried.
	partners, morePartners = 8, 32
	// maxRounds bounds how often load and size may disturb each other.
	maxRounds = 8
)

// evenOut exchanges regions until no server is heavier than another by the wide margin,
// or none can be helped.
func (p *plan) evenOut() {
	for round, again := 0, true; again && round < maxRounds; round++ {
		again = false
		for _, m := range []measure{size, load} {
			margin := wide
			if p.sweep(m, gross) {
				margin, again = narrow, true
			}
			for p.sweep(m, margin) {
				again = true
			}
		}
	}
}

// sweep relieves each server once, the heaviest first, and reports whether any could be.
func (p *plan) sweep(m measure, margin float64) (changed bool) {
	lighter := func(a, b *server) int {
		if order := cmp.Compare(a.weights[m], b.weights[m]); order != 0 {
			return order
		}
		return compareNames(a.name, b.name)
	}
	order, tried := slices.SortedFunc(slices.Values(p.servers), lighter), partners
	if margin == narrow {
		tried = morePartners
	}
	for _, heavy := range slices.Backward(slices.Clone(order)) {
		for _, light := range order[:min(tried, len(order))] {
			if x := (exchange{plan: p, m: m, margin: margin, heavy: heavy, light: light}); x.run() {
				slices.SortFunc(order, lighter)
				changed = true
				break
			}
		}
	}
	return changed
}

// An exchange evens out two servers in one measure.
//
// To swap two regions helps exactly if the heavy server's is the heavier, and what stays
// on that server outweighs what stays on the other. Both must hold by the margin. The
// second is why a region that is hotter than all the rest stays where it is.
type exchange struct {
	*plan
	m            measure
	margin       float64
	heavy, light *server
	// The light server's regions, lightest first: of each table, and of the tables in which it leads.
	byTable map[int][]*region
	spare   []*region
}

// A swap gives a region to the light server, and takes one back unless that is nil.
type swap struct {
	give, take *region
	// shift is the weight that changes sides, and gain the fall in the servers' squared weights for each move.
	shift int64
	gain  float64
}

func (x *exchange) exceeds(a, b, slack int64) bool { return float64(a) > x.margin*float64(b+slack) }

func (x *exchange) gap() int64 { return x.heavy.weights[x.m] - x.light.weights[x.m] }

func (x *exchange) worthwhile() bool {
	return x.room > 0 && x.exceeds(x.heavy.weights[x.m], x.light.weights[x.m], trivial[x.m])
}

func (x *exchange) lighter(a, b *region) int {
	if order := cmp.Compare(a.weights[x.m], b.weights[x.m]); order != 0 {
		return order
	}
	return cmp.Compare(a.name, b.name)
}

// run makes the best swaps, and reports whether there were any.
func (x *exchange) run() (changed bool) {
	if !x.worthwhile() {
		return false
	}
	// Where one region is nearly all of a server's weight, moving the others gains nothing.
	if top := slices.MaxFunc(x.heavy.regions, x.lighter).weights[x.m]; !x.exceeds(x.heavy.weights[x.m]-top, top/4, 0) {
		return false
	}
	defer x.compare(x.heavy, x.light)()
	x.byTable = map[int][]*region{}
	for _, r := range slices.SortedFunc(slices.Values(x.light.regions), x.lighter) {
		if x.byTable[r.table] = append(x.byTable[r.table], r); x.lead[r.table] < 0 {
			x.spare = append(x.spare, r)
		}
	}
	var swaps []swap
	for _, r := range x.heavy.regions {
		if s := x.best(r); s.give != nil {
			swaps = append(swaps, s)
		}
	}
	slices.SortFunc(swaps, func(a, b swap) int {
		if order := cmp.Compare(b.gain, a.gain); order != 0 {
			return order
		}
		return cmp.Compare(x.bulk(a.give.weights), x.bulk(b.give.weights))
	})
	for _, s := range swaps {
		if !x.worthwhile() {
			break
		}
		// The order is that of before the first swap, so a later one must not overshoot.
		if s = x.best(s.give); s.give == nil || changed && s.shift > x.gap()/2 {
			continue
		}
		if x.pass(s.give, x.heavy, x.light); s.take != nil {
			x.pass(s.take, x.heavy, x.light)
			x.byTable[s.take.table], x.spare = x.without(x.byTable[s.take.table], s.take), x.without(x.spare, s.take)
		}
		changed = true
	}
	return changed
}

func (x *exchange) without(list []*region, r *region) []*region {
	if i, found := slices.BinarySearchFunc(list, r, x.lighter); found {
		return slices.Delete(list, i, i+1)
	}
	return list
}

// best returns the best swap for a region among those that keep the counts level, or the zero swap.
func (x *exchange) best(give *region) (best swap) {
	consider := func(take *region) {
		if s := x.weigh(give, take); s.gain > best.gain {
			best = s
		}
	}
	leads := x.lead[give.table] > 0
	if leads && len(x.heavy.regions) > len(x.light.regions) {
		consider(nil)
	}
	if x.room < 2 {
		return best
	}
	for _, take := range x.nearest(x.byTable[give.table], give) {
		consider(take)
	}
	if leads {
		for _, take := range x.nearest(x.spare, give) {
			if x.lead[take.table] < 0 {
				consider(take)
			}
		}
	}
	return best
}

// helps reports which of the two conditions hold for a swap of these weights.
func (x *exchange) helps(give, take int64) (heavier, restHeavier bool) {
	return x.exceeds(give, take, trivial[x.m]/100),
		x.exceeds(x.heavy.weights[x.m]-give, x.light.weights[x.m]-take, trivial[x.m])
}

// nearest returns the few regions of a list that come nearest to closing the gap, and help.
func (x *exchange) nearest(list []*region, give *region) []*region {
	const few = 4
	w := give.weights[x.m]
	list = list[:sort.Search(len(list), func(i int) bool { heavier, _ := x.helps(w, list[i].weights[x.m]); return !heavier })]
	list = list[sort.Search(len(list), func(i int) bool { _, rest := x.helps(w, list[i].weights[x.m]); return rest }):]
	ideal := sort.Search(len(list), func(i int) bool { return w-list[i].weights[x.m] <= x.gap()/2 })
	return list[max(0, ideal-few):min(len(list), ideal+few)]
}

// weigh returns the zero swap for one that does not help, or that evens out load at the cost of size.
func (x *exchange) weigh(give, take *region) swap {
	back, moves := weights{}, 1.0
	if take != nil {
		back, moves = take.weights, 2
	}
	if heavier, restHeavier := x.helps(give.weights[x.m], back[x.m]); !heavier || !restHeavier {
		return swap{}
	}
	if x.m == load && !x.keepsSizes(give.weights[size]-back[size]) {
		return swap{}
	}
	shift := give.weights[x.m] - back[x.m]
	return swap{give, take, shift, float64(shift) * float64(x.gap()-shift) / moves}
}

// keepsSizes reports whether the servers' sizes, after a shift, are no further apart or
// are well within the wide margin. Load gives way to size, since size is free of noise:
// the other way round, noise would keep finding swaps that are allowed.
func (x *exchange) keepsSizes(shift int64) bool {
	const play = 1.2
	a, b, usual := x.heavy.weights[size], x.light.weights[size], float64(x.usual[size])
	high, low := max(a-shift, b+shift), min(a-shift, b+shift)
	return high <= max(a, b) || float64(high-trivial[size]/2) <= usual*play && float64(low+trivial[size]/2) >= usual/play
}
