package master

import (
	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/schema"
)

func (s service) splitRegion(r *pb.SplitTableRegionRequest) (*pb.SplitTableRegionResponse, error) {
	if replica := r.GetRegionInfo().GetReplicaId(); replica != 0 {
		return nil, exception.DoNotRetry.New("replica %d cannot be split: Minke has no region replicas", replica)
	}
	region := r.GetRegionInfo().Schema()
	if _, err := s.m.table(s.m.catalog.State(), region.Table); err != nil {
		return nil, err
	}
	id, err := s.m.split(nonceOf(r), region.Encoded(), r.GetSplitRow())
	return &pb.SplitTableRegionResponse{ProcId: &id}, err
}

func (s service) truncateRegion(r *pb.TruncateRegionRequest) (*pb.TruncateRegionResponse, error) {
	if replica := r.GetRegionInfo().GetReplicaId(); replica != 0 {
		return nil, exception.DoNotRetry.New("replica %d cannot be truncated: Minke has no region replicas", replica)
	}
	id, err := s.m.truncateRegion(nonceOf(r), r.GetRegionInfo().Schema().Encoded())
	return &pb.TruncateRegionResponse{ProcId: &id}, err
}

// mergeTableRegions takes each value for an encoded name whatever its type says, as HBase does.
func (s service) mergeTableRegions(r *pb.MergeTableRegionsRequest) (*pb.MergeTableRegionsResponse, error) {
	var names []string
	for _, region := range r.GetRegion() {
		names = append(names, string(region.GetValue()))
	}
	id, err := s.m.merge(nonceOf(r), names, r.GetForcible())
	return &pb.MergeTableRegionsResponse{ProcId: &id}, err
}

// switchOff returns the field that is set while a switch is off.
func switchOff(c *catalog.Cluster, kind pb.MasterSwitchType) (*bool, error) {
	switch kind {
	case pb.MasterSwitchType_SPLIT:
		return &c.SplitsOff, nil
	case pb.MasterSwitchType_MERGE:
		return &c.MergesOff, nil
	}
	return nil, exception.DoNotRetry.New("there is no switch of type %d", kind)
}

func (s service) setSplitOrMergeEnabled(r *pb.SetSplitOrMergeEnabledRequest) (*pb.SetSplitOrMergeEnabledResponse, error) {
	response := &pb.SetSplitOrMergeEnabledResponse{}
	err := s.m.catalog.Update(func(e *catalog.Edit) error {
		c := e.Cluster()
		for _, kind := range r.GetSwitchTypes() {
			off, err := switchOff(&c, kind)
			if err != nil {
				return err
			}
			response.PrevValue, *off = append(response.PrevValue, !*off), !r.GetEnabled()
		}
		e.PutCluster(c)
		return nil
	})
	return response, err
}

func (s service) isSplitOrMergeEnabled(r *pb.IsSplitOrMergeEnabledRequest) (*pb.IsSplitOrMergeEnabledResponse, error) {
	off, err := switchOff(new(s.m.catalog.State().Cluster()), r.GetSwitchType())
	if err != nil {
		return nil, err
	}
	return &pb.IsSplitOrMergeEnabledResponse{Enabled: new(!*off)}, nil
}

func (s service) getLastMajorCompactionTimestamp(r *pb.MajorCompactionTimestampRequest) (*pb.MajorCompactionTimestampResponse, error) {
	table := r.GetTableName().Schema()
	return s.oldestMajorCompaction(func(region schema.Region) bool { return region.Table == table }), nil
}

func (s service) getLastMajorCompactionTimestampForRegion(r *pb.MajorCompactionTimestampForRegionRequest) (*pb.MajorCompactionTimestampResponse, error) {
	name := string(r.GetRegion().GetValue())
	return s.oldestMajorCompaction(func(region schema.Region) bool { return region.Name() == name || region.Encoded() == name }), nil
}

// oldestMajorCompaction looks at regions that are served, and answers 0 if it finds none.
func (s service) oldestMajorCompaction(wanted func(schema.Region) bool) *pb.MajorCompactionTimestampResponse {
	oldest, found := int64(0), false
	for _, load := range s.m.loads() {
		for _, r := range load.Regions {
			if wanted(r.Region) && (!found || r.OldestMajorCompactionAt < oldest) {
				oldest, found = r.OldestMajorCompactionAt, true
			}
		}
	}
	return &pb.MajorCompactionTimestampResponse{CompactionTimestamp: &oldest}
}

func (s service) setWindows(r *pb.SetWindowsRequest) (*pb.SetWindowsResponse, error) {
	var table schema.TableName
	if r.Table != nil {
		table = r.Table.Schema()
	}
	return &pb.SetWindowsResponse{}, s.m.SetWindows(table, r.GetWindows())
}

func (s service) getWindows(*pb.GetWindowsRequest) (*pb.GetWindowsResponse, error) {
	state, response := s.m.catalog.State(), &pb.GetWindowsResponse{}
	if windows := state.Cluster().Windows; len(windows) > 0 {
		response.Sets = append(response.Sets, &pb.WindowSet{Windows: windows})
	}
	for t := range state.Tables("") {
		if len(t.Windows) > 0 {
			response.Sets = append(response.Sets, &pb.WindowSet{Table: pb.FromTableName(t.Schema.Name), Windows: t.Windows})
		}
	}
	return response, nil
}

func (s service) dropRange(r *pb.DropRangeRequest) (*pb.DropRangeResponse, error) {
	drops, err := s.m.dropRange(nonceOf(r), r.GetTable().Schema(), cluster.RowRange{Start: r.GetStart(), End: r.GetStop()}, r.GetDryRun())
	response := &pb.DropRangeResponse{}
	for _, d := range drops {
		response.Regions = append(response.Regions,
			&pb.RegionDrop{Region: pb.FromRegion(d.region), DroppedBytes: new(uint64(d.dropped)), FreedBytes: new(uint64(d.freed))})
	}
	return response, err
}
