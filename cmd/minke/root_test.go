package main

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/config"
	"github.com/minkedb/minke/internal/gateway"
)

// deadAddress returns an address of the test's own on which nothing listens any more.
func deadAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	return listener.Addr().String()
}

func requireFailure(t *testing.T, args []string, status int, want string) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	require.Equal(t, status, execute(t.Context(), args, &stdout, &stderr), "%q: %s", args, &stderr)
	require.Empty(t, stdout.String())
	require.Regexp(t, `^minke: .*\n$`, stderr.String())
	require.Contains(t, stderr.String(), want)
}

func TestBadCommandLines(t *testing.T) {
	quorum := "-Dhbase.zookeeper.quorum=" + deadAddress(t)
	for line, want := range map[string]string{
		"scna t":                                      "Did you mean this? scan",
		"table":                                       "table needs a command (see minke table --help)",
		"table rename":                                `unknown command "rename"`,
		"get t":                                       "too few arguments: want TABLE ROW [COLUMN...]",
		"flush t u":                                   `unexpected argument "u"`,
		"get t r --nope":                              "unknown flag: --nope",
		"get t r :q":                                  `":q" names no family`,
		"get t r --versions 0":                        "want a whole number from 1",
		"get t r --timestamp 2027-01-02":              "want a timestamp in milliseconds",
		"get t r --time-range 5..0":                   "the range is empty",
		"get t r --time-range 5,9":                    "want FROM..TO",
		"get t r --timestamp 1 --time-range 1..":      "none of the others",
		"scan t --prefix a --start b":                 "none of the others",
		"scan t --filter=":                            "the filter is empty",
		"put t r f:q v":                               `"f:q" is not FAMILY:QUALIFIER=VALUE`,
		"put t r f=v":                                 `"f=v" is not FAMILY:QUALIFIER=VALUE`,
		"put t r f:q=1.5 --increment":                 `cannot increment by "1.5"`,
		"put t r f:q=v --ttl 60":                      "with its unit",
		"put t r f:q=v --durability none":             "want USE_DEFAULT, SKIP_WAL",
		"put t r f:q=v --if f:q":                      "one of = != <",
		"put t r f:q=v --if f:a=1 --if f:b=2":         "only once",
		"put t r f:q=v --if-time-range 1..":           "needs --if",
		"put t r f:a=1 --delete f":                    "would also delete f:a",
		"put t r f:a=1 f:b=1 --delete f:b":            "would also delete f:b",
		"snapshot import a b --clone=":                "it is empty",
		"snapshot import a b --as=":                   "it is empty",
		"migrate t --from-config=":                    "it is empty",
		"import t a --temp-dir=":                      "it is empty",
		"delete t r --one-version":                    "needs a column",
		"delete t r f --one-version":                  "needs --timestamp",
		"table create t f,VERSIONS=3":                 "is not FAMILY or FAMILY:KEY=VALUE",
		"table create t f:VERSIONS":                   `"VERSIONS" is not KEY=VALUE`,
		"table create t f --presplit hex":             "missing [regions]",
		"table create t f --presplit md5 --regions 2": "want hex, decimal or uniform",
		"table create t f --presplit hex --regions 2 --last-row z": "no number in base 16",
		"table create t f --first-row a":                           "need --presplit",
		"table alter t":                                            "nothing to change",
		"compact":                                                  "name the table",
		"compact t --switch off":                                   "takes no table",
		"compact --switch no":                                      "want on or off",
		"compact t --cancel --major":                               "none of the others",
		"split t":                                                  "one of REGION, --at ROW and --all",
		"split t @a --all":                                         "one of REGION, --at ROW and --all",
		"split t --at=":                                            "it is empty",
		"merge t @a":                                               "too few arguments",
		"window set 25:00-26:00":                                   "25:00 is no time of day",
		"window set Sat 01:00-05:00":                               "put 'Sat 01:00-05:00' in quotes",
		"window clear --table=":                                    "it is empty",
		"drop-range t --yes":                                       "at least one of the flags",
		"drop-range t --yes --prefix=":                             "it is empty",
		"drop-range t --yes --start= --stop b":                     "it is empty",
		"drop-range t --yes --prefix a --stop b":                   "none of the others",
		"drop-range t --yes --start b --stop b":                    "the range is empty",
	} {
		requireFailure(t, append(strings.Fields(line), quorum), exitUsage, want)
	}
}

