package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"
)

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// confirm asks a question. Only a whole line of "y" or "yes" agrees.
func confirm(ctx context.Context, in io.Reader, out io.Writer, question string) bool {
	if _, err := fmt.Fprintf(out, "%s [y/N] ", question); err != nil {
		return false
	}
	answers := make(chan string, 1)
	go func() {
		defer close(answers)
		if line, err := bufio.NewReader(in).ReadString('\n'); err == nil {
			answers <- strings.ToLower(strings.TrimSpace(line))
		}
	}()
	select {
	case answer, ok := <-answers:
		if ok {
			return answer == "y" || answer == "yes"
		}
	case <-ctx.Done():
	}
	_, _ = fmt.Fprintln(out) // Nobody has ended the question's line.
	return false
}

// A progress shows that a long command is at work, and says nothing of a short one. On a
// terminal it keeps one line up to date; elsewhere it adds a line now and then.
type progress struct {
	detail atomic.Value // a string
	// stop ends the showing and clears the line.
	stop func()
}

func showProgress(w io.Writer, doing string) *progress {
	period, format := 5*time.Second, "%s%s (%s)\n"
	if isTerminal(w) {
		period, format = time.Second/2, "\r%s%s (%s)\x1b[K"
	}
	p := &progress{}
	p.detail.Store("")
	start, stopped := time.Now(), make(chan struct{})
	var showing sync.WaitGroup
	// Progress that cannot be written is no reason to fail the command.
	showing.Go(func() {
		for {
			select {
			case <-time.After(period):
				_, _ = fmt.Fprintf(w, format, doing, p.detail.Load(), time.Since(start).Round(time.Second))
			case <-stopped:
				if isTerminal(w) && time.Since(start) >= period {
					_, _ = io.WriteString(w, "\r\x1b[K")
				}
				return
			}
		}
	})
	p.stop = func() { close(stopped); showing.Wait() }
	return p
}

func (p *progress) regions(done float64, total int) {
	p.detail.Store(fmt.Sprintf(": %.0f%% of %s", 100*done/float64(total), counted(total, "region")))
}

func (p *progress) bytes(done, total int64) {
	p.detail.Store(fmt.Sprintf(": %s of %s", inUnits(done), inUnits(total)))
}
