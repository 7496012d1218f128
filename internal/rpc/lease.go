package rpc

import (
	"time"

	"github.com/minkedb/minke/internal/exception"
)

const (
	// renewalWait is how long a reply waits for a lapsed lease. It is long because the call
	// has had its effect, and a retry could repeat an increment or skip a page of a scan.
	renewalWait = 25 * time.Second
	renewalPoll = 5 * time.Millisecond
)

// A Lease is a process's right to answer clients.
type Lease interface {
	// Holds reports that, up to the given moment, no other process can have taken over any
	// of this one's work. It is called for every call, and so takes no lock.
	Holds(now time.Time) bool
}

// TryElsewhere returns the error that makes a client look up the master again. gohbase,
// which names no release, would retry ServerNotRunningYet at the same address for ever.
func (c *Client) TryElsewhere(reason string) error {
	if c.Major == 0 {
		return exception.RegionServerStopped.New("%s", reason)
	}
	return exception.ServerNotRunningYet.New("%s", reason)
}

// dispatchUnderLease keeps a process that was paused, at any point of a call, from
// answering with what it knew before. Only the check after the handler is needed for that.
func (w *worker) dispatchUnderLease(service *Service, header *requestHeader, body []byte) error {
	lease := w.conn.server.options.Lease
	if lease == nil || service.Internal {
		return w.dispatch(service, header, body)
	}
	if lease.Holds(w.arrived) {
		if err := w.dispatch(service, header, body); lease.Holds(time.Now()) || w.awaitRenewal(lease) {
			return err
		}
	}
	const reason = "this server has lost touch with ZooKeeper, so another may have taken over its work"
	if service.Name == "ClientService" {
		return exception.NotServingRegion.New(reason)
	}
	return w.call.Client.TryElsewhere(reason)
}

func (w *worker) awaitRenewal(lease Lease) bool {
	w.call.Detach()
	for start := time.Now(); time.Since(start) < renewalWait && !w.call.Abandoned(); time.Sleep(renewalPoll) {
		if lease.Holds(time.Now()) {
			return true
		}
	}
	return false
}
