// Package terminal has what all commands use to speak to a person.
package terminal

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/mattn/go-isatty"
)

// How often progress is shown: on a terminal in one line that changes, and elsewhere in a line each.
const (
	terminalProgress = 250 * time.Millisecond
	loggedProgress   = 2 * time.Second
)

// Is reports whether a reader or writer is a terminal.
func Is(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && isatty.IsTerminal(file.Fd())
}

// Count writes a number with its noun, as in "2 queues".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// ShowProgress reports until stop is called, so quick work shows none.
// describe is called from another goroutine.
func ShowProgress(to io.Writer, describe func() string) (stop func()) {
	interval, layout, wipe := loggedProgress, "sluice: %s (%v)\n", ""
	if Is(to) {
		interval, layout, wipe = terminalProgress, "\r%s (%v)\x1b[K", "\r\x1b[K"
	}
	ticker, started, done, stopped := time.NewTicker(interval), time.Now(), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		defer ticker.Stop()
		for last := ""; ; last = wipe {
			select {
			case <-ticker.C:
				fmt.Fprintf(to, layout, describe(), time.Since(started).Round(time.Second))
			case <-done:
				fmt.Fprint(to, last)
				return
			}
		}
	}()
	return func() {
		close(done)
		<-stopped
	}
}
