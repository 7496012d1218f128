package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/hbasetest"
)

const (
	table         = "outage"
	regionCount   = 12
	rowsPerRegion = 50
	// Clients use the first family, and the second fills logs.
	family, bulkFamily = "f", "bulk"
)

var hbaseScript = hbasetest.Path("test/hbase/hbase")

// A process can be started again after it has ended.
type process struct {
	// address is where a master or region server takes calls.
	address, log string
	command      []string
	jvm          string

	cmd    *exec.Cmd
	exited chan struct{}
}

func (p *process) start() error {
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	cmd, exited := exec.Command(p.command[0], p.command[1:]...), make(chan struct{})
	cmd.Stdout, cmd.Stderr, cmd.Env = log, log, append([]string{"JAVA_OPTS=" + p.jvm}, os.Environ()...)
	if err = cmd.Start(); err == nil {
		p.cmd, p.exited = cmd, exited
		go func() {
			_ = cmd.Wait() // how it ended is in its log
			close(exited)
		}()
	}
	return errors.Join(err, log.Close())
}

func (p *process) runs() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.cmd != nil
	}
}

func (p *process) kill() {
	if p.runs() {
		_ = p.cmd.Process.Kill() // it fails only if the process has ended
		<-p.exited
	}
}

// A cluster is one product with all that it runs on. Both take the same commands and settings.
type cluster struct {
	program, dir     string
	quorum           string
	zooKeeper, hdfs  *process
	masters, servers []*process
	// operator retries, and prober makes one short attempt.
	operator, prober *client.Client
	java             *java
}

func (c *cluster) nodes() []*process { return slices.Concat(c.masters, c.servers) }

func (c *cluster) start(ctx context.Context) error {
	port, err := strconv.Atoi(cmp.Or(os.Getenv("ZK_PORT"), "2181"))
	if err != nil {
		return fmt.Errorf("ZK_PORT: %w", err)
	}
	if output, err := exec.CommandContext(ctx, hbaseScript, "classpath").CombinedOutput(); err != nil {
		return fmt.Errorf("fetching HBase: %w\n%s", err, output)
	}
	c.quorum = fmt.Sprint("127.0.0.1:", port)
	newProcess := func(name, jvm string, command ...string) *process {
		return &process{log: filepath.Join(c.dir, name+".log"), jvm: jvm, command: command}
	}
	c.zooKeeper = newProcess("zookeeper", "-Xmx256m", hbaseScript, "zookeeper", filepath.Join(c.dir, "zookeeper"))
	c.hdfs = newProcess("hdfs", "-Xmx1g", hbaseScript, "hdfs", filepath.Join(c.dir, "hdfs"), "3")
	newNode := func(role, jvm string, offset int) *process {
		p := newProcess(fmt.Sprint(role, "-", port+offset), jvm, c.program, role,
			fmt.Sprintf("-Dhbase.rootdir=hdfs://127.0.0.1:%d/hbase", port+2), "-Ddfs.replication=3",
			"-Dhbase.zookeeper.quorum=127.0.0.1", fmt.Sprint("-Dhbase.zookeeper.property.clientPort=", port), "-Dzookeeper.session.timeout=6000",
			"-Dhbase.master.hostname=localhost", "-Dhbase.unsafe.regionserver.hostname=localhost", fmt.Sprintf("-Dhbase.%s.port=%d", role, port+offset),
			"-Dminke.memory=2g")
		p.address = fmt.Sprint("localhost:", port+offset)
		return p
	}
	c.masters = []*process{newNode("master", "-Xmx1g", 5), newNode("master", "-Xmx1g", 6)}
	c.servers = []*process{newNode("regionserver", "-Xmx2g", 7), newNode("regionserver", "-Xmx2g", 8), newNode("regionserver", "-Xmx2g", 9)}

	if err := errors.Join(c.zooKeeper.start(), c.hdfs.start()); err != nil {
		return err
	}
	if err := errors.Join(c.zooKeeper.awaitLog(ctx, "ready: "), c.hdfs.awaitLog(ctx, "ready: ")); err != nil {
		return err
	}
	if err := c.startNodes(); err != nil {
		return err
	}
	connect := func(config client.Config) (connected *client.Client, err error) {
		config.ZooKeeper = []string{c.quorum}
		err = await(ctx, "the cluster to start", 100*time.Millisecond, func() (err error) {
			connected, err = client.Connect(ctx, config)
			return err
		})
		return connected, err
	}
	if c.operator, err = connect(client.Config{}); err != nil {
		return err
	}
	if c.prober, err = connect(client.Config{Attempts: 1, Timeout: time.Second}); err != nil {
		return err
	}
	if c.java, err = startJava(ctx, filepath.Join(c.dir, "client.log")); err != nil {
		return err
	}
	if err := c.awaitNodes(ctx); err != nil {
		return err
	}
	return c.createTable(ctx)
}

