// Package schema describes tables, families and regions.
//
// Invariants:
//   - A Table or Family never changes once built; an alteration builds a new one.
//   - Descriptors are string maps, kept and echoed as given. The typed fields are
//     derived from them, here and nowhere else.
package schema

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/exception"
)

// The namespaces that always exist.
const (
	DefaultNamespace = "default"
	SystemNamespace  = "hbase"
)

// A TableName is a table's full name.
type TableName struct{ Namespace, Qualifier string }

// ParseTableName reads "table" or "namespace:table".
func ParseTableName(text string) TableName {
	if namespace, qualifier, ok := strings.Cut(text, ":"); ok {
		return TableName{namespace, qualifier}
	}
	return TableName{DefaultNamespace, text}
}

// String leaves out the default namespace.
func (n TableName) String() string {
	if n.Namespace == DefaultNamespace {
		return n.Qualifier
	}
	return n.Namespace + ":" + n.Qualifier
}

// A Descriptor holds the settings of a table or family as the client gave them.
type Descriptor struct {
	// Attributes are such as VERSIONS, and any that an application adds.
	Attributes map[string]string
	// Configuration overrides keys of hbase-site.xml.
	Configuration map[string]string
}

// A Durability says how far a mutation must have come before it is acknowledged.
// The numbers are those on the wire.
type Durability uint8

// The durabilities.
const (
	UseDefault Durability = iota
	SkipWAL
	AsyncWAL
	SyncWAL
	FsyncWAL
)

// A Table is a table's name and settings.
type Table struct {
	Name TableName
	Descriptor
	// Families are sorted by name.
	Families []*Family

	ReadOnly   bool
	Durability Durability
	// FlushSize is the memstore size that starts a flush; 0 means the server's.
	FlushSize int64
	// Compacts is false where compaction is switched off.
	Compacts bool
}

// NewTable derives a table's typed settings. An error names the value that it could not read.
func NewTable(name TableName, d Descriptor, families []*Family) (*Table, error) {
	p := parser{values: d.Attributes}
	t := &Table{
		Name: name, Descriptor: d,
		Families:   slices.SortedFunc(slices.Values(families), func(a, b *Family) int { return bytes.Compare(a.Name, b.Name) }),
		ReadOnly:   p.flag("READONLY", false),
		Durability: Durability(p.choice("DURABILITY", "USE_DEFAULT", "SKIP_WAL", "ASYNC_WAL", "SYNC_WAL", "FSYNC_WAL")),
		FlushSize:  max(0, p.integer("MEMSTORE_FLUSHSIZE", 0, 64)),
		Compacts:   p.flag("COMPACTION_ENABLED", true),
	}
	if p.err != nil {
		return nil, fmt.Errorf("table %s: %w", name, p.err)
	}
	return t, nil
}

// FamilyIndex returns the family's place in Families, or -1.
func (t *Table) FamilyIndex(name []byte) int {
	for i, f := range t.Families {
		if bytes.Equal(f.Name, name) {
			return i
		}
	}
	return -1
}

// NoSuchFamily returns the error for a family that the table lacks.
func (t *Table) NoSuchFamily(name []byte) error {
	return exception.NoSuchColumnFamily.New("Column family %s does not exist in table %s", cell.Escape(name), t.Name)
}

// Override returns the value that the table, or before it the family, gives a key
// of hbase-site.xml. The family may be nil.
func (t *Table) Override(f *Family, key string) (string, bool) {
	layers := []map[string]string{t.Attributes, t.Configuration}
	if f != nil {
		layers = append([]map[string]string{f.Attributes, f.Configuration}, layers...)
	}
	for _, layer := range layers {
		if value, ok := layer[key]; ok {
			return value, true
		}
	}
	return "", false
}

// OverrideInt is Override for a whole number, and gives fallback where there is none.
func (t *Table) OverrideInt(f *Family, key string, fallback int64) int64 {
	text, _ := t.Override(f, key)
	if n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err == nil {
		return n
	}
	return fallback
}

// IsBuiltInCoprocessor reports whether Minke has the work of a Java coprocessor class built in.
func IsBuiltInCoprocessor(class string) bool {
	const prefix = "org.apache.hadoop.hbase.coprocessor."
	return class == prefix+"MultiRowMutationEndpoint" || class == prefix+"AggregateImplementation"
}
