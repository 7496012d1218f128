package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/minkedb/minke/client"
)

// A line is one event, on a cluster that restore has just returned from.
type line struct {
	name, title string
	measure     func(context.Context, *cluster) ([]figure, error)
}

// The DataNode comes last, since it stays lost.
var lines = []line{
	{"move", "a move", move},
	{"server", "killed server", func(ctx context.Context, c *cluster) ([]figure, error) { return killServer(ctx, c, 0) }},
	{"full-server", "killed server, 256 MB log", func(ctx context.Context, c *cluster) ([]figure, error) { return killServer(ctx, c, 256<<20) }},
	{"meta", "killed host of meta", killMetaHost},
	{"master", "killed master", killMaster},
	{"rolling", "rolling restart", restartAll},
	{"datanode", "DataNode lost", loseDataNode},
}

const (
	// probePause is short because Java's own pauses, of up to 10 s, hide when service is back.
	probePause = 10 * time.Millisecond
	// goesOn is the longest wait, in milliseconds, of a client that is said to go on.
	goesOn = 1000
)

func millis(name string, d time.Duration, goal float64) figure {
	return figure{name + ", ms", d.Seconds() * 1000, goal}
}

func javaErrors(loops map[string]loop) figure {
	f := figure{name: "Java's errors"}
	for _, l := range loops {
		f.value += float64(l.Errors)
	}
	return f
}

func move(ctx context.Context, c *cluster) ([]figure, error) {
	round := func() (map[string]loop, error) {
		return c.java.during("calls", func() error {
			regions, err := c.operator.Regions(ctx, table)
			for i := 0; err == nil && i < len(c.servers); i++ {
				err = c.operator.Move(ctx, regions[i].Encoded, c.home(i+1).address)
				time.Sleep(time.Second)
			}
			return err
		})
	}
	// The first round also pays for what the JVMs of the client and of HDFS load and compile.
	cold, err := round()
	if err == nil {
		err = c.restore(ctx)
	}
	if err != nil {
		return nil, err
	}
	warm, err := round()
	return []figure{
		millis("Java's longest wait, cold JVMs", cold["calls"].Longest, noGoal), millis("Java's longest wait in three", warm["calls"].Longest, 200),
		javaErrors(map[string]loop{"cold": cold["calls"], "warm": warm["calls"]}),
	}, err
}

// awaitRegions returns once every region answers.
func (c *cluster) awaitRegions(ctx context.Context) (err error) {
	for region := 0; err == nil && region < regionCount; region++ {
		err = await(ctx, "a region to be served", probePause, func() error {
			_, err := c.prober.Get(ctx, table, client.Get{Row: key(region, 0)})
			return err
		})
	}
	return err
}

// outage kills a process, and returns how long it takes until back returns: in all, and from the closing of its log.
func (c *cluster) outage(p *process, back func() error) ([]figure, error) {
	killed := time.Now()
	p.kill()
	if err := back(); err != nil {
		return nil, err
	}
	served := time.Now()
	closed, err := c.logClosed(killed, served)
	return []figure{millis("from the kill to service", served.Sub(killed), noGoal), millis("from the log's closing to service", served.Sub(closed), 500)}, err
}

func (c *cluster) metaHost(ctx context.Context) (*process, error) {
	meta, err := c.operator.Regions(ctx, "hbase:meta")
	if err != nil {
		return nil, err
	}
	return c.at(meta[0].Server)
}

func killServer(ctx context.Context, c *cluster, logBytes int) (figures []figure, err error) {
	spared, err := c.metaHost(ctx)
	if err != nil {
		return nil, err
	}
	victim := c.servers[slices.IndexFunc(c.servers, func(p *process) bool { return p != spared })]
	flushed, err := c.fillLog(ctx, victim, logBytes)
	if err != nil {
		return nil, err
	}
	loops, err := c.java.during("calls", func() (err error) {
		figures, err = c.outage(victim, func() error { return c.awaitRegions(ctx) })
		return err
	})
	if logBytes > 0 {
		figures = append(figures, figure{name: "flushed before the kill, MB", value: float64(flushed)})
	}
	return append(figures, millis("Java's longest wait", loops["calls"].Longest, noGoal), javaErrors(loops)), err
}

