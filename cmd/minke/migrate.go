package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/config"
	"github.com/minkedb/minke/internal/migrate"
)

func migrateCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{
		Use: "migrate [TABLE...]", Short: "Move tables from a running HBase into Minke",
		Long: `Move tables from a running HBase: snapshot them there, import them with their schemas and
region boundaries, and compare every row with HBase's own reading of the snapshot. It changes
no table of HBase's and overwrites none of Minke's. Writes to HBase after the snapshots are not
carried. If the command is cut short, run it again.`,
		Example: `  minke migrate --from zk1,zk2,zk3 --from-root hdfs://namenode:8020/hbase pets shop:orders
  minke migrate --from-config /etc/hbase/conf/hbase-site.xml --all`,
	}
	var m migrate.Migration
	var from sourceFlags
	flags := cmd.Flags()
	flags.Func("from", "HBase's ZooKeeper, as `host[:port],...[:/znode]`", once(&from.quorum, parseText))
	flags.Func("from-root", "HBase's hbase.rootdir: a `folder` or an hdfs:// URL", once(&from.root, parseText))
	flags.Func("from-config", "read these two, and the settings of HDFS, from HBase's hbase-site.xml `file`", once(&from.file, parseText))
	all := flags.Bool("all", false, "move every table but HBase's own")
	abandon := flags.Bool("abandon", false, "only remove what a run that was cut short has left in both clusters")
	flags.BoolVar(&m.NoCompare, "no-compare", false, "verify only the files' checksums, and make no clone in HBase")
	unsetFlag(cmd, &m.Unset)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *all == (len(args) > 0) {
			return exitErrorf(exitUsage, "name the tables, or give --all")
		}
		if !*all {
			m.Tables = args
		}
		site, err := from.site()
		if err != nil {
			return err
		}
		return withClient(cmd, load, func(ctx context.Context, c *client.Client) error {
			release, err := connectSource(ctx, &m, site)
			if err != nil {
				return fmt.Errorf("the source: %w", err)
			}
			defer release()
			if m.To = c; *abandon {
				return m.Abandon(ctx)
			}
			w := &migrationWatcher{cmd: cmd, asJSON: *asJSON, progress: showProgress(cmd.ErrOrStderr(), "migrating")}
			m.Watcher = w
			err = m.Run(ctx)
			w.progress.stop()
			return cmp.Or(err, w.err)
		})
	}
	return cmd
}

type sourceFlags struct{ quorum, root, file string }

const rootKey = "hbase.rootdir"

// site returns HBase's settings. Nothing is taken from Minke's, or from a default.
func (f sourceFlags) site() (site *config.Config, err error) {
	const quorumKey = "hbase.zookeeper.quorum"
	values := map[string]string{}
	if quorum, znode, hasZNode := strings.Cut(f.quorum, "/"); f.quorum != "" {
		if values[quorumKey] = strings.TrimSuffix(quorum, ":"); hasZNode {
			values["zookeeper.znode.parent"] = "/" + znode
		}
	}
	if f.root != "" {
		values[rootKey] = f.root
	}
	if site = config.New(values); f.file != "" {
		var overrides []string
		for key, value := range values {
			overrides = append(overrides, key+"="+value)
		}
		if site, err = config.LoadFile(f.file, overrides); err != nil {
			return nil, err
		}
	}
	if !site.Has(quorumKey) || !site.Has(rootKey) {
		return nil, exitErrorf(exitUsage, "give --from and --from-root, or a --from-config that sets %s and %s", quorumKey, rootKey)
	}
	return site, nil
}

func connectSource(ctx context.Context, m *migrate.Migration, site *config.Config) (release func(), err error) {
	folder, releaseFolder, err := openFolder(site.String(rootKey, ""), func() (*config.Config, error) { return site, nil })
	if err != nil {
		return nil, err
	}
	if m.From, err = connect(ctx, site); err != nil {
		releaseFolder()
		return nil, err
	}
	m.Root = folder
	return func() { m.From.Close(); releaseFolder() }, nil
}

// A migrationWatcher shows progress, and prints a line for each table as soon as Minke has it.
type migrationWatcher struct {
	cmd      *cobra.Command
	asJSON   bool
	progress *progress
	err      error
}

func (w *migrationWatcher) show(table, format string, args ...any) {
	w.progress.detail.Store(" " + escape(table) + ": " + fmt.Sprintf(format, args...))
}

func (w *migrationWatcher) Snapshotting(table string) { w.show(table, "taking a snapshot") }

func (w *migrationWatcher) Copying(table string, done, total int64) {
	w.show(table, "copied %s of %s", inUnits(done), inUnits(total))
}

func (w *migrationWatcher) Comparing(table string, done, total int) {
	w.show(table, "compared %d of %s", done, counted(total, "region"))
}

type migratedRecord struct {
	Table   string `json:"table"`
	Earlier bool   `json:"earlier,omitempty"`
	*migratedNow
}

type migratedNow struct {
	At      string `json:"as_of"`
	Resumed bool   `json:"resumed"`
	Regions int    `json:"regions"`
	filesRecord
	Compared *comparedRecord `json:"compared"`
}

type comparedRecord struct {
	Rows     int64  `json:"rows"`
	Cells    int64  `json:"cells"`
	Checksum string `json:"checksum"`
}

func (w *migrationWatcher) Migrated(result migrate.Result) {
	r := migratedRecord{Table: escape(result.Table), Earlier: result.Earlier}
	text := r.Table + ": an earlier run has migrated it\n"
	if !result.Earlier {
		r.migratedNow = &migratedNow{At: result.At.Format(time.RFC3339), Resumed: result.Resumed, Regions: result.Regions, filesRecord: filesRecordOf(result.Totals)}
		verified := "the files' checksums are verified; the rows were not compared with HBase's"
		if t := result.Compared; t != nil {
			r.Compared = &comparedRecord{t.Rows, t.Cells, fmt.Sprintf("%016x", t.Checksum)}
			verified = fmt.Sprintf("HBase and Minke both read %s, %s, checksum %s", counted(int(t.Rows), "row"), counted(int(t.Cells), "cell"), r.Compared.Checksum)
		}
		at := r.At
		if r.Resumed {
			at += ", when an earlier run took its snapshot"
		}
		text = fmt.Sprintf("%s as of %s: %s, %s; %s\n", r.Table, at, counted(r.Regions, "region"), r.filesRecord, verified)
	}
	w.progress.stop()
	w.err = cmp.Or(w.err, report{r, text}.print(w.cmd.OutOrStdout(), w.asJSON))
	w.progress = showProgress(w.cmd.ErrOrStderr(), "migrating")
}
