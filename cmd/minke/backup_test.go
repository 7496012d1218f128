package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestBackupComesBackOnAnotherServer(t *testing.T) {
	from, to, backup := operate(t), operate(t), t.TempDir()
	from.fill(3)
	from.run("snapshot", "take", "t", "s")
	require.Equal(t, 1, decoded[backupRecord](from, "snapshot", "export", "s", backup).CopiedFiles)
	require.Contains(t, from.run("snapshot", "export", "s", "file://"+backup), "1 already there")

	requireFailure(t, []string{"snapshot", "import", backup, "s", "--clone", "t", to.quorum}, exitFailed, "nothing was imported")
	to.run("snapshot", "import", backup, "s", "--clone", "new:u", "--as", "other", "--unset", "BLOCKSIZE")
	require.Equal(t, from.run("scan", "t"), to.run("scan", "new:u"))
	require.NotContains(t, to.run("table", "describe", "new:u"), "1024")
	to.run("table", "disable", "t")
	to.run("snapshot", "import", backup, "s", "--restore")
	require.Equal(t, from.run("scan", "t"), to.run("scan", "t"))
	require.Contains(t, from.run("table", "describe", "t"), "1024")
}

func TestMigrateNeedsTablesAndAnHBase(t *testing.T) {
	o := operate(t)
	source := []string{"migrate", o.quorum, "--from-root", o.dir, "--from", o.quorum[len("-Dhbase.zookeeper.quorum="):] + ":/hbase"}
	requireFailure(t, source, exitUsage, "name the tables, or give --all")
	requireFailure(t, append(source, "t", "--all"), exitUsage, "name the tables, or give --all")
	requireFailure(t, []string{"migrate", "t"}, exitUsage, "give --from and --from-root")
	requireFailure(t, append(source, "t"), exitFailed, "the source is Minke")
}
