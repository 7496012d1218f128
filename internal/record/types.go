package record

import (
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/schema"
)

// TableName lists the fields of a table's name.
func TableName(n *schema.TableName, c *Codec) {
	Text(c, 1, &n.Namespace)
	Text(c, 2, &n.Qualifier)
}

// ServerName lists the fields of a server's name.
func ServerName(n *cluster.ServerName, c *Codec) {
	Text(c, 1, &n.Host)
	Number(c, 2, &n.Port)
	Number(c, 3, &n.StartCode)
}

// Table lists a schema's fields. Only descriptors are stored:
// the typed settings are derived again when read.
func Table(t *schema.Table, c *Codec) {
	Message(c, 1, &t.Name, TableName)
	descriptorFields(&t.Descriptor, c)
	List(c, 4, &t.Families, familyFields)
	Derive(c, t, func() (*schema.Table, error) { return schema.NewTable(t.Name, t.Descriptor, t.Families) })
}

func familyFields(p **schema.Family, c *Codec) {
	if c.reading {
		*p = new(schema.Family)
	}
	f := *p
	Text(c, 1, &f.Name)
	descriptorFields(&f.Descriptor, c)
	Derive(c, f, func() (*schema.Family, error) { return schema.NewFamily(f.Name, f.Descriptor) })
}

func descriptorFields(d *schema.Descriptor, c *Codec) {
	Dictionary(c, 2, &d.Attributes, TextValue)
	Dictionary(c, 3, &d.Configuration, TextValue)
}

// TextValue is a Dictionary's value that is a string.
func TextValue(s *string, c *Codec) { Text(c, 2, s) }

// Store lists a store's fields, as a Dictionary's value.
func Store(s *cluster.Store, c *Codec) {
	Number(c, 2, &s.FlushedSeq)
	List(c, 3, &s.Slices, Slice)
	Number(c, 4, &s.MajorCompactedAt)
}

// Slice lists a slice's fields.
func Slice(s *cluster.Slice, c *Codec) {
	Text(c, 1, &s.File)
	Number(c, 2, &s.Size)
	Number(c, 3, &s.MaxSeq)
	List(c, 4, &s.Rows, RowRange)
	Flag(c, 5, &s.Loaded)
}

// RowRange lists a range's fields.
func RowRange(r *cluster.RowRange, c *Codec) {
	Text(c, 1, &r.Start)
	Text(c, 2, &r.End)
}

// String is a List's item that is a string.
func String(s *string, c *Codec) { Text(c, 1, s) }

// NonceFile lists a nonce file's fields.
func NonceFile(n *cluster.NonceFile, c *Codec) {
	Text(c, 1, &n.File)
	Number(c, 2, &n.Expires)
}

// Region lists the fields of a region's name and rows, which take the numbers 1 to 4.
func Region(r *schema.Region, c *Codec) {
	Message(c, 1, &r.Table, TableName)
	Text(c, 2, &r.Start)
	Text(c, 3, &r.End)
	Number(c, 4, &r.ID)
}
