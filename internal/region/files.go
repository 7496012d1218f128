package region

import (
	"errors"

	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/scan"
	"github.com/minkedb/minke/internal/storage"
)

// createFile makes the region's next file, durably, and returns its name and size.
func (r *Region) createFile(family string, fill func(*storage.Writer) error) (name string, size int64, err error) {
	fs := r.host.FS
	name = cluster.DataFile(r.info, family, r.epoch, r.fileNumber.Add(1))
	path := fs.PathJoin(r.host.Root, name)
	if err := storage.MkdirAll(fs, fs.PathDir(path)); err != nil {
		return "", 0, err
	}
	w, err := storage.Create(fs, path)
	if err != nil {
		return "", 0, err
	}
	if err = fill(w); err == nil {
		err = w.Finish()
	}
	if err != nil {
		// Nothing was ever built on it, and on a full disk its space is needed now.
		return "", 0, errors.Join(err, w.Close(), fs.Remove(path))
	}
	return name, w.Size(), nil
}

var errNoCells = errors.New("no cell is left")

// rewrite writes what is left of a store's cells to a new file, and opens it. It
// returns nil if nothing is left. It gives up when check, if not nil, fails.
func (r *Region) rewrite(job scan.Rewrite, from scan.Store, o hfile.WriterOptions, check func() error) (*file, error) {
	family := job.Family
	o.BlockSize, o.Bloom, o.Major = family.BlockSize, family.Bloom, job.Major
	o.Table, o.Family, o.Region = r.table.Name.String(), string(family.Name), r.info.Name()
	name, size, err := r.createFile(o.Family, func(out *storage.Writer) error {
		w := hfile.NewWriter(out, o)
		if check != nil {
			for i, source := range from.Sources {
				from.Sources[i] = checkedSource{source, check}
			}
		}
		if err := job.Run(from, w); err != nil {
			return err
		}
		if w.Cells() == 0 {
			return errNoCells
		}
		_, err := w.Finish()
		return err
	})
	if errors.Is(err, errNoCells) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	f, err := r.openFile(cluster.Slice{File: name, Size: size, MaxSeq: o.MaxSeq})
	if err != nil {
		r.host.Catalog.Release([]string{name})
	}
	return f, err
}

// A checkedSource asks before each block whether to go on.
type checkedSource struct {
	cell.Source
	check func() error
}

func (s checkedSource) Next() (*cell.Run, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	return s.Source.Next()
}

// discard gives up files that will not be committed.
func (r *Region) discard(files ...*file) {
	for _, f := range files {
		if f != nil {
			f.replaced.Store(true)
			f.close()
		}
	}
}

func slicesOf(f *file) []cluster.Slice {
	if f == nil {
		return nil
	}
	return []cluster.Slice{f.Slice}
}
