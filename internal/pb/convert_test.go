package pb

import (
	"testing"

	"github.com/stretchr/testify/require"
	_ "github.com/tsuna/gohbase/pb" // a clash of registered names would panic at start

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/schema"
)

func TestTableRoundTrip(t *testing.T) {
	d := schema.Descriptor{
		Attributes:    map[string]string{"VERSIONS": "3", "app": "", "BLOCKCACHE": "false"},
		Configuration: map[string]string{"b": "2", "a": "1"},
	}
	family, err := schema.NewFamily([]byte("f"), d)
	require.NoError(t, err)
	table, err := schema.NewTable(schema.ParseTableName("ns:t"), d, []*schema.Family{family})
	require.NoError(t, err)

	var message TableSchema
	require.NoError(t, ParseMagic(Magic(FromTable(table)), &message))
	back, err := message.Schema()
	require.NoError(t, err)
	require.Equal(t, table, back)
	require.Equal(t, "BLOCKCACHE", string(message.Attributes[0].First))
	require.Equal(t, "a", message.Configuration[0].GetName())

	message.ColumnFamilies[0].Attributes[1].Second = []byte("many")
	_, err = message.Schema()
	require.ErrorContains(t, err, "VERSIONS")
}

func TestRegionAndServerRoundTrip(t *testing.T) {
	region := schema.Region{Table: schema.ParseTableName("t"), Start: []byte("a"), End: []byte("b"), ID: 7}
	require.Equal(t, region, FromRegion(region).Schema())
	server := cluster.ServerName{Host: "h", Port: 1, StartCode: 2}
	require.Equal(t, server, FromServerName(server).Schema())
	require.ErrorContains(t, ParseMagic([]byte("PB"), &RegionInfo{}), "PBUF")
}

func TestMegabytes(t *testing.T) {
	for size, want := range map[int64]uint32{0: 0, 1: 1, 2<<20 - 1: 1, 2 << 20: 2} {
		require.Equal(t, want, Megabytes(size), size)
	}
}
