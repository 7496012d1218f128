package rpc

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyCallsThatAreSteadilySlowGetMoreWorkers(t *testing.T) {
	after := func(took func(i int) time.Duration) int32 {
		var c callTime
		for i := range 200 {
			c.note(took(i))
		}
		return c.workers()
	}
	require.EqualValues(t, 1, after(func(i int) time.Duration {
		if i%10 == 9 {
			return 5 * time.Millisecond // interrupted
		}
		return 6 * time.Microsecond
	}))
	require.EqualValues(t, 2, after(func(int) time.Duration { return 180 * time.Microsecond }))
	require.EqualValues(t, maxDetached, after(func(int) time.Duration { return 10 * time.Millisecond }))
}
