package master

import (
	"slices"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/meta"
	"github.com/minkedb/minke/internal/pb"
)

func descriptorsOf(tables []*catalog.Table) (messages []*pb.TableSchema) {
	for _, t := range tables {
		messages = append(messages, pb.FromTable(t.Schema))
	}
	return messages
}

func namesOf(tables []*catalog.Table) (messages []*pb.TableName) {
	for _, t := range tables {
		messages = append(messages, pb.FromTableName(t.Schema.Name))
	}
	return messages
}

func (s service) list(q tableQuery) ([]*catalog.Table, error) {
	return s.m.listTables(s.m.catalog.State(), q)
}

func (s service) listByState(enabled bool) ([]*catalog.Table, error) {
	wanted := catalog.Disabled
	if enabled {
		wanted = catalog.Enabled
	}
	tables, err := s.list(tableQuery{})
	return slices.DeleteFunc(tables, func(t *catalog.Table) bool { return t.State != wanted }), err
}

func (s service) getTableDescriptors(r *pb.GetTableDescriptorsRequest) (*pb.GetTableDescriptorsResponse, error) {
	q := tableQuery{namespace: r.GetNamespace(), system: r.GetIncludeSysTables(), regex: r.Regex}
	for _, name := range r.GetTableNames() {
		q.names = append(q.names, name.Schema())
	}
	tables, err := s.list(q)
	return &pb.GetTableDescriptorsResponse{TableSchema: descriptorsOf(tables)}, err
}

func (s service) getTableNames(r *pb.GetTableNamesRequest) (*pb.GetTableNamesResponse, error) {
	tables, err := s.list(tableQuery{namespace: r.GetNamespace(), system: r.GetIncludeSysTables(), regex: r.Regex})
	return &pb.GetTableNamesResponse{TableNames: namesOf(tables)}, err
}

func (s service) getTableState(r *pb.GetTableStateRequest) (*pb.GetTableStateResponse, error) {
	t, err := s.m.table(s.m.catalog.State(), r.GetTableName().Schema())
	if err != nil {
		return nil, err
	}
	return &pb.GetTableStateResponse{TableState: meta.StateMessage(t.State)}, nil
}

func (s service) listTableDescriptorsByNamespace(r *pb.ListTableDescriptorsByNamespaceRequest) (*pb.ListTableDescriptorsByNamespaceResponse, error) {
	tables, err := s.list(tableQuery{namespace: r.GetNamespaceName(), system: true})
	return &pb.ListTableDescriptorsByNamespaceResponse{TableSchema: descriptorsOf(tables)}, err
}

func (s service) listTableNamesByNamespace(r *pb.ListTableNamesByNamespaceRequest) (*pb.ListTableNamesByNamespaceResponse, error) {
	tables, err := s.list(tableQuery{namespace: r.GetNamespaceName(), system: true})
	return &pb.ListTableNamesByNamespaceResponse{TableName: namesOf(tables)}, err
}

func (s service) listTableDescriptorsByState(r *pb.ListTableDescriptorsByStateRequest) (*pb.ListTableDescriptorsByStateResponse, error) {
	tables, err := s.listByState(r.GetIsEnabled())
	return &pb.ListTableDescriptorsByStateResponse{TableSchema: descriptorsOf(tables)}, err
}

func (s service) listTableNamesByState(r *pb.ListTableNamesByStateRequest) (*pb.ListTableNamesByStateResponse, error) {
	tables, err := s.listByState(r.GetIsEnabled())
	return &pb.ListTableNamesByStateResponse{TableNames: namesOf(tables)}, err
}

func (s service) listNamespaces(*pb.ListNamespacesRequest) (*pb.ListNamespacesResponse, error) {
	response := &pb.ListNamespacesResponse{}
	for n := range s.m.catalog.State().Namespaces("") {
		response.NamespaceName = append(response.NamespaceName, n.Name)
	}
	return response, nil
}

func (s service) listNamespaceDescriptors(*pb.ListNamespaceDescriptorsRequest) (*pb.ListNamespaceDescriptorsResponse, error) {
	response := &pb.ListNamespaceDescriptorsResponse{}
	for n := range s.m.catalog.State().Namespaces("") {
		response.NamespaceDescriptor = append(response.NamespaceDescriptor, meta.NamespaceMessage(n))
	}
	return response, nil
}

func (s service) getNamespaceDescriptor(r *pb.GetNamespaceDescriptorRequest) (*pb.GetNamespaceDescriptorResponse, error) {
	n, err := namespace(s.m.catalog.State(), r.GetNamespaceName())
	if err != nil {
		return nil, err
	}
	return &pb.GetNamespaceDescriptorResponse{NamespaceDescriptor: meta.NamespaceMessage(n)}, nil
}
