package smf

import (
	"cmp"
	"errors"
	"fmt"

	"sluice/core"
	"sluice/protocols/internal/wire"
	"sluice/protocols/smf/frame"
)

// A vocabulary says which response stands for a reason, where that depends on
// what was asked.
type vocabulary map[core.Reason]frame.Response

var (
	publishing  = vocabulary{core.QueueNotFound: frame.QueueNotFound}
	subscribing = vocabulary{core.AlreadyExists: frame.SubscriptionAlreadyExists}
	binding     = vocabulary{core.AlreadyExists: frame.AlreadyBound, core.TooManyFlows: frame.MaxClientsExceeded}
	resuming    = vocabulary{core.UnknownSeries: frame.UnknownSession}
	loggingIn   = vocabulary{core.NotAuthorized: frame.Forbidden}
)

// responses holds for all the rest. Any reason that it lacks is ServiceUnavailable.
var responses = [core.ReasonCount]frame.Response{
	core.OK:                        frame.OK,
	core.VPNUnavailable:            frame.VPNNotAllowed,
	core.BadCredentials:            frame.Unauthorized,
	core.NotAuthorized:             frame.PermissionNotAllowed,
	core.SharedSubscriptionsDenied: frame.PermissionNotAllowed,
	core.PublishDenied:             frame.PublishACLDenied,
	core.SubscribeDenied:           frame.SubscriptionACLDenied,
	core.MemoryFull:                frame.LimitExceeded,
	core.NameInUse:                 frame.ClientNameInUse,
	core.TakenOver:                 frame.UnknownFlow,
	core.UnknownSeries:             frame.UnknownFlowName,
	core.TooManyConnections:        frame.TooManyConnections,
	core.TooManySubscriptions:      frame.LimitExceeded,
	core.TooManyFlows:              frame.LimitExceeded,
	core.TooManyEndpoints:          frame.LimitExceeded,
	core.TooManyTransactions:       frame.LimitExceeded,
	core.SlowSubscriber:            frame.LimitExceeded,
	core.InvalidTopic:              frame.InvalidTopic,
	core.InvalidFilter:             frame.InvalidTopic,
	core.InvalidSelector:           frame.InvalidSelector,
	core.InvalidRequest:            frame.BadRequest,
	core.MalformedMessage:          frame.BadRequest,
	core.MessageTooLarge:           frame.MessageTooLarge,
	core.QueueNotFound:             frame.UnknownQueue,
	core.QueueDisabled:             frame.QueueShutdown,
	core.QueueChanged:              frame.QueueShutdown,
	core.QueueFull:                 frame.SpoolOverQuota,
	core.SpoolFull:                 frame.SpoolOverQuota,
	core.DiskFull:                  frame.SpoolOverQuota,
	core.LowPriority:               frame.SpoolOverQuota,
	core.NoSubscriptionMatch:       frame.NoSubscriptionMatch,
	core.AlreadyBound:              frame.AlreadyBound,
	core.AlreadyExists:             frame.AlreadyExists,
	core.SubscriptionNotFound:      frame.SubscriptionNotFound,
}

// refusal is an error that brings its own response.
type refusal struct {
	response frame.Response
	detail   string
}

func (r *refusal) Error() string { return r.detail }

func refusalf(response frame.Response, format string, args ...any) error {
	return &refusal{response, fmt.Sprintf(format, args...)}
}

func notImplemented(what string) error {
	return refusalf(frame.NotImplemented, "this broker does not support %s", what)
}

var errUnknownItem = notImplemented("an item that the frame marks as essential")

// envelope returns the one that reports err, or success for nil.
func (v vocabulary) envelope(tag frame.Optional[uint32], err error) frame.Envelope {
	e, reason := frame.Envelope{Tag: tag}, core.ReasonOf(err)
	if err != nil && reason != core.BadCredentials {
		e.Detail = err.Error()
	}
	switch own, has := errors.AsType[*refusal](err); {
	case has:
		e.Response = own.response
	case errors.Is(err, frame.ErrTooLarge):
		e.Response = frame.MessageTooLarge
	case errors.Is(err, frame.ErrMalformed):
		e.Response = frame.BadRequest
	default:
		e.Response = cmp.Or(v[reason], responses[reason], frame.ServiceUnavailable)
	}
	return e
}

// answer responds to the AssuredCtrl request that was read.
func (c *conn) answer(response *frame.AssuredCtrl, e frame.Envelope) error {
	response.Type = c.control.Type
	c.reply(func(b []byte) []byte { return response.Append(b, e) })
	return nil
}

// succeed is answer for a request that was done.
func (c *conn) succeed(response *frame.AssuredCtrl) error {
	return c.answer(response, c.frame.Answer(frame.OK))
}

// refuse responds to the frame that was read with an error and nothing else, or
// with bare success for nil. It returns the error if the outcome is unknown, as
// the connection must then end without an answer.
func (c *conn) refuse(err error, words vocabulary) error {
	if errors.Is(err, core.SpoolUnavailable) {
		return err
	}
	c.reply(func(b []byte) []byte { return c.appendBare(b, words.envelope(c.frame.Tag, err)) })
	return nil
}

func (c *conn) appendBare(b []byte, e frame.Envelope) []byte {
	switch protocol := c.frame.Protocol; protocol {
	case frame.ProtocolTrMsg:
		return (&frame.TrMsg{Topic: c.frame.Message.Topic[:min(len(c.frame.Message.Topic), core.MaxTopicBytes)]}).AppendRefusal(b, e)
	case frame.ProtocolAssuredCtrl, frame.ProtocolPassThrough:
		return (&frame.AssuredCtrl{Type: frame.AssuredTypeOf(c.frame.Body)}).Append(b, e)
	default:
		return frame.AppendEmpty(b, protocol, e)
	}
}

// farewell returns the frame that says why the connection ends, or nil if nobody
// is there to be told, or has been.
func (c *conn) farewell(cause error) []byte {
	_, isReason := errors.AsType[core.Reason](cause)
	_, isRefusal := errors.AsType[*refusal](cause)
	violation := errors.Is(cause, frame.ErrMalformed) || errors.Is(cause, frame.ErrTooLarge)
	switch {
	case c.subscriber == nil && (c.frame.Protocol != frame.ProtocolClientCtrl || errors.Is(cause, wire.ErrTimeout)):
		return nil // it has not shown that it speaks SMF
	case violation, c.subscriber == nil && (isReason || isRefusal):
		return c.appendBare(nil, loggingIn.envelope(c.frame.Tag, cause))
	case isReason:
		return frame.AppendEmpty(nil, frame.ProtocolClientCtrl, loggingIn.envelope(frame.Optional[uint32]{}, cause))
	}
	return nil
}
