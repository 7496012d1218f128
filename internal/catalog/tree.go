package catalog

import (
	"iter"
	"slices"
	"sync/atomic"
)

const (
	// An edit copies a node at each level, so nodes are kept small.
	maxItems = 32
	minItems = maxItems / 4
	// builtItems is how full a node starts, so that early edits split none.
	builtItems = 24
)

// An owner may change in place the nodes that it has made. It copies all others.
type owner uint64

var owners atomic.Uint64

func newOwner() owner { return owner(owners.Add(1)) }

// A tree is a sorted set: a B+ tree whose copies share their nodes. Unlike the libraries'
// it can be built from sorted items in linear time, and is copied by assignment.
//
// Once a tree has been copied, only an owner that has not changed it before may change
// either copy. Where there is no item, methods return the zero value.
type tree[T any] struct {
	root    *node[T]
	size    int
	compare func(a, b T) int
}

// A node is never empty. If it has children, items[i] is the least item below children[i].
type node[T any] struct {
	owner owner
	// borrowed says that items are still those of the node that this is a copy of. Above
	// the leaves they seldom change, and are most of what there would be to copy.
	borrowed bool
	items    []T
	children []*node[T]
}

// build replaces the contents by items that are sorted and distinct.
func (t *tree[T]) build(items []T) {
	t.root, t.size = nil, len(items)
	var below []*node[T]
	for len(items) > 0 && t.root == nil {
		count := (len(items) + builtItems - 1) / builtItems
		level, least := make([]*node[T], count), make([]T, count)
		for i := range level {
			// Each node has memory of its own, or the last to be replaced would keep all alive.
			from, to := i*len(items)/count, (i+1)*len(items)/count
			level[i], least[i] = &node[T]{items: slices.Clone(items[from:to])}, items[from]
			if below != nil {
				level[i].children = slices.Clone(below[from:to])
			}
		}
		if items, below = least, level; count == 1 {
			t.root = level[0]
		}
	}
}

// floor returns the index of the last item that is not above key, or -1.
func (t *tree[T]) floor(n *node[T], key T) (i int, equal bool) {
	if i, equal = slices.BinarySearchFunc(n.items, key, t.compare); !equal {
		i--
	}
	return i, equal
}

func (t *tree[T]) get(key T) (found T) {
	for n := t.root; n != nil; {
		i, equal := t.floor(n, key)
		if equal {
			return n.items[i]
		}
		if i < 0 || n.children == nil {
			break
		}
		n = n.children[i]
	}
	return found
}

func (t *tree[T]) put(o owner, item T) (old T)   { return t.change(o, item, false) }
func (t *tree[T]) remove(o owner, key T) (old T) { return t.change(o, key, true) }

// change stores an item or removes it, and returns the equal one that was there.
func (t *tree[T]) change(o owner, item T, remove bool) (old T) {
	if t.root == nil {
		t.root = &node[T]{owner: o}
	}
	root := t.root.ownedBy(o)
	old, _ = t.changeBelow(root, item, remove)
	switch {
	case len(root.items) > maxItems:
		root = &node[T]{owner: o, items: []T{root.items[0]}, children: []*node[T]{root}}
		root.split(0)
	case len(root.items) == 0:
		root = nil
	case len(root.children) == 1:
		root = root.children[0]
	}
	t.root = root
	return old
}

// changeBelow may leave n itself too large or too small. It reports whether its least item may be another.
func (t *tree[T]) changeBelow(n *node[T], item T, remove bool) (old T, least bool) {
	i, equal := t.floor(n, item)
	if n.children == nil {
		n.ownItems()
		switch {
		case equal && remove:
			old = n.items[i]
			n.items = slices.Delete(n.items, i, i+1)
			t.size--
		case equal:
			old, n.items[i] = n.items[i], item
		case !remove:
			n.items = slices.Insert(n.items, i+1, item)
			t.size++
		}
		return old, i <= 0
	}
	i = max(i, 0)
	child := n.children[i].ownedBy(n.owner)
	n.children[i] = child
	if old, least = t.changeBelow(child, item, remove); least {
		n.ownItems()
		n.items[i], least = child.items[0], i == 0
	}
	if len(child.items) < minItems {
		i = max(i-1, 0)
		n.join(i)
	}
	if len(n.children[i].items) > maxItems {
		n.split(i)
	}
	return old, least
}

func (n *node[T]) ownedBy(o owner) *node[T] {
	if n.owner == o {
		return n
	}
	return &node[T]{o, true, n.items, slices.Clone(n.children)}
}

// ownItems leaves room for one more.
func (n *node[T]) ownItems() {
	if n.borrowed {
		n.items, n.borrowed = append(make([]T, 0, len(n.items)+1), n.items...), false
	}
}

// split halves child i, which has n's owner.
func (n *node[T]) split(i int) {
	n.ownItems()
	left := n.children[i]
	half := len(left.items) / 2
	right := &node[T]{owner: n.owner, items: slices.Clone(left.items[half:])}
	left.items = slices.Clone(left.items[:half])
	if left.children != nil {
		left.children, right.children = slices.Clone(left.children[:half]), slices.Clone(left.children[half:])
	}
	n.items, n.children = slices.Insert(n.items, i+1, right.items[0]), slices.Insert(n.children, i+1, right)
}

// join makes one child of i and the one after it.
func (n *node[T]) join(i int) {
	n.ownItems()
	left, right := n.children[i], n.children[i+1]
	n.children[i] = &node[T]{n.owner, false, slices.Concat(left.items, right.items), slices.Concat(left.children, right.children)}
	n.items, n.children = slices.Delete(n.items, i+1, i+2), slices.Delete(n.children, i+1, i+2)
}

// all yields the items in order.
func (t *tree[T]) all(yield func(T) bool) {
	if t.root != nil {
		t.walk(t.root, nil, 1, yield)
	}
}

func (t *tree[T]) upward(from T) iter.Seq[T]   { return t.from(from, 1) }
func (t *tree[T]) downward(from T) iter.Seq[T] { return t.from(from, -1) }

func (t *tree[T]) from(key T, step int) iter.Seq[T] {
	return func(yield func(T) bool) {
		if t.root != nil {
			t.walk(t.root, &key, step, yield)
		}
	}
}

// walk goes up or down, by a step of 1 or -1, from a key or with nil from the end.
// It reports whether more is wanted.
func (t *tree[T]) walk(n *node[T], from *T, step int, yield func(T) bool) bool {
	i := 0
	if from != nil {
		var equal bool
		if i, equal = t.floor(n, *from); step > 0 && !equal && (i < 0 || n.children == nil) {
			i++
		}
	} else if step < 0 {
		i = len(n.items) - 1
	}
	for ; 0 <= i && i < len(n.items); i, from = i+step, nil {
		if n.children == nil && !yield(n.items[i]) || n.children != nil && !t.walk(n.children[i], from, step, yield) {
			return false
		}
	}
	return true
}
