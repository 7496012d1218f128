package master

import (
	"bytes"
	"slices"
	"strings"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/master/internal/descriptor"
)

const mergeRefused exception.Class = "org.apache.hadoop.hbase.exceptions.MergeRegionException"

// SplitRegion cuts a region in two at a row, or with none at its midpoint. The table's
// split policy may move the cut.
func (m *Master) SplitRegion(encoded string, row []byte) error {
	_, err := m.split(catalog.Nonce{}, encoded, row)
	return err
}

// MergeRegions joins two or more adjacent regions, given in any order. In HBase, force
// joins regions that are apart, and leaves the result overlapping those between. That
// is refused here, so force changes only the message.
func (m *Master) MergeRegions(encoded []string, force bool) error {
	_, err := m.merge(catalog.Nonce{}, encoded, force)
	return err
}

// reshapeAround is reshape for the table of a region.
func (m *Master) reshapeAround(nonce catalog.Nonce, encoded string, work func(reshaping) (uint64, error)) (uint64, error) {
	state := m.catalog.State()
	// The region is gone once the request that is repeated here has succeeded.
	if earlier := state.ProcedureOf(nonce); earlier != nil {
		return earlier.ID, nil
	}
	r, err := m.userRegion(state, encoded)
	if err != nil {
		return 0, err
	}
	return m.reshape(nonce, r.Info.Table, work)
}

func (m *Master) userRegion(state *catalog.State, encoded string) (*catalog.Region, error) {
	if r := state.Region(encoded); r != nil {
		return r, nil
	}
	for _, t := range m.system {
		if t.Region.Encoded() == encoded {
			return nil, exception.DoNotRetry.New("region %s is NOT splittable or mergeable: %s is a view of the catalog", encoded, t.Table.Name)
		}
	}
	return nil, exception.UnknownRegion.New("%.200s", cell.Escape([]byte(encoded)))
}

// allows reads a table's switch as Java reads a boolean.
func (r reshaping) allows(attribute string) bool {
	text, set := r.table.Schema.Attributes[attribute]
	return !set || strings.EqualFold(text, "true")
}

func (m *Master) split(nonce catalog.Nonce, encoded string, wanted []byte) (uint64, error) {
	return m.reshapeAround(nonce, encoded, func(r reshaping) (uint64, error) {
		parent, err := m.userRegion(r.state, encoded)
		switch {
		case err != nil:
			return 0, err
		case r.state.Cluster().SplitsOff:
			return 0, exception.DoNotRetry.New("Split region %s failed due to split switch off", encoded)
		case !r.allows("SPLIT_ENABLED"):
			return 0, exception.DoNotRetry.New("Split region %s failed as region split is disabled for the table", encoded)
		case r.table.State != catalog.Enabled:
			return 0, wrongState(exception.TableNotEnabled, r.table)
		}
		row, err := r.splitRow(parent, wanted)
		if err != nil {
			return 0, err
		}
		return r.replaceOnce(nonce, []*catalog.Region{parent}, func(e *catalog.Edit, old []*catalog.Region) ([]catalog.Region, error) {
			return old[0].Split(bytes.Clone(row), e.NewRegionID(m.now())), nil
		})
	})
}

func (r reshaping) splitRow(parent *catalog.Region, wanted []byte) ([]byte, error) {
	if len(wanted) == 0 {
		wanted = nil
	} else if err := r.checkSplitRow(parent, wanted); err != nil {
		return nil, err
	}
	s, err := r.roster.owner(parent)
	if err != nil {
		return nil, err
	}
	name := parent.Encoded()
	row, err := s.SplitPoint(name, wanted)
	if err == nil && row == nil && wanted == nil {
		// Only files have a midpoint.
		if err = s.Flush(name); err == nil {
			row, err = s.SplitPoint(name, nil)
		}
	}
	switch {
	case err != nil:
		return nil, err
	case len(row) > 0:
		return row, r.checkSplitRow(parent, row)
	case wanted != nil:
		return nil, exception.DoNotRetry.New("the table's split policy allows no cut of region %s at %.200s", name, cell.Escape(wanted))
	}
	return nil, exception.DoNotRetry.New("Region %s not splittable because it has no midpoint; it may be too small. Name a split row", name)
}

