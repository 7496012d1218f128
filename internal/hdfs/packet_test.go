package hdfs

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNoChangeToAPacketYieldsOtherBytes(t *testing.T) {
	data := contents(1, 2*chunkSize+3)
	packet := appendPacket(nil, packetHeader{offset: 1024}, data)
	read := func(packet []byte) (packetHeader, []byte, error) {
		return readPacket(bytes.NewReader(packet), new([]byte), checksumCRC32C, chunkSize)
	}
	h, got, err := read(packet)
	require.NoError(t, err)
	require.Equal(t, []any{int64(1024), data}, []any{h.offset, got})
	for i := range packet {
		_, _, err := read(packet[:i])
		require.Error(t, err)
		changed := bytes.Clone(packet)
		changed[i] ^= 0x81
		if _, got, err := read(changed); err == nil {
			require.Equal(t, data, got, "byte %d", i)
		}
	}
}
