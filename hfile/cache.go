package hfile

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/memory"
)

// A slot is an index entry: where a block lies in the file, and where in memory
// while it is cached.
type slot struct {
	block atomic.Pointer[block]
	extent
	// evictedAt is the cache's count of evictions when the block last left or was turned away, or zero.
	evictedAt uint32
}

// get returns the cached block, or nil, and counts the use.
func (s *slot) get() *block {
	b := s.block.Load()
	// A hot block is only read, so cores do not contend for its cache line.
	if b != nil && b.uses.Load() < maxUses {
		b.uses.Add(1)
	}
	return b
}

// maxUses is also how many hits end a block's probation. One is too few, as a scan
// comes back to the block where its last call stopped.
const maxUses = 2

// A block is decoded cells, an index node or a bloom chunk.
type block struct {
	uses atomic.Int32
	run  cell.Run
	node *node
	bits []byte

	// The cache's lock guards the rest.
	size       int64
	slot       *slot // nil unless it is cached
	reader     *Reader
	parent     *block // the index block that slot lies in, or nil under a root
	children   int    // cached blocks whose parent it is; with any, it is in no queue
	queue      *queue
	prev, next *block
}

// newDataBlock returns a block with a Shared copy of run.
func newDataBlock(run *cell.Run) *block {
	tables := *run
	tables.Data = nil
	b := &block{run: *tables.Share()}
	b.run.Data = cloneData(run.Data)
	return b
}

// cloneData allocates the memory of a cached block's cells, which is nearly all
// of the cache. Its capacity is what the allocator really gave.
func cloneData(data []byte) []byte { return memory.Keep(append([]byte(nil), data...)) }

func (b *block) measure() int64 {
	size := int(unsafe.Sizeof(*b)) + b.run.Size() + cap(b.bits)
	if b.node != nil {
		size += b.node.size()
	}
	return int64(size)
}

func (b *block) cells() int64 { return int64(max(b.run.Len(), 0)) }

// A queue is a list of blocks, oldest first.
type queue struct {
	oldest, newest *block
	size           int64
}

func (q *queue) push(b *block) {
	b.queue, b.prev = q, q.newest
	if q.newest == nil {
		q.oldest = b
	} else {
		q.newest.next = b
	}
	q.newest, q.size = b, q.size+b.size
}

func (b *block) dequeue() {
	q := b.queue
	if b.prev == nil {
		q.oldest = b.next
	} else {
		b.prev.next = b.next
	}
	if b.next == nil {
		q.newest = b.prev
	} else {
		b.next.prev = b.prev
	}
	q.size -= b.size
	b.queue, b.prev, b.next = nil, nil, nil
}

// A Cache bounds the memory of the blocks that Readers keep. It is safe for
// concurrent use; only a miss takes its lock.
//
// A new data block is on probation, and is evicted first unless it is used again
// there, so one large scan displaces little. Those that pass, those that are read
// again soon after their eviction, and index and bloom blocks go round a clock:
// each use buys one more turn. Blocks of in-memory families have a clock of their
// own, which loses blocks only while it holds over three quarters of the capacity.
// An index block stays while any block under it does, as it is the only way to them.
type Cache struct {
	capacity, size atomic.Int64

	mu                          sync.Mutex
	probation, proven, inMemory queue
	blocks                      int
	evictions                   uint32
}

// NewCache returns a cache that holds at most capacity bytes.
func NewCache(capacity int64) *Cache {
	c := new(Cache)
	c.capacity.Store(capacity)
	return c
}

// Resize changes the capacity, and evicts what no longer fits.
func (c *Cache) Resize(capacity int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.capacity.Store(capacity)
	c.makeRoom(0)
}

// makeRoom evicts until so many more bytes fit, and reports whether they do.
func (c *Cache) makeRoom(bytes int64) bool {
	for c.Size()+bytes > c.capacity.Load() {
		if !c.evictOne() {
			return false
		}
	}
	return true
}

// Size returns the bytes of memory that the cached blocks take.
func (c *Cache) Size() int64 { return c.size.Load() }

