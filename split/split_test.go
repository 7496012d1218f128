package split

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/schema"
)

// spell gives keys on one line, or the error.
func spell(keys [][]byte, err error) string {
	if err != nil {
		return err.Error()
	}
	var words []string
	for _, key := range keys {
		words = append(words, cell.Escape(key))
	}
	return strings.Join(words, " ")
}

func TestAlgorithms(t *testing.T) {
	for _, c := range []struct {
		algorithm         Algorithm
		regions           int
		first, last, want string
	}{
		{HexString, 4, "", "", "40000000 80000000 c0000000"},
		{HexString, 3, "", "", "55555555 aaaaaaaa"},
		{HexString, 4, "000", "01F", "008 010 018"},
		{HexString, 1, "", "", ""},
		{DecimalString, 3, "", "", "33333333 66666666"},
		{DecimalString, 2, "100", "199", "150"},
		{Uniform, 2, "", "", `\x80\x00\x00\x00\x00\x00\x00\x00`},
		{Uniform, 3, "", "", `UUUUUUUU \xAA\xAA\xAA\xAA\xAA\xAA\xAA\xAA`},
		{Uniform, 4, "a", "b", `a@ a\x80 a\xC0`},
		{Uniform, 2, "a", "a\x00", `the last row 'a\x00' is not above the first row 'a'`},
		{DecimalString, 2, "9", "1", "the last row '1' is not above the first row '9'"},
		{DecimalString, 2, "", "ff", "row 'ff' is no number in base 10"},
		{HexString, 17, "0", "f", "there are fewer than 17 keys from '0' to 'f'; ask for fewer regions or give a longer last row"},
		{Uniform, 0, "", "", "cannot pre-split into 0 regions; want 1 to 100000"},
	} {
		require.Equal(t, c.want, spell(c.algorithm(c.regions, []byte(c.first), []byte(c.last))))
	}
}

func TestReadKeys(t *testing.T) {
	for text, want := range map[string]string{
		"b\\x00\na\né":                             `a b\x00 \xC3\xA9`,
		"\ufeffa \r\n\r\n\tb\rc\r\n":               "a b c",
		"\xff\xfea\x00\r\x00\n\x00b\x00":           "a b",
		"\xfe\xff\x00a\x00\n\x00\\\x00x\x002\x000": "  a",
	} {
		require.Equal(t, want, spell(ReadKeys(strings.NewReader(text))))
	}
	for text, want := range map[string]string{
		"\n \n":                    "no keys",
		"a\n\n\\x61":               "line 3: key 'a' is already on line 1",
		"a\nb\\x4":                 `line 2: 'b\x4' has a backslash`,
		"caf\xe9":                  "line 1: not UTF-8",
		"a\x00\n\x00":              "line 1: not UTF-8",
		"a\n\ufeffb":               "line 2: invisible character U+FEFF",
		strings.Repeat("a", 1<<15): "line 1: key of 32768 bytes",
	} {
		_, err := ReadKeys(strings.NewReader(text))
		require.ErrorContains(t, err, want)
	}
}

// policyOf takes attributes as "KEY=VALUE KEY=VALUE".
func policyOf(t *testing.T, attributes string) (Policy, error) {
	t.Helper()
	d := schema.Descriptor{Attributes: map[string]string{}}
	for pair := range strings.FieldsSeq(attributes) {
		key, value, _ := strings.Cut(pair, "=")
		d.Attributes[key] = value
	}
	table, err := schema.NewTable(schema.ParseTableName("t"), d, nil)
	require.NoError(t, err)
	return PolicyFor(table, Defaults{MaxFileSize: 1000, FlushSize: 10})
}

