package hbasedir

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/schema"
)

// The tag types that package cell does not name.
const (
	tagVisibilityFormat = 4
	tagMOB              = 5
	tagMOBTable         = 6
	tagVisibilityText   = 7
)

// A File is an HFile that a Source needs.
type File struct {
	// Name is 32 hex digits, the same whenever the snapshot is opened.
	Name string
	// Size is that in the folder. What Copy writes differs if it has MOB values.
	Size int64

	folder Folder
	entry
	// table and family are the snapshot's. A link leads to another table's file.
	table  schema.TableName
	family *schema.Family

	origin  hfile.Origin
	seq     uint64
	loaded  bool
	maxTime int64
	// span is the rows that it has, and rows are those of them that some region lists.
	span, rows []cluster.RowRange
}

func (f *File) inspect(ctx context.Context) error {
	in, err := f.folder.openInput(ctx, f.place)
	if err != nil {
		return err
	}
	defer in.close()
	if f.origin, err = in.Origin(); err != nil {
		return err
	}
	info := in.Info()
	f.Name, f.Size, f.seq, f.maxTime = digest(f.below(""), in.size, info.Created), in.size, info.MaxSeq, info.MaxTime
	f.loaded = (f.loadedAs >= 0 || f.origin.BulkLoadTime != 0) && !f.origin.KeepsSeqs
	if f.loadedAs >= 0 && (f.loaded || uint64(f.loadedAs) > f.seq) {
		f.seq = uint64(f.loadedAs)
	}
	if f.seq > MaxSeq {
		return fmt.Errorf("%s has the sequence number %d, which is too high", in.name, f.seq)
	}
	if info.Cells > 0 {
		f.span = []cluster.RowRange{in.span()}
	}
	return nil
}

var errHasMOB = errors.New("the file refers to MOB values")

// Copy writes the file as Minke needs it: as it is, or with its MOB values in their
// cells. It fails if the file is damaged, or if its cells restrict who may read them.
// What it tells progress adds up to Size.
func (f *File) Copy(ctx context.Context, to io.Writer, progress func(bytes int64)) error {
	in, err := f.folder.openInput(ctx, f.place)
	if err != nil {
		return err
	}
	defer in.close()
	if in.Info().HasTags {
		err = in.each(f.rows, func(c cell.Cell, _ uint64) error { return checkTags(in, c) })
	}
	defer in.report(f.Size, progress)()
	switch {
	case err == nil:
		return in.copyVerified(to)
	case !errors.Is(err, errHasMOB):
		return err
	}
	values := newMOBReader(ctx, f)
	defer values.close()
	o := hfile.WriterOptions{BlockSize: f.family.BlockSize, MaxSeq: f.seq, Table: f.table.String(), Family: string(f.family.Name)}
	return in.rewrite(to, f.rows, o, func(c cell.Cell) (cell.Cell, error) {
		if err := checkTags(in, c); !errors.Is(err, errHasMOB) {
			return c, err
		}
		return values.resolve(c)
	})
}

// checkTags returns errHasMOB for a cell whose value lies elsewhere.
func checkTags(in *input, c cell.Cell) (err error) {
	for tagType := range c.EachTag {
		switch tagType {
		case cell.TagACL:
			return fmt.Errorf("%s: %s has an ACL tag, which Minke would not enforce", in.name, columnOf(c))
		case cell.TagVisibility, tagVisibilityFormat, tagVisibilityText:
			return fmt.Errorf("%s: %s has a visibility tag, which Minke would not enforce", in.name, columnOf(c))
		case tagMOB:
			err = errHasMOB
		}
	}
	return err
}

func columnOf(c cell.Cell) string {
	return fmt.Sprintf("the cell %s:%s of row '%s'", cell.Escape(c.Family()), cell.Escape(c.Qualifier()), cell.Escape(c.Row()))
}
