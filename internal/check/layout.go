package check

import (
	"bytes"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cluster"
)

// layout checks the catalog against itself.
func (c *checker) layout() {
	for t := range c.state.Tables("") {
		c.report.Tables++
		name := t.Schema.Name
		if c.state.Namespace(name.Namespace) == nil {
			c.problem(c.catalogDir, "table %s is in no namespace", name)
		}
		var next []byte
		regions := c.state.RegionsOf(name)
		for i, r := range regions {
			if !bytes.Equal(r.Info.Start, next) || cluster.RowsOf(r.Info).Empty() || i > 0 && len(next) == 0 {
				c.problem(c.catalogDir, "table %s: region %s runs from '%s' to '%s', but the one before it ends at '%s'",
					name, r.Encoded(), cell.Escape(r.Info.Start), cell.Escape(r.Info.End), cell.Escape(next))
			}
			next = r.Info.End
		}
		if len(regions) == 0 || len(next) > 0 {
			c.problem(c.catalogDir, "table %s has no region for the rows from '%s' on", name, cell.Escape(next))
		}
	}
	for r := range c.state.Regions("", nil) {
		c.report.Regions++
		if t := c.state.Table(r.Info.Table); t == nil {
			c.problem(c.catalogDir, "region %s is of table %s, which does not exist", r.Encoded(), r.Info.Table)
		} else {
			c.stores(t, r)
		}
	}
}

func (c *checker) stores(t *catalog.Table, r *catalog.Region) {
	for family, store := range r.Stores.Unpack() {
		if t.Schema.FamilyIndex([]byte(family)) < 0 {
			c.problem(c.catalogDir, "region %s has a store of family %q, which its table lacks", r.Encoded(), family)
		}
		seen := map[string]bool{}
		for _, s := range store.Slices {
			if seen[s.File] {
				c.problem(s.File, "region %s lists it twice", r.Encoded())
			}
			seen[s.File] = true
			// Each range must lie in what the one before it leaves of the region.
			room := []cluster.RowRange{cluster.RowsOf(r.Info)}
			for _, rows := range s.Rows {
				if rows.Empty() || len(room) == 0 || !rows.Intersect(room[0]).Equal(rows) {
					c.problem(s.File, "region %s lists it for the rows from '%s' to '%s', which are none, out of order or not its own",
						r.Encoded(), cell.Escape(rows.Start), cell.Escape(rows.End))
					break
				}
				room = cluster.Without(room, cluster.RowRange{End: rows.End})
			}
		}
	}
}
