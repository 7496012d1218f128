package descriptor

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/schema"
)

func settings(text string) map[string]string {
	values := map[string]string{}
	for _, pair := range strings.Fields(text) {
		key, value, _ := strings.Cut(pair, "=")
		values[key] = value
	}
	return values
}

func table(name, attributes, familyAttributes string, families ...string) *schema.Table {
	t := &schema.Table{Name: schema.ParseTableName(name), Descriptor: schema.Descriptor{Attributes: settings(attributes)}}
	for _, family := range families {
		t.Families = append(t.Families, &schema.Family{Name: []byte(family), Descriptor: schema.Descriptor{Attributes: settings(familyAttributes)}})
	}
	return t
}

func requireRefusal(t *testing.T, err error, cause string) {
	t.Helper()
	require.ErrorIs(t, err, exception.DoNotRetry, cause)
	require.ErrorContains(t, err, cause)
}

func TestAlwaysRefused(t *testing.T) {
	for cause, given := range map[string]*schema.Table{
		"qualifier must not be empty": table("", "", "", "f"),
		"name must not be empty":      table(":t", "", "", "f"),
		"first character '.'":         table("..", "", "", "f"),
		"first character '-'":         table("-t", "", "", "f"),
		"character ','":               table("a,b", "", "", "f"),
		"character '/'":               table("a/b", "", "", "f"),
		"character ':'":               table("default:a:b", "", "", "f"),
		"character '.' at 1":          table("a.b:t", "", "", "f"),
		"character '\uFFFD'":          table("a\xff", "", "", "f"),
		"zookeeper":                   table("zookeeper", "", "", "f"),
		"longer than 255":             table(strings.Repeat("t", 256), "", "", "f"),
		"at least one column family":  table("t", "", ""),
		"given twice":                 table("t", "", "", "f", "g", "f"),
		"can not be empty":            table("t", "", "", ""),
		"period":                      table("t", "", "", ".nonces"),
		"colons: a/b":                 table("t", "", "", "a/b"),
		`colons: \x00`:                table("t", "", "", "\x00"),
		"recovered.edits":             table("t", "", "", "recovered.edits"),
		"longer than 127":             table("t", "", "", strings.Repeat("f", 128)),
		"Coprocessor com.example.Own": table("t", "COPROCESSOR$12=a.jar|com.example.Own|1|", "", "f"),
		"region replicas":             table("t", "REGION_REPLICATION=2", "", "f"),
		"DURABILITY":                  table("t", "DURABILITY=SOME", "", "f"),
		"ENCRYPTION":                  table("t", "", "ENCRYPTION=AES", "f"),
		"COMPRESSION_COMPACT is":      table("t", "", "COMPRESSION_COMPACT=RAR", "f"),
		"DATA_BLOCK_ENCODING":         table("t", "", "DATA_BLOCK_ENCODING=PREFIX_TREE", "f"),
		"policy com.example.Own":      table("t", "SPLIT_POLICY=com.example.Own", "", "f"),
		"minke.split.load.requests":   table("t", "minke.split.load.requests=-1", "", "f"),
		"needs RowPrefix":             table("t", "", "BLOOMFILTER=ROWPREFIX_FIXED_LENGTH", "f"),
		"COMPRESSION LZO":             table("t", "", "COMPRESSION=lzo", "f"),
		"COMPACT_MAJOR BROTLI":        table("t", "", "COMPRESSION_COMPACT_MAJOR=BROTLI", "f"),
		"checksum.algorithm":          table("t", "hbase.hstore.checksum.algorithm=MD5", "", "f"),
		"VERSIONS":                    table("t", "", "VERSIONS=many", "f"),
	} {
		_, err := ForCreate(given, false)
		requireRefusal(t, err, cause)
	}
}