func TestSizeLimits(t *testing.T) {
	for attributes, limits := range map[string]map[int]int64{
		"":                                       {1: 20, 2: 1000},
		"MAX_FILESIZE=500 MEMSTORE_FLUSHSIZE=50": {1: 100, 2: 500},
		"SPLIT_POLICY=" + classPackage + "ConstantSizeRegionSplitPolicy":                 {1: 1000, 9: 1000},
		KeyClass + "=IncreasingToUpperBoundRegionSplitPolicy":                            {0: 1000, 1: 20, 2: 160, 3: 540, 4: 1000, 101: 1000},
		"SPLIT_POLICY=KeyPrefixRegionSplitPolicy hbase.increasing.policy.initial.size=7": {2: 56},
	} {
		p, err := policyOf(t, attributes)
		require.NoError(t, err)
		for regions, limit := range limits {
			require.False(t, p.ShouldSplit(Size{Total: limit, TableRegions: regions}), attributes)
			require.True(t, p.ShouldSplit(Size{Total: limit + 1, TableRegions: regions}), attributes)
		}
	}
	for _, attributes := range []string{"SPLIT_ENABLED=false", "SPLIT_POLICY=DisabledRegionSplitPolicy", "hbase.hregion.split.overallfiles=false"} {
		p, err := policyOf(t, attributes)
		require.NoError(t, err)
		require.False(t, p.ShouldSplit(Size{Total: 1 << 50, LargestStore: 20, TableRegions: 1}), attributes)
	}
}

func TestRestrict(t *testing.T) {
	for attributes, want := range map[string]string{
		"": "task7_row_1",
		"SPLIT_POLICY=KeyPrefixRegionSplitPolicy KeyPrefixRegionSplitPolicy.prefix_length=3":               "tas",
		"SPLIT_POLICY=DelimitedKeyPrefixRegionSplitPolicy DelimitedKeyPrefixRegionSplitPolicy.delimiter=_": "task7",
		keyRestriction + "type=KeyPrefix " + keyRestriction + "prefix_length=99":                           "task7_row_1",
		keyRestriction + "type=DelimitedKeyPrefix " + keyRestriction + "delimiter=_1":                      "task7_row",
	} {
		p, err := policyOf(t, attributes)
		require.NoError(t, err)
		require.Equal(t, want, string(p.Restrict([]byte("task7_row_1"))))
	}
}

func TestLoadSettings(t *testing.T) {
	for attributes, want := range map[string]Policy{
		"":                                   {LoadFor: time.Minute},
		"SPLIT_POLICY=BusyRegionSplitPolicy": {LoadRequests: busyRequests, LoadFor: time.Minute},
		KeyLoadRequests + "=50 " + KeyLoadSeconds + "=0.5": {LoadRequests: 50, LoadFor: time.Second / 2},
		KeyLoadRequests + "=50 SPLIT_ENABLED=false":        {LoadFor: time.Minute},
	} {
		p, err := policyOf(t, attributes)
		require.NoError(t, err)
		require.Equal(t, want, Policy{LoadRequests: p.LoadRequests, LoadFor: p.LoadFor}, attributes)
	}
}

func TestPolicyErrors(t *testing.T) {
	for attributes, want := range map[string]string{
		"SPLIT_POLICY=com.example.Mine": "unknown split policy com.example.Mine",
		"MAX_FILESIZE=10G":              `MAX_FILESIZE is "10G"`,
		"SPLIT_ENABLED=no":              `SPLIT_ENABLED is "no"`,
		KeyLoadRequests + "=NaN":        `requests is "NaN"`,
		keyRestriction + "type=Suffix":  `type is "Suffix"`,
	} {
		_, err := policyOf(t, attributes)
		require.ErrorContains(t, err, want)
	}
}

func TestMedian(t *testing.T) {
	for rows, want := range map[string]string{"": "", "a": "", "dcba": "c", "abbbbbbb": "", "aabbbbbb": "b", "abbbbbbc": "", "abbbbccc": "c"} {
		var samples [][]byte
		for i := range rows {
			samples = append(samples, []byte{rows[i]})
		}
		require.Equal(t, want, string(Median(samples)), rows)
	}
}
