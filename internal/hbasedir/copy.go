package hbasedir

import (
	"bytes"
	"cmp"
	"context"
	"io"

	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cluster"
)

// Parallel is how many files are worked on at once.
const Parallel = 8

// indexCache bounds the index blocks that are kept of an open file.
const indexCache = 1 << 20

// An input is an HFile that is being read, by one goroutine, for as long as a context lasts.
type input struct {
	*hfile.Reader
	raw  *meteredFile
	size int64
	name string
}

// A meteredFile ends its reads with its context, and tells of their bytes.
type meteredFile struct {
	hfile.File
	ctx  context.Context
	read func(bytes int64)
}

func (f *meteredFile) ReadAt(data []byte, offset int64) (int, error) {
	if err := f.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := f.File.ReadAt(data, offset)
	if f.read != nil {
		f.read(int64(n))
	}
	return n, err
}

// openInput takes over f, also if it fails.
func openInput(ctx context.Context, f hfile.File, size int64, name string) (*input, error) {
	raw := &meteredFile{File: f, ctx: ctx}
	r, err := hfile.Open(raw, size, name, hfile.NewCache(indexCache))
	if err != nil {
		_ = f.Close() // it was only read
		return nil, err
	}
	return &input{r, raw, size, name}, nil
}

func (in *input) close() { _ = in.Close() } // it was only read

// report tells progress of the bytes that are read from now on, and returns a function
// that tells of the rest, so that they add up to exactly total.
func (in *input) report(total int64, progress func(bytes int64)) (finish func()) {
	in.raw.read = func(n int64) {
		n = min(n, total)
		total -= n
		progress(n)
	}
	return func() { progress(total) }
}

// span returns the range from the file's first row to just after its last.
func (in *input) span() cluster.RowRange {
	return cluster.RowRange{Start: bytes.Clone(in.Info().FirstRow), End: append(bytes.Clone(in.Info().LastRow), 0)}
}

// each calls visit with the cells in some rows, until it fails.
func (in *input) each(rows []cluster.RowRange, visit func(c cell.Cell, seq uint64) error) error {
	var it hfile.Iterator
	it.Reset(in.Reader, hfile.ReadOptions{})
ranges:
	for _, r := range rows {
		run, i, err := it.Seek(cell.FirstOnRow(nil, r.Start))
		for ; run != nil; run, err = it.Next() {
			for ; i < run.Len(); i++ {
				c := run.Cell(i)
				if len(r.End) > 0 && bytes.Compare(c.Row(), r.End) >= 0 {
					continue ranges
				}
				if err := visit(c, run.Seq(i)); err != nil {
					return err
				}
			}
			i = 0
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// rewrite writes some rows to a new file of the same format. Each cell goes through
// change, unless that is nil.
func (in *input) rewrite(to io.Writer, rows []cluster.RowRange, o hfile.WriterOptions, change func(cell.Cell) (cell.Cell, error)) error {
	o.Format, o.Bloom, o.Tags, o.Major = in.Describe().Format, true, in.Info().HasTags, in.Info().Major
	w := hfile.NewWriter(to, o)
	err := in.each(rows, func(c cell.Cell, seq uint64) (err error) {
		if change != nil {
			if c, err = change(c); err != nil {
				return err
			}
		}
		// Only a bulk-loaded file stores higher numbers, and they mean nothing.
		return w.Append(c, min(seq, o.MaxSeq))
	})
	if err == nil {
		_, err = w.Finish()
	}
	return err
}

// copyVerified writes the file as it is, and fails if any of it is damaged.
func (in *input) copyVerified(to io.Writer) error {
	tee := &teeFile{File: in.raw, to: to}
	r, err := hfile.Open(tee, in.size, in.name, nil)
	if err == nil {
		err = r.Verify()
	}
	if err == nil {
		tee.fill(in.size)
	}
	return cmp.Or(tee.err, err)
}

// A teeFile passes on a file, in order, from the reads that verify it, so that most
// of its bytes cross the network once.
type teeFile struct {
	hfile.File
	to   io.Writer
	done int64
	err  error
}

// nearby is the longest gap that is filled to keep up with the reads. Those further
// ahead are of the index and the filters.
const nearby = 256 << 10

func (t *teeFile) ReadAt(data []byte, offset int64) (int, error) {
	n, err := t.File.ReadAt(data, offset)
	if end := offset + int64(n); offset <= t.done+nearby && end > t.done {
		if t.fill(offset); t.err == nil {
			_, t.err = t.to.Write(data[t.done-offset : n])
			t.done = end
		}
	}
	if t.err != nil {
		return 0, t.err
	}
	return n, err
}

// fill passes on all bytes before an offset.
func (t *teeFile) fill(offset int64) {
	if offset > t.done && t.err == nil {
		t.err, t.done = copyRange(t.to, t.File, t.done, offset), offset
	}
}

func copyRange(to io.Writer, from io.ReaderAt, start, end int64) error {
	n, err := io.CopyBuffer(to, io.NewSectionReader(from, start, end-start), make([]byte, min(end-start, 1<<20)))
	if err == nil && n < end-start {
		return io.ErrUnexpectedEOF
	}
	return err
}
