package master

import (
	"maps"

	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpc"
)

// A service decodes requests, calls the master and encodes its answers.
type service struct{ m *Master }

// Services returns MasterService and MinkeService, and the refusals of the other services of HBase's master.
func (m *Master) Services() []rpc.Service {
	s := service{m}
	services := []rpc.Service{{Name: "MasterService", Absent: refusals(), Methods: map[string]rpc.Handler{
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

		"ModifyTableStoreFileTracker":  method(s.modifyTableStoreFileTracker),
		"ModifyColumnStoreFileTracker": method(s.modifyColumnStoreFileTracker),

		"TruncateRegion":                           method(s.truncateRegion),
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

		"Snapshot":                 method(s.snapshot),
		"IsSnapshotDone":           method(s.isSnapshotDone),
		"GetCompletedSnapshots":    method(s.getCompletedSnapshots),
		"DeleteSnapshot":           method(s.deleteSnapshot),
		"RestoreSnapshot":          method(s.restoreSnapshot),
		"SwitchSnapshotCleanup":    method(s.switchSnapshotCleanup),
		"IsSnapshotCleanupEnabled": method(s.isSnapshotCleanupEnabled),

		"MoveRegion":                      method(s.moveRegion),
		"AssignRegion":                    method(s.assignRegion),
		"UnassignRegion":                  method(s.unassignRegion),
		"OfflineRegion":                   method(s.offlineRegion),
		"Balance":                         method(s.balance),
		"SetBalancerRunning":              method(s.setBalancerRunning),
		"IsBalancerEnabled":               method(s.isBalancerEnabled),
		"DecommissionRegionServers":       method(s.decommissionRegionServers),
		"RecommissionRegionServer":        method(s.recommissionRegionServer),
		"ListDecommissionedRegionServers": method(s.listDecommissionedRegionServers),
		"ClearDeadServers":                method(s.clearDeadServers),

		"Normalize":               method(s.normalize),
		"SetNormalizerRunning":    method(s.setNormalizerRunning),
		"IsNormalizerEnabled":     method(s.isNormalizerEnabled),
		"RunCatalogScan":          method(s.runCatalogScan),
		"EnableCatalogJanitor":    method(s.enableCatalogJanitor),
		"IsCatalogJanitorEnabled": method(s.isCatalogJanitorEnabled),
		"RunCleanerChore":         method(s.runCleanerChore),
		"SetCleanerChoreRunning":  method(s.setCleanerChoreRunning),
		"IsCleanerChoreEnabled":   method(s.isCleanerChoreEnabled),
		"FlushMasterStore":        s.flushMasterStore,

		"Shutdown":                method(s.shutdown),
		"StopMaster":              method(s.stopMaster),
		"ExecMasterService":       execMasterService,
		"IsMasterRunning":         method(s.isMasterRunning),
		"GetClusterStatus":        method(s.getClusterStatus),
		"getSecurityCapabilities": method(s.getSecurityCapabilities),
	}}, {Name: "MinkeService", Methods: map[string]rpc.Handler{
		"SetWindows":         method(s.setWindows),
		"GetWindows":         method(s.getWindows),
		"DropRange":          method(s.dropRange),
		"UploadFile":         method(s.uploadFile),
		"LoadFiles":          method(s.loadFiles),
		"DropUpload":         method(s.dropUpload),
		"DescribeSnapshot":   method(s.describeSnapshot),
		"ReadSnapshotFile":   method(s.readSnapshotFile),
		"BeginImport":        method(s.beginImport),
		"FinishImport":       method(s.finishImport),
		"GetDiscardedTables": method(s.getDiscardedTables),
	}}}
	maps.Copy(services[0].Methods, emptyAnswers())
	return append(services, absentServices()...)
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

func (s service) name() *pb.ServerName { return pb.FromServerName(s.m.options.Name) }
