package descriptor

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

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
		within(t.Attributes, "REGION_REPLICATION", 1, math.MaxInt64),
		checkSplitPolicy(cmp.Or(t.Attributes["SPLIT_POLICY"], t.Attributes["hbase.regionserver.region.split.policy"])))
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
	if strings.EqualFold(f.Attributes["BLOOMFILTER"], "ROWPREFIX_FIXED_LENGTH") {
		const key = "RowPrefixBloomFilter.prefix_length"
		if n, err := strconv.Atoi(f.Configuration[key]); err != nil || n <= 0 {
			return fmt.Errorf("its bloom filter needs a positive %s in its configuration", key)
		}
	}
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

func checkSplitPolicy(class string) error {
	known := []string{
		"BusyRegion", "ConstantSizeRegion", "DelimitedKeyPrefixRegion", "DisabledRegion",
		"IncreasingToUpperBoundRegion", "KeyPrefixRegion", "Stepping",
	}
	if class == "" || slices.ContainsFunc(known, func(name string) bool {
		return class == "org.apache.hadoop.hbase.regionserver."+name+"SplitPolicy"
	}) {
		return nil
	}
	return fmt.Errorf("the split policy %s is not one of HBase's own", class)
}
