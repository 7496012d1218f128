package catalog

import (
	"bytes"
	"cmp"
	"iter"
	"path"

	"github.com/google/btree"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/schema"
)

// A State is the whole catalog at one moment. Neither it nor the records that it
// returns may be changed, so any number of goroutines may read it for any time.
//
// Tables sort by their names as text, and regions by table, then start key, which
// is the order of hbase:meta.
type State struct {
	cluster    Cluster
	namespaces *btree.BTreeG[*Namespace]
	tables     *btree.BTreeG[*Table]
	regions    *btree.BTreeG[*Region]
	procedures *btree.BTreeG[*Procedure]

	// Indexes, which are not stored.
	byEncoded *btree.BTreeG[*Region]
	byNonce   *btree.BTreeG[*Procedure]
	listings  *btree.BTreeG[listing]
}

// A listing says that a region lists a file. The file goes by its base name, which
// is unique: a file system that folds case may spell its folders another way.
type listing struct{ file, region string }

func newState() *State {
	const degree = 16 // an edit copies a node at each level, so nodes are kept small
	return &State{
		namespaces: btree.NewG(degree, func(a, b *Namespace) bool { return a.Name < b.Name }),
		tables:     btree.NewG(degree, func(a, b *Table) bool { return a.key < b.key }),
		regions: btree.NewG(degree, func(a, b *Region) bool {
			return a.table < b.table || a.table == b.table && bytes.Compare(a.Info.Start, b.Info.Start) < 0
		}),
		procedures: btree.NewG(degree, func(a, b *Procedure) bool { return a.ID < b.ID }),
		byEncoded:  btree.NewG(degree, func(a, b *Region) bool { return a.encoded < b.encoded }),
		byNonce: btree.NewG(degree, func(a, b *Procedure) bool {
			return cmp.Or(cmp.Compare(a.Nonce.Group, b.Nonce.Group), cmp.Compare(a.Nonce.Value, b.Nonce.Value)) < 0
		}),
		listings: btree.NewG(degree, func(a, b listing) bool { return compareListings(a, b) < 0 }),
	}
}

// clone takes constant time. It may run beside readers, but not beside itself.
func (s *State) clone() *State {
	return &State{
		cluster: s.cluster, namespaces: s.namespaces.Clone(), tables: s.tables.Clone(), regions: s.regions.Clone(),
		procedures: s.procedures.Clone(), byEncoded: s.byEncoded.Clone(), byNonce: s.byNonce.Clone(),
		listings: s.listings.Clone(),
	}
}

// Cluster returns the cluster's record.
func (s *State) Cluster() Cluster { return s.cluster }

// Namespace returns the named namespace, or nil.
func (s *State) Namespace(name string) *Namespace { return get(s.namespaces, &Namespace{Name: name}) }

// Namespaces yields the namespaces from a name upward.
func (s *State) Namespaces(from string) iter.Seq[*Namespace] {
	return upward(s.namespaces, &Namespace{Name: from})
}

// NamespacesDown yields the namespaces from a name downward.
func (s *State) NamespacesDown(from string) iter.Seq[*Namespace] {
	return downward(s.namespaces, &Namespace{Name: from})
}

// Table returns the named table, or nil.
func (s *State) Table(name schema.TableName) *Table {
	// An illegal name such as default:"a:b" has the text of a legal one.
	if t := get(s.tables, &Table{key: name.String()}); t != nil && t.Schema.Name == name {
		return t
	}
	return nil
}

// Tables yields the tables from a name upward.
func (s *State) Tables(from string) iter.Seq[*Table] { return upward(s.tables, &Table{key: from}) }

// TablesDown yields the tables from a name downward.
func (s *State) TablesDown(from string) iter.Seq[*Table] {
	return downward(s.tables, &Table{key: from})
}

// Region returns the region with an encoded name, or nil.
func (s *State) Region(encoded string) *Region { return get(s.byEncoded, &Region{encoded: encoded}) }

// Regions yields the regions from a table and start key upward, through the tables that follow.
func (s *State) Regions(table string, start []byte) iter.Seq[*Region] {
	return upward(s.regions, &Region{table: table, Info: schema.Region{Start: start}})
}

// RegionsDown yields the regions from a table and start key downward, through the tables before.
func (s *State) RegionsDown(table string, start []byte) iter.Seq[*Region] {
	return downward(s.regions, &Region{table: table, Info: schema.Region{Start: start}})
}

// RegionsOf returns a table's regions in row order.
func (s *State) RegionsOf(table schema.TableName) []*Region {
	var regions []*Region
	for r := range s.Regions(table.String(), nil) {
		if r.Info.Table != table {
			break
		}
		regions = append(regions, r)
	}
	return regions
}

// Lists reports whether anything in the catalog needs a data file.
func (s *State) Lists(file string) bool { return s.Listings(file) > 0 }

// Listings returns how many regions list a data file.
func (s *State) Listings(file string) (n int) {
	name := path.Base(file)
	for l := range upward(s.listings, listing{file: name}) {
		if l.file != name {
			break
		}
		n++
	}
	return n
}

// Procedure returns the procedure with an id, or nil.
func (s *State) Procedure(id uint64) *Procedure { return get(s.procedures, &Procedure{ID: id}) }

// ProcedureOf returns the procedure that was recorded with a nonce, or nil.
func (s *State) ProcedureOf(nonce Nonce) *Procedure { return get(s.byNonce, &Procedure{Nonce: nonce}) }

// Procedures yields the procedures, oldest first.
func (s *State) Procedures() iter.Seq[*Procedure] { return upward(s.procedures, &Procedure{}) }

func get[T any](tree *btree.BTreeG[*T], key *T) *T {
	found, _ := tree.Get(key)
	return found
}

func upward[T any](tree *btree.BTreeG[T], from T) iter.Seq[T] {
	return func(yield func(T) bool) { tree.AscendGreaterOrEqual(from, yield) }
}

func downward[T any](tree *btree.BTreeG[T], from T) iter.Seq[T] {
	return func(yield func(T) bool) { tree.DescendLessOrEqual(from, yield) }
}

// Holdings returns, for each server that has any, the number of its regions that are not Closed.
func (s *State) Holdings() map[cluster.ServerName]int {
	counts := map[cluster.ServerName]int{}
	for r := range s.Regions("", nil) {
		if r.State != Closed {
			counts[r.Server]++
		}
	}
	return counts
}

// RegionsOn returns a server's regions that are not Closed, which are those that may
// have writes in its log.
func (s *State) RegionsOn(server cluster.ServerName) (regions []*Region) {
	for r := range s.Regions("", nil) {
		if r.State != Closed && r.Server == server {
			regions = append(regions, r)
		}
	}
	return regions
}
