package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/concur"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpcclient"
	"github.com/minkedb/minke/internal/schema"
)

// A Table describes a table.
type Table struct {
	Name     string
	Families []Family
	// Attributes are such as READONLY, and Configuration overrides keys of hbase-site.xml.
	Attributes, Configuration map[string]string
}

// A Family describes a column family.
type Family struct {
	Name string
	// Attributes are such as VERSIONS and TTL, and Configuration overrides keys of hbase-site.xml.
	Attributes, Configuration map[string]string
}

func (f Family) schema() *schema.Family {
	return &schema.Family{Name: []byte(f.Name), Descriptor: schema.Descriptor{Attributes: f.Attributes, Configuration: f.Configuration}}
}

func (table Table) message() *pb.TableSchema {
	t := &schema.Table{
		Name:       schema.ParseTableName(table.Name),
		Descriptor: schema.Descriptor{Attributes: table.Attributes, Configuration: table.Configuration},
	}
	for _, f := range table.Families {
		t.Families = append(t.Families, f.schema())
	}
	return pb.FromTable(t)
}

// CreateTable makes a table, with a region starting at each split key as well as the first.
func (c *Client) CreateTable(ctx context.Context, table Table, splits ...[]byte) error {
	splits = slices.SortedFunc(slices.Values(splits), bytes.Compare)
	for i, key := range splits {
		if len(key) == 0 || i > 0 && bytes.Equal(key, splits[i-1]) {
			return invalid("the split key '%s' is empty or given twice", cell.Escape(key))
		}
	}
	request := &pb.CreateTableRequest{TableSchema: table.message(), SplitKeys: splits, NonceGroup: &c.nonceGroup, Nonce: new(newNonce())}
	return c.runProcedure(ctx, "CreateTable", request, &pb.CreateTableResponse{})
}

// AlterTable replaces a table's settings and families, as DescribeTable gave them, in one
// step. A family that is left out is removed with its data.
func (c *Client) AlterTable(ctx context.Context, table Table) error {
	request := &pb.ModifyTableRequest{
		TableName: tableName(table.Name), TableSchema: table.message(), NonceGroup: &c.nonceGroup, Nonce: new(newNonce()),
	}
	return c.runProcedure(ctx, "ModifyTable", request, &pb.ModifyTableResponse{})
}

// TruncateTable empties a disabled table and enables it. Without keepSplits it is left with one region.
func (c *Client) TruncateTable(ctx context.Context, table string, keepSplits bool) error {
	request := &pb.TruncateTableRequest{
		TableName: tableName(table), PreserveSplits: &keepSplits, NonceGroup: &c.nonceGroup, Nonce: new(newNonce()),
	}
	return c.runProcedure(ctx, "truncateTable", request, &pb.TruncateTableResponse{})
}

// DisableTable stops serving a table.
func (c *Client) DisableTable(ctx context.Context, table string) error {
	request := &pb.DisableTableRequest{TableName: tableName(table), NonceGroup: &c.nonceGroup, Nonce: new(newNonce())}
	return c.runProcedure(ctx, "DisableTable", request, &pb.DisableTableResponse{})
}

// EnableTable serves a disabled table again.
func (c *Client) EnableTable(ctx context.Context, table string) error {
	request := &pb.EnableTableRequest{TableName: tableName(table), NonceGroup: &c.nonceGroup, Nonce: new(newNonce())}
	return c.runProcedure(ctx, "EnableTable", request, &pb.EnableTableResponse{})
}

// DeleteTable removes a disabled table and its data.
func (c *Client) DeleteTable(ctx context.Context, table string) error {
	request := &pb.DeleteTableRequest{TableName: tableName(table), NonceGroup: &c.nonceGroup, Nonce: new(newNonce())}
	return c.runProcedure(ctx, "DeleteTable", request, &pb.DeleteTableResponse{})
}

// FlushTable returns once the table's writes so far are in data files.
func (c *Client) FlushTable(ctx context.Context, table string) error {
	request := &pb.FlushTableRequest{TableName: tableName(table), NonceGroup: &c.nonceGroup, Nonce: new(newNonce())}
	return c.runProcedure(ctx, "FlushTable", request, &pb.FlushTableResponse{})
}

// ListTables returns the names of all tables but the system's, sorted.
func (c *Client) ListTables(ctx context.Context) ([]string, error) {
	names, err := c.FindTables(ctx, TableSearch{})
	slices.Sort(names)
	return names, err
}

