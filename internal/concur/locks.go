package concur

import "sync"

// Locks has a lock for each key. The zero value is ready.
type Locks[K comparable] struct{ held sync.Map }

// Lock waits for the key's lock.
func (l *Locks[K]) Lock(key K) (unlock func()) {
	for {
		unlock, released := l.try(key)
		if unlock != nil {
			return unlock
		}
		<-released
	}
}

// TryLock takes the key's lock only if it is free.
func (l *Locks[K]) TryLock(key K) (unlock func(), free bool) {
	unlock, _ = l.try(key)
	return unlock, unlock != nil
}

func (l *Locks[K]) try(key K) (func(), chan struct{}) {
	released := make(chan struct{})
	if other, taken := l.held.LoadOrStore(key, released); taken {
		return nil, other.(chan struct{})
	}
	return func() {
		l.held.Delete(key)
		close(released)
	}, nil
}
