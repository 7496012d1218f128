// Package hbasedir writes and reads snapshots in the layout of HBase's root folder.
// docs/formats/snapshot.md has the layout.
//
// Invariants:
//   - A snapshot shows in a folder only once all its files are there, and a data file
//     has its name only once it is whole and verified.
//   - An exported file holds only rows that count, and HBase orders any two that share
//     a row as the snapshot does.
//   - Reading changes nothing in the folder, and no name in a manifest leads out of it.
//   - What is read gives HBase's answers, or is refused with the cause.
package hbasedir

import (
	"crypto/md5"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/minkedb/minke/internal/schema"
)

// The names below the root, and in a snapshot's folder.
const (
	snapshotsDir    = ".hbase-snapshot"
	temporaryDir    = ".tmp"
	archiveDir      = "archive"
	mobDir          = "mobdir"
	descriptionFile = ".snapshotinfo"
	manifestFile    = "data.manifest"
)

// A place says which store a file was written for, and under what name.
type place struct {
	table                schema.TableName
	region, family, name string
}

// below returns its path in one of the trees below the root.
func (p place) below(tree string) string {
	return path.Join(tree, "data", p.table.Namespace, p.table.Qualifier, p.region, p.family, p.name)
}

func (p place) check() error {
	return checkNames(p.table.Namespace, p.table.Qualifier, p.region, p.family, p.name)
}

// checkNames refuses what would not be one entry of a folder.
func checkNames(names ...string) error {
	for _, name := range names {
		if name == "" || name[0] == '.' || strings.ContainsAny(name, "/\\\x00") {
			return fmt.Errorf("%.300q cannot name a snapshot, table, family or file", name)
		}
	}
	return nil
}

// An entry is what a name in a manifest stands for.
type entry struct {
	place
	// half says that only one half of the file counts, which a reference tells.
	half bool
	// loadedAs is the sequence number of a bulk load, or -1.
	loadedAs int64
}

// entryPattern is [[NAMESPACE=]TABLE=REGION-]FILE[.PARENT]: a file, a link to one, or a
// reference to either.
func entryPattern() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(?:([^=]+)=)?([^=]+)=([0-9a-f]+)-)?([0-9a-f]+(?:_SeqId_([0-9]+)_|_del)?)(?:\.([0-9a-f]+))?$`)
}

// parseEntry takes the place at which a manifest lists a name.
func parseEntry(pattern *regexp.Regexp, listed place) (e entry, err error) {
	parts := pattern.FindStringSubmatch(listed.name)
	if parts == nil {
		return e, fmt.Errorf("%.300q is not the name of a store file, a link or a reference", listed.name)
	}
	namespace, table, region, file, seq, parent := parts[1], parts[2], parts[3], parts[4], parts[5], parts[6]
	e = entry{place: listed, half: parent != "", loadedAs: -1}
	if e.name = file; table != "" {
		e.table, e.region = schema.TableName{Namespace: namespace, Qualifier: table}, region
		if namespace == "" {
			e.table.Namespace = schema.DefaultNamespace
		}
	} else if e.half {
		e.region = parent
	}
	if seq != "" {
		if e.loadedAs, err = strconv.ParseInt(seq, 10, 64); err != nil {
			return e, fmt.Errorf("the sequence number in %.300q is too high", listed.name)
		}
	}
	return e, e.check()
}

// mobRegion returns the region that stands for a table's MOB files.
func mobRegion(table schema.TableName) schema.Region {
	return schema.Region{Table: table, Start: []byte(".mob")}
}

// digest returns a name that HBase takes for a file's, and that differs if any part does.
func digest(parts ...any) string {
	return fmt.Sprintf("%x", md5.Sum(fmt.Appendf(nil, "%v", parts)))
}
