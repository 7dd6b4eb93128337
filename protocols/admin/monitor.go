package admin

import (
	"maps"
	"slices"

	"sluice/core"
	"sluice/core/config"
	"sluice/router"
	"sluice/spool/state"
)

// errDeleted is an object that went between reading the configuration and its figures.
var errDeleted = notFound.with("the object has just been deleted")

// addState adds what the monitor API shows beyond an object's configuration.
// Every number is an int64, which is what where compares.
func (b *Broker) addState(v view, path config.Path, o *config.Object) error {
	switch addCounts(v, o); o.Kind {
	case config.VPN:
		return b.addVPNState(v, o)
	case config.Queue, config.TopicEndpoint:
		return b.addEndpointState(v, path[0].Name, o)
	case config.MQTTSession, config.MQTTSubscription:
		return b.addSessionState(v, path, o)
	case config.QueueSubscription:
		v.data["createdByManagement"] = o.Origin == config.ByOperator
	case config.DeliveryPoint, config.QueueBinding, config.RESTConsumer:
		maps.Copy(v.data, b.DeliveryStatus(path))
	}
	return nil
}

// sampleState has all that addState adds for a kind, at zero.
func (b *Broker) sampleState(k *config.Kind) view {
	v, o := view{data: attributes{}, collections: attributes{}}, &config.Object{Kind: k}
	switch addCounts(v, o); k {
	case config.VPN:
		describeVPN(v, &router.VPNStatus{})
		b.describeServices(v, o)
	case config.Queue, config.TopicEndpoint:
		describeEndpoint(v, o, &router.EndpointStatus{})
	default:
		var path config.Path
		for step := k; step != config.Broker; step = step.Parent {
			path = slices.Insert(path, 0, config.Step{Kind: step})
		}
		_ = b.addState(v, path, o) // the error is that there is no such object
	}
	return v
}

func addCounts(v view, o *config.Object) {
	for _, child := range o.Kind.Children {
		v.collections[child.Collection] = attributes{"count": int64(len(o.Children(child)))}
	}
}

// egressReasons are those for which the broker gives up a message that it had accepted.
var egressReasons = map[core.Reason]bool{
	core.SlowSubscriber: true, core.Expired: true, core.RedeliveryLimit: true, core.RejectedByConsumer: true,
	core.Replaced: true, core.Undeliverable: true, core.ConsumerGone: true, core.Deleted: true, core.SubscribeDenied: true,
	core.MemoryFull: true,
}

func (b *Broker) addVPNState(v view, vpn *config.Object) error {
	status, err := b.Router.VPNStatus(vpn.Name)
	if err != nil {
		return errDeleted
	}
	describeVPN(v, &status)
	b.baselines.subtract(vpnKey(status.ID), v.data)
	b.describeServices(v, vpn)
	return nil
}

func (b *Broker) describeServices(v view, vpn *config.Object) {
	if config.VPNEnabled.Of(vpn) {
		v.data["state"] = "up"
	}
	for _, service := range config.Services {
		_, v.data["service"+service.ID+"Up"] = b.Listeners.Address(vpn.Name, service)
	}
}

func describeVPN(v view, status *router.VPNStatus) {
	var rx, tx int64
	for kind, n := range status.Discards {
		switch {
		case kind.Fate == state.Moved:
		case egressReasons[kind.Reason]:
			tx += int64(n)
		default:
			rx += int64(n)
		}
	}
	maps.Copy(v.data, attributes{
		"state": "down", "msgSpoolUsage": status.Bytes, "msgSpoolMsgCount": status.Messages,
		"discardedRxMsgCount": rx, "discardedTxMsgCount": tx,
		"bufferUsage": status.Buffered, "bufferLimit": status.BufferLimit,
		"subscriptionCount":     int64(status.Subscriptions),
		"clientCountByProtocol": byProtocol(func(p router.Protocol) int64 { return int64(status.ClientsBy[p]) }),
	})
	addTraffic(v.data, "rx", &status.Received)
	addTraffic(v.data, "tx", &status.Sent)
	addDiscardsByReason(v.data, status.Discards)
	v.collections[config.MQTTSession.Collection] = attributes{"count": int64(status.Sessions)}
	v.collections["clients"] = attributes{"count": int64(status.Clients)}
}

// addDiscardsByReason shows every discard, as SEMP has a counter for only some.
func addDiscardsByReason(data attributes, discards router.Discards) {
	lost, moved := attributes{}, attributes{}
	for kind, n := range discards {
		counts := lost
		if kind.Fate == state.Moved {
			counts = moved
		}
		before, _ := counts[kind.Reason.Error()].(int64)
		counts[kind.Reason.Error()] = before + int64(n)
	}
	data["discardedMsgCountByReason"], data["toDmqMsgCountByReason"] = lost, moved
}
