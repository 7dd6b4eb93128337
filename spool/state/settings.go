package state

import (
	"sluice/core"
	"sluice/core/config"
)

// Settings are the attributes that applying a record depends on.
type Settings struct {
	Ingress bool
	// QuotaBytes is zero for a last-value queue.
	QuotaBytes      int64
	MaxMessageBytes int
	RejectToSender  string
	RespectTTL      bool
	MaxTTLMillis    uint64
	DeadMessages    string
	RespectEligible bool
	DelayMillis     uint64
	// LowPriorityLimit counts only with RejectLowPriority.
	RejectLowPriority bool
	LowPriorityLimit  int64
}

func configuredSettings(o *config.Object) Settings {
	return Settings{
		Ingress:           config.QueueIngress.Of(o),
		QuotaBytes:        config.QuotaMB(o) * config.MB,
		MaxMessageBytes:   int(config.QueueMaxMessageSize.Of(o)),
		RejectToSender:    config.QueueRejectToSender.Of(o),
		RespectTTL:        config.QueueRespectTTL.Of(o),
		MaxTTLMillis:      uint64(config.QueueMaxTTL.Of(o)) * 1000,
		DeadMessages:      config.QueueDeadMessages.Of(o),
		RespectEligible:   config.QueueRespectEligible.Of(o),
		DelayMillis:       uint64(config.QueueDeliveryDelay.Of(o)) * 1000,
		RejectLowPriority: config.QueueRejectLowPriority.Of(o),
		LowPriorityLimit:  config.QueueLowPriorityLimit.Of(o),
	}
}

// clientSettings are those of an endpoint made for a client. They are part of
// the stored format: changing one changes what an existing log means.
func clientSettings(kind EndpointKind) Settings {
	s := Settings{
		Ingress: true, QuotaBytes: 5000 * config.MB, MaxMessageBytes: core.MaxGuaranteedMessageBytes,
		RejectToSender: config.RejectWhenEnabled, RespectTTL: true,
		DeadMessages: config.DefaultDeadMessageQueue, RespectEligible: true,
	}
	if kind == Temporary {
		s.RejectToSender = config.RejectNever
	}
	return s
}

// sessionSettings are those of a session's queue. Its declaration may be nil.
func sessionSettings(o *config.Object) Settings {
	if o == nil {
		return clientSettings(SessionQueue)
	}
	return Settings{
		Ingress:         true,
		QuotaBytes:      config.SessionSpoolMB.Of(o) * config.MB,
		MaxMessageBytes: int(config.SessionMaxMessageSize.Of(o)),
		RejectToSender:  config.SessionRejectToSender.Of(o),
		RespectTTL:      config.SessionRespectTTL.Of(o),
		MaxTTLMillis:    uint64(config.SessionMaxTTL.Of(o)) * 1000,
		DeadMessages:    config.SessionDeadMessages.Of(o),
		RespectEligible: config.SessionRespectEligible.Of(o),
	}
}
