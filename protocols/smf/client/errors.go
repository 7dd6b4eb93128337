package client

import (
	"errors"
	"fmt"

	"sluice/protocols/smf/frame"
)

// Errors about the connection.
var (
	// ErrClosed is for the use of something that was closed, or of a client that
	// has given up reconnecting. In that case it comes with the cause.
	ErrClosed = errors.New("closed")
	// ErrDisconnected says that the connection broke, so that what was under way
	// may or may not have been done.
	ErrDisconnected = errors.New("connection lost")
	// ErrOutcomeUnknown is for a guaranteed message or a commit that was sent, and
	// may have been stored. It comes with the reason why the client cannot tell.
	ErrOutcomeUnknown = errors.New("outcome unknown")
	// ErrStale is for settling a delivery whose connection or consumer has ended.
	// Its message is back in the endpoint.
	ErrStale = errors.New("the delivery can no longer be settled")
)

// Errors about a request or a message, from the broker or from the client's own checks.
var (
	ErrUnauthorized = errors.New("bad credentials")
	ErrForbidden    = errors.New("forbidden")
	ErrNameInUse    = errors.New("client name in use")
	// ErrInvalid is for a URL, option, topic, selector or message that cannot be.
	ErrInvalid  = errors.New("invalid argument")
	ErrTooLarge = errors.New("message too large")
	// ErrNotFound and ErrExists are about an endpoint or a queue's subscription.
	ErrNotFound = errors.New("not found")
	ErrExists   = errors.New("already exists")
	// ErrEndpointBusy is for an endpoint that takes no more consumers.
	ErrEndpointBusy = errors.New("endpoint has all the consumers it takes")
	// ErrEndpointShutdown is for an endpoint that was disabled or reconfigured.
	ErrEndpointShutdown = errors.New("endpoint shut down")
	// ErrOverQuota is for a message that a queue, the spool or the disk has no room for.
	ErrOverQuota = errors.New("over quota")
	// ErrLimit is for one connection, flow, subscription, endpoint or session too many.
	ErrLimit = errors.New("limit exceeded")
	// ErrNoMatch is for a guaranteed message that no endpoint subscribes to, if
	// the client's profile refuses those.
	ErrNoMatch = errors.New("no subscription matches")
	// ErrRolledBack is for a commit that certainly did not take effect.
	ErrRolledBack = errors.New("transaction rolled back")
)

// Error is a refusal by the broker. It wraps the variable of this package that
// describes it, if one does.
type Error struct {
	// Code is from 400 for a request that should not be repeated unchanged, and
	// from 500 for a condition that may clear.
	Code int
	// Text tells apart the errors of one code, and Detail names the cause for a person.
	Text, Detail string
}

func (e *Error) Error() string {
	if e.Detail == "" {
		return fmt.Sprintf("%d %s", e.Code, e.Text)
	}
	return fmt.Sprintf("%d %s: %s", e.Code, e.Text, e.Detail)
}

func (e *Error) Unwrap() error {
	if kind := kinds[e.response()]; kind != nil {
		return kind
	} else if e.Code == int(frame.Forbidden.Code) {
		return ErrForbidden
	}
	return nil
}

func (e *Error) response() frame.Response { return frame.Response{Code: uint32(e.Code), Text: e.Text} }

var kinds = map[frame.Response]error{
	frame.Unauthorized:              ErrUnauthorized,
	frame.ClientNameInUse:           ErrNameInUse,
	frame.BadRequest:                ErrInvalid,
	frame.InvalidTopic:              ErrInvalid,
	frame.InvalidSelector:           ErrInvalid,
	frame.MessageTooLarge:           ErrTooLarge,
	frame.QueueNotFound:             ErrNotFound,
	frame.UnknownQueue:              ErrNotFound,
	frame.SubscriptionNotFound:      ErrNotFound,
	frame.AlreadyExists:             ErrExists,
	frame.SubscriptionAlreadyExists: ErrExists,
	frame.AlreadyBound:              ErrEndpointBusy,
	frame.MaxClientsExceeded:        ErrEndpointBusy,
	frame.QueueShutdown:             ErrEndpointShutdown,
	frame.SpoolOverQuota:            ErrOverQuota,
	frame.TooManyConnections:        ErrLimit,
	frame.LimitExceeded:             ErrLimit,
	frame.NoSubscriptionMatch:       ErrNoMatch,
	frame.TransactionFailed:         ErrRolledBack,
	frame.NotImplemented:            errors.ErrUnsupported,
}

// refusal returns the error that a frame carries, or nil.
func refusal(e *frame.Envelope) error {
	if !e.Response.Failed() {
		return nil
	}
	return &Error{Code: int(e.Response.Code), Text: e.Response.Text, Detail: e.Detail}
}

// responseOf returns the broker's response that err is, if it is one.
func responseOf(err error) frame.Response {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.response()
	}
	return frame.Response{}
}

// passing reports whether err, for something being restored, may be because the
// broker is stopping or has yet to notice that the old connection is dead.
func passing(err error) bool {
	return errors.Is(err, ErrEndpointBusy) || errors.Is(err, ErrLimit) || responseOf(err) == frame.ServiceUnavailable
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

func because(kind, cause error) error { return fmt.Errorf("%w: %w", kind, cause) }
