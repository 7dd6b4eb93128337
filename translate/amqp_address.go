package translate

import (
	"strings"

	"sluice/core"
)

// Prefixes that give an AMQP address its kind. A server announces them in its
// open frame, as the properties queue-prefix and topic-prefix.
const (
	QueuePrefix = "queue://"
	TopicPrefix = "topic://"
)

// NodeKind is what a terminus capability or a JMS annotation says an AMQP
// address names.
type NodeKind uint8

// Node kinds. Each is one more than its value in x-opt-jms-dest.
const (
	UnspecifiedNode NodeKind = iota
	QueueNode
	TopicNode
	TemporaryQueueNode
	TemporaryTopicNode
)

// CapabilityKind returns the kind that a terminus capability stands for, or
// UnspecifiedNode if it is about something else.
func CapabilityKind(capability string) NodeKind {
	switch capability {
	case "queue":
		return QueueNode
	case "topic":
		return TopicNode
	case "temporary-queue":
		return TemporaryQueueNode
	case "temporary-topic":
		return TemporaryTopicNode
	}
	return UnspecifiedNode
}

// ParseAddress returns the destination that an AMQP address names. The kind
// comes from the first of these that gives one: the terminus capability, the
// prefix, the message's annotation. Failing all three it is a queue, except
// that a name under "#P2P/" is a topic unless it is a temporary queue's.
//
// A prefix is matched in any case and removed even when it is overruled. The
// rest is taken as it is: for a receiver it may be a filter, and the caller
// checks it.
func ParseAddress(address string, capability, annotation NodeKind) core.Destination {
	kind := annotation
	if name, ok := cutPrefixFold(address, QueuePrefix); ok {
		address, kind = name, QueueNode
	} else if name, ok := cutPrefixFold(address, TopicPrefix); ok {
		address, kind = name, TopicNode
	}
	if capability != UnspecifiedNode {
		kind = capability
	}
	if kind == UnspecifiedNode && strings.HasPrefix(address, core.PointToPoint+"/") &&
		!strings.HasPrefix(address, core.TemporaryPrefix) {
		kind = TopicNode
	}
	if kind == TopicNode || kind == TemporaryTopicNode {
		return core.Topic(address)
	}
	return core.Queue(address)
}

// FormatAddress returns an address that ParseAddress reads as d with no other
// hint. It has a prefix, unless the name starts with '#' and needs none.
func FormatAddress(d core.Destination) string {
	switch {
	case strings.HasPrefix(d.Name, "#") && ParseAddress(d.Name, UnspecifiedNode, UnspecifiedNode) == d:
		return d.Name
	case d.Kind == core.ToQueue:
		return QueuePrefix + d.Name
	default:
		return TopicPrefix + d.Name
	}
}

func nodeKindOf(d core.Destination) NodeKind {
	switch {
	case d.Kind == core.ToQueue && strings.HasPrefix(d.Name, core.TemporaryPrefix):
		return TemporaryQueueNode
	case d.Kind == core.ToQueue:
		return QueueNode
	case strings.HasPrefix(d.Name, core.TemporaryTopicPrefix):
		return TemporaryTopicNode
	default:
		return TopicNode
	}
}

func cutPrefixFold(s, prefix string) (rest string, found bool) {
	if len(s) < len(prefix) || !strings.EqualFold(s[:len(prefix)], prefix) {
		return s, false
	}
	return s[len(prefix):], true
}
