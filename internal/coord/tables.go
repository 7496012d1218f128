package coord

import (
	"path"

	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/schema"
)

// TablesNode has a child for each table, from which 1.x clients learn whether it is enabled.
const TablesNode = "table"

// Tables tell the present state of each table.
type Tables interface {
	TableNames() []schema.TableName
	// TableState returns nil if there is no such table.
	TableState(schema.TableName) *pb.TableState
}

// EncodeTable returns the data of a child of TablesNode, or nil if there is to be no such child.
func EncodeTable(tables Tables, child string) []byte {
	name := schema.ParseTableName(child)
	if state := tables.TableState(name); state != nil && name.String() == child {
		return encode(state)
	}
	return nil
}

// changes reports whether a path is one of those that follow the tables.
func (t *tree) changes(name string) bool {
	return name == t.tablesPath || path.Dir(name) == t.tablesPath
}

// find returns the znode at a path as it is now, or nil.
func (t *tree) find(name string) *znode {
	if !t.changes(name) {
		return t.nodes[name]
	}
	var node znode
	if name == t.tablesPath {
		for _, table := range t.tables.TableNames() {
			node.children = append(node.children, table.String())
		}
	} else if node.data = EncodeTable(t.tables, path.Base(name)); node.data == nil {
		return nil
	}
	return &node
}
