package hdfs

import (
	"net"
	"slices"
	"sync"
)

// ownAddresses are none if the system will not tell, which leaves only loopback local.
var ownAddresses = sync.OnceValue(func() []net.Addr {
	addresses, _ := net.InterfaceAddrs()
	return addresses
})

func (n node) isLocal() bool {
	ip := net.ParseIP(n.info.part(1).text(1))
	return ip.IsLoopback() || slices.ContainsFunc(ownAddresses(), func(own net.Addr) bool {
		network, ok := own.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}

// LocalSize implements storage.Placed.
func (r *reader) LocalSize() (size int64) {
	for _, b := range r.layout.Load().blocks {
		if slices.ContainsFunc(b.nodes, node.isLocal) {
			size += b.size
		}
	}
	return size
}
