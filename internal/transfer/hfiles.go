package transfer

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/rowsort"
)

// maxFileCells is about how many bytes of cells end a file: half the size at which a
// region splits, and a bound on the index that its writer holds.
const maxFileCells = 5 << 30

// A tableWriter turns sorted rows into HFiles in each family's own format. Files end
// where regions do. They need not, but a file that regions share stays on disk until all
// have compacted it.
type tableWriter struct {
	upload *client.Upload
	// regions start with the one that is being written.
	regions  []client.Region
	families []familyWriter
	size     int64
	cell     cell.Cell
}

type familyWriter struct {
	name    []byte
	options hfile.WriterOptions
	// Both are nil until the family has a cell for the present files.
	out    io.WriteCloser
	writer *hfile.Writer
}

func newTableWriter(ctx context.Context, c *client.Client, table string, families []string, u *client.Upload) (*tableWriter, error) {
	t, err := describe(ctx, c, table)
	if err != nil {
		return nil, err
	}
	w := &tableWriter{upload: u}
	for _, name := range families {
		i := t.FamilyIndex([]byte(name))
		if i < 0 {
			return nil, t.NoSuchFamily([]byte(name))
		}
		f := t.Families[i]
		options := hfile.WriterOptions{BlockSize: f.BlockSize, Bloom: f.Bloom, Table: t.Name.String(), Family: name}
		if options.Format, err = hfile.ParseFormat(func(key string) (string, bool) { return t.Override(f, key) }, hfile.Flush); err != nil {
			return nil, err
		}
		w.families = append(w.families, familyWriter{name: f.Name, options: options})
	}
	w.regions, err = c.Regions(ctx, table)
	return w, err
}

func (w *tableWriter) write(key []byte, cells []rowsort.Cell) error {
	full := w.size >= maxFileCells
	for len(w.regions) > 1 && bytes.Compare(key, w.regions[1].Start) >= 0 {
		w.regions, full = w.regions[1:], true
	}
	if full {
		if err := w.endFiles(); err != nil {
			return err
		}
	}
	for i := range cells {
		c := &cells[i]
		f := &w.families[c.Family]
		if f.writer == nil {
			f.options.Region = string(w.regions[0].Name)
			f.out = w.upload.Create(f.name, fmt.Sprintf("of family %s from row '%.100s'", cell.Escape(f.name), cell.Escape(key)))
			f.writer = hfile.NewWriter(f.out, f.options)
		}
		w.cell = cell.Append(w.cell[:0], key, f.name, c.Qualifier, c.Timestamp, cell.Put, c.Value)
		if err := f.writer.Append(w.cell, 0); err != nil {
			return err
		}
		w.size += int64(len(w.cell))
	}
	return nil
}

func (w *tableWriter) endFiles() error {
	for i := range w.families {
		if f := &w.families[i]; f.writer != nil {
			if _, err := f.writer.Finish(); err != nil {
				return err
			}
			if err := f.out.Close(); err != nil {
				return err
			}
			f.writer, f.out = nil, nil
		}
	}
	w.size = 0
	return nil
}
