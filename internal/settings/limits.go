package settings

import (
	"syscall"

	"github.com/minkedb/minke/internal/config"
	"github.com/minkedb/minke/internal/fair"
	"github.com/minkedb/minke/internal/memory"
)

// limits reads what a process's clients share.
func limits(c *config.Config, total int64) *fair.Arbiter {
	const keyShare = "minke.scan.share"
	share := c.Float(keyShare, fair.DefaultScanShare)
	if !(share >= 0.01 && share <= 1) {
		c.Reject(keyShare, "want from 0.01 to 1")
	}
	return fair.New(fair.Options{Memory: memory.Divide(total).Calls, ScanShare: share})
}

// BoundConnections sets the Door of a process that also has so many gateways.
func (o *Common) BoundConnections(c *config.Config, gateways int) {
	o.Door = fair.NewDoor(int(positive(c, fair.KeyConnections, defaultConnections(o.Memory, fileLimit(), gateways))))
	o.Server.Door = o.Door
}

// defaultConnections leaves file handles for gateways, data files and logs, and most memory for data.
func defaultConnections(total, files int64, gateways int) int64 {
	const least, most, memoryEach = 4096, 16384, 256 << 10
	free := max(files-files/8-int64(gateways)*gatewayShare(files), files/8)
	return min(max(total/memoryEach, least), most, free)
}

func gatewayShare(files int64) int64 { return min(8192, files/5) }

// GatewayConnections reads how many connections one gateway keeps.
func GatewayConnections(c *config.Config) int {
	return int(positive(c, "minke.gateway.connections.max", gatewayShare(fileLimit())))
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
