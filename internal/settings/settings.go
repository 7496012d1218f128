// Package settings turns hbase-site.xml into the options that `minke start` and the
// processes of a cluster have in common. docs/configuration.md lists the keys.
//
// Invariant: every key is read before anything starts, so a bad value changes nothing.
package settings

import (
	"cmp"
	"math"
	"path"
	"strings"
	"time"

	"github.com/minkedb/minke/compaction"
	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/auth"
	"github.com/minkedb/minke/internal/clientservice"
	"github.com/minkedb/minke/internal/config"
	"github.com/minkedb/minke/internal/fair"
	"github.com/minkedb/minke/internal/memory"
	"github.com/minkedb/minke/internal/meta"
	"github.com/minkedb/minke/internal/region"
	"github.com/minkedb/minke/internal/schema"
	"github.com/minkedb/minke/master"
	"github.com/minkedb/minke/regionserver"
	"github.com/minkedb/minke/split"
)

// KeyMemory is the key from which a region server's limits are derived.
const KeyMemory = "minke.memory"

const minMemory = 16 << 20

// Common is what every kind of process is told.
type Common struct {
	ZNodeParent string
	MaxRequest  int
	// Memory is what Server's limits were derived from.
	Memory int64
	Access Access
	// Arbiter and Door are for the process's one RPC server.
	Arbiter *fair.Arbiter
	Door    *fair.Door
	// These two lack what they need to find their files and each other.
	Master master.Options
	Server regionserver.Options

	// Auth is set by Secure, and is nil if clients prove nothing.
	Auth *auth.Server

	site *config.Config
}

// Read reads the common keys, with hsync as the default of hbase.wal.hsync. Its error
// covers the keys that the caller has read before.
func Read(c *config.Config, hsync bool) (Common, error) {
	o := Common{
		site:        c,
		Access:      ReadAccess(c),
		ZNodeParent: path.Join("/", c.String("zookeeper.znode.parent", "/hbase")),
		MaxRequest:  int(positive(c, "hbase.ipc.max.request.size", 256<<20)),
		Memory:      c.Int64(KeyMemory, max(memory.Available()/4, minMemory)),
		Master: master.Options{
			SanityChecks:    c.Bool("hbase.table.sanity.checks", true),
			SnapshotTTL:     time.Duration(min(c.Int64("hbase.master.snapshot.ttl", 0), math.MaxInt32)) * time.Second,
			TrashDelay:      c.Millis("hbase.master.hfilecleaner.ttl", 5*time.Minute),
			BalancePeriod:   period(c, "hbase.balancer.period", time.Minute),
			NormalizePeriod: period(c, "hbase.normalizer.period", 5*time.Minute),
			Normalizer:      split.DefaultNormalizer().With(c.Bool, c.Int64),
		},
	}
	if o.Memory < minMemory {
		c.Reject(KeyMemory, "the least is 16m")
	}
	o.Master.Views = append(o.Master.Views, meta.Quotas(c.Bool("hbase.quota.enabled", false)))
	o.Arbiter = limits(c, o.Memory)
	var err error
	o.Server, err = serverOptions(c, o.Memory, hsync)
	o.Server.Arbiter = o.Arbiter
	o.BoundConnections(c, 0)
	refuseMissingProtection(c)
	return o, cmp.Or(c.Err(), err)
}

// Reload reads the settings again from where they came, and unless one is bad hands them to apply.
func (o Common) Reload(apply func(Common)) error {
	site, err := o.site.Reload()
	if err != nil {
		return err
	}
	next, err := Read(site, !o.Server.NoSync)
	if err = cmp.Or(CheckSpelling(site), err); err == nil {
		apply(next)
	}
	return err
}

func period(c *config.Config, key string, fallback time.Duration) time.Duration {
	d := c.Millis(key, fallback)
	if d <= 0 {
		c.Reject(key, "it must be above 0; there is a switch to turn this work off")
	}
	return d
}

func serverOptions(c *config.Config, memory int64, hsync bool) (regionserver.Options, error) {
	o := regionserver.Defaults(memory)
	o.Monitor = monitorOptions(c)
	o.NoSync = !c.Bool("hbase.wal.hsync", hsync)
	o.FlushSize = positive(c, split.KeyFlushSize, o.FlushSize)
	o.FlushAge = c.Millis("hbase.regionserver.optionalcacheflushinterval", o.FlushAge)
	o.MaxCellSize = c.Int64(region.KeyMaxCellSize, o.MaxCellSize)
	o.MaxRowSize = c.Int64(region.KeyMaxRowSize, o.MaxRowSize)
	o.TimestampSlop = c.Millis(region.KeyTimestampSlop, o.TimestampSlop)
	o.MaxReply = positive(c, "hbase.server.scanner.max.result.size", o.MaxReply)
	o.MaxScanners = int(positive(c, clientservice.KeyMaxScanners, int64(o.MaxScanners)))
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

func positive(c *config.Config, key string, fallback int64) int64 {
	n := c.Int64(key, fallback)
	if n <= 0 {
		c.Reject(key, "it must be above 0")
	}
	return n
}
