package main

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSmallClustersGiveEveryFigure(t *testing.T) {
	var out strings.Builder
	dir := t.TempDir()
	require.NoError(t, run(&out, []size{{2, 5}, {4, 200}}, dir, "", time.Millisecond))
	for _, name := range []string{"assign", "commits", "look-ups", "recover", "warm", "cold", "heap"} {
		require.Regexp(t, name+`.*   [0-9.]+ +[0-9.]+\n`, out.String())
	}
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, left)
	require.ErrorContains(t, run(&out, []size{{1, 5}}, dir, "", 0), "two servers")
}
