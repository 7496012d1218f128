package coord

import (
	"fmt"
	"sync"
	"time"
)

// command answers the four-letter words that health checks send in place of a frame.
func (e *Endpoint) command(word string) (text string, ok bool) {
	switch word {
	case "ruok":
		return "imok", true
	case "srvr":
		return e.status(false), true
	case "stat":
		return e.status(true), true
	}
	return "", false
}

// status keeps to the lines that ZooKeeper's monitors parse. Where they want the date
// of the build, it gives that of the znodes.
func (e *Endpoint) status(listClients bool) string {
	e.mu.Lock()
	connections, clients := len(e.conns), ""
	if listClients {
		for conn := range e.conns {
			clients += fmt.Sprintf(" /%s\n", conn.RemoteAddr())
		}
		clients = "Clients:\n" + clients + "\n"
	}
	e.mu.Unlock()
	s := &e.stats
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Sprintf(`Zookeeper version: minke, built on %s
%sLatency min/avg/max: %d/%d/%d
Received: %d
Sent: %[6]d
Connections: %d
Outstanding: 0
Zxid: %#x
Mode: standalone
Node count: %d
`, time.UnixMilli(e.tree.zxid).UTC().Format("01/02/2006 15:04 MST"), clients,
		s.quickest.Milliseconds(), s.total.Milliseconds()/max(s.requests, 1), s.slowest.Milliseconds(),
		s.requests, connections, e.tree.zxid, len(e.tree.nodes)+len(e.tree.tables.TableNames()))
}

type stats struct {
	mu                       sync.Mutex
	requests                 int64
	quickest, slowest, total time.Duration
}

func (s *stats) record(latency time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.requests == 0 || latency < s.quickest {
		s.quickest = latency
	}
	s.requests++
	s.slowest, s.total = max(s.slowest, latency), s.total+latency
}
