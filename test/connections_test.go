//go:build outside

package test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/hbasetest"
)

// TestJavaConnections tries each way in which the Java client can be set to connect.
func TestJavaConnections(t *testing.T) {
	const hbase, hadoop = "org.apache.hadoop.hbase.", "org.apache.hadoop.io.compress."
	server := startServer(t)
	var names, settings []string
	add := func(name string, pairs ...string) {
		names, settings = append(names, name), append(settings, strings.Join(pairs, ","))
	}

	// With a parent znode that does not exist, ZooKeeper cannot be what answers.
	const noZooKeeper = "zookeeper.znode.parent:/nowhere"
	add("RpcConnectionRegistry", noZooKeeper, "hbase.client.registry.impl:"+hbase+"client.RpcConnectionRegistry",
		"hbase.client.bootstrap.servers:"+server.Address())
	add("MasterRegistry", noZooKeeper, "hbase.client.registry.impl:"+hbase+"client.MasterRegistry",
		"hbase.masters:"+server.Address())
	add("BlockingRpcClient", "hbase.rpc.client.impl:"+hbase+"ipc.BlockingRpcClient")
	add("no codec", "hbase.client.default.rpc.codec:", "hbase.client.rpc.codec:")
	for _, codec := range []string{"KeyValueCodec", "KeyValueCodecWithTags", "CellCodec"} {
		setting := "hbase.client.rpc.codec:" + hbase + "codec." + codec
		add(codec, setting)
		add(codec+" compressed", setting, "hbase.client.rpc.compressor:"+hadoop+"GzipCodec")
	}
	for _, compressor := range []string{
		hadoop + "DefaultCodec", hadoop + "DeflateCodec", hadoop + "SnappyCodec", hadoop + "Lz4Codec", hadoop + "BZip2Codec",
		hbase + "io.compress.xerial.SnappyCodec", hbase + "io.compress.lz4.Lz4Codec", hbase + "io.compress.zstd.ZstdCodec",
	} {
		add(strings.TrimPrefix(compressor, "org.apache."), "hbase.client.rpc.compressor:"+compressor)
	}

	args := []string{"java", hbasetest.Path("test/java/Connections.java"), "-Dhbase.client.retries.number=2"}
	outcomes := strings.Split(strings.TrimSpace(hbasetest.Run(t, server.Port, append(args, settings...)...)), "\n")
	require.Len(t, outcomes, len(names))
	for i, name := range names {
		t.Run(name, func(t *testing.T) {
			if strings.HasSuffix(name, "BZip2Codec") && !*onHBase {
				// Minke has no bzip2, and must say so.
				require.Regexp(t, "UnsupportedCompressionCodecException.*BZip2Codec", outcomes[i])
				return
			}
			require.Equal(t, "ok", outcomes[i])
		})
	}
}
