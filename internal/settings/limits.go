package settings

import (
	"syscall"

	"github.com/minkedb/minke/internal/config"
	"github.com/minkedb/minke/internal/fair"
	"github.com/minkedb/minke/internal/memory"
)

// limits reads what a process's clients share.
func limits(c *config.Config, total int64) (*fair.Arbiter, *fair.Door) {
	const keyShare = "minke.scan.share"
	share := c.Float(keyShare, fair.DefaultScanShare)
	if !(share >= 0.01 && share <= 1) {
		c.Reject(keyShare, "want from 0.01 to 1")
	}
	return fair.New(fair.Options{Memory: memory.Divide(total).Calls, ScanShare: share}),
		fair.NewDoor(int(positive(c, fair.KeyConnections, defaultConnections(total))))
}

// defaultConnections leaves file handles for data files and logs, and most memory for data.
func defaultConnections(total int64) int64 {
	const least, most, memoryEach = 4096, 16384, 256 << 10
	n := min(max(total/memoryEach, least), most)
	files := fileLimit()
	return min(n, files-files/8)
}

// GatewayConnections reads how many connections one gateway keeps. The default leaves file
// handles to a server that has all three gateways in its process.
func GatewayConnections(c *config.Config) int {
	return int(positive(c, "minke.gateway.connections.max", min(8192, fileLimit()/5)))
}

// fileLimit returns how many files the process may have open.
func fileLimit() int64 {
	const plenty = 1 << 20
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil {
		return plenty
	}
	return int64(min(files.Cur, plenty))
}
