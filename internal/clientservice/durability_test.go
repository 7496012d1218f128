package clientservice_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/config"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/standalone"
)

// startOn starts a server on a disk in memory. With cached, the log stops at the page cache.
func startOn(t testing.TB, fs vfs.FS, cached bool) (*standalone.Server, caller) {
	o, err := standalone.Configure(config.New(map[string]string{
		"hbase.master.port": "0", "hbase.zookeeper.property.clientPort": "0", "hbase.master.hostname": "127.0.0.1", "minke.memory": "64m",
	}), "/minke")
	require.NoError(t, err)
	o.Server.FS, o.Server.NoSync, o.Server.Logger = fs, cached, slog.New(slog.DiscardHandler)
	server, err := standalone.Start(o)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Stop()) })
	return server, connectTo(t, server.Address)
}

func TestEveryDurability(t *testing.T) {
	const lost, kept, keptSoon = "lost", "kept", "kept soon"
	for _, each := range []struct {
		table      string
		mutation   pb.MutationProto_Durability
		cached     bool
		atPowerCut string
	}{
		{"USE_DEFAULT", pb.MutationProto_USE_DEFAULT, false, kept},
		{"USE_DEFAULT", pb.MutationProto_SKIP_WAL, false, lost},
		{"USE_DEFAULT", pb.MutationProto_ASYNC_WAL, false, keptSoon},
		{"SKIP_WAL", pb.MutationProto_USE_DEFAULT, false, lost},
		{"SKIP_WAL", pb.MutationProto_SYNC_WAL, false, kept},
		{"USE_DEFAULT", pb.MutationProto_SYNC_WAL, true, lost},
		{"USE_DEFAULT", pb.MutationProto_FSYNC_WAL, true, kept},
		{"FSYNC_WAL", pb.MutationProto_USE_DEFAULT, true, kept},
	} {
		disk := vfs.NewCrashableMem()
		_, server := startOn(t, disk, each.cached)
		c := server.create("t", map[string]string{"DURABILITY": each.table})[0]
		survives := func() bool {
			_, after := startOn(t, disk.CrashClone(vfs.CrashCloneCfg{}), false)
			return after.in(string(c.region.Value)).get("r") == "f:q=v"
		}
		m := putOf("r", "f:q=v")
		m.Durability = &each.mutation
		c.mutate(m)
		if each.atPowerCut == keptSoon {
			require.Eventually(t, survives, 20*time.Second, 5*time.Millisecond)
		}
		require.Equal(t, each.atPowerCut != lost, survives(), "%+v", each)
		require.Equal(t, "f:q=v", c.get("r"))
		c.flush()
		require.True(t, survives(), "%+v, flushed", each)
	}
}
