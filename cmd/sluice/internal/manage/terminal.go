package manage

import (
	"bufio"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/internal/driver"
	"sluice/cmd/sluice/internal/pubsub"
	"sluice/cmd/sluice/internal/terminal"
)

func (s *session) showProgress(describe func() string) (stop func()) {
	return terminal.ShowProgress(s.notices, func() string { return pubsub.Harmless(describe()) })
}

func yesFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().BoolP("yes", "y", false, "do not ask before messages are deleted")
}

// confirm returns an error unless the user agrees to a loss, by --yes or on a terminal.
func (s *session) confirm(yes bool, loss string) error { return s.agree(yes, "delete", loss) }

// agree is confirm for any deed.
func (s *session) agree(yes bool, verb, object string) error {
	if yes {
		return nil
	} else if !terminal.Is(s.in) || !terminal.Is(s.notices) {
		return driver.Usage.Errorf("this would %s %s; add --yes to go ahead", verb, object)
	}
	fmt.Fprintf(s.notices, "%s%s %s? [y/N] ", strings.ToUpper(verb[:1]), verb[1:], pubsub.Harmless(object))
	answer, err := awaited(s.ctx, func() (string, error) {
		line, _ := bufio.NewReader(s.in).ReadString('\n') // the end of the input is a no
		return line, nil
	})
	if err == nil && !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		err = driver.Interrupted.Errorf("nothing was %s", choose(verb == "delete", "deleted", "changed"))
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
