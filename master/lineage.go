package master

import (
	"slices"
	"time"

	"github.com/minkedb/minke/internal/catalog"
)

// lineageLife is how long hbase:meta names the parents of a merge at least, unless a client asks for a scan.
const lineageLife = 5 * time.Minute

// forgetParents is HBase's catalog janitor. All that a merge leaves behind here is the names
// of its parents, which go from the regions that are older than age. It returns how many those were.
func (m *Master) forgetParents(age time.Duration) (count int, err error) {
	due := func(r *catalog.Region) bool {
		return len(r.MergedFrom) > 0 && max(0, m.now()-r.Info.ID) >= age.Milliseconds()
	}
	merged := slices.DeleteFunc(slices.Collect(m.catalog.State().Regions("", nil)), func(r *catalog.Region) bool { return !due(r) })
	if len(merged) == 0 {
		return 0, nil
	}
	err = m.catalog.Update(func(e *catalog.Edit) error {
		for _, seen := range merged {
			if r := e.Region(seen.Encoded()); r != nil && due(r) {
				next := *r
				next.MergedFrom, count = nil, count+1
				e.PutRegion(next)
			}
		}
		return nil
	})
	return count, err
}
