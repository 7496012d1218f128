// Package hbasetest runs real HBase, its clients and the minke binary as
// processes, for the tests under test/. HBase needs Java 17 and Maven.
//
// Invariants:
//   - Every server listens on loopback, on free ports. A standalone one has RPC on the port after ZooKeeper's.
//   - No process outlives the test that started it.
package hbasetest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
)

// smallJVM suits short runs on few cores. JAVA_OPTS replaces it.
const smallJVM = "-Xmx700m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"

// Path returns the absolute path of a file, given its path within the repository.
func Path(name string) string {
	_, source, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(source), "..", "..", name)
}

// Command prepares a program that is killed when the test ends. Its environment
// points the scripts under test/hbase at the given ZooKeeper port.
func Command(t testing.TB, port int, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), program, args...)
	// The later of two equal variables wins.
	cmd.Env = append([]string{"JAVA_OPTS=" + smallJVM}, os.Environ()...)
	cmd.Env = append(cmd.Env, "ZK_PORT="+strconv.Itoa(port))
	cmd.WaitDelay = 5 * time.Second
	dieWithParent(cmd)
	return cmd
}

// HBaseCommand prepares `test/hbase/hbase ARGS` against a ZooKeeper port.
func HBaseCommand(t testing.TB, port int, args ...string) *exec.Cmd {
	return Command(t, port, Path("test/hbase/hbase"), args...)
}

// Output runs a command and returns its standard output. If the command fails, so
// does the test, with all that the command printed.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		t.Fatalf("%s: %v\n%s\n%s", cmd, err, &stdout, tail(stderr.String()))
	}
	return stdout.String()
}

// Run runs `test/hbase/hbase ARGS` against a ZooKeeper port, as Output does. A tool
// that needs no server, such as hfile, takes port 0.
func Run(t testing.TB, port int, args ...string) string {
	t.Helper()
	return Output(t, HBaseCommand(t, port, args...))
}

// StartHBase starts standalone HBase on an empty folder, with settings of the form
// key=value, and returns once it takes calls.
func StartHBase(t testing.TB, settings ...string) *Server {
	t.Helper()
	// A first download of HBase must not count against the time allowed for starting.
	Run(t, 0, "classpath")
	settings = append([]string{
		"hbase.procedure.remote.dispatcher.delay.msec=5",
		"hbase.assignment.dispatch.wait.msec=5",
		"hbase.regionserver.msginterval=100",
	}, settings...)
	return start(t, Path("test/hbase/hbase"), settings, func(line string) bool {
		return strings.Contains(line, "Master has completed initialization")
	})
}

// StartMinke starts `minke start` on an empty folder, with settings of the form
// key=value, and returns once it takes calls.
func StartMinke(t testing.TB, settings ...string) *Server {
	t.Helper()
	return start(t, Build(t, "cmd/minke"), settings, saysReady)
}

func tail(text string) string {
	const keep = 8 << 10
	if len(text) <= keep {
		return text
	}
	return fmt.Sprintf("[%d bytes left out]\n%s", len(text)-keep, text[len(text)-keep:])
}
