package master

import (
	"slices"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/pb"
)

// reportedVersion starts with the release of HBase whose answers Minke gives,
// because tools parse it to choose their calls.
const reportedVersion = "2.6.4-minke"

func (s service) isMasterRunning(*pb.IsMasterRunningRequest) (*pb.IsMasterRunningResponse, error) {
	return &pb.IsMasterRunningResponse{IsMasterRunning: new(true)}, nil
}

func (s service) getClusterStatus(r *pb.GetClusterStatusRequest) (*pb.GetClusterStatusResponse, error) {
	wants := func(option pb.Option) bool {
		return len(r.GetOptions()) == 0 || slices.Contains(r.GetOptions(), option)
	}
	survey, status := s.m.survey(), &pb.ClusterStatus{}
	if wants(pb.Option_HBASE_VERSION) {
		status.HbaseVersion = &pb.HBaseVersionFileContent{Version: new(reportedVersion)}
	}
	if wants(pb.Option_CLUSTER_ID) {
		status.ClusterId = &pb.ClusterId{ClusterId: new(survey.state.Cluster().ID)}
	}
	if wants(pb.Option_MASTER) {
		status.Master = s.name()
	}
	if wants(pb.Option_BALANCER_ON) {
		status.BalancerOn = new(!survey.state.Cluster().BalancerOff)
	}
	for name, load := range survey.loads {
		if wants(pb.Option_SERVERS_NAME) {
			status.ServersName = append(status.ServersName, pb.FromServerName(name))
		}
		if wants(pb.Option_LIVE_SERVERS) || wants(pb.Option_TASKS) {
			status.LiveServers = append(status.LiveServers, &pb.LiveServerInfo{Server: pb.FromServerName(name), ServerLoad: s.serverLoad(load)})
		}
	}
	for _, t := range s.m.allTables(survey.state) {
		p := survey.progress(t.Schema.Name)
		if wants(pb.Option_REGIONS_IN_TRANSITION) {
			status.RegionsInTransition = appendTransitions(status.RegionsInTransition, p.opening, pb.RegionState_OPENING)
			status.RegionsInTransition = appendTransitions(status.RegionsInTransition, p.closing, pb.RegionState_CLOSING)
		}
		if wants(pb.Option_TABLE_TO_REGIONS_COUNT) {
			status.TableRegionStatesCount = append(status.TableRegionStatesCount, &pb.TableRegionStatesCount{
				TableName: pb.FromTableName(t.Schema.Name),
				RegionStatesCount: &pb.RegionStatesCount{
					OpenRegions: new(uint32(p.open)), SplitRegions: new(uint32(0)), ClosedRegions: new(uint32(p.closed)),
					RegionsInTransition: new(uint32(p.inTransition())), TotalRegions: new(uint32(p.total())),
				},
			})
		}
	}
	return &pb.GetClusterStatusResponse{ClusterStatus: status}, nil
}

func (s service) serverLoad(load cluster.ServerLoad) *pb.ServerLoad {
	now, requests := uint64(s.m.now()), uint64(0)
	message := &pb.ServerLoad{
		UsedHeap_MB: new(pb.Megabytes(load.UsedMemory)), MaxHeap_MB: new(pb.Megabytes(load.MaxMemory)),
		TotalNumberOfRequests: &requests, ReportStartTime: &now, ReportEndTime: &now,
	}
	for _, r := range load.Regions {
		requests += r.Reads + r.Writes
		message.RegionLoads = append(message.RegionLoads, pb.FromRegionLoad(r))
	}
	return message
}

func appendTransitions(to []*pb.RegionInTransition, regions []*catalog.Region, state pb.RegionState_State) []*pb.RegionInTransition {
	for _, r := range regions {
		to = append(to, &pb.RegionInTransition{
			Spec:        pb.FromRegionName(r.Info.Name()),
			RegionState: &pb.RegionState{RegionInfo: pb.FromRegion(r.Info), State: &state, Stamp: new(uint64(r.ChangedAt))},
		})
	}
	return to
}

func (s service) setBalancerRunning(r *pb.SetBalancerRunningRequest) (*pb.SetBalancerRunningResponse, error) {
	wasOn, err := s.m.switchBalancer(r.GetOn())
	return &pb.SetBalancerRunningResponse{PrevBalanceValue: &wasOn}, err
}

func (s service) isBalancerEnabled(*pb.IsBalancerEnabledRequest) (*pb.IsBalancerEnabledResponse, error) {
	return &pb.IsBalancerEnabledResponse{Enabled: new(!s.m.catalog.State().Cluster().BalancerOff)}, nil
}

// moveRegion takes the value for an encoded name whatever its type says, as HBase does.
func (s service) moveRegion(r *pb.MoveRegionRequest) (*pb.MoveRegionResponse, error) {
	var to *cluster.ServerName
	if r.DestServerName != nil {
		to = new(r.DestServerName.Schema())
	}
	return &pb.MoveRegionResponse{}, s.m.moveRegion(string(r.GetRegion().GetValue()), to)
}

func (s service) getSecurityCapabilities(*pb.SecurityCapabilitiesRequest) (*pb.SecurityCapabilitiesResponse, error) {
	simple := pb.SecurityCapabilitiesResponse_SIMPLE_AUTHENTICATION
	return &pb.SecurityCapabilitiesResponse{Capabilities: []pb.SecurityCapabilitiesResponse_Capability{simple}}, nil
}
