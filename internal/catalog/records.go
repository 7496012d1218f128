package catalog

import (
	"maps"
	"slices"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/schema"
)

// Cluster holds what there is only one of.
type Cluster struct {
	ID string
	// CreatedAt is when the catalog was made. All times are in milliseconds.
	CreatedAt int64
	// LastEpoch is the highest epoch given out. One counter serves all regions, so
	// that a region that comes back under an old name never repeats an epoch.
	LastEpoch                         uint64
	LastRegionID                      int64
	LastProcedure                     uint64
	BalancerOff, SplitsOff, MergesOff bool
	// Windows are when large compactions may run, for tables that have none of their own.
	Windows []string
}

func (r *Cluster) fields(c *codec) {
	text(c, 1, &r.ID)
	number(c, 2, &r.CreatedAt)
	number(c, 3, &r.LastEpoch)
	number(c, 4, &r.LastRegionID)
	number(c, 5, &r.LastProcedure)
	flag(c, 6, &r.BalancerOff)
	flag(c, 7, &r.SplitsOff)
	flag(c, 8, &r.MergesOff)
	list(c, 9, &r.Windows, windowFields)
}

// A Namespace groups tables.
type Namespace struct {
	Name          string
	Configuration map[string]string
	ChangedAt     int64
}

func (r *Namespace) fields(c *codec) {
	text(c, 1, &r.Name)
	dictionary(c, 2, &r.Configuration, textValue)
	number(c, 3, &r.ChangedAt)
}

// A TableState says whether a table is to be served. The numbers are those on the wire.
type TableState uint8

// The states. A table is Disabling until all its regions are Closed.
const (
	Enabled TableState = iota
	Disabled
	Disabling
)

// String returns HBase's name for the state.
func (s TableState) String() string { return [...]string{"ENABLED", "DISABLED", "DISABLING"}[s] }

// A Table is a table's schema and wanted state.
type Table struct {
	// Schema is what its regions are served and recovered under.
	Schema *schema.Table
	// Altered, unless nil, replaces Schema once all its regions are Closed.
	Altered   *schema.Table
	State     TableState
	ChangedAt int64
	Windows   []string

	key string // its name as text
}

func (r *Table) fields(c *codec) {
	optional(c, 1, &r.Schema, schemaFields)
	optional(c, 2, &r.Altered, schemaFields)
	number(c, 3, &r.State)
	number(c, 4, &r.ChangedAt)
	list(c, 5, &r.Windows, windowFields)
	c.require(r.Schema != nil && r.State <= Disabling)
}

// A RegionState says who answers for a region's unflushed writes.
type RegionState uint8

const (
	// Closed means that all its writes are in its files and that its epoch has ended.
	Closed RegionState = iota
	// Open means that Server may serve it, and may have writes for it in its log.
	Open
	// Recovering means that Server is dead and that its log has yet to be turned into files.
	Recovering
)

// A Region is a range of rows, its owner and its files.
type Region struct {
	Info  schema.Region
	State RegionState
	// Server is its owner, or its last one.
	Server cluster.ServerName
	Epoch  uint64
	// Edits is the number of the epoch's last edit.
	Edits uint64
	// LoggedEpoch is, while Recovering, the epoch under which Server held it.
	LoggedEpoch uint64
	// ChangedAt is when its state last changed.
	ChangedAt int64
	Stores    map[string]cluster.Store
	Clock     int64
	Nonces    []cluster.NonceFile

	table, encoded string
}

func (r *Region) fields(c *codec) {
	message(c, 1, &r.Info.Table, tableNameFields)
	text(c, 2, &r.Info.Start)
	text(c, 3, &r.Info.End)
	number(c, 4, &r.Info.ID)
	number(c, 5, &r.State)
	message(c, 6, &r.Server, serverFields)
	number(c, 7, &r.Epoch)
	number(c, 8, &r.Edits)
	number(c, 9, &r.LoggedEpoch)
	number(c, 10, &r.ChangedAt)
	dictionary(c, 11, &r.Stores, storeFields)
	number(c, 12, &r.Clock)
	list(c, 13, &r.Nonces, nonceFileFields)
	c.require(r.State <= Recovering)
}

// Encoded returns the short name of a region that came from a State.
func (r *Region) Encoded() string { return r.encoded }

// Accepts reports whether edits of the epoch can still be committed.
func (r *Region) Accepts(epoch uint64) bool { return r.State != Closed && r.Epoch == epoch }

// Files returns the paths of all that the region lists.
func (r *Region) Files() []string {
	var files []string
	for _, family := range slices.Sorted(maps.Keys(r.Stores)) {
		for _, s := range r.Stores[family].Slices {
			files = append(files, s.File)
		}
	}
	for _, n := range r.Nonces {
		files = append(files, n.File)
	}
	return files
}

// A Nonce is how a client marks the repeats of one request. A Value of 0 means none.
type Nonce struct{ Group, Value uint64 }

// A Procedure says that a client's request has been recorded.
type Procedure struct {
	ID          uint64
	Nonce       Nonce
	SubmittedAt int64
}

func (r *Procedure) fields(c *codec) {
	number(c, 1, &r.ID)
	number(c, 2, &r.Nonce.Group)
	number(c, 3, &r.Nonce.Value)
	number(c, 4, &r.SubmittedAt)
}

func tableNameFields(n *schema.TableName, c *codec) {
	text(c, 1, &n.Namespace)
	text(c, 2, &n.Qualifier)
}

func serverFields(n *cluster.ServerName, c *codec) {
	text(c, 1, &n.Host)
	number(c, 2, &n.Port)
	number(c, 3, &n.StartCode)
}

// Only descriptors are stored: the typed settings are derived again when read.
func schemaFields(t *schema.Table, c *codec) {
	message(c, 1, &t.Name, tableNameFields)
	descriptorFields(&t.Descriptor, c)
	list(c, 4, &t.Families, familyFields)
	derive(c, t, func() (*schema.Table, error) { return schema.NewTable(t.Name, t.Descriptor, t.Families) })
}

func familyFields(p **schema.Family, c *codec) {
	if c.reading {
		*p = new(schema.Family)
	}
	f := *p
	text(c, 1, &f.Name)
	descriptorFields(&f.Descriptor, c)
	derive(c, f, func() (*schema.Family, error) { return schema.NewFamily(f.Name, f.Descriptor) })
}

func descriptorFields(d *schema.Descriptor, c *codec) {
	dictionary(c, 2, &d.Attributes, textValue)
	dictionary(c, 3, &d.Configuration, textValue)
}

func textValue(s *string, c *codec) { text(c, 2, s) }

func storeFields(s *cluster.Store, c *codec) {
	number(c, 2, &s.FlushedSeq)
	list(c, 3, &s.Slices, sliceFields)
	number(c, 4, &s.MajorCompactedAt)
}

func sliceFields(s *cluster.Slice, c *codec) {
	text(c, 1, &s.File)
	number(c, 2, &s.Size)
	number(c, 3, &s.MaxSeq)
	list(c, 4, &s.Rows, rowRangeFields)
}

func rowRangeFields(r *cluster.RowRange, c *codec) {
	text(c, 1, &r.Start)
	text(c, 2, &r.End)
}

func windowFields(s *string, c *codec) { text(c, 1, s) }

func nonceFileFields(n *cluster.NonceFile, c *codec) {
	text(c, 1, &n.File)
	number(c, 2, &n.Expires)
}