func (c *cluster) stop() {
	if c.java != nil {
		c.java.stop()
	}
	for _, connected := range []*client.Client{c.operator, c.prober} {
		if connected != nil {
			connected.Close()
		}
	}
	for _, p := range append(c.nodes(), c.hdfs, c.zooKeeper) {
		if p != nil {
			p.kill()
		}
	}
}

func (c *cluster) startNodes() (err error) {
	for _, p := range c.nodes() {
		if !p.runs() {
			err = errors.Join(err, p.start())
		}
	}
	return err
}

// awaitNodes waits until the active master knows every process, and has nothing to do.
func (c *cluster) awaitNodes(ctx context.Context) error {
	return await(ctx, "every process to join", 100*time.Millisecond, func() error {
		status, err := c.prober.Status(ctx)
		if err == nil && (len(status.Servers) != len(c.servers) || len(status.BackupMasters) != len(c.masters)-1 || len(status.InTransition) > 0) {
			err = fmt.Errorf("the status is %+v", status)
		}
		return err
	})
}

func key(region, row int) []byte { return fmt.Appendf(nil, "%02d-%07d", region, row) }

func (c *cluster) createTable(ctx context.Context) error {
	var splits [][]byte
	var puts []client.Operation
	for region := range regionCount {
		splits = append(splits, key(region, 0))
		for row := range rowsPerRegion {
			puts = append(puts, client.Put{Row: key(region, row), Values: []client.Value{{Family: []byte(family), Qualifier: []byte(family), Value: make([]byte, 100)}}})
		}
	}
	// Regions are to stay as and where they are, and to flush only when told.
	description := client.Table{Name: table, Families: []client.Family{{Name: family}, {Name: bulkFamily}},
		Attributes: map[string]string{"SPLIT_ENABLED": "false", "MEMSTORE_FLUSHSIZE": fmt.Sprint(512 << 20)}}
	if err := c.operator.CreateTable(ctx, description, splits[1:]...); err != nil {
		return err
	}
	if _, err := c.operator.SwitchBalancer(ctx, false); err != nil {
		return err
	}
	_, err := c.operator.Batch(ctx, table, puts...)
	return err
}

// home returns the server on which restore leaves a region.
func (c *cluster) home(region int) *process { return c.servers[region%len(c.servers)] }

// restore starts what has ended, spreads the regions evenly and flushes them.
func (c *cluster) restore(ctx context.Context) error {
	if err := c.startNodes(); err != nil {
		return err
	}
	if err := c.awaitNodes(ctx); err != nil {
		return err
	}
	return await(ctx, "the regions to be spread", 100*time.Millisecond, func() error {
		regions, err := c.operator.Regions(ctx, table)
		for i, r := range regions {
			if r.Server != c.home(i).address {
				err = errors.Join(err, c.operator.Move(ctx, r.Encoded, c.home(i).address))
			}
		}
		return cmp.Or(err, c.operator.FlushTable(ctx, table))
	})
}

// at returns the process that has an address.
func (c *cluster) at(address string) (*process, error) {
	for _, p := range c.nodes() {
		if p.address == address {
			return p, nil
		}
	}
	return nil, fmt.Errorf("no process has the address %q", address)
}

var closedByRecovery = regexp.MustCompile(`(?m)^(\S+ \S+) .*(commitBlockSynchronization\(.* file=.*\) successful|internalReleaseLease: .*closed)`)

// logClosed returns when, between two moments, the NameNode last closed a file whose writer had died.
func (c *cluster) logClosed(from, to time.Time) (closed time.Time, err error) {
	text, err := os.ReadFile(c.hdfs.log)
	for _, match := range closedByRecovery.FindAllSubmatch(text, -1) {
		if at, err := time.ParseInLocation("2006-01-02 15:04:05,000", string(match[1]), time.Local); err == nil && at.After(from) && at.Before(to) {
			closed = at
		}
	}
	if err == nil && closed.IsZero() {
		err = errors.New("the NameNode's log does not show that it closed a file")
	}
	return closed, err
}

func (p *process) awaitLog(ctx context.Context, text string) error {
	return await(ctx, p.log, 20*time.Millisecond, func() error {
		log, err := os.ReadFile(p.log)
		if err == nil && !bytes.Contains(log, []byte(text)) {
			err = fmt.Errorf("it lacks %q", text)
		}
		return err
	})
}

// await repeats try until it succeeds.
func await(ctx context.Context, what string, pause time.Duration, try func() error) error {
	deadline := time.Now().Add(3 * time.Minute)
	for err := try(); err != nil; err = try() {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return fmt.Errorf("waiting for %s: %w", what, cmp.Or(ctx.Err(), err))
		}
		time.Sleep(pause)
	}
	return nil
}