func TestTheLastSettingWins(t *testing.T) {
	const key = "hbase.zookeeper.quorum="
	inFile, first, last := deadAddress(t), deadAddress(t), deadAddress(t)
	file := filepath.Join(t.TempDir(), "site.xml")
	require.NoError(t, os.WriteFile(file, []byte(`<configuration><property name="hbase.zookeeper.quorum" value="`+inFile+`"/></configuration>`), 0o644))

	requireFailure(t, []string{"table", "list", "--config", file}, exitFailed, "ZooKeeper at "+inFile)
	requireFailure(t, []string{"get", "-D" + key + first, "t", "-D", key + last, "r", "--config", file}, exitFailed, "ZooKeeper at "+last)
	requireFailure(t, []string{"table", "-D", key + first, "list", "-D" + key + last, "-Dunknown=${x}"}, exitFailed, "ZooKeeper at "+last)
	requireFailure(t, []string{"table", "list", "-D" + key + last, "--config", file + ".absent"}, exitFailed, "site.xml.absent")
	requireFailure(t, []string{"table", "list", "-D" + key + last, "-Dhbase.rpc.timeout=soon"}, exitFailed, `hbase.rpc.timeout="soon" (from -D)`)
}

func TestClientConfig(t *testing.T) {
	c, err := clientConfig(config.New(map[string]string{
		"hbase.zookeeper.quorum": "a, b:1,\n::1,[::2]:2", "hbase.zookeeper.property.clientPort": "9",
		"zookeeper.znode.parent": "/p", "hbase.client.retries.number": "0", "hbase.rpc.timeout": "1000",
	}))
	require.NoError(t, err)
	require.Equal(t, client.Config{ZooKeeper: []string{"a:9", "b:1", "[::1]:9", "[::2]:2"}, ZNode: "/p", Attempts: 1, Timeout: time.Second}, c)

	_, err = clientConfig(config.New(map[string]string{"hbase.zookeeper.property.clientPort": "70000"}))
	require.ErrorContains(t, err, "want a port")
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		require.Contains(t, cmd.Example, cmd.CommandPath())
		for _, child := range cmd.Commands() {
			check(child)
		}
	}
	check(rootCommand())
}

func TestMessagesCannotControlTheTerminal(t *testing.T) {
	require.Equal(t, `é \x1B[2J \xFF\xC2\x9B end`, oneLine("é\n\t\x1b[2J \xff\u009b\r\nend"))
}

func TestATableIsPrintedBeforeItEnds(t *testing.T) {
	var output bytes.Buffer
	var printer cellPrinter
	printer.open(&output)
	for range alignBytes {
		require.NoError(t, printer.print(client.Row{Key: []byte("row"), Cells: []client.Cell{{}}}))
	}
	before := output.Len()
	require.NoError(t, printer.flush())
	require.Less(t, output.Len()-before, before/2)
}

func TestARowIsPrintedWhileTheNextIsAwaited(t *testing.T) {
	for _, asJSON := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			var output bytes.Buffer
			printer := cellPrinter{json: asJSON}
			require.NoError(t, printer.printAll(&output, func(yield func(client.Row, error) bool) {
				for _, key := range []string{"first", "second"} {
					require.True(t, yield(client.Row{Key: []byte(key), Cells: []client.Cell{{}}}, nil))
					time.Sleep(holdBack)
					synctest.Wait()
					require.Contains(t, output.String(), key)
				}
			}))
		})
	}
}

func TestTheNullDeviceIsNoTerminal(t *testing.T) {
	null, err := os.Open(os.DevNull)
	require.NoError(t, err)
	require.False(t, isTerminal(null))
	require.NoError(t, null.Close())
}

func TestAKeyIsUnsetAsItIsTyped(t *testing.T) {
	table := client.Table{Attributes: map[string]string{"coprocessor$1": "x", "owner": "a", "OWNER": "b", "READONLY": "true"}}
	require.NoError(t, alter(&table, client.Table{}, []string{"coprocessor$1", "owner", "readonly"}, nil))
	require.Equal(t, map[string]string{"OWNER": "b"}, table.Attributes)
}

func TestAnEmptyGatewayFlagIsRefused(t *testing.T) {
	cmd, _, err := rootCommand().Find([]string{"rest"})
	require.NoError(t, err)
	cmd.InheritedFlags() // which merges them in
	require.ErrorContains(t, parseGatewayFlags(cmd, gateway.Kind{}, []string{"--bind="}), "--bind: it is empty")
}

func TestAnExportFromARemovedFolderFails(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	require.NoError(t, os.Remove(dir))
	var flags lakeFlags
	require.Error(t, flags.export(nil, func() (*config.Config, error) { return nil, os.ErrNotExist }, "t", client.Scan{}, "out"))
}
