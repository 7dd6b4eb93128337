package amqp

import (
	"cmp"
	"errors"

	"sluice/core"
	"sluice/protocols"
	"sluice/protocols/amqp/frame"
	"sluice/protocols/internal/wire"
	"sluice/translate/amqptype"
)

// conditions has the reasons that can reach a client. Any other is an internal error.
var conditions = [core.ReasonCount]frame.Condition{
	core.ShuttingDown:              frame.ConnectionForced,
	core.SpoolUnavailable:          frame.InternalError,
	core.VPNUnavailable:            frame.ConnectionForced,
	core.Kicked:                    frame.ConnectionForced,
	core.TakenOver:                 frame.ConnectionForced,
	core.BadCredentials:            frame.UnauthorizedAccess,
	core.NotAuthorized:             frame.UnauthorizedAccess,
	core.SharedSubscriptionsDenied: frame.UnauthorizedAccess,
	core.PublishDenied:             frame.UnauthorizedAccess,
	core.SubscribeDenied:           frame.UnauthorizedAccess,
	core.Busy:                      frame.ConnectionForced,
	core.MemoryFull:                frame.ResourceLimitExceeded,
	core.TooManyConnections:        frame.ResourceLimitExceeded,
	core.TooManySubscriptions:      frame.ResourceLimitExceeded,
	core.TooManyFlows:              frame.ResourceLimitExceeded,
	core.QueueFull:                 frame.ResourceLimitExceeded,
	core.SpoolFull:                 frame.ResourceLimitExceeded,
	core.DiskFull:                  frame.ResourceLimitExceeded,
	core.SlowSubscriber:            frame.ResourceLimitExceeded,
	core.InvalidTopic:              frame.InvalidField,
	core.InvalidFilter:             frame.InvalidField,
	core.MalformedMessage:          frame.DecodeError,
	core.MessageTooLarge:           frame.MessageSizeExceeded,
	core.QueueNotFound:             frame.NotFound,
	core.NoSubscriptionMatch:       frame.NotFound,
	core.QueueDisabled:             frame.NotAllowed,
	core.RefusedElsewhere:          frame.NotAllowed,
	core.QueueChanged:              frame.DetachForced,
	core.InvalidSelector:           frame.InvalidField,
	core.InvalidRequest:            frame.InvalidField,
	core.LowPriority:               frame.ResourceLimitExceeded,
	core.TooManyEndpoints:          frame.ResourceLimitExceeded,
	core.TooManyTransactions:       frame.ResourceLimitExceeded,
	core.TransactionTooLarge:       frame.ResourceLimitExceeded,
	core.NoLocal:                   frame.NotAllowed,
	core.AlreadyExists:             frame.NotAllowed,
	core.AlreadyBound:              frame.ResourceLocked,
	core.NameInUse:                 frame.InvalidField,
	core.UnknownSeries:             frame.NotFound,
	core.SubscriptionNotFound:      frame.NotFound,
	core.RolledBack:                frame.TransactionRollback,
}

// describe returns what to tell a client of err. That is nil for nil, and for
// a failure of the socket, which leaves nobody to tell.
func describe(err error) *frame.Error {
	if e, ok := errors.AsType[*frame.Error](err); ok {
		return e
	}
	if to, ok := errors.AsType[*protocols.NotLeader](err); ok && to.Host != "" { // §2.8.16
		// The smallest frame has room for the longest name once, and for this much text.
		e := frame.Errorf(frame.ConnectionRedirect, "%.150v", err)
		e.Info = frame.Fields{"network-host": amqptype.AppendString(nil, to.Host), "port": amqptype.AppendUshort(nil, to.Port)}
		if len(to.Host) <= 100 {
			e.Info["hostname"] = e.Info["network-host"]
		}
		return e
	}
	if reason, ok := errors.AsType[core.Reason](err); ok {
		e := frame.Errorf(cmp.Or(conditions[reason], frame.InternalError), "%v", err)
		if errors.Is(reason, core.NameInUse) { // by this a JMS client knows that its client id is at fault
			e.Info = frame.Fields{"invalid-field": amqptype.AppendSymbol(nil, "container-id")}
		}
		return e
	}
	if errors.Is(err, wire.ErrTimeout) {
		return frame.Errorf(frame.ResourceLimitExceeded, "%v", err)
	}
	return nil
}

func isNotLeader(err error) bool {
	_, is := errors.AsType[*protocols.NotLeader](err)
	return is
}

func rejection(err error) frame.State {
	return frame.State{Code: amqptype.Rejected, Error: describe(err)}
}

func notImplemented(what string) error {
	return frame.Errorf(frame.NotImplemented, "this broker does not support %s", what)
}
