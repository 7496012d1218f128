//go:build outside && linux

package faults

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/ensemble"
	"github.com/minkedb/minke/internal/hbasetest"
)

const restartDelay = 200 * time.Millisecond

var crashReport = regexp.MustCompile(`(?m)^(panic: |fatal error: |WARNING: DATA RACE|goroutine \d+ \[).*|level=ERROR.*panic.*`)

// An excuse is a cause of an exit, by the error that the process prints.
type excuse struct {
	name string
	line *regexp.Regexp
}

var (
	// A loaded machine can end a session without any fault.
	expired = excuse{"its session expired", regexp.MustCompile(regexp.QuoteMeta(ensemble.ErrExpired.Error()))}
	ousted  = excuse{"it found itself fenced", regexp.MustCompile(`^minke: (log |.*` + cluster.ErrStale.Error() + `|.*has taken over the catalog)`)}
	mute    = excuse{"it could not write to HDFS", regexp.MustCompile(`^minke: (log |this master cannot write to HDFS)`)}
)

// A process is a master or a region server that is restarted whenever it exits, as by
// systemd. An exit that no fault explains fails the test.
type process struct {
	host
	t       *testing.T
	master  bool
	command []string
	log     string
	note    func(event string)

	mu      sync.Mutex
	running *os.Process // or nil
	// holds counts the faults that keep it from starting.
	holds int
	// signalled is what has told this life to end, if anything.
	signalled syscall.Signal
	// excuses are what the present fault allows it to exit with.
	excuses []excuse
}

func (p *process) rpcAddress() string { return p.address + ":" + rpcPort }

// supervise returns when the test ends.
func (p *process) supervise() {
	for ctx := p.t.Context(); ctx.Err() == nil; sleep(ctx, restartDelay) {
		if err := p.live(); err != nil && ctx.Err() == nil {
			p.t.Errorf("%s: %v", p.name, err)
		}
	}
}

func (p *process) live() error {
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }() // nothing is buffered
	earlier, err := log.Stat()
	if err != nil {
		return err
	}
	cmd := hbasetest.Command(p.t, 0, p.command[0], p.command[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	if started, err := p.start(cmd); !started {
		return err
	}
	_ = cmd.Wait() // the outcome is in cmd.ProcessState
	text, err := os.ReadFile(p.log)
	if err == nil {
		p.judge(cmd.ProcessState, bytes.TrimSpace(text[earlier.Size():]))
	}
	return err
}

func (p *process) start(cmd *exec.Cmd) (bool, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.holds > 0 {
		return false, nil
	}
	err := cmd.Start()
	p.running, p.signalled = cmd.Process, 0
	return err == nil, err
}

func (p *process) judge(exit *os.ProcessState, log []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = nil
	// An error may have several lines.
	farewell := log[max(0, bytes.LastIndex(log, []byte("minke: "))):]
	excuses := append([]excuse{expired}, p.excuses...)
	excused := slices.IndexFunc(excuses, func(e excuse) bool { return e.line.Match(farewell) })
	switch status := exit.Sys().(syscall.WaitStatus); {
	case crashReport.Match(log):
		p.t.Errorf("%s has crashed: %s; see %s", p.name, crashReport.Find(log), p.log)
	case p.t.Context().Err() != nil, status.Signaled() && status.Signal() == p.signalled:
	case p.signalled == syscall.SIGTERM && exit.Success():
	case excused >= 0 && exit.ExitCode() == 1:
		p.note("exit: " + excuses[excused].name)
	default:
		p.t.Errorf("%s ended without a cause (%s): %.500s; see %s", p.name, exit, farewell, p.log)
	}
}

// signal does nothing to a process that is between lives.
func (p *process) signal(s syscall.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running == nil {
		return
	}
	if s == syscall.SIGKILL || s == syscall.SIGTERM && p.signalled == 0 {
		p.signalled = s
	}
	_ = p.running.Signal(s) // it fails only if the process has ended
}

// end sends a signal, and keeps the next life from starting until release is called.
func (p *process) end(s syscall.Signal) (release func()) {
	p.change(func() { p.holds++ })
	p.signal(s)
	return func() { p.change(func() { p.holds-- }) }
}

func (p *process) allow(excuses ...excuse) {
	p.change(func() { p.excuses = append(p.excuses, excuses...) })
}

func (p *process) change(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
}

// steady reports that it runs and has not been told to end.
func (p *process) steady() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.running != nil && p.signalled == 0
}
