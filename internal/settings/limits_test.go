package settings

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDefaultConnectionsLeaveHandlesForData(t *testing.T) {
	for _, files := range []int64{1024, 4096, 20_000, 65_536, 1 << 20} {
		for gateways := range 4 {
			own := defaultConnections(64<<30, files, gateways)
			require.Greater(t, own, min(files/4, 16_000))
			require.LessOrEqual(t, own+int64(gateways)*gatewayShare(files), files-files/8)
		}
	}
}
