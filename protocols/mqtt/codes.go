package mqtt

import (
	"errors"

	"sluice/core"
	"sluice/protocols/internal/wire"
	"sluice/protocols/mqtt/packet"
)

// codes say one reason in each kind of packet, which allow different sets.
// Zero stands for Unspecified error.
type codes struct{ connack, puback, suback, disconnect packet.Code }

func everywhere(c packet.Code) codes { return codes{c, c, c, c} }

var reasonCodes = [core.ReasonCount]codes{
	core.ShuttingDown:              {connack: packet.ServerUnavailable, disconnect: packet.ServerShuttingDown},
	core.SpoolUnavailable:          {connack: packet.ServerUnavailable, disconnect: packet.ServerShuttingDown},
	core.VPNUnavailable:            {connack: packet.ServerUnavailable, disconnect: packet.AdministrativeAction},
	core.BadCredentials:            {connack: packet.BadUsernameOrPassword},
	core.NotAuthorized:             everywhere(packet.NotAuthorized),
	core.Kicked:                    {disconnect: packet.AdministrativeAction},
	core.TakenOver:                 {disconnect: packet.SessionTakenOver},
	core.PublishDenied:             everywhere(packet.NotAuthorized),
	core.SubscribeDenied:           everywhere(packet.NotAuthorized),
	core.Busy:                      {connack: packet.ServerBusy},
	core.TooManySessions:           everywhere(packet.QuotaExceeded),
	core.TooManyRetained:           everywhere(packet.QuotaExceeded),
	core.MemoryFull:                everywhere(packet.QuotaExceeded),
	core.TooManyConnections:        everywhere(packet.QuotaExceeded),
	core.TooManySubscriptions:      everywhere(packet.QuotaExceeded),
	core.QueueFull:                 everywhere(packet.QuotaExceeded),
	core.LowPriority:               everywhere(packet.QuotaExceeded),
	core.SpoolFull:                 everywhere(packet.QuotaExceeded),
	core.DiskFull:                  everywhere(packet.QuotaExceeded),
	core.MessageTooLarge:           everywhere(packet.QuotaExceeded),
	core.SlowSubscriber:            everywhere(packet.QuotaExceeded),
	core.QueueDisabled:             everywhere(packet.ImplementationSpecificError),
	core.NoSubscriptionMatch:       everywhere(packet.ImplementationSpecificError),
	core.InvalidTopic:              {connack: packet.TopicNameInvalid, puback: packet.TopicNameInvalid, disconnect: packet.TopicNameInvalid},
	core.QueueNotFound:             {puback: packet.TopicNameInvalid},
	core.InvalidFilter:             {suback: packet.TopicFilterInvalid},
	core.SharedSubscriptionsDenied: {suback: packet.SharedSubscriptionsNotSupported},
}

// codesFor returns how to tell the client of err. It reports false for a failure
// of the connection itself, when there is nobody to tell.
func codesFor(err error) (c codes, tell bool) {
	if violation, ok := errors.AsType[*packet.Error](err); ok {
		return everywhere(violation.Code), true
	}
	if errors.Is(err, wire.ErrTimeout) {
		return codes{disconnect: packet.KeepAliveTimeout}, true
	}
	reason, ok := errors.AsType[core.Reason](err)
	if !ok {
		return c, false
	}
	c = reasonCodes[reason]
	for _, code := range []*packet.Code{&c.connack, &c.puback, &c.suback, &c.disconnect} {
		*code = max(*code, packet.UnspecifiedError)
	}
	return c, true
}

func violation(code packet.Code, cause string) error { return &packet.Error{Code: code, Cause: cause} }
