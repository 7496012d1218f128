package master

import (
	"github.com/minkedb/minke/internal/meta"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/schema"
)

// TableNames returns the names of all tables, those of the system too, in order.
func (m *Master) TableNames() (names []schema.TableName) {
	for _, t := range m.allTables(m.catalog.State()) {
		names = append(names, t.Schema.Name)
	}
	return names
}

// TableState returns a table's state as clients read it, or nil if there is no such table.
func (m *Master) TableState(name schema.TableName) *pb.TableState {
	t, err := m.table(m.catalog.State(), name)
	if err != nil {
		return nil
	}
	return meta.StateMessage(t.State)
}
