package config

import (
	"errors"
	"strings"

	"sluice/core"
)

// The kinds that are about MQTT. A session that a client made by connecting is state, and has no object.
var (
	MQTTSession = newKind(VPN, "MQTT session", "mqttSessions", "mqttSessionClientId",
		rule{"a client id of 1 to 512 characters", nameRule(512, "").check})
	MQTTSubscription = newKind(MQTTSession, "MQTT subscription", "subscriptions", "subscriptionTopic",
		rule{"an MQTT topic filter that is not shared", checkSessionFilter})
	RetainCache = newKind(VPN, "retain cache", "mqttRetainCaches", "cacheName", nameRule(64, "*?"))
)

// Attributes of an MQTT session and its subscriptions.
var (
	SessionEnabled = MQTTSession.flag("enabled", false, "Whether its client may connect. Messages are queued in either case.")
	sessionOwner   = MQTTSession.reference("owner", "", 189, "The client username that may use it. Empty means `default`.")

	SessionSpoolMB         = MQTTSession.ofQueue(QueueSpoolMB, "Quota in MB.")
	SessionMaxMessageSize  = MQTTSession.ofQueue(QueueMaxMessageSize, QueueMaxMessageSize.Doc)
	SessionMaxUnacked      = MQTTSession.ofQueue(QueueMaxUnacked, "Most unacknowledged messages, unless the client or the limit of 10,000 allows fewer.")
	SessionMaxTTL          = MQTTSession.ofQueue(QueueMaxTTL, QueueMaxTTL.Doc)
	SessionRespectTTL      = MQTTSession.flag("queueRespectTtlEnabled", true, "Whether messages expire, as MQTT 5 requires.")
	SessionRespectEligible = MQTTSession.flag("queueRespectDmqEligibleEnabled", true, QueueRespectEligible.Doc)
	SessionDeadMessages    = MQTTSession.checkedText("queueDeadMsgQueue", DefaultDeadMessageQueue, 200, checkQueueName, "The queue that takes messages that expired.")
	SessionRejectToSender  = MQTTSession.choice("queueRejectMsgToSenderOnDiscardBehavior", RejectWhenEnabled, QueueRejectToSender.Choices, QueueRejectToSender.Doc)

	SubscriptionQoS = MQTTSubscription.number("subscriptionQos", 0, 0, 2, "The highest QoS at which it delivers. At 0, nothing is kept while the client is away.")
)

// Attributes of a retain cache.
var (
	cacheEnabled  = RetainCache.flag("enabled", false, "Whether its `msgLifetime` applies. Messages are retained with or without a cache.")
	cacheLifetime = RetainCache.number("msgLifetime", 0, 0, 1<<32-1, "Most seconds for which a message that arrives from now on is retained. 0 is no limit.")
)

func init() {
	SessionSpoolMB.Min = 1 // keeping only the newest would break an exchange that has begun
	MQTTSession.fixed(0, "queueMaxRedeliveryCount")
	MQTTSession.fixed(1000, "queueMaxBindCount")
	for _, k := range []*Kind{MQTTSession, MQTTSubscription} {
		k.choice(virtualRouter, "primary", []string{"primary", "backup", "auto"}, "A label. In a path, it may follow the client id after a comma.")
	}
	MQTTSession.Suffix = MQTTSession.Attribute(virtualRouter)
}

const virtualRouter = "mqttSessionVirtualRouter"

// ofQueue declares a number of a session's queue, as SEMP names it.
func (k *Kind) ofQueue(s Setting[int64], doc string) Setting[int64] {
	return k.number("queue"+strings.ToUpper(s.Name[:1])+s.Name[1:], s.Default.(int64), s.Min, s.Max, doc)
}

func checkSessionFilter(text string) error {
	f, err := core.ParseFilter(core.MQTT, text)
	if err == nil && f.Share() != "" {
		err = errors.New("must not be a shared subscription, which only a client can join")
	}
	return err
}

// SessionOwner returns the client username that may use a session.
func SessionOwner(session *Object) string {
	if owner := sessionOwner.Of(session); owner != "" {
		return owner
	}
	return DefaultName
}

// RetainSeconds returns the shortest lifetime that a VPN's caches set, or zero.
func RetainSeconds(vpn *Object) (seconds int64) {
	for _, cache := range vpn.Children(RetainCache) {
		if limit := cacheLifetime.Of(cache); cacheEnabled.Of(cache) && limit > 0 && (seconds == 0 || limit < seconds) {
			seconds = limit
		}
	}
	return seconds
}
