package manage

import (
	"bufio"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/internal/driver"
	"sluice/cmd/sluice/internal/pubsub"
)

// How often progress is shown: on a terminal in one line that changes, and elsewhere in a line each.
const (
	terminalProgress = 250 * time.Millisecond
	loggedProgress   = 2 * time.Second
)

// showProgress reports on standard error until stop is called, so quick work shows none.
// describe is called from another goroutine.
func (s *session) showProgress(describe func() string) (stop func()) {
	interval, layout, wipe := loggedProgress, "sluice: %s (%v)\n", ""
	if isTerminal(s.notices) {
		interval, layout, wipe = terminalProgress, "\r%s (%v)\x1b[K", "\r\x1b[K"
	}
	ticker, started, done, stopped := time.NewTicker(interval), time.Now(), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		defer ticker.Stop()
		for last := ""; ; last = wipe {
			select {
			case <-ticker.C:
				fmt.Fprintf(s.notices, layout, pubsub.Harmless(describe()), time.Since(started).Round(time.Second))
			case <-done:
				fmt.Fprint(s.notices, last)
				return
			}
		}
	}()
	return func() {
		close(done)
		<-stopped
	}
}

func yesFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().BoolP("yes", "y", false, "do not ask before messages are deleted")
}

// confirm returns an error unless the user agrees to a loss, by --yes or on a terminal.
func (s *session) confirm(yes bool, loss string) error {
	if yes {
		return nil
	} else if !isTerminal(s.in) || !isTerminal(s.notices) {
		return driver.Usage.Errorf("this would delete %s; add --yes to go ahead", loss)
	}
	fmt.Fprintf(s.notices, "Delete %s? [y/N] ", pubsub.Harmless(loss))
	answer, err := awaited(s.ctx, func() (string, error) {
		line, _ := bufio.NewReader(s.in).ReadString('\n') // the end of the input is a no
		return line, nil
	})
	if err == nil && !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		err = driver.Interrupted.Errorf("nothing was deleted")
	}
	return err
}

// awaited gives up on read at an interrupt, as standard input may never end.
func awaited[T any](ctx context.Context, read func() (T, error)) (none T, _ error) {
	var (
		value T
		done  = make(chan error, 1)
	)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}
