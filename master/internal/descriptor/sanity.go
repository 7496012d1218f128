package descriptor

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/schema"
)

const sanityKey = "hbase.table.sanity.checks"

// checkSanity finds settings that work, but that hardly anyone means.
func checkSanity(t *schema.Table) error {
	limit := func(key string, fallback int64) int64 {
		if n, err := strconv.ParseInt(t.Attributes[key], 10, 64); err == nil {
			return n
		}
		return fallback
	}
	// Each size has two keys, of which the first wins.
	size := func(attribute, key string, least int64) error {
		if _, ok := t.Attributes[attribute]; !ok {
			attribute = key
		}
		return within(t.Attributes, attribute, limit(key+".limit", least), math.MaxInt64)
	}
	err := cmp.Or(
		size("MAX_FILESIZE", "hbase.hregion.max.filesize", 2<<20),
		size("MEMSTORE_FLUSHSIZE", "hbase.hregion.memstore.flush.size", 1<<20),
		within(t.Attributes, "REGION_REPLICATION", 1, math.MaxInt64))
	if err != nil {
		return fmt.Errorf("table %s: %w", t.Name, err)
	}
	for _, f := range t.Families {
		if err := checkFamilySanity(f); err != nil {
			return fmt.Errorf("column family %s: %w", cell.Escape(f.Name), err)
		}
	}
	return nil
}

func checkFamilySanity(f *schema.Family) error {
	return cmp.Or(
		within(f.Attributes, "TTL", 1, math.MaxInt32),
		within(f.Attributes, "BLOCKSIZE", 1<<10, 16<<20),
		within(f.Attributes, "VERSIONS", 1, math.MaxInt32),
		within(f.Attributes, "MIN_VERSIONS", 0, int64(f.MaxVersions)),
		within(f.Attributes, "REPLICATION_SCOPE", 0, 2),
		within(f.Attributes, "DFS_REPLICATION", 0, math.MaxInt16))
}

// within passes a setting that is absent.
func within(values map[string]string, key string, least, most int64) error {
	text, ok := values[key]
	switch n, err := strconv.ParseInt(text, 10, 64); {
	case !ok:
	case err != nil:
		return fmt.Errorf("%s is %q, not a whole number", key, text)
	case n < least:
		return fmt.Errorf("%s is %d, and must be at least %d", key, n, least)
	case n > most:
		return fmt.Errorf("%s is %d, and must be at most %d", key, n, most)
	}
	return nil
}