func TestSanityChecksCanBeSwitchedOff(t *testing.T) {
	for cause, bad := range map[string][2]string{
		"MAX_FILESIZE":          {"MAX_FILESIZE=2097151", ""},
		"hregion.max.filesize":  {"hbase.hregion.max.filesize=1", ""},
		"MEMSTORE_FLUSHSIZE":    {"MEMSTORE_FLUSHSIZE=1048575", ""},
		"REGION_REPLICATION":    {"REGION_REPLICATION=0", ""},
		"TTL":                   {"", "TTL=0"},
		"BLOCKSIZE is 1023":     {"", "BLOCKSIZE=1023"},
		"BLOCKSIZE is 16777217": {"", "BLOCKSIZE=16777217"},
		"MIN_VERSIONS is -1":    {"", "MIN_VERSIONS=-1"},
		"MIN_VERSIONS is 2":     {"", "MIN_VERSIONS=2"},
		"REPLICATION_SCOPE":     {"", "REPLICATION_SCOPE=3"},
		"DFS_REPLICATION":       {"", "DFS_REPLICATION=-1"},
	} {
		admit := func(override string, server bool) error {
			_, err := ForAlter(table("t", bad[0]+" "+override, bad[1], "f"), server)
			return err
		}
		requireRefusal(t, admit("", true), cause)
		requireRefusal(t, admit(sanityKey+"=true", false), "Set hbase.table.sanity.checks to false")
		require.NoError(t, admit("", false), cause)
		require.NoError(t, admit(sanityKey+"=FALSE", true), cause)
	}
}

func TestWhatIsKept(t *testing.T) {
	const attributes = "own=1 MEMSTORE_FLUSHSIZE=10 hbase.hregion.memstore.flush.size.limit=10 REGION_REPLICATION=1 " +
		"coprocessor$1=|org.apache.hadoop.hbase.coprocessor.AggregateImplementation|1073741823| " +
		"SPLIT_POLICY=org.apache.hadoop.hbase.regionserver.DisabledRegionSplitPolicy"
	const family = "COMPRESSION=snappy DATA_BLOCK_ENCODING=FAST_DIFF VERSIONS=3 MIN_VERSIONS=3 IS_MOB=true"
	given := table("名_1:表-é.2", attributes+" empty= IS_META=true", family+" ENCRYPTION=", "f \xff")
	given.Configuration = settings("READONLY=true")

	created, err := ForCreate(given, true)
	require.NoError(t, err)
	require.Equal(t, settings(attributes+" READONLY=true IS_META=false hbase.store.file-tracker.impl=DEFAULT"), created.Attributes)
	require.True(t, created.ReadOnly)
	const defaults = " BLOCKCACHE=true BLOCKSIZE=65536 BLOOMFILTER=ROW INDEX_BLOCK_ENCODING=NONE IN_MEMORY=false " +
		"KEEP_DELETED_CELLS=FALSE REPLICATION_SCOPE=0 TTL=2147483647"
	require.Equal(t, settings(family+defaults), created.Families[0].Attributes)
	altered, err := ForAlter(given, true)
	require.NoError(t, err)
	require.Equal(t, settings(attributes+" READONLY=true IS_META=false"), altered.Attributes)
}

func TestRegions(t *testing.T) {
	name := schema.ParseTableName("t")
	regions, err := Regions(name, [][]byte{[]byte("b"), []byte("a")}, 5)
	require.NoError(t, err)
	require.Equal(t, []schema.Region{
		{Table: name, End: []byte("a"), ID: 5}, {Table: name, Start: []byte("a"), End: []byte("b"), ID: 5}, {Table: name, Start: []byte("b"), ID: 5},
	}, regions)
	for cause, splits := range map[string][][]byte{"Empty": {{1}, {}}, "duplicate": {{1}, {2}, {1}}, "does not fit": {make([]byte, 32767)}} {
		_, err := Regions(name, splits, 5)
		requireRefusal(t, err, cause)
	}
}

func TestNamespaces(t *testing.T) {
	require.NoError(t, CheckNamespace("a_1", settings("hbase.namespace.quota.maxtables=1")))
	requireRefusal(t, CheckNamespace("a-1", nil), "character '-'")
	requireRefusal(t, CheckNamespace("a", settings("hbase.namespace.quota.maxtables=x")), "maxtables")
	require.ErrorIs(t, CheckNamespace("a", settings("hbase.namespace.quota.maxregions=0")), exception.Constraint)
}
