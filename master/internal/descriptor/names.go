package descriptor

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/schema"
)

// Names become folders, and file systems allow no longer ones.
const maxNameLen = 255

// checkName allows letters and digits of any language, and some punctuation.
func checkName(kind, name, punctuation string) error {
	switch {
	case name == "":
		return refuse("%s must not be empty", kind)
	case len(name) > maxNameLen:
		return refuse("%s %.40q... is longer than %d bytes", kind, name, maxNameLen)
	case name == "zookeeper":
		return refuse("Tables may not be named 'zookeeper'")
	}
	for i, r := range name {
		// Java judges UTF-16 units, so it allows nothing that takes two.
		alphanumeric := r <= 0xFFFF && unicode.In(r, unicode.Letter, unicode.Nl, unicode.Other_Alphabetic, unicode.Nd)
		if !alphanumeric && !strings.ContainsRune(punctuation, r) {
			return refuse("Illegal character %q at %d. %s may only contain alphanumeric characters and %q: %q", r, i, kind, punctuation, name)
		}
	}
	return nil
}

func checkTableName(name schema.TableName) error {
	if err := checkName("Namespace name", name.Namespace, "_"); err != nil {
		return err
	}
	return checkQualifier("Table qualifier", name.Qualifier)
}

// CheckSnapshotName judges a snapshot's name.
func CheckSnapshotName(name string) error { return checkQualifier("Snapshot name", name) }

func checkQualifier(kind, name string) error {
	if strings.IndexAny(name, ".-") == 0 {
		return refuse("Illegal first character %q at 0 of %s %.255q", name[0], strings.ToLower(kind), name)
	}
	return checkName(kind, name, "_-.")
}

func checkFamilyName(name []byte) error {
	switch {
	case len(name) == 0:
		return refuse("Column Family name can not be empty")
	case len(name) > cell.MaxFamilyLen:
		return refuse("Column Family name %s... is longer than %d bytes", cell.Escape(name[:40]), cell.MaxFamilyLen)
	case name[0] == '.':
		return refuse("Column Family names cannot start with a period: %s", cell.Escape(name))
	case string(name) == "recovered.edits":
		return refuse("Column Family name cannot be: %s", name)
	case slices.ContainsFunc(name, func(b byte) bool { return b < ' ' || b == 0x7F || b == ':' || b == '/' || b == '\\' }):
		return refuse("Column Family names cannot contain control characters, slashes or colons: %s", cell.Escape(name))
	}
	return nil
}

// CheckNamespace judges a namespace's name and settings.
func CheckNamespace(name string, configuration map[string]string) error {
	for _, key := range []string{"hbase.namespace.quota.maxregions", "hbase.namespace.quota.maxtables"} {
		if text := configuration[key]; text != "" {
			if n, err := strconv.ParseInt(text, 10, 64); err != nil {
				return refuse("%s is %q, not a whole number", key, text)
			} else if n <= 0 {
				return exception.Constraint.New("%s for %s is less than or equal to zero", key, name)
			}
		}
	}
	return checkName("Namespace name", name, "_")
}

// Regions returns the regions of a table that is cut at the given keys, in any order.
func Regions(table schema.TableName, splits [][]byte, id int64) ([]schema.Region, error) {
	regions := []schema.Region{{Table: table, ID: id}}
	room := cell.MaxRowLen - len(regions[0].Name())
	for _, key := range slices.SortedFunc(slices.Values(splits), bytes.Compare) {
		last := &regions[len(regions)-1]
		switch {
		case len(key) == 0:
			return nil, refuse("Empty split key must not be passed in the split keys.")
		case len(key) > room:
			return nil, refuse("A split key of %d bytes does not fit in a row of hbase:meta, which has room for %d", len(key), room)
		case bytes.Equal(key, last.Start):
			return nil, refuse("All split keys must be unique, found duplicate: %s", cell.Escape(key))
		}
		last.End = bytes.Clone(key)
		regions = append(regions, schema.Region{Table: table, Start: last.End, ID: id})
	}
	return regions, nil
}
