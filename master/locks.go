package master

import "sync"

// keyedLocks has a lock for each key, and takes memory only for those held.
type keyedLocks[K comparable] struct{ held sync.Map }

func (l *keyedLocks[K]) lock(key K) (unlock func()) {
	for {
		unlock, released := l.try(key)
		if unlock != nil {
			return unlock
		}
		<-released
	}
}

func (l *keyedLocks[K]) tryLock(key K) (unlock func(), free bool) {
	unlock, _ = l.try(key)
	return unlock, unlock != nil
}

func (l *keyedLocks[K]) try(key K) (func(), chan struct{}) {
	released := make(chan struct{})
	if other, taken := l.held.LoadOrStore(key, released); taken {
		return nil, other.(chan struct{})
	}
	return func() {
		l.held.Delete(key)
		close(released)
	}, nil
}