func (r reshaping) checkSplitRow(parent *catalog.Region, row []byte) error {
	switch {
	case bytes.Equal(row, parent.Info.Start):
		return exception.DoNotRetry.New("Split row is equal to startkey: %.200s", cell.Escape(row))
	case !parent.Info.Contains(row):
		return exception.DoNotRetry.New("Split row is not inside region key range splitKey:%.200s region: %s", cell.Escape(row), parent.Encoded())
	}
	_, err := descriptor.Regions(parent.Info.Table, [][]byte{row}, parent.Info.ID)
	return err
}

func (m *Master) merge(nonce catalog.Nonce, encoded []string, force bool) (uint64, error) {
	if len(encoded) < 2 {
		return 0, mergeRefused.New("Need two Regions at least to run a Merge")
	}
	return m.reshapeAround(nonce, encoded[0], func(r reshaping) (uint64, error) {
		regions, err := r.mergeable(encoded, force)
		if err == nil {
			regions, err = r.gather(regions)
		}
		if err != nil {
			return 0, err
		}
		return r.replaceOnce(nonce, regions, func(e *catalog.Edit, old []*catalog.Region) ([]catalog.Region, error) {
			merged, err := catalog.Merge(old, e.NewRegionID(m.now()))
			if err != nil {
				return nil, mergeRefused.New("%w; compact them first", err)
			}
			return []catalog.Region{merged}, nil
		})
	})
}

// gather moves regions to one server, which can then serve calls to any of them by their successor.
func (r reshaping) gather(regions []*catalog.Region) ([]*catalog.Region, error) {
	home := regions[0].Server
	for _, region := range regions {
		if _, err := r.taker(r.state, region.Server); err == nil {
			home = region.Server
		}
	}
	if _, err := eachRegion("moving", regions, parallelMoves, func(region *catalog.Region) error { return r.move(region, home) }); err != nil {
		return nil, err
	}
	state, gathered := r.catalog.State(), slices.Clone(regions)
	for i, region := range regions {
		if gathered[i] = state.Region(region.Encoded()); gathered[i].State != catalog.Open || gathered[i].Server != home {
			return nil, exception.IO.New("region %s has lost its server meanwhile", region.Encoded())
		}
	}
	return gathered, nil
}

// mergeable returns the regions in row order, or says why they cannot be merged.
func (r reshaping) mergeable(encoded []string, force bool) (regions []*catalog.Region, err error) {
	for _, name := range encoded {
		region, err := r.userRegion(r.state, name)
		if err != nil {
			return nil, err
		}
		regions = append(regions, region)
	}
	switch {
	case r.state.Cluster().MergesOff:
		return nil, exception.DoNotRetry.New("Merge of %.200s failed because merge switch is off", strings.Join(encoded, ", "))
	case !r.allows("MERGE_ENABLED"):
		return nil, exception.DoNotRetry.New("Merge of %.200s failed as region merge is disabled for the table", strings.Join(encoded, ", "))
	case slices.ContainsFunc(regions, func(other *catalog.Region) bool { return other.Info.Table != regions[0].Info.Table }):
		return nil, mergeRefused.New("Can't merge regions from different tables")
	case slices.ContainsFunc(regions, func(other *catalog.Region) bool { return other.Unassigned }):
		return nil, mergeRefused.New("Unable to merge regions that are NOT online: one has been unassigned")
	case r.table.State != catalog.Enabled:
		return nil, mergeRefused.New("Unable to merge regions that are NOT online: table %s is %s", r.table.Schema.Name, r.table.State)
	}
	slices.SortFunc(regions, func(a, b *catalog.Region) int { return bytes.Compare(a.Info.Start, b.Info.Start) })
	for i, b := range regions[1:] {
		switch a := regions[i]; {
		case a == b:
			return nil, mergeRefused.New("Duplicate regions specified; cannot merge region %s to itself", a.Encoded())
		case bytes.Equal(a.Info.End, b.Info.Start):
		case force:
			return nil, mergeRefused.New("Minke does not merge the non-adjacent regions '%s', '%s' even by force, "+
				"since the result would overlap the regions between them; name those too", a.Encoded(), b.Encoded())
		default:
			return nil, mergeRefused.New("Unable to merge non-adjacent regions '%s', '%s'", a.Encoded(), b.Encoded())
		}
	}
	return regions, nil
}
