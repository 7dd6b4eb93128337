// Package pubsub is what the commands pub, sub and request do, over any driver:
// reading payloads, keeping publishes in flight, and writing messages out before
// they are acknowledged. Every error that it returns has a driver.Failure.
package pubsub

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"sluice/cmd/sluice/internal/driver"
)

// DefaultTimeout is how long to wait for the broker, unless told otherwise.
const DefaultTimeout = 10 * time.Second

// Session is what the commands have in common.
type Session struct {
	Broker *driver.Broker
	// Timeout bounds each wait for the broker. Zero means no bound.
	Timeout time.Duration
	// Notices gets what is not a message.
	Notices io.Writer
}

// Notice writes a line to Notices.
func (s *Session) Notice(format string, args ...any) {
	fmt.Fprintln(s.Notices, "sluice:", Harmless(fmt.Sprintf(format, args...)))
}

// within bounds ctx by a timeout, unless that is zero.
func within(ctx context.Context, timeout time.Duration, awaited string) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, timeout, driver.TimedOut.Errorf("no %s within %v", awaited, timeout))
}

// step runs one exchange with the broker.
func (s *Session) step(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := within(ctx, s.Timeout, "answer from the broker")
	defer cancel()
	return do(ctx)
}

// connected runs use with a new connection, and closes that even after an interrupt.
func (s *Session) connected(ctx context.Context, use func(driver.Conn) error) error {
	var conn driver.Conn
	err := s.step(ctx, func(ctx context.Context) (err error) {
		conn, err = s.Broker.Dial(ctx)
		return err
	})
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	err = use(conn)
	closing, cancel := within(context.WithoutCancel(ctx), cmp.Or(s.Timeout, DefaultTimeout), "answer from the broker")
	defer cancel()
	closeErr := conn.Close(closing)
	if failedAs(err, driver.TimedOut) && failedAs(closeErr, driver.Refused) {
		return closeErr // The refusal of a direct request is why no reply came.
	}
	return cmp.Or(err, closeErr)
}

func failedAs(err error, kind driver.Failure) bool {
	got, _ := driver.FailureOf(err)
	return got == kind
}

// Request sends the first payload as a request, and writes out the reply. It waits
// for that no longer than wait, unless that is zero.
func (s *Session) Request(ctx context.Context, template *Template, payloads Payloads, wait time.Duration, output *Output) error {
	var first input
	select {
	case first = <-readAhead(ctx, payloads):
	case <-ctx.Done():
	}
	if err := cmp.Or(context.Cause(ctx), first.err); err != nil {
		return err
	}
	return s.connected(ctx, func(conn driver.Conn) error {
		waiting, cancel := within(ctx, wait, "reply")
		defer cancel()
		reply, err := conn.Request(waiting, template.With(first.payload))
		if err != nil {
			return err
		}
		return output.write(ctx, reply)
	})
}
