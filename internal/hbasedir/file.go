package hbasedir

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/schema"
)

// The tags of a cell that refers to a MOB value.
const (
	tagMOB      = 5
	tagMOBTable = 6
)

// A File is an HFile that a Source needs.
type File struct {
	// Path is where it lay when the snapshot was opened.
	Path string
	// ID is the same whenever the snapshot is opened, and wherever HBase has moved the file.
	ID     string
	Family *schema.Family
	// Size is that in the folder. What Copy writes differs if it has MOB values.
	Size int64

	folder Folder
	entry
	// owner is the snapshot's table. A link leads to another's file.
	owner schema.TableName
	// number is its index among the Source's Files, in decimal.
	number string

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
	f.Path, f.ID = in.name, digest(f.below(""), in.size, info.Created)
	f.Size, f.seq, f.maxTime = in.size, info.MaxSeq, info.MaxTime
	f.loaded = (f.loadedAs >= 0 || f.origin.BulkLoadTime != 0) && !f.origin.KeepsSeqs
	if f.loadedAs >= 0 && (f.loaded || uint64(f.loadedAs) > f.seq) {
		f.seq = uint64(f.loadedAs)
	}
	if info.Cells > 0 {
		f.span = []cluster.RowRange{in.span()}
	}
	return nil
}

// Copy writes the file as Minke needs it: as it is, or with its MOB values in their cells.
// The receiver is to verify it. What it tells progress adds up to Size.
func (f *File) Copy(ctx context.Context, to io.Writer, progress func(bytes int64)) error {
	in, err := f.folder.openInput(ctx, f.place)
	if err != nil {
		return err
	}
	defer in.close()
	defer in.report(f.Size, progress)()
	if !in.Info().HasTags || !strings.EqualFold(f.Family.Attributes["IS_MOB"], "true") {
		return copyRange(to, in.raw, 0, f.Size)
	}
	// The values of rows that no region lists may be gone.
	values := newMOBReader(ctx, f)
	defer values.close()
	o := hfile.WriterOptions{BlockSize: f.Family.BlockSize, MaxSeq: f.seq, Table: f.owner.String(), Family: f.family}
	return in.rewrite(to, f.rows, o, values.resolve)
}

func columnOf(c cell.Cell) string {
	return fmt.Sprintf("the cell %s:%s of row '%s'", cell.Escape(c.Family()), cell.Escape(c.Qualifier()), cell.Escape(c.Row()))
}
