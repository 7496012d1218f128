package hbasedir

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/schema"
)

// A part is a slice on its way to becoming a file of its own.
type part struct {
	// Slice has only Rows within the file's. It has none if no cell is in them.
	cluster.Slice
	region int
	family *schema.Family
	place  place
	// whole says that all of the file counts, and estimate is how many bytes do.
	whole    bool
	estimate int64
	// seq is what HBase orders it by.
	seq uint64

	// size is that in the folder, once known.
	size   int64
	copied bool
}

func (p *part) sharesStore(other *part) bool {
	return p.region == other.region && p.family == other.family
}

// plan returns the files to export, by region, family and age.
func (e Export) plan(ctx context.Context) ([]*part, error) {
	var parts []*part
	table := e.Snapshot.Table
	for i, region := range e.Snapshot.Regions {
		for _, family := range table.Families {
			for _, slice := range region.Stores[string(family.Name)].Slices {
				at := place{table: table.Name, region: region.Region.Encoded(), family: string(family.Name)}
				parts = append(parts, &part{Slice: slice, region: i, family: family, place: at})
			}
		}
	}
	if err := forEach(ctx, parts, e.measure); err != nil {
		return nil, err
	}
	parts = slices.DeleteFunc(parts, func(p *part) bool { return len(p.Rows) == 0 })
	for i, p := range parts {
		p.number(parts[:i])
		if err := p.place.check(); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

func (e Export) open(ctx context.Context, p *part) (*input, error) {
	f, err := e.Open(ctx, p.region, p.Slice)
	if err != nil {
		return nil, err
	}
	return openInput(ctx, f, p.Size, p.File)
}

var errFound = errors.New("found")

// measure finds what counts of a part's file, and names it after that content.
func (e Export) measure(ctx context.Context, p *part) error {
	in, err := e.open(ctx, p)
	if err != nil {
		return err
	}
	defer in.close()
	if len(p.Rows) == 0 {
		p.Rows = []cluster.RowRange{{}}
	}
	span := in.span()
	p.Rows = cluster.Within(p.Rows, span.Intersect(cluster.RowsOf(e.Snapshot.Regions[p.region].Region)))
	p.place.name = digest(path.Base(p.File), p.Size, in.Info().Created, p.Rows)
	if p.whole = len(p.Rows) == 1 && p.Rows[0].Equal(span) && in.Info().Cells > 0; p.whole {
		p.estimate = p.Size
		return nil
	}
	if err := in.each(p.Rows, func(cell.Cell, uint64) error { return errFound }); !errors.Is(err, errFound) {
		p.Rows = nil
		return err
	}
	for _, r := range p.Rows {
		size, err := in.SizeBetween(r.Start, r.End)
		if err != nil {
			return err
		}
		p.estimate += size
	}
	return nil
}

// number gives a part its place in HBase's order, after those planned before it.
//
// Between equal keys Minke goes by the order of slices, and drops cells' sequence numbers
// as soon as it can. HBase goes by those numbers first. So every file gets the name of a
// bulk-loaded one, which gives all its cells the number in that name. Only where
// NEW_VERSION_BEHAVIOR needs the cells' own numbers are they all still there.
func (p *part) number(earlier []*part) {
	if p.seq = p.MaxSeq; !p.family.NewVersionBehavior {
		for _, older := range slices.Backward(earlier) {
			if !p.sharesStore(older) {
				break
			}
			// When HBase splits a region, it adds one to the numbers of some files.
			if cluster.Overlap(p.Rows, older.Rows) {
				p.seq = max(p.seq, older.seq+2)
			}
		}
	}
	if p.Loaded || !p.family.NewVersionBehavior {
		p.place.name += fmt.Sprintf("_SeqId_%d_", p.seq)
	}
}
