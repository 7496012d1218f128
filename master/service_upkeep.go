package master

import (
	"context"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpc"
)

func (s service) shutdown(*pb.ShutdownRequest) (*pb.ShutdownResponse, error) {
	return &pb.ShutdownResponse{}, s.stop(true)
}

func (s service) stopMaster(*pb.StopMasterRequest) (*pb.StopMasterResponse, error) {
	return &pb.StopMasterResponse{}, s.stop(false)
}

func (s service) stop(wholeCluster bool) error {
	if s.m.options.Stop == nil {
		return exception.DoNotRetry.New("this master is part of a program that clients cannot stop")
	}
	s.m.options.Logger.Info("a client has asked for a stop", "whole_cluster", wholeCluster)
	s.m.options.Stop(wholeCluster)
	return nil
}

func (s service) normalize(r *pb.NormalizeRequest) (*pb.NormalizeResponse, error) {
	q := tableQuery{namespace: r.GetNamespace(), regex: r.Regex}
	for _, name := range r.GetTableNames() {
		q.names = append(q.names, name.Schema())
	}
	ran, err := s.m.normalize(q)
	return &pb.NormalizeResponse{NormalizerRan: &ran}, err
}

func (s service) setNormalizerRunning(r *pb.SetNormalizerRunningRequest) (*pb.SetNormalizerRunningResponse, error) {
	wasOff, err := s.m.flip(func(c *catalog.Cluster) *bool { return &c.NormalizerOff }, !r.GetOn())
	return &pb.SetNormalizerRunningResponse{PrevNormalizerValue: new(!wasOff)}, err
}

func (s service) isNormalizerEnabled(*pb.IsNormalizerEnabledRequest) (*pb.IsNormalizerEnabledResponse, error) {
	return &pb.IsNormalizerEnabledResponse{Enabled: new(!s.m.catalog.State().Cluster().NormalizerOff)}, nil
}

func (s service) runCatalogScan(*pb.RunCatalogScanRequest) (*pb.RunCatalogScanResponse, error) {
	count, err := s.m.forgetParents(0)
	return &pb.RunCatalogScanResponse{ScanResult: new(int32(count))}, err
}

func (s service) enableCatalogJanitor(r *pb.EnableCatalogJanitorRequest) (*pb.EnableCatalogJanitorResponse, error) {
	wasOff, err := s.m.flip(func(c *catalog.Cluster) *bool { return &c.CatalogJanitorOff }, !r.GetEnable())
	return &pb.EnableCatalogJanitorResponse{PrevValue: new(!wasOff)}, err
}

func (s service) isCatalogJanitorEnabled(*pb.IsCatalogJanitorEnabledRequest) (*pb.IsCatalogJanitorEnabledResponse, error) {
	return &pb.IsCatalogJanitorEnabledResponse{Value: new(!s.m.catalog.State().Cluster().CatalogJanitorOff)}, nil
}

// runCleanerChore runs however the switch stands, as in HBase.
func (s service) runCleanerChore(*pb.RunCleanerChoreRequest) (*pb.RunCleanerChoreResponse, error) {
	return &pb.RunCleanerChoreResponse{CleanerChoreRan: new(true)}, s.m.janitor.tidy(context.Background(), true)
}

// setCleanerChoreRunning returns once no pass is under way that began before it.
func (s service) setCleanerChoreRunning(r *pb.SetCleanerChoreRunningRequest) (*pb.SetCleanerChoreRunningResponse, error) {
	s.m.janitor.working.Lock()
	defer s.m.janitor.working.Unlock()
	wasOff, err := s.m.flip(func(c *catalog.Cluster) *bool { return &c.CleanerOff }, !r.GetOn())
	return &pb.SetCleanerChoreRunningResponse{PrevValue: new(!wasOff)}, err
}

func (s service) isCleanerChoreEnabled(*pb.IsCleanerChoreEnabledRequest) (*pb.IsCleanerChoreEnabledResponse, error) {
	return &pb.IsCleanerChoreEnabledResponse{Value: new(!s.m.catalog.State().Cluster().CleanerOff)}, nil
}

// flushMasterStore has only to wait: each edit of the catalog is synced as it is made.
func (s service) flushMasterStore(call *rpc.Call) error {
	call.Detach()
	_, err := s.m.catalog.Settled()
	return err
}
