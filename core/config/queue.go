package config

import (
	"slices"
	"strings"

	"sluice/core"
)

// DefaultDeadMessageQueue is the one reserved name that an operator may give a queue.
const DefaultDeadMessageQueue = "#DEAD_MSG_QUEUE"

// Values of QueueAccessType and QueueRejectToSender.
const (
	Exclusive    = "exclusive"
	NonExclusive = "non-exclusive"

	RejectWhenEnabled = "when-queue-enabled"
	RejectAlways      = "always"
	RejectNever       = "never"
)

// RejectWhileEnabled is RejectWhenEnabled as a Queue or TopicEndpoint spells it.
func RejectWhileEnabled(kind *Kind) string {
	if kind == TopicEndpoint {
		return "when-topic-endpoint-enabled"
	}
	return RejectWhenEnabled
}

// Attributes of a queue.
var (
	QueueIngress    = Queue.flag("ingressEnabled", false, "Whether the queue takes messages.")
	QueueEgress     = Queue.flag("egressEnabled", false, "Whether consumers may bind. Disabling ends their flows.")
	QueueAccessType = Queue.choice("accessType", Exclusive, []string{Exclusive, NonExclusive},
		"`exclusive` delivers to the earliest consumer, in order; `non-exclusive` shares messages among all.")
	QueueOwner      = Queue.reference("owner", "", 189, "The client username that has every right on the queue.")
	QueuePermission = Queue.choice("permission", "no-access", permissionNames,
		"The rights of everyone else: to browse, to consume, to change subscriptions, to delete. Each includes those before.")
	QueueSpoolMB        = Queue.number("maxMsgSpoolUsage", 5000, 0, MaxSpoolMB, "Quota in MB. 0 keeps only the newest message.")
	QueueMaxMessageSize = Queue.number("maxMsgSize", 10_000_000, 0, core.MaxGuaranteedMessageBytes, "Largest message, in bytes.")
	QueueMaxBinds       = Queue.number("maxBindCount", 1000, 0, 10_000, "Most consumers at a time.")
	QueueMaxUnacked     = Queue.number("maxDeliveredUnackedMsgsPerFlow", 10_000, 1, 1_000_000, "Most unacknowledged messages per consumer.")
	QueueRespectTTL     = Queue.flag("respectTtlEnabled", false, "Whether messages expire in this queue.")
	QueueMaxTTL         = Queue.number("maxTtl", 0, 0, 1<<32-1, "Longest lifetime in seconds, given to messages as they arrive. 0 sets none.")
	QueueRedelivery     = Queue.flag("redeliveryEnabled", true, "Whether a message whose delivery failed is delivered again.")
	QueueMaxRedelivery  = Queue.number("maxRedeliveryCount", 0, 0, 255, "Most redeliveries of one message. 0 is no limit.")
	QueueDeadMessages   = Queue.checkedText("deadMsgQueue", DefaultDeadMessageQueue, 200, checkQueueName,
		"The queue that takes messages that expired, were rejected or ran out of redeliveries.")
	QueueRespectEligible = Queue.flag("respectDmqEligibleEnabled", true, "Whether only DMQ-eligible messages move to the dead message queue.")
	QueueRejectToSender  = Queue.choice("rejectMsgToSenderOnDiscardBehavior", RejectWhenEnabled,
		[]string{RejectWhenEnabled, RejectAlways, RejectNever},
		"Whether a message that this queue refuses is refused to its publisher, and so delivered nowhere.")
)

