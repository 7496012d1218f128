package regionserver

import (
	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpc"
)

func (s *Server) adminService() rpc.Service {
	return rpc.Service{Name: "AdminService", Methods: map[string]rpc.Handler{
		"GetRegionInfo":         rpc.Unary(s.getRegionInfo),
		"GetOnlineRegion":       rpc.Unary(s.getOnlineRegion),
		"GetRegionLoad":         rpc.Unary(s.getRegionLoad),
		"GetServerInfo":         rpc.Unary(s.getServerInfo),
		"FlushRegion":           rpc.Unary(s.flushRegion),
		"CompactRegion":         rpc.Unary(s.compactRegion),
		"ClearRegionBlockCache": rpc.Unary(s.clearRegionBlockCache),
		"RollWALWriter":         rpc.Unary(s.rollWALWriter),
	}}
}

func (s *Server) getRegionInfo(_ *rpc.Call, request *pb.GetRegionInfoRequest) (*pb.GetRegionInfoResponse, error) {
	r, err := s.Find(request.GetRegion().GetValue())
	if err != nil {
		return nil, err
	}
	if request.GetBestSplitRow() {
		return nil, exception.DoNotRetry.New("Minke does not implement best_split_row: it does not split regions")
	}
	state := pb.GetRegionInfoResponse_NONE
	switch minor, major := s.compactor.busy(r); {
	case minor && major:
		state = pb.GetRegionInfoResponse_MAJOR_AND_MINOR
	case major:
		state = pb.GetRegionInfoResponse_MAJOR
	case minor:
		state = pb.GetRegionInfoResponse_MINOR
	}
	return &pb.GetRegionInfoResponse{RegionInfo: pb.FromRegion(*r.Info()), CompactionState: &state}, nil
}

func (s *Server) getOnlineRegion(*rpc.Call, *pb.GetOnlineRegionRequest) (*pb.GetOnlineRegionResponse, error) {
	var response pb.GetOnlineRegionResponse
	for _, r := range s.everyRegion() {
		response.RegionInfo = append(response.RegionInfo, pb.FromRegion(*r.Info()))
	}
	return &response, nil
}

func (s *Server) getRegionLoad(_ *rpc.Call, request *pb.GetRegionLoadRequest) (*pb.GetRegionLoadResponse, error) {
	var response pb.GetRegionLoadResponse
	for _, r := range s.everyRegion() {
		if request.TableName == nil || request.TableName.Schema() == r.Info().Table {
			response.RegionLoads = append(response.RegionLoads, pb.FromRegionLoad(r.Load()))
		}
	}
	return &response, nil
}

func (s *Server) getServerInfo(*rpc.Call, *pb.GetServerInfoRequest) (*pb.GetServerInfoResponse, error) {
	return &pb.GetServerInfoResponse{ServerInfo: &pb.ServerInfo{ServerName: pb.FromServerName(s.Name())}}, nil
}

func (s *Server) flushRegion(_ *rpc.Call, request *pb.FlushRegionRequest) (*pb.FlushRegionResponse, error) {
	r, err := s.Find(request.GetRegion().GetValue())
	if err != nil {
		return nil, err
	}
	if request.Family != nil && r.Table().FamilyIndex(request.Family) < 0 {
		return nil, r.Table().NoSuchFamily(request.Family)
	}
	seq, _ := r.Unflushed()
	if err := s.flush(r); err != nil {
		return nil, err
	}
	return &pb.FlushRegionResponse{LastFlushTime: proto.Uint64(uint64(s.options.Now())), Flushed: proto.Bool(seq != 0)}, nil
}

func (s *Server) compactRegion(_ *rpc.Call, request *pb.CompactRegionRequest) (*pb.CompactRegionResponse, error) {
	r, err := s.Find(request.GetRegion().GetValue())
	if err != nil {
		return nil, err
	}
	table := r.Table()
	if request.Family != nil && table.FamilyIndex(request.Family) < 0 {
		return nil, table.NoSuchFamily(request.Family)
	}
	// A view of the catalog has no files, and HBase too ignores the call where compaction is off.
	for family := range r.Load().Stores {
		if table.Compacts && (request.Family == nil || family == table.FamilyIndex(request.Family)) {
			s.compactor.add(job{r, family, request.GetMajor()})
		}
	}
	return &pb.CompactRegionResponse{}, nil
}

func (s *Server) clearRegionBlockCache(_ *rpc.Call, request *pb.ClearRegionBlockCacheRequest) (*pb.ClearRegionBlockCacheResponse, error) {
	stats := &pb.CacheEvictionStats{EvictedBlocks: new(int64), MaxCacheSize: proto.Int64(s.options.CacheSize)}
	for _, specifier := range request.Region {
		if r, err := s.Find(specifier.GetValue()); err == nil {
			*stats.EvictedBlocks += int64(r.EvictBlocks())
		} else {
			failure := &pb.NameBytesPair{Name: proto.String(string(exception.ClassOf(err))), Value: []byte(exception.Text(err))}
			stats.Exception = append(stats.Exception, &pb.RegionExceptionMessage{Region: specifier, Exception: failure})
		}
	}
	return &pb.ClearRegionBlockCacheResponse{Stats: stats}, nil
}

func (s *Server) rollWALWriter(*rpc.Call, *pb.RollWALWriterRequest) (*pb.RollWALWriterResponse, error) {
	return &pb.RollWALWriterResponse{}, s.host.Log.Roll()
}
