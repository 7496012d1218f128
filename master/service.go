package master

import (
	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpc"
)

// A service decodes requests, calls the master and encodes its answers.
type service struct{ m *Master }

// Services returns MasterService, MinkeService and ClientMetaService, the RPC registry.
func (m *Master) Services() []rpc.Service {
	s := service{m}
	return []rpc.Service{{Name: "MasterService", Methods: map[string]rpc.Handler{
		"CreateTable":   method(s.createTable),
		"DeleteTable":   method(s.deleteTable),
		"EnableTable":   method(s.enableTable),
		"DisableTable":  method(s.disableTable),
		"truncateTable": method(s.truncateTable),
		"ModifyTable":   method(s.modifyTable),
		"AddColumn":     method(s.addColumn),
		"ModifyColumn":  method(s.modifyColumn),
		"DeleteColumn":  method(s.deleteColumn),
		"FlushTable":    method(s.flushTable),

		"SplitRegion":                              method(s.splitRegion),
		"MergeTableRegions":                        method(s.mergeTableRegions),
		"SetSplitOrMergeEnabled":                   method(s.setSplitOrMergeEnabled),
		"IsSplitOrMergeEnabled":                    method(s.isSplitOrMergeEnabled),
		"getLastMajorCompactionTimestamp":          method(s.getLastMajorCompactionTimestamp),
		"getLastMajorCompactionTimestampForRegion": method(s.getLastMajorCompactionTimestampForRegion),

		"CreateNamespace": method(s.createNamespace),
		"ModifyNamespace": method(s.modifyNamespace),
		"DeleteNamespace": method(s.deleteNamespace),

		"getProcedureResult":   method(s.getProcedureResult),
		"ExecProcedure":        method(s.execProcedure),
		"IsProcedureDone":      method(s.isProcedureDone),
		"GetSchemaAlterStatus": method(s.getSchemaAlterStatus),

		"GetTableDescriptors":             method(s.getTableDescriptors),
		"GetTableNames":                   method(s.getTableNames),
		"GetTableState":                   method(s.getTableState),
		"ListTableDescriptorsByNamespace": method(s.listTableDescriptorsByNamespace),
		"ListTableNamesByNamespace":       method(s.listTableNamesByNamespace),
		"ListTableDescriptorsByState":     method(s.listTableDescriptorsByState),
		"ListTableNamesByState":           method(s.listTableNamesByState),
		"ListNamespaces":                  method(s.listNamespaces),
		"ListNamespaceDescriptors":        method(s.listNamespaceDescriptors),
		"GetNamespaceDescriptor":          method(s.getNamespaceDescriptor),
		"GetCompletedSnapshots":           method(s.getCompletedSnapshots),

		"IsMasterRunning":         method(s.isMasterRunning),
		"GetClusterStatus":        method(s.getClusterStatus),
		"SetBalancerRunning":      method(s.setBalancerRunning),
		"IsBalancerEnabled":       method(s.isBalancerEnabled),
		"MoveRegion":              method(s.moveRegion),
		"getSecurityCapabilities": method(s.getSecurityCapabilities),
	}}, {Name: "ClientMetaService", Methods: map[string]rpc.Handler{
		"GetClusterId":           method(s.getClusterID),
		"GetActiveMaster":        method(s.getActiveMaster),
		"GetMasters":             method(s.getMasters),
		"GetMetaRegionLocations": method(s.getMetaRegionLocations),
		"GetBootstrapNodes":      method(s.getBootstrapNodes),
	}}, {Name: "MinkeService", Methods: map[string]rpc.Handler{
		"SetWindows": method(s.setWindows),
		"GetWindows": method(s.getWindows),
		"DropRange":  method(s.dropRange),
		"UploadFile": method(s.uploadFile),
		"LoadFiles":  method(s.loadFiles),
		"DropUpload": method(s.dropUpload),
	}}}
}

func method[Request, Response proto.Message](serve func(Request) (Response, error)) rpc.Handler {
	return rpc.Unary(func(_ *rpc.Call, request Request) (Response, error) { return serve(request) })
}

type nonced interface {
	GetNonceGroup() uint64
	GetNonce() uint64
}

func nonceOf(request nonced) catalog.Nonce {
	return catalog.Nonce{Group: request.GetNonceGroup(), Value: request.GetNonce()}
}

func (s service) getClusterID(*pb.GetClusterIdRequest) (*pb.GetClusterIdResponse, error) {
	return &pb.GetClusterIdResponse{ClusterId: new(s.m.ClusterID())}, nil
}

func (s service) name() *pb.ServerName { return pb.FromServerName(s.m.options.Name) }

func (s service) getActiveMaster(*pb.GetActiveMasterRequest) (*pb.GetActiveMasterResponse, error) {
	return &pb.GetActiveMasterResponse{ServerName: s.name()}, nil
}

func (s service) getMasters(*pb.GetMastersRequest) (*pb.GetMastersResponse, error) {
	return &pb.GetMastersResponse{MasterServers: []*pb.GetMastersResponseEntry{{ServerName: s.name(), IsActive: new(true)}}}, nil
}

func (s service) getMetaRegionLocations(*pb.GetMetaRegionLocationsRequest) (*pb.GetMetaRegionLocationsResponse, error) {
	// -1 is HBase's "no sequence number", with which a client always takes the newer answer.
	location := &pb.RegionLocation{RegionInfo: pb.FromRegion(s.m.system[0].Region), ServerName: s.name(), SeqNum: new(int64(-1))}
	return &pb.GetMetaRegionLocationsResponse{MetaLocations: []*pb.RegionLocation{location}}, nil
}

func (s service) getBootstrapNodes(*pb.GetBootstrapNodesRequest) (*pb.GetBootstrapNodesResponse, error) {
	return &pb.GetBootstrapNodesResponse{ServerName: []*pb.ServerName{s.name()}}, nil
}
