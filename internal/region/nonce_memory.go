package region

// forget drops the sets whose entries all came by that time. It starts a new set if the
// current one has begun by then, so that it can go in its turn.
func (n *nonceSets) forget(by int64) {
	for _, set := range [...]*nonceSet{&n.current, &n.older} {
		if set.last <= by {
			*set = nonceSet{}
		}
	}
	if n.current.offsets != nil && n.older.offsets == nil && n.current.first <= by {
		n.older, n.current = n.current, nonceSet{}
	}
}

func (s *nonceSet) size() int64 {
	const mapEntry = 30
	return int64(cap(s.entries) + mapEntry*len(s.offsets))
}

// forget drops nonces that came over lifetime milliseconds ago. It returns the memory of those
// left, and their claim on the limit. A growing set claims twice its size, so that it is
// closed in time: the only set cannot be dropped without losing the very latest nonces.
func (n *nonces) forget(now, lifetime int64) (size, claim int64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.forgotten = max(n.forgotten, now-lifetime)
	n.sets.forget(now - lifetime)
	n.inherited.forget(now - max(lifetime, nonceGrace))
	own, inherited := n.sets.current.size()+n.sets.older.size(), n.inherited.current.size()+n.inherited.older.size()
	claim = own + n.sets.current.size()
	if now-max(n.inherited.current.last, n.inherited.older.last) >= nonceGrace {
		claim += inherited
	}
	return own + inherited, claim
}

// ForgetNonces frees the nonces that no client retries any more, and then the oldest in
// all the regions until the rest fit the limit. It returns their memory, which is more
// than that only for those of the last second, or of regions that have just opened.
func ForgetNonces(regions []*Region, now, limit int64) (size int64) {
	for lifetime := int64(nonceLifetime); ; lifetime = max(lifetime*3/4, shortestNonceLifetime) {
		var claim int64
		size = 0
		for _, r := range regions {
			s, c := r.nonces.forget(now, lifetime)
			size, claim = size+s, claim+c
		}
		if claim <= limit || lifetime == shortestNonceLifetime {
			return size
		}
	}
}
