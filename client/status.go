package client

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/minkedb/minke/internal/pb"
)

// A Status is the state of a cluster. Servers are given as host:port.
type Status struct {
	Version, ClusterID string
	Master             string
	BackupMasters      []string
	// Servers are the live region servers, sorted by address.
	Servers     []ServerStatus
	DeadServers []string
	// InTransition are the regions that are being opened or closed. Their Server is not given.
	InTransition                   []Region
	SplitsOn, MergesOn, BalancerOn bool
}

// A ServerStatus sums up a region server and its regions. Sizes are whole MiB.
type ServerStatus struct {
	Address                   string
	Regions, Files, FileMB    int
	UsedMemoryMB, MaxMemoryMB int
	Requests                  uint64
	// Compacting counts the regions that have a compaction under way.
	Compacting int
	// Drained says that it is given no regions, and Silent that the master has no figures from it.
	Drained, Silent bool
}

// Status returns the state of the cluster.
func (c *Client) Status(ctx context.Context) (Status, error) {
	m, err := c.clusterStatus(ctx)
	if err != nil {
		return Status{}, err
	}
	s := Status{
		Version: m.GetHbaseVersion().GetVersion(), ClusterID: m.GetClusterId().GetClusterId(), Master: serverAddress(m.GetMaster()),
		BackupMasters: serverAddresses(m.GetBackupMasters()), DeadServers: serverAddresses(m.GetDeadServers()), BalancerOn: m.GetBalancerOn(),
	}
	var drained pb.ListDecommissionedRegionServersResponse
	if err := c.callMaster(ctx, "ListDecommissionedRegionServers", &pb.ListDecommissionedRegionServersRequest{}, &drained); err != nil {
		return Status{}, err
	}
	s.Servers = serverStatuses(m, serverAddresses(drained.ServerName))
	for _, t := range m.GetRegionsInTransition() {
		s.InTransition = append(s.InTransition, publicRegion(t.GetRegionState().GetRegionInfo().Schema(), ""))
	}
	if s.SplitsOn, err = c.getSwitch(ctx, pb.MasterSwitchType_SPLIT); err != nil {
		return Status{}, err
	}
	s.MergesOn, err = c.getSwitch(ctx, pb.MasterSwitchType_MERGE)
	return s, err
}

func serverStatuses(m *pb.ClusterStatus, drained []string) (servers []ServerStatus) {
	byAddress := map[string]ServerStatus{}
	for _, address := range serverAddresses(m.GetServersName()) {
		byAddress[address] = ServerStatus{Address: address, Silent: true}
	}
	for _, live := range m.GetLiveServers() {
		byAddress[serverAddress(live.Server)] = serverStatus(live)
	}
	for address, s := range byAddress {
		_, s.Drained = slices.BinarySearch(drained, address)
		servers = append(servers, s)
	}
	slices.SortFunc(servers, func(a, b ServerStatus) int { return strings.Compare(a.Address, b.Address) })
	return servers
}

func serverStatus(live *pb.LiveServerInfo) ServerStatus {
	load := live.GetServerLoad()
	s := ServerStatus{
		Address: serverAddress(live.Server), Regions: len(load.GetRegionLoads()), Requests: load.GetTotalNumberOfRequests(),
		UsedMemoryMB: int(load.GetUsedHeap_MB()), MaxMemoryMB: int(load.GetMaxHeap_MB()),
	}
	for _, r := range load.GetRegionLoads() {
		s.Files += int(r.GetStorefiles())
		s.FileMB += int(r.GetStorefileSize_MB())
		if r.GetCurrentCompacted_KVs() < r.GetTotalCompacting_KVs() {
			s.Compacting++
		}
	}
	return s
}

func (c *Client) clusterStatus(ctx context.Context, parts ...pb.Option) (*pb.ClusterStatus, error) {
	var response pb.GetClusterStatusResponse
	err := c.callMaster(ctx, "GetClusterStatus", &pb.GetClusterStatusRequest{Options: parts}, &response)
	return response.ClusterStatus, err
}

// eachServer visits the live region servers, several at once, until one visit fails. It
// passes over a server that leaves the cluster meanwhile.
func (c *Client) eachServer(ctx context.Context, visit func(ctx context.Context, address string) error) error {
	addresses, err := c.Servers(ctx)
	if err != nil {
		return err
	}
	return inParallel(ctx, addresses, unlessGone(visit))
}

// Servers returns the addresses of the live region servers, sorted.
func (c *Client) Servers(ctx context.Context) ([]string, error) {
	status, err := c.clusterStatus(ctx, pb.Option_SERVERS_NAME)
	return serverAddresses(status.GetServersName()), err
}

func unlessGone(visit func(context.Context, string) error) func(context.Context, string) error {
	return func(ctx context.Context, address string) error {
		if err := visit(ctx, address); !errors.Is(err, errServerGone) {
			return err
		}
		return nil
	}
}

func inParallel(ctx context.Context, addresses []string, visit func(context.Context, string) error) error {
	const atOnce = 32
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for _, address := range addresses {
		group.Go(func() error { return visit(ctx, address) })
	}
	return group.Wait()
}

func serverAddress(name *pb.ServerName) string {
	return net.JoinHostPort(name.GetHostName(), strconv.Itoa(int(name.GetPort())))
}

func serverAddresses(names []*pb.ServerName) []string {
	addresses := make([]string, len(names))
	for i, name := range names {
		addresses[i] = serverAddress(name)
	}
	slices.Sort(addresses)
	return addresses
}
