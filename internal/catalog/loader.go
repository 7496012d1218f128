package catalog

import (
	"fmt"
	"math/bits"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/record"
)

// partSize is how many bytes of a checkpoint one goroutine decodes.
const partSize = 1 << 20

// A loader makes a state of a checkpoint's edits. It decodes them on all cores, and
// builds each index of the regions at one go. The calls are add..., finish.
type loader struct {
	decoding errgroup.Group
	parts    []*part
	open     *part
	buffers  sync.Pool
}

// A part is a stretch of a checkpoint.
type part struct {
	// Edits that are laid end to end read as one.
	encoded *[]byte

	regions  []*Region
	named    []namedRegion
	listings []listing
	others   []change
}

func newLoader() *loader {
	l := &loader{buffers: sync.Pool{New: func() any { return new([]byte) }}}
	l.decoding.SetLimit(runtime.GOMAXPROCS(0))
	return l
}

func (l *loader) add(edit []byte) {
	if l.open == nil {
		l.open = &part{encoded: l.buffers.Get().(*[]byte)}
	}
	if *l.open.encoded = append(*l.open.encoded, edit...); len(*l.open.encoded) >= partSize {
		l.closePart()
	}
}

func (l *loader) closePart() {
	p := l.open
	l.parts, l.open = append(l.parts, p), nil
	l.decoding.Go(func() error {
		err := p.decode()
		*p.encoded = (*p.encoded)[:0]
		l.buffers.Put(p.encoded)
		p.encoded = nil
		return err
	})
}

func (p *part) decode() error {
	changes := make([]change, 0, len(*p.encoded)/256)
	if err := record.DecodeSharing(*p.encoded, &changes, editFields); err != nil {
		return err
	}
	p.regions, p.named = make([]*Region, 0, len(changes)), make([]namedRegion, 0, len(changes))
	var previous *Region
	for _, ch := range changes {
		if ch.region == nil || ch.remove {
			p.others = append(p.others, ch)
			continue
		}
		r := ch.region
		r.name(previous)
		r.eachFile(func(file string) { p.listings = append(p.listings, listingOf(file, 1)) })
		p.regions, p.named, previous = append(p.regions, r), append(p.named, named(r)), r
	}
	return nil
}

func (l *loader) finish() (*State, error) {
	if l.open != nil {
		l.closePart()
	}
	if err := l.decoding.Wait(); err != nil {
		return nil, err
	}
	s := newState()
	var indexing sync.WaitGroup
	indexing.Go(func() {
		s.listings.build(sumListings(sortByHash(l.parts, func(p *part) []listing { return p.listings },
			func(l listing) uint64 { return l.hash }, compareListings)))
	})
	indexing.Go(func() {
		s.byEncoded.build(sortByHash(l.parts, func(p *part) []namedRegion { return p.named },
			func(n namedRegion) uint64 { return n.hash }, compareNamed))
	})
	err := s.buildRegions(l.parts)
	indexing.Wait()
	if err != nil {
		return nil, err
	}
	for _, p := range l.parts {
		for _, ch := range p.others {
			s.apply(ch)
		}
	}
	return s, nil
}

func (s *State) buildRegions(parts []*part) error {
	var all []*Region
	held := map[cluster.ServerName][]*Region{}
	for _, p := range parts {
		all = append(all, p.regions...)
	}
	for i, r := range all {
		if i > 0 && compareRegions(all[i-1], r) >= 0 {
			return fmt.Errorf("%w: region %s is out of order", ErrDamaged, r.encoded)
		}
		if r.State != Closed {
			held[r.Server] = append(held[r.Server], r)
		}
	}
	s.regions.build(all)
	for server, regions := range held {
		h := newHolding(server)
		h.regions.build(regions)
		s.holdings.put(s.owner, h)
	}
	return nil
}

// sortByHash gathers the parts' items in an order that begins with their hashes. Those
// are even, so their top bits deal the items into buckets of a few each.
func sortByHash[T any](parts []*part, items func(*part) []T, hash func(T) uint64, compare func(a, b T) int) []T {
	total := 0
	for _, p := range parts {
		total += len(items(p))
	}
	width := bits.Len(uint(total / 8))
	// next is where a bucket's next item goes: at first its start, and at last its end.
	next := make([]int32, 1<<width+1)
	for _, p := range parts {
		for _, item := range items(p) {
			next[hash(item)>>(64-width)+1]++
		}
	}
	for i := range next[1:] {
		next[i+1] += next[i]
	}
	sorted := make([]T, total)
	for _, p := range parts {
		for _, item := range items(p) {
			at := &next[hash(item)>>(64-width)]
			sorted[*at] = item
			*at++
		}
	}
	start := int32(0)
	for _, end := range next {
		slices.SortFunc(sorted[start:end], compare)
		start = end
	}
	return sorted
}
