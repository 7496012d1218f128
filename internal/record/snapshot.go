package record

import "github.com/minkedb/minke/internal/cluster"

// Snapshot lists a snapshot's fields, which take the numbers 1 to 7.
func Snapshot(s *cluster.Snapshot, c *Codec) {
	Text(c, 1, &s.Name)
	Optional(c, 2, &s.Table, Table)
	Number(c, 3, &s.CreatedAt)
	Number(c, 4, &s.TTL)
	Number(c, 5, &s.Kind)
	Text(c, 6, &s.Owner)
	List(c, 7, &s.Regions, func(r *cluster.SnapshotRegion, c *Codec) {
		Region(&r.Region, c)
		Dictionary(c, 5, &r.Stores, Store)
		Number(c, 6, &r.Clock)
	})
	c.Require(s.Kind <= cluster.NotFlushed)
}