// DescribeTable returns a table's families and settings.
func (c *Client) DescribeTable(ctx context.Context, table string) (Table, error) {
	var response pb.GetTableDescriptorsResponse
	request := &pb.GetTableDescriptorsRequest{TableNames: []*pb.TableName{tableName(table)}, IncludeSysTables: new(true)}
	if err := c.callMaster(ctx, "GetTableDescriptors", request, &response); err != nil {
		return Table{}, err
	}
	if len(response.TableSchema) == 0 {
		return Table{}, tableNotFound(schema.ParseTableName(table))
	}
	return publicTable(response.TableSchema[0]), nil
}

func publicTable(message *pb.TableSchema) Table {
	settings := message.Settings()
	t := Table{Name: message.TableName.Schema().String(), Attributes: settings.Attributes, Configuration: settings.Configuration}
	for _, f := range message.ColumnFamilies {
		settings := f.Settings()
		t.Families = append(t.Families, Family{string(f.Name), settings.Attributes, settings.Configuration})
	}
	return t
}

func tableName(table string) *pb.TableName { return pb.FromTableName(schema.ParseTableName(table)) }

func optionalTableName(table string) *pb.TableName {
	if table == "" {
		return nil
	}
	return tableName(table)
}

// callMaster calls the active master's MasterService, with retries.
func (c *Client) callMaster(ctx context.Context, method string, request, response proto.Message) error {
	return c.callMasterService(ctx, rpcclient.MasterService, method, request, response)
}

// callMinke calls the master's MinkeService. It asks first who the master is, as HBase only
// hangs up on a service that it lacks, which would be retried to the last attempt.
func (c *Client) callMinke(ctx context.Context, method string, request, response proto.Message) error {
	return c.callMinkeBy(ctx, c.call, method, request, response)
}

func (c *Client) callMinkeBy(ctx context.Context, call caller, method string, request, response proto.Message) error {
	version, err := c.Version(ctx)
	if err != nil {
		return err
	}
	if !namesMinke(version) {
		return fmt.Errorf("%s needs Minke, and this is HBase %s: %w", method, version, errors.ErrUnsupported)
	}
	return c.retry(ctx, func() error { return c.tryMaster(ctx, rpcclient.MinkeService, method, request, response, call) })
}

func (c *Client) callMasterService(ctx context.Context, service, method string, request, response proto.Message) error {
	return c.retry(ctx, func() error { return c.tryMaster(ctx, service, method, request, response, c.call) })
}

// tryMaster makes one attempt at a call to the active master.
func (c *Client) tryMaster(ctx context.Context, service, method string, request, response proto.Message, call caller) (err error) {
	c.mu.Lock()
	address := c.master
	c.mu.Unlock()
	if address == "" {
		if address, err = c.findMaster(ctx); err != nil {
			return err
		}
	}
	if _, err = call(ctx, endpoint{address, service}, method, request, response, nil); retryable(err) {
		address = ""
	}
	c.mu.Lock()
	c.master = address
	c.mu.Unlock()
	return err
}

// errServerGone ends the tries at a server that the master no longer lists.
var errServerGone = errors.New("it has left the cluster")

// callServer calls a region server's AdminService, with retries.
func (c *Client) callServer(ctx context.Context, address, method string, request, response proto.Message) error {
	to := endpoint{address, rpcclient.AdminService}
	return c.retry(ctx, func() error {
		_, err := c.call(ctx, to, method, request, response, nil)
		if retryable(err) && c.replaced(ctx, to) {
			return fmt.Errorf("server %s: %w", address, errServerGone)
		}
		return err
	})
}

type procedureResponse interface {
	proto.Message
	GetProcId() uint64
}

// runProcedure starts a procedure and waits for its end.
func (c *Client) runProcedure(ctx context.Context, method string, request proto.Message, started procedureResponse) error {
	if err := c.callMaster(ctx, method, request, started); err != nil {
		return err
	}
	return c.awaitProcedure(ctx, method, started.GetProcId())
}

func (c *Client) awaitProcedure(ctx context.Context, method string, id uint64) error {
	poll := &pb.GetProcedureResultRequest{ProcId: &id}
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		var result pb.GetProcedureResultResponse
		if err := c.callMaster(ctx, "getProcedureResult", poll, &result); err != nil {
			return err
		}
		switch {
		case result.Exception != nil:
			cause := result.Exception.GenericException
			return rpcclient.Exception(cause.GetClassName(), cause.GetMessage())
		case result.GetState() == pb.GetProcedureResultResponse_FINISHED:
			return nil
		case result.GetState() == pb.GetProcedureResultResponse_NOT_FOUND:
			return fmt.Errorf("the master no longer knows how %s ended (procedure %d)", method, id)
		}
		if err := concur.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}
