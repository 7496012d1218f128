package localcluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const (
	restartPause = 2 * time.Second
	// stopTimeout is how long a child may take from SIGTERM until it is killed.
	stopTimeout = time.Minute
)

var errStopped = errors.New("it has stopped")

// A child is a server that prints a line starting with "ready".
type child struct {
	name    string
	command []string
	env     []string
	log     string
	say     func(format string, args ...any)
}

// supervise keeps the child running until ctx ends or it stops with status 0. It sends the outcome of the first start,
// and gives up if that is an error.
func (c child) supervise(ctx context.Context, started chan<- error) {
	c.say("%-15s starting", c.name)
	for wasReady := false; ; {
		err := c.run(ctx, func(pid int, line string) {
			c.say("%-15s pid %-7d %s", c.name, pid, line)
			if !wasReady {
				wasReady = true
				started <- nil
			}
		})
		if ctx.Err() != nil {
			return
		} else if !wasReady {
			started <- fmt.Errorf("%s did not start (%w); %s ends with: %s", c.name, err, c.log, c.lastWords())
			return
		} else if errors.Is(err, errStopped) {
			c.say("%-15s stopped", c.name)
			return
		}
		c.say("%-15s %v; starting it again in %s", c.name, err, restartPause)
		select {
		case <-ctx.Done():
			return
		case <-time.After(restartPause):
		}
	}
}

// run returns how the process has ended.
func (c child) run(ctx context.Context, ready func(pid int, line string)) error {
	log, err := os.OpenFile(c.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o640)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.CommandContext(ctx, c.command[0], c.command[1:]...)
	cmd.Env, cmd.Stderr, cmd.SysProcAttr, cmd.WaitDelay = c.env, log, attributes(), stopTimeout
	// The whole group, since the script may be waiting for Maven.
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	for lines := bufio.NewScanner(io.TeeReader(out, log)); lines.Scan(); {
		if what, ok := strings.CutPrefix(lines.Text(), "ready: "); ok {
			what, _, _ = strings.Cut(what, ";")
			ready(cmd.Process.Pid, what)
		}
	}
	if err := cmd.Wait(); err != nil {
		return err
	}
	return errStopped
}

func (c child) lastWords() string {
	text, err := os.ReadFile(c.log)
	if err != nil {
		return err.Error()
	}
	// The frames of a Java stack trace say less than the line above them.
	last := ""
	for line := range strings.Lines(string(text)) {
		if !strings.HasPrefix(line, "\t") && strings.TrimSpace(line) != "" {
			last = strings.TrimSpace(line)
		}
	}
	return last
}
