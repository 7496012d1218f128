// Package transfer moves data between tables and files, as a client: it imports and
// exports text, and loads folders of HFiles.
//
// Invariants:
//   - All input has been read and found good before a table is changed, and it is then
//     changed in one step.
//   - The files that are read are never changed.
package transfer

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/bulk"
	"github.com/minkedb/minke/internal/schema"
)

// A Progress is told how far a stage has come. The total is 0 where it is not known.
type Progress func(stage string, done, total int64)

// The stages.
const (
	// Reading and Sending count bytes.
	Reading = "reading"
	Sending = "sending"
	// Writing counts rows.
	Writing = "writing"
	// Checking counts nothing.
	Checking = "checking"
)

// A meter reports what is read through it, and ends with its context.
type meter struct {
	ctx         context.Context
	progress    Progress
	stage       string
	from        io.Reader
	done, total int64
}

func (m *meter) Read(buf []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := m.from.Read(buf)
	m.done += int64(n)
	m.progress(m.stage, m.done, m.total)
	return n, err
}

func describe(ctx context.Context, c *client.Client, table string) (*schema.Table, error) {
	t, err := c.DescribeTable(ctx, table)
	if err != nil {
		return nil, err
	}
	families := make([]*schema.Family, len(t.Families))
	for i, f := range t.Families {
		if families[i], err = schema.NewFamily([]byte(f.Name), schema.Descriptor{Attributes: f.Attributes, Configuration: f.Configuration}); err != nil {
			return nil, err
		}
	}
	return schema.NewTable(schema.ParseTableName(table), schema.Descriptor{Attributes: t.Attributes, Configuration: t.Configuration}, families)
}

type hfileAt struct {
	path, family string
	size         int64
}

// LoadFolder loads the HFiles in dir/FAMILY/, and returns their number and size.
func LoadFolder(ctx context.Context, c *client.Client, table string, fs vfs.FS, dir string, progress Progress) (count int, size int64, err error) {
	t, err := describe(ctx, c, table)
	if err != nil {
		return 0, 0, err
	}
	files, err := findHFiles(fs, dir, t)
	if err != nil {
		return 0, 0, err
	}
	// A file that is plainly no HFile is found before a large one is sent in vain.
	for _, f := range files {
		size += f.size
		if err := f.with(fs, func(in vfs.File) error { _, err := bulk.Rows(in, f.size, f.path); return err }); err != nil {
			return 0, 0, err
		}
	}
	return len(files), size, c.Load(ctx, table, func(u *client.Upload) error {
		m, buffer := &meter{ctx: ctx, progress: progress, stage: Sending, total: size}, make([]byte, 1<<20)
		for _, f := range files {
			if err := f.with(fs, func(in vfs.File) error {
				out := u.Create([]byte(f.family), f.path)
				m.from = in
				if _, err := io.CopyBuffer(out, m, buffer); err != nil {
					return err
				}
				return out.Close()
			}); err != nil {
				return err
			}
		}
		progress(Checking, 0, 0)
		return nil
	})
}

func (f hfileAt) with(fs vfs.FS, read func(vfs.File) error) error {
	in, err := fs.Open(f.path)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }() // it was only read
	return read(in)
}

// findHFiles passes over what Hadoop leaves beside its output, such as _SUCCESS and .crc files.
func findHFiles(fs vfs.FS, dir string, t *schema.Table) (files []hfileAt, err error) {
	const layout = "HFiles belong in a folder for each family, as DIR/FAMILY/FILE"
	hidden := func(name string) bool { return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") }
	err = eachEntry(fs, dir, func(family, folder string, info vfs.FileInfo) error {
		known := t.FamilyIndex([]byte(family)) >= 0
		if !info.IsDir() || !known && hidden(family) {
			return nil
		} else if !known {
			return fmt.Errorf("folder %s: %w", folder, t.NoSuchFamily([]byte(family)))
		}
		return eachEntry(fs, folder, func(name, path string, info vfs.FileInfo) error {
			if hidden(name) {
				return nil
			} else if !info.Mode().IsRegular() {
				return fmt.Errorf("%s is not a file; %s", path, layout)
			}
			files = append(files, hfileAt{path, family, info.Size()})
			return nil
		})
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("there is nothing to load in %s; %s", dir, layout)
	}
	return files, err
}

func eachEntry(fs vfs.FS, dir string, visit func(name, path string, info vfs.FileInfo) error) error {
	names, err := fs.List(dir)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(slices.Values(names)) {
		path := fs.PathJoin(dir, name)
		info, err := fs.Stat(path)
		if err == nil {
			err = visit(name, path, info)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
