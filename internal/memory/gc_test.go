package memory

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheGoalFallsSlowlyAndItsCeilingStaysNear(t *testing.T) {
	const mb = 1 << 20
	start := time.Now()
	g := goal{limit: 6000 * mb}.next(start, 800*mb)
	require.EqualValues(t, 900*mb, g.bytes)
	g = g.next(start.Add(halfLife), 10*mb)
	require.EqualValues(t, 450*mb, g.bytes)
	require.Less(t, g.ceiling(10*mb, 20*mb), int64(750*mb), "45 times what is live must not hold for a larger heap")
	require.Greater(t, g.ceiling(10*mb, 500*mb), int64(950*mb), "stacks do not take from the heap's goal")

	g.limit = 256 * mb
	require.EqualValues(t, 256*mb-programSize, g.ceiling(100*mb, 0))
	require.Greater(t, g.ceiling(300*mb, 0), int64(300*mb))
}