// More attributes of a queue: its order and timing.
var (
	QueueDeliveryDelay   = Queue.number("deliveryDelay", 0, 0, 1<<32-1, "Seconds for which an arriving message is held back.")
	QueueRedeliveryDelay = Queue.flag("redeliveryDelayEnabled", false, "Whether a message waits after each failed delivery.")
	QueueFirstDelay      = Queue.number("redeliveryDelayInitialInterval", 1000, 1, 3_600_000, "The first such wait, in milliseconds.")
	QueueLongestDelay    = Queue.number("redeliveryDelayMaxInterval", 64_000, 1, 10_800_000, "The longest, in milliseconds.")
	QueueDelayGrowth     = Queue.number("redeliveryDelayMultiplier", 200, 100, 500, "Each wait as a percentage of the one before.")
	QueueRespectPriority = Queue.flag("respectMsgPriorityEnabled", false, "Whether messages of higher priority go first.")

	QueueRejectLowPriority = Queue.flag("rejectLowPriorityMsgEnabled", false,
		"Whether messages of the lowest class of service are refused above a depth. Only SMF can send a higher one.")
	QueueLowPriorityLimit = Queue.number("rejectLowPriorityMsgLimit", 0, 0, 1<<32-1, "They are refused while more messages than this are held.")

	QueuePartitions     = Queue.number("partitionCount", 0, 0, 1000, "Partitions of a non-exclusive queue, each with one consumer at a time.")
	QueueRebalanceDelay = Queue.number("partitionRebalanceDelay", 5, 0, 1<<32-1, "Seconds from a change of consumers to sharing the partitions anew.")
	QueueHandoffTime    = Queue.number("partitionRebalanceMaxHandoffTime", 3, 0, 1<<32-1,
		"Most seconds that a moving partition waits for its old consumer's acknowledgements.")
)

// Permission is a step on the ladder of rights to an endpoint. Each includes those before.
type Permission int

// Permissions.
const (
	NoAccess Permission = iota
	ReadOnly
	Consume
	ModifyTopic
	Delete
)

var permissionNames = []string{"no-access", "read-only", "consume", "modify-topic", "delete"}

func (p Permission) String() string { return permissionNames[p] }

// PermissionOf returns the rights that others than its owner have to an endpoint.
func PermissionOf(endpoint *Object) Permission {
	return Permission(slices.Index(permissionNames, QueuePermission.Of(endpoint)))
}

// topicEndpointQuota is QueueSpoolMB's name in a topic endpoint.
const topicEndpointQuota = "maxSpoolUsage"

// Quota returns the attribute that holds the quota of a Queue or TopicEndpoint.
func Quota(kind *Kind) Setting[int64] {
	if kind == TopicEndpoint {
		return Setting[int64]{TopicEndpoint.Attribute(topicEndpointQuota)}
	}
	return QueueSpoolMB
}

// QuotaMB returns the quota of a queue or topic endpoint.
func QuotaMB(endpoint *Object) int64 { return Quota(endpoint.Kind).Of(endpoint) }

func init() {
	Queue.fixed(false, "deliveryCountEnabled")
	Queue.fixed(true, "consumerAckPropagationEnabled")
	Queue.fixed(Threshold{60, 80}, "eventBindCountThreshold", "eventRejectLowPriorityMsgLimitThreshold")
	Queue.fixed(Threshold{18, 25}, "eventMsgSpoolUsageThreshold")

	// A topic endpoint has a queue's attributes, with these differences. The
	// Queue settings therefore read it too, but for QueueSpoolMB.
	for _, shared := range Queue.Attributes {
		a := *shared
		a.Doc = strings.NewReplacer("this queue", "this endpoint", "the queue", "the endpoint").Replace(a.Doc)
		switch a.Name {
		case QueuePartitions.Name, QueueRebalanceDelay.Name, QueueHandoffTime.Name:
			continue
		case QueueSpoolMB.Name:
			a.Name = topicEndpointQuota
		case "eventMsgSpoolUsageThreshold":
			a.Name = "eventSpoolUsageThreshold"
		case QueueMaxBinds.Name:
			a.Default = int64(1)
		case QueueRejectToSender.Name:
			a.Default, a.Choices = RejectNever, []string{RejectWhileEnabled(TopicEndpoint), RejectAlways, RejectNever}
		}
		TopicEndpoint.Attributes = append(TopicEndpoint.Attributes, &a)
	}
}
