package master

import (
	"errors"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
)

func serverNames(names []cluster.ServerName) (messages []*pb.ServerName) {
	for _, name := range names {
		messages = append(messages, pb.FromServerName(name))
	}
	return messages
}

// encodedName takes a specifier's value for a full or an encoded name, whatever its type says.
func encodedName(region *pb.RegionSpecifier) string {
	const hashLen = 32
	name := string(region.GetValue())
	if start := len(name) - hashLen - 1; start > 0 && name[start-1] == '.' && name[len(name)-1] == '.' {
		return name[start : len(name)-1]
	}
	return name
}

func (s service) moveRegion(r *pb.MoveRegionRequest) (*pb.MoveRegionResponse, error) {
	var to cluster.ServerName
	if r.DestServerName != nil {
		to = r.DestServerName.Schema()
	}
	return &pb.MoveRegionResponse{}, s.m.MoveRegion(encodedName(r.GetRegion()), to)
}

func (s service) assignRegion(r *pb.AssignRegionRequest) (*pb.AssignRegionResponse, error) {
	return &pb.AssignRegionResponse{}, s.m.AssignRegion(encodedName(r.GetRegion()))
}

func (s service) unassignRegion(r *pb.UnassignRegionRequest) (*pb.UnassignRegionResponse, error) {
	return &pb.UnassignRegionResponse{}, s.m.UnassignRegion(encodedName(r.GetRegion()))
}

// offlineRegion closes the region, where HBase only forgets that it is open.
func (s service) offlineRegion(r *pb.OfflineRegionRequest) (*pb.OfflineRegionResponse, error) {
	err := s.m.UnassignRegion(encodedName(r.GetRegion()))
	if errors.Is(err, wrongRegionState) {
		err = nil
	}
	return &pb.OfflineRegionResponse{}, err
}

func (s service) balance(r *pb.BalanceRequest) (*pb.BalanceResponse, error) {
	outcome, err := s.m.Balance(r.GetDryRun())
	return &pb.BalanceResponse{BalancerRan: &outcome.Ran, MovesCalculated: new(uint32(outcome.Planned)), MovesExecuted: new(uint32(outcome.Moved))}, err
}

func (s service) setBalancerRunning(r *pb.SetBalancerRunningRequest) (*pb.SetBalancerRunningResponse, error) {
	wasOn, err := s.m.switchBalancer(r.GetOn())
	if r.GetSynchronous() {
		s.m.balancer.await()
	}
	return &pb.SetBalancerRunningResponse{PrevBalanceValue: &wasOn}, err
}

func (s service) isBalancerEnabled(*pb.IsBalancerEnabledRequest) (*pb.IsBalancerEnabledResponse, error) {
	return &pb.IsBalancerEnabledResponse{Enabled: new(!s.m.catalog.State().Cluster().BalancerOff)}, nil
}

func (s service) decommissionRegionServers(r *pb.DecommissionRegionServersRequest) (*pb.DecommissionRegionServersResponse, error) {
	var names []cluster.ServerName
	for _, name := range r.GetServerName() {
		names = append(names, name.Schema())
	}
	return &pb.DecommissionRegionServersResponse{}, s.m.Drain(names, r.GetOffload())
}

func (s service) recommissionRegionServer(r *pb.RecommissionRegionServerRequest) (*pb.RecommissionRegionServerResponse, error) {
	name := r.GetServerName().Schema()
	err := s.m.Undrain(name)
	for _, region := range r.GetRegion() {
		if err != nil {
			break
		}
		// A region that the caller remembers may have been split or merged since.
		if err = s.m.MoveRegion(encodedName(region), name); errors.Is(err, exception.UnknownRegion) {
			s.m.options.Logger.Info("a region to be moved back no longer exists", "region", cell.Escape(region.GetValue()))
			err = nil
		}
	}
	return &pb.RecommissionRegionServerResponse{}, err
}

func (s service) listDecommissionedRegionServers(*pb.ListDecommissionedRegionServersRequest) (*pb.ListDecommissionedRegionServersResponse, error) {
	response, members := &pb.ListDecommissionedRegionServersResponse{}, s.m.roster.all()
	for _, name := range s.m.catalog.State().Cluster().Drained {
		if members[name] != nil {
			response.ServerName = append(response.ServerName, pb.FromServerName(name))
		}
	}
	return response, nil
}

// clearDeadServers answers with the servers that it has not cleared.
func (s service) clearDeadServers(r *pb.ClearDeadServersRequest) (*pb.ClearDeadServersResponse, error) {
	response, holdings := &pb.ClearDeadServersResponse{}, s.m.catalog.State().Holdings()
	for _, name := range r.GetServerName() {
		if holdings[name.Schema()] > 0 || !s.m.roster.forgive(name.Schema()) {
			response.ServerName = append(response.ServerName, name)
		}
	}
	return response, nil
}
