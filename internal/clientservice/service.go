// Package clientservice is HBase's ClientService: it decodes gets, mutations and
// scans, has a region carry them out, and encodes the answers.
//
// Invariants:
//   - A request that cannot be decoded as a whole changes nothing.
//   - No cell is read or written that the caller's rights, as they are at that call, do not cover.
//   - A reply that tells of a write, or of what a write read, waits for the log.
//   - A call to a region that has been split or merged here is served by its successors.
//   - A part of a batch that is refused because its rows have gone has changed nothing,
//     and nothing after it is applied.
//   - A scanner that fails, or whose lease ends, is gone: it never goes on with a gap.
package clientservice

import (
	"cmp"
	"time"

	"github.com/minkedb/minke/internal/access"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cellblock"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/monitor"
	"github.com/minkedb/minke/internal/quota"
	"github.com/minkedb/minke/internal/region"
	"github.com/minkedb/minke/internal/rpc"
	"github.com/minkedb/minke/internal/scan"
)

// Options configure a Service. Zero values mean HBase's defaults.
type Options struct {
	Name    cluster.ServerName
	Regions Regions
	// Meta returns the server of hbase:meta, or zero while there is none. It is nil if
	// there are no other servers.
	Meta func() cluster.ServerName
	// Grants, unless nil, serves the methods of AccessControlService that need the master.
	Grants func(who access.Caller, method string, request []byte) ([]byte, error)
	// ScannerLease is how long a scanner outlives its last call.
	ScannerLease time.Duration
	// Throttles, unless nil, hold calls to the quotas.
	Throttles *quota.Throttles
	// MaxScanners bounds those that are open, and ScannerMemory their bytes.
	MaxScanners   int
	ScannerMemory int64
	// MaxReply is the size at which a scan's page, or a batch's reply, ends.
	MaxReply int64
	// Monitor is told of the calls and their rows.
	Monitor *monitor.Monitor
}

// A Service serves the regions that its Options find.
type Service struct {
	options Options
	leases  *leases
}

// New returns a service, which must be closed.
func New(o Options) *Service {
	o.ScannerLease = cmp.Or(o.ScannerLease, time.Minute)
	o.Throttles = cmp.Or(o.Throttles, new(quota.Throttles))
	o.MaxReply = cmp.Or(o.MaxReply, 100<<20)
	if o.Monitor == nil {
		o.Monitor = monitor.New(monitor.Defaults(), time.Now())
	}
	return &Service{options: o, leases: newLeases(o.ScannerLease, load{cmp.Or(o.MaxScanners, DefaultMaxScanners), cmp.Or(o.ScannerMemory, 256<<20)})}
}

// Close ends all scanners.
func (s *Service) Close() { s.leases.close() }

// RPC returns the service's methods.
func (s *Service) RPC() rpc.Service {
	absent := map[string][]string{"it runs no Java coprocessor": {"ExecRegionServerService"}}
	return rpc.Service{Name: "ClientService", Absent: absent, Monitor: s.options.Monitor, Methods: map[string]rpc.Method{
		"Get":         s.handler((*exchange).serveGet),
		"Mutate":      s.handler((*exchange).serveMutate),
		"Multi":       s.handler((*exchange).serveMulti),
		"Scan":        s.handler((*exchange).serveScan),
		"ExecService": s.handler((*exchange).serveExecService),
	}}
}

// An exchange is one call with the memory that serving it needs, which later calls reuse.
type exchange struct {
	*Service
	call    *rpc.Call
	who     access.Caller
	session region.Session
	// cells are the request's that no mutation has taken yet.
	cells cell.List
	// ownSeq is the last write that this call has made or read.
	ownSeq uint64
	// counted are a batch's actions, and decoded their memory. held is what the call used when last paced.
	counted, reads int
	decoded, held  int64
	// halted is why the rest of a batch gets no results.
	halted error
	toll   toll
	// mostCells is the largest cell block that the session has staged.
	mostCells int
	// The call's methods, bound once.
	abandoned func() bool
	detach    func()

	query     scan.Query
	columns   [][]byte
	page      scan.Page
	write     region.Write
	mutations []region.Mutation
	batches   []batch
	actions   []action
	entries   []byte
	rows      [cell.PrefetchGroup][]byte
	// built has the cells that came inside messages; inline, those that leave in them.
	built  []byte
	inline cell.Rope
}

func (s *Service) handler(serve func(*exchange) error) rpc.Method {
	return rpc.SelfChecking(func(call *rpc.Call) error {
		x, _ := call.Scratch.(*exchange)
		if x == nil || x.Service != s {
			x = &exchange{Service: s, call: call, abandoned: call.Abandoned, detach: call.Detach}
			call.Scratch = x
		}
		x.cells, x.ownSeq, x.built, x.mutations = call.Cells, 0, x.built[:0], x.mutations[:0]
		x.who = call.Caller()
		x.counted, x.reads, x.decoded, x.held, x.halted, x.mostCells = 0, 0, 0, 0, nil, max(x.mostCells, len(call.Cells))
		x.page.Results = x.page.Results[:0]
		x.inline.Reset()
		call.Compete()
		err := serve(x)
		x.settle()
		call.ScratchSize = x.footprint()
		return err
	})
}

// apply carries out x.write, and has the reply wait for it.
func (x *exchange) apply(r *region.Region) error {
	x.call.Rest()
	x.write.Abandoned = x.abandoned
	if err := x.mayWrite(r); err != nil {
		return err
	}
	err := x.session.Apply(r, &x.write)
	if err == nil {
		x.noteWrite(r)
	}
	if seq := x.write.Seq; seq > 0 {
		x.ownSeq = max(x.ownSeq, seq)
		x.call.ReplyAfter(r.Log(), seq)
	}
	return err
}

// out returns where a result's cells go.
func (x *exchange) out() *cell.Rope {
	if x.call.Client.Codec != cellblock.None {
		return &x.call.Out
	}
	x.inline.Reset()
	return &x.inline
}
