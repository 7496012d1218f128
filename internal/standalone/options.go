package standalone

import (
	"cmp"
	"net"
	"os"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/minkedb/minke/compaction"
	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/config"
	"github.com/minkedb/minke/internal/memory"
	"github.com/minkedb/minke/internal/region"
	"github.com/minkedb/minke/internal/schema"
	"github.com/minkedb/minke/master"
	"github.com/minkedb/minke/regionserver"
	"github.com/minkedb/minke/split"
)

const (
	keyPort          = "hbase.master.port"
	keyZooKeeperPort = "hbase.zookeeper.property.clientPort"
	keyMemory        = "minke.memory"
	minMemory        = 16 << 20
)

// Options configure a Server. Make them with Configure.
type Options struct {
	// Host is the name that clients are told. A port of 0 is any that is free.
	Host, Bind, ZooKeeperBind string
	Port, ZooKeeperPort       int
	ZNodeParent               string
	MaxRequest                int
	// Memory is what Server's limits were derived from.
	Memory int64
	// Start fills in what these two need to find each other, and gives the master
	// the Server's FS, Root and Logger.
	Master master.Options
	Server regionserver.Options
}

// Configure reads the settings for a server on a local folder. docs/configuration.md lists them.
func Configure(c *config.Config, dir string) (Options, error) {
	o := Options{
		Bind: c.String("hbase.master.ipc.address", "127.0.0.1"),
		Port: port(c, keyPort, 16000), ZooKeeperPort: port(c, keyZooKeeperPort, 2181),
		ZNodeParent: c.String("zookeeper.znode.parent", "/hbase"),
		MaxRequest:  int(positive(c, "hbase.ipc.max.request.size", 256<<20)),
		Memory:      c.Int64(keyMemory, max(memory.Available()/4, minMemory)),
		Master: master.Options{
			SanityChecks: c.Bool("hbase.table.sanity.checks", true),
			TrashDelay:   c.Millis("hbase.master.hfilecleaner.ttl", 5*time.Minute),
		},
	}
	if o.Memory < minMemory {
		c.Reject(keyMemory, "the least is 16m")
	}
	o.ZooKeeperBind = c.String("hbase.zookeeper.property.clientPortAddress", o.Bind)
	o.Host = c.String("hbase.master.hostname", hostFor(o.Bind))
	var err error
	o.Server, err = serverOptions(c, o.Memory)
	o.Server.FS, o.Server.Root = vfs.Default, dir
	refuseMissingFeatures(c)
	return o, cmp.Or(c.Err(), err)
}

func serverOptions(c *config.Config, memory int64) (regionserver.Options, error) {
	o := regionserver.Defaults(memory)
	o.NoSync = !c.Bool("hbase.wal.hsync", true)
	o.FlushSize = positive(c, split.KeyFlushSize, o.FlushSize)
	o.FlushAge = c.Millis("hbase.regionserver.optionalcacheflushinterval", o.FlushAge)
	o.MaxCellSize = c.Int64(region.KeyMaxCellSize, o.MaxCellSize)
	o.MaxRowSize = c.Int64(region.KeyMaxRowSize, o.MaxRowSize)
	o.TimestampSlop = c.Millis(region.KeyTimestampSlop, o.TimestampSlop)
	o.MaxReply = positive(c, "hbase.server.scanner.max.result.size", o.MaxReply)
	o.ScannerLease = time.Duration(positive(c, "hbase.client.scanner.timeout.period", o.ScannerLease.Milliseconds())) * time.Millisecond
	o.Compacts = c.Bool("hbase.regionserver.compaction.enabled", o.Compacts)
	o.Compaction = compaction.DefaultPolicy(o.FlushSize).With(c.Float)
	o.SlowestCompaction = float64(positive(c, "hbase.hstore.compaction.throughput.lower.bound", int64(o.SlowestCompaction)))
	o.FastestCompaction = float64(positive(c, "hbase.hstore.compaction.throughput.higher.bound", int64(o.FastestCompaction)))
	o.SlowestCompaction = min(o.SlowestCompaction, o.FastestCompaction)

	o.Split = split.Defaults{Class: c.String(split.KeyClass, ""), MaxFileSize: c.Int64(split.KeyMaxFileSize, 0), FlushSize: o.FlushSize}
	if _, err := split.PolicyFor(&schema.Table{}, o.Split); err != nil {
		c.Reject(split.KeyClass, err.Error())
	}
	// Read now, so that a bad value stops the start and not each flush.
	settings := map[string]string{}
	_, err := hfile.ParseFormat(func(key string) (string, bool) {
		if strings.HasPrefix(key, "hbase.") && c.Has(key) {
			settings[key] = c.String(key, "")
		}
		value, ok := settings[key]
		return value, ok
	}, hfile.Flush)
	o.Setting = func(key string) (value string, ok bool) {
		value, ok = settings[key]
		return value, ok
	}
	return o, err
}

func port(c *config.Config, key string, fallback int) int {
	n := c.Int(key, fallback)
	if n < 0 || n > 65535 {
		c.Reject(key, "a port is from 0 to 65535")
	}
	return n
}

func positive(c *config.Config, key string, fallback int64) int64 {
	n := c.Int64(key, fallback)
	if n <= 0 {
		c.Reject(key, "it must be above 0")
	}
	return n
}

// hostFor returns the name by which clients reach a server that listens at an address.
func hostFor(bind string) string {
	if bind == "127.0.0.1" {
		return "localhost"
	}
	if name, err := os.Hostname(); err == nil && net.ParseIP(bind).IsUnspecified() {
		return name
	}
	return bind
}

// refuseMissingFeatures stops a start that would serve without what its settings ask for.
func refuseMissingFeatures(c *config.Config) {
	if key := "hbase.security.authentication"; !strings.EqualFold(c.String(key, "simple"), "simple") {
		c.Reject(key, "Minke does not authenticate clients")
	}
	for key, reason := range map[string]string{
		"hbase.security.authorization":   "Minke has no access control",
		"hbase.server.netty.tls.enabled": "Minke has no TLS",
	} {
		if c.Bool(key, false) {
			c.Reject(key, reason)
		}
	}
	for _, kind := range []string{"master", "regionserver", "region", "user.region", "wal"} {
		key := "hbase.coprocessor." + kind + ".classes"
		for class := range strings.SplitSeq(c.String(key, ""), ",") {
			if class, _, _ = strings.Cut(strings.TrimSpace(class), "|"); class != "" && !schema.IsBuiltInCoprocessor(class) {
				c.Reject(key, "Minke cannot run the Java coprocessor "+class)
			}
		}
	}
}
