package client

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/minketest"
)

func TestASlowRoundDoesNotCountAsIdleness(t *testing.T) {
	ctx := t.Context()
	c, err := Connect(ctx, Config{Registry: []string{minketest.Start(t).Address}})
	require.NoError(t, err)
	defer c.Close()
	require.NoError(t, c.CreateTable(ctx, Table{Name: "t", Families: []Family{{Name: "f"}}}))
	require.NoError(t, c.Put(ctx, "t", Put{Row: []byte("r"), Values: []Value{{Family: []byte("f")}}}))
	require.NoError(t, c.FlushTable(ctx, "t"))
	loads, err := c.RegionLoads(ctx, "t")
	require.NoError(t, err)

	// The region passes for asked, and is never compacted.
	w, now := c.newCompactionWatch("t", Compaction{Major: true}), time.Now()
	w.asked[loads[0].Encoded], w.active, w.now = loads[0], now, func() time.Time { return now }
	slow := func(float64, int) { now = now.Add(time.Hour) }
	finished, err := w.round(ctx, slow)
	require.NoError(t, err)
	require.False(t, finished)
	_, err = w.round(ctx, slow)
	require.ErrorIs(t, err, ErrNotCompacted)
}
