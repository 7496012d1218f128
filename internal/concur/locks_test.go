package concur

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachKeyHasOneHolder(t *testing.T) {
	var locks Locks[int]
	unlock := locks.Lock(0)
	_, free := locks.TryLock(0)
	require.False(t, free)
	other, free := locks.TryLock(1)
	require.True(t, free)
	other()
	unlock()

	var counts [2]int
	var all sync.WaitGroup
	for i := range 200 {
		all.Go(func() {
			defer locks.Lock(i % 2)()
			counts[i%2]++
		})
	}
	all.Wait()
	require.Equal(t, [2]int{100, 100}, counts)
	for key := range locks.held.Range {
		t.Errorf("key %v is still kept", key)
	}
}
