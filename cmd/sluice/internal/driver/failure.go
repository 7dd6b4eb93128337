package driver

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Failure is a kind of error. Its value is the exit code, which scripts rely on.
type Failure int

// Failures.
const (
	// Local is for a file or a standard stream that cannot be read or written.
	Local Failure = 1
	// Usage is for what is wrong before any connection is made.
	Usage Failure = 2
	// Unreachable is for a connection that cannot be made, or is lost.
	Unreachable Failure = 3
	// Refused is for a broker that said no.
	Refused  Failure = 4
	TimedOut Failure = 5
	// NotFound is for an object that does not exist.
	NotFound Failure = 6
	// Differs is for a comparison that was asked for.
	Differs     Failure = 7
	Interrupted Failure = 130
)

type failed struct {
	error
	kind Failure
}

func (f failed) Unwrap() error { return f.error }

// Errorf returns an error of this kind.
func (f Failure) Errorf(format string, args ...any) error {
	return failed{fmt.Errorf(format, args...), f}
}

// FailureOf returns the kind of an error, and false if it was given none.
func FailureOf(err error) (Failure, bool) {
	f, ok := errors.AsType[failed](err)
	return f.kind, ok
}

// lost is for an error that is not the broker's answer. One that ctx caused
// becomes ctx's cause, which has a kind of its own.
func lost(ctx context.Context, err error) error {
	if err == nil {
		return nil
	} else if hasEnded(ctx) {
		return context.Cause(ctx)
	}
	return Unreachable.Errorf("%w", lostConnection{err})
}

// hasEnded counts a deadline that has passed, which a socket or a broker may
// notice before ctx does.
func hasEnded(ctx context.Context) bool {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		<-ctx.Done()
	}
	return ctx.Err() != nil
}

func cannotExpress(protocol, option string) error {
	return Usage.Errorf("%s cannot express %s", protocol, option)
}

// lostConnection lets Dial, which has its own words for it, find the cause.
type lostConnection struct{ cause error }

func (l lostConnection) Error() string { return "the connection was lost: " + l.cause.Error() }
func (l lostConnection) Unwrap() error { return l.cause }
