package admin

import (
	"maps"

	"sluice/core"
	"sluice/core/config"
	"sluice/router"
	"sluice/spool/state"
)

// discardCounters are SEMP's names for some of an endpoint's discards.
var discardCounters = map[string][]state.Discard{
	"maxMsgSpoolUsageExceededDiscardedMsgCount": {{Reason: core.QueueFull}, {Reason: core.SpoolFull}},
	"maxMsgSizeExceededDiscardedMsgCount":       {{Reason: core.MessageTooLarge}},
	"disabledDiscardedMsgCount":                 {{Reason: core.QueueDisabled}},
	"lowPriorityMsgCongestionDiscardedMsgCount": {{Reason: core.LowPriority}},
	"clientProfileDeniedDiscardedMsgCount":      {{Reason: core.NotAuthorized}},
	"noLocalDeliveryDiscardedMsgCount":          {{Reason: core.NoLocal}},
	"destinationGroupErrorDiscardedMsgCount":    {{Reason: core.RefusedElsewhere}},
	"maxTtlExpiredDiscardedMsgCount":            {{Reason: core.Expired}},
	"maxTtlExpiredToDmqMsgCount":                {{Reason: core.Expired, Fate: state.Moved}},
	"maxTtlExpiredToDmqFailedMsgCount":          {{Reason: core.Expired, Fate: state.MoveFailed}},
	"maxTtlExceededDiscardedMsgCount":           {}, // about a limit on hops, which no message has
	"maxRedeliveryExceededDiscardedMsgCount":    {{Reason: core.RedeliveryLimit}},
	"maxRedeliveryExceededToDmqMsgCount":        {{Reason: core.RedeliveryLimit, Fate: state.Moved}},
	"maxRedeliveryExceededToDmqFailedMsgCount":  {{Reason: core.RedeliveryLimit, Fate: state.MoveFailed}},
	"deletedMsgCount":                           {{Reason: core.Deleted}},
}

// bindFailureCounters are SEMP's names for the failed binds that it tells apart.
var bindFailureCounters = map[string]core.Reason{
	"alreadyBoundBindFailureCount":         core.AlreadyBound,
	"disabledBindFailureCount":             core.QueueDisabled,
	"invalidSelectorBindFailureCount":      core.InvalidSelector,
	"maxBindCountExceededBindFailureCount": core.TooManyFlows,
}

// addEndpointState is addState for a queue or a topic endpoint.
func (b *Broker) addEndpointState(v view, vpn string, o *config.Object) error {
	status, err := b.Router.EndpointStatus(vpn, o.Kind, o.Name)
	if err != nil {
		return errDeleted
	}
	describeEndpoint(v, o, &status)
	b.baselines.subtract(endpointKey(status.ID), v.data)
	return nil
}

func describeEndpoint(v view, o *config.Object, status *router.EndpointStatus) {
	maps.Copy(v.data, attributes{
		"durable": o.Origin != config.Temporary, "createdByManagement": o.Origin == config.ByOperator,
		"msgSpoolUsage": status.Bytes, "msgSpoolPeakUsage": status.PeakBytes,
		"spooledMsgCount": status.SpooledMessages, "spooledByteCount": status.SpooledBytes,
		"txUnackedMsgCount": int64(status.Unacknowledged), "redeliveredMsgCount": status.Redelivered,
		"lowestMsgId": int64(status.Oldest), "highestMsgId": int64(status.Newest), "lastSpooledMsgId": status.SpooledMessages,
		"rxMsgRate": status.Received.Now, "averageRxMsgRate": status.Received.Minute,
		"txMsgRate": status.Sent.Now, "averageTxMsgRate": status.Sent.Minute, "replayState": "complete",
		"depth": int64(status.Messages), "bindCount": int64(status.Consumers),
		"bindCountByProtocol": byProtocol(func(p router.Protocol) int64 { return int64(status.ConsumersBy[p]) }),
	})
	if o.Kind == config.TopicEndpoint {
		v.data["destinationTopic"], v.data["selector"] = status.Topic, status.Selector
	} else {
		v.data["networkTopic"] = core.Queue(o.Name).Topic()
	}
	for counter, kinds := range discardCounters {
		var total int64
		for _, kind := range kinds {
			total += int64(status.Discards[kind])
		}
		v.data[counter] = total
	}
	addDiscardsByReason(v.data, status.Discards)
	addBindCounts(v.data, status)
	v.collections["msgs"] = attributes{"count": int64(status.Messages)}
	v.collections["txFlows"] = attributes{"count": int64(status.Consumers)}
}

func addBindCounts(data attributes, status *router.EndpointStatus) {
	var failures, named int64
	for _, n := range status.BindFailures {
		failures += n
	}
	for counter, reason := range bindFailureCounters {
		data[counter] = status.BindFailures[reason]
		named += status.BindFailures[reason]
	}
	data["otherBindFailureCount"] = failures - named
	data["bindRequestCount"], data["bindSuccessCount"] = status.Binds+failures, status.Binds
}

func endpointType(kind *config.Kind) string {
	if kind == config.TopicEndpoint {
		return "topic-endpoint"
	}
	return "queue"
}
