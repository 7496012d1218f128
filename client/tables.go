package client

import (
	"context"

	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/schema"
)

// A TableSearch picks tables. The zero TableSearch picks all but the system's.
type TableSearch struct {
	// Pattern, unless empty, is a Java regular expression that must match a table's whole name.
	Pattern string
	// Namespace, unless empty, is the only one to look in.
	Namespace string
	System    bool
}

func unlessEmpty(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// FindTables returns the names of some tables, in the master's order.
func (c *Client) FindTables(ctx context.Context, search TableSearch) (names []string, err error) {
	var response pb.GetTableNamesResponse
	request := &pb.GetTableNamesRequest{Regex: unlessEmpty(search.Pattern), Namespace: unlessEmpty(search.Namespace), IncludeSysTables: &search.System}
	err = c.callMaster(ctx, "GetTableNames", request, &response)
	for _, name := range response.TableNames {
		names = append(names, name.Schema().String())
	}
	return names, err
}

// DescribeTables returns the families and settings of some tables, in the master's order.
func (c *Client) DescribeTables(ctx context.Context, search TableSearch) (tables []Table, err error) {
	var response pb.GetTableDescriptorsResponse
	request := &pb.GetTableDescriptorsRequest{Regex: unlessEmpty(search.Pattern), Namespace: unlessEmpty(search.Namespace), IncludeSysTables: &search.System}
	err = c.callMaster(ctx, "GetTableDescriptors", request, &response)
	for _, message := range response.TableSchema {
		tables = append(tables, publicTable(message))
	}
	return tables, err
}

// A TableState says whether a table is served. It prints as HBase's name for it.
type TableState = pb.TableState_State

// The states of a table that is not between the two.
const (
	Enabled  = pb.TableState_ENABLED
	Disabled = pb.TableState_DISABLED
)

// TableState returns a table's state, or ErrTableNotFound.
func (c *Client) TableState(ctx context.Context, table string) (state TableState, err error) {
	name := schema.ParseTableName(table)
	if name == schema.MetaTable {
		return Enabled, nil
	}
	err = c.retry(ctx, func() error {
		state, err = c.readState(ctx, name)
		return err
	})
	return state, err
}