// remembers reports that a block has left lately.
func (c *Cache) remembers(s *slot) bool {
	return s.evictedAt != 0 && c.evictions-s.evictedAt < uint32(c.blocks)
}

// admits reports whether a block of which one row is wanted is worth decoding whole. In a full
// cache most would leave again unused, so the first time it counts as evicted at once.
func (c *Cache) admits(s *slot) bool {
	const slack = 32 // the share of the capacity that evictions may leave free
	if capacity := c.capacity.Load(); c.Size() < capacity-capacity/slack {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.remembers(s) {
		return true
	}
	c.evictions++
	s.evictedAt = c.evictions
	return false
}

// add offers b for slot i of n, an index node of r. It returns the block to use,
// which is another if that came first.
func (c *Cache) add(r *Reader, n *node, i int, b *block, inMemory bool) *block {
	s, parent := &n.slots[i], n.cached
	b.size = b.measure()
	c.mu.Lock()
	defer c.mu.Unlock()
	if first := s.block.Load(); first != nil {
		return first
	}
	// Under a closed reader or an evicted node, nothing could find the block again.
	if r.closed.Load() || parent != nil && parent.slot == nil || b.size > c.capacity.Load() {
		return b
	}
	if parent != nil {
		if parent.children++; parent.children == 1 {
			parent.dequeue()
		}
	}
	q := &c.probation
	if inMemory {
		q = &c.inMemory
	} else if !b.run.Shared || c.remembers(s) {
		q = &c.proven
	}
	// Room is made first, so that Size never exceeds the capacity and b is not its own victim.
	if !c.makeRoom(b.size) {
		c.release(parent)
		return b
	}
	b.slot, b.parent, b.reader = s, parent, r
	r.cachedCells.Add(b.cells())
	c.blocks++
	c.size.Add(b.size)
	q.push(b)
	s.block.Store(b)
	return b
}

// release takes a child from an index block, or does nothing for nil.
func (c *Cache) release(parent *block) {
	if parent != nil {
		if parent.children--; parent.children == 0 {
			c.proven.push(parent)
		}
	}
}

// evictOne reports whether it found a block to evict.
func (c *Cache) evictOne() bool {
	// Readers keep counting uses meanwhile, so second chances must run out.
	for chances := (maxUses + 1) * c.blocks; ; chances-- {
		q := c.victims()
		b := q.oldest
		if b == nil {
			return false
		}
		uses := b.uses.Load()
		if chances == 0 || uses == 0 || q == &c.probation && uses < maxUses {
			c.evictions++
			b.slot.evictedAt = c.evictions
			c.remove(b)
			return true
		}
		b.uses.Store(min(uses, maxUses) - 1)
		b.dequeue()
		if q == &c.probation {
			q = &c.proven
		}
		q.push(b)
	}
}

// victims returns the queue that has to give up a block.
func (c *Cache) victims() *queue {
	switch capacity := c.capacity.Load(); {
	case c.inMemory.size > capacity-capacity/4 || c.probation.size+c.proven.size == 0:
		return &c.inMemory
	case c.probation.size > capacity/8 || c.proven.size == 0:
		return &c.probation
	}
	return &c.proven
}

// remove drops a block that has no cached children.
func (c *Cache) remove(b *block) {
	b.dequeue()
	b.slot.block.Store(nil)
	c.release(b.parent)
	b.reader.cachedCells.Add(-b.cells())
	b.slot, b.parent, b.reader = nil, nil, nil
	c.size.Add(-b.size)
	c.blocks--
}

// drop removes all blocks under the roots, which may be nil, and returns their number.
func (c *Cache) drop(roots ...*node) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.blocks
	for _, root := range roots {
		c.removeUnder(root)
	}
	return before - c.blocks
}

func (c *Cache) removeUnder(n *node) {
	if n == nil {
		return
	}
	for i := range n.slots {
		if b := n.slots[i].block.Load(); b != nil {
			c.removeUnder(b.node)
			c.remove(b)
		}
	}
}
