package master

import (
	"slices"

	"github.com/minkedb/minke/compaction"
	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/schema"
)

// The cluster's record is logged with most edits, so its windows must stay small.
const maxWindows, maxWindowLen = 64, 200

// Windows implements cluster.Catalog.
func (m *Master) Windows(table schema.TableName) []string {
	state := m.catalog.State()
	if t := state.Table(table); t != nil && len(t.Windows) > 0 {
		return t.Windows
	}
	return state.Cluster().Windows
}

// AllWindows implements cluster.Master.
func (m *Master) AllWindows() map[schema.TableName][]string {
	state := m.catalog.State()
	all := map[schema.TableName][]string{{}: state.Cluster().Windows}
	for t := range state.Tables("") {
		if len(t.Windows) > 0 {
			all[t.Schema.Name] = t.Windows
		}
	}
	return all
}

// SetWindows replaces the compaction windows of a table, or for the zero name those
// of the cluster. Each is as compaction.ParseWindow reads it.
func (m *Master) SetWindows(table schema.TableName, windows []string) error {
	if len(windows) > maxWindows {
		return exception.DoNotRetry.New("%d windows are too many: the limit is %d", len(windows), maxWindows)
	}
	for _, text := range windows {
		if len(text) > maxWindowLen {
			return exception.DoNotRetry.New("window %.40q... is longer than %d bytes", text, maxWindowLen)
		}
		if _, err := compaction.ParseWindow(text); err != nil {
			return exception.DoNotRetry.New("%w", err)
		}
	}
	windows = slices.Clone(windows)
	return m.catalog.Update(func(e *catalog.Edit) error {
		if table == (schema.TableName{}) {
			c := e.Cluster()
			c.Windows = windows
			e.PutCluster(c)
			return nil
		}
		t, err := m.userTable(e.State, table, "set windows for")
		if err == nil {
			next := *t
			next.Windows = windows
			e.PutTable(next)
		}
		return err
	})
}
