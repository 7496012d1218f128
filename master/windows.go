package master

import "github.com/minkedb/minke/internal/schema"

// Windows implements cluster.Catalog.
func (m *Master) Windows(table schema.TableName) []string {
	state := m.catalog.State()
	if t := state.Table(table); t != nil && len(t.Windows) > 0 {
		return t.Windows
	}
	return state.Cluster().Windows
}
