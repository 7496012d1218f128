package regionserver

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNoPathIntoTheRootIsRemoved(t *testing.T) {
	for _, file := range []string{"/minke/data/f", "//minke//data/f", "/out/../minke/trash/f", "/.reserved/raw/minke/f", "/.reserved/.inodes/7"} {
		require.True(t, mayBeOwn(file, "/minke/"), file)
	}
	require.True(t, mayBeOwn("/out/f", "/"))
	require.False(t, mayBeOwn("/minke-out/f", "/minke"))
}