// fillLog gives a server so many bytes of unflushed cells, in rows of ten 100-byte values. It
// returns how many MB the server has flushed nonetheless, which leaves less to recover.
func (c *cluster) fillLog(ctx context.Context, server *process, size int) (flushed int, err error) {
	const keyValueOverhead = 20
	random := rand.NewChaCha8([32]byte{})
	for row, written := rowsPerRegion, 0; written < size; {
		var puts []client.Operation
		for ; len(puts) < 1000; row++ {
			for region := slices.Index(c.servers, server); region < regionCount; region += len(c.servers) {
				put := client.Put{Row: key(region, row)}
				for column := range 10 {
					v := client.Value{Family: []byte(bulkFamily), Qualifier: fmt.Appendf(nil, "field%03d", column), Value: make([]byte, 100)}
					_, _ = random.Read(v.Value) // it never fails
					put.Values = append(put.Values, v)
					written += keyValueOverhead + len(put.Row) + len(v.Family) + len(v.Qualifier) + len(v.Value)
				}
				puts = append(puts, put)
			}
		}
		if _, err := c.operator.Batch(ctx, table, puts...); err != nil {
			return 0, err
		}
	}
	loads, err := c.operator.RegionLoads(ctx, table)
	unflushed := 0
	for _, load := range loads {
		if load.Server == server.address {
			unflushed += load.MemstoreMB
		}
	}
	// Each region's figure is rounded.
	return max(0, size>>20-unflushed-regionCount/len(c.servers)), err
}

// The host of meta is a region server in HBase, and the active master in Minke.
func killMetaHost(ctx context.Context, c *cluster) ([]figure, error) {
	victim, err := c.metaHost(ctx)
	if err != nil {
		return nil, err
	}
	loops, err := c.java.during("calls newcomers", func() error {
		victim.kill()
		return cmp.Or(c.awaitMaster(ctx), c.awaitRegions(ctx))
	})
	return []figure{
		millis("Java's longest read or write", loops["calls"].Longest, goesOn),
		millis("a new Java client's longest wait", loops["newcomers"].Longest, goesOn), javaErrors(loops),
	}, err
}

// awaitMaster returns once a master answers.
func (c *cluster) awaitMaster(ctx context.Context) error {
	return await(ctx, "a master", probePause, func() error {
		_, err := c.prober.ListTables(ctx)
		return err
	})
}

func killMaster(ctx context.Context, c *cluster) (figures []figure, err error) {
	status, err := c.operator.Status(ctx)
	if err != nil {
		return nil, err
	}
	victim, err := c.at(status.Master)
	if err != nil {
		return nil, err
	}
	loops, err := c.java.during("calls newcomers admin", func() (err error) {
		figures, err = c.outage(victim, func() error { return c.awaitMaster(ctx) })
		return err
	})
	return append(figures, millis("Java's longest admin call", loops["admin"].Longest, noGoal),
		millis("Java's longest read or write", loops["calls"].Longest, goesOn),
		millis("a new Java client's longest wait", loops["newcomers"].Longest, goesOn), javaErrors(loops)), err
}

func restartAll(ctx context.Context, c *cluster) ([]figure, error) {
	stopGohbase := driveGohbase(ctx, c.quorum)
	loops, err := c.java.during("calls scans", func() error {
		for _, p := range c.nodes() {
			if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
				return err
			}
			err := await(ctx, p.address+" to stop", probePause, func() error {
				if p.runs() {
					return errors.New("it still runs")
				}
				return nil
			})
			if err = cmp.Or(err, p.start(), c.awaitNodes(ctx), c.awaitRegions(ctx)); err != nil {
				return err
			}
		}
		return nil
	})
	return []figure{millis("Java's longest read or write", loops["calls"].Longest, noGoal), javaErrors(loops), {name: "gohbase's errors", value: float64(stopGohbase())}}, err
}

func loseDataNode(ctx context.Context, c *cluster) ([]figure, error) {
	loops, err := c.java.during("calls", func() error {
		// Hdfs.java watches for this file.
		if err := os.WriteFile(filepath.Join(c.dir, "hdfs", "stop-0"), nil, 0o644); err != nil {
			return err
		}
		if err := c.hdfs.awaitLog(ctx, "stopped: DataNode 0"); err != nil {
			return err
		}
		time.Sleep(3 * time.Second)
		// New files must do without it too, while the NameNode still offers it.
		err := c.operator.FlushTable(ctx, table)
		time.Sleep(3 * time.Second)
		return err
	})
	lost := slices.DeleteFunc(c.nodes(), (*process).runs)
	return []figure{millis("Java's longest wait", loops["calls"].Longest, 1000), javaErrors(loops), {name: "processes lost", value: float64(len(lost))}}, err
}
