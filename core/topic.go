package core

import (
	"strings"
	"unicode/utf8"
)

// Limits of a topic, which hold for filters too.
const (
	MaxTopicBytes  = 4096
	MaxTopicLevels = 128
)

const (
	// PointToPoint is the first level of inboxes and of queues' topics. No
	// wildcard matches it.
	PointToPoint = "#P2P"
	// mqttPointToPoint spells that level in MQTT, where '#' is a wildcard.
	mqttPointToPoint = "_P2P"
	queueTopicPrefix = PointToPoint + "/QUE/"
	// TemporaryPrefix starts the name of every temporary endpoint. A temporary
	// queue's name is also its topic.
	TemporaryPrefix = PointToPoint + "/QTMP/"
	// TemporaryTopicPrefix starts the name of every temporary topic.
	TemporaryTopicPrefix = PointToPoint + "/TTMP/"
)

// DestinationKind tells a topic from a queue.
type DestinationKind uint8

// Destination kinds. The values are stored in the spool.
const (
	ToTopic DestinationKind = iota
	ToQueue
)

// Destination is where a message is sent.
type Destination struct {
	Kind DestinationKind
	Name string
}

// Queue returns the destination of the named queue.
func Queue(name string) Destination { return Destination{ToQueue, name} }

// Topic returns the destination that a topic stands for: the topic itself, or
// queue q for "#P2P/QUE/q", or a temporary queue for its name.
func Topic(name string) Destination {
	if queue, ok := strings.CutPrefix(name, queueTopicPrefix); ok {
		return Queue(queue)
	} else if strings.HasPrefix(name, TemporaryPrefix) {
		return Queue(name)
	}
	return Destination{ToTopic, name}
}

// Topic returns the topic that addresses d. It is the inverse of the function Topic.
func (d Destination) Topic() string {
	if d.Kind == ToQueue && !strings.HasPrefix(d.Name, TemporaryPrefix) {
		return queueTopicPrefix + d.Name
	}
	return d.Name
}

// TopicFromMQTT returns the broker's name for an MQTT topic. The two are the
// same except in the point-to-point level.
func TopicFromMQTT(topic string) string {
	return swapFirstLevel(topic, mqttPointToPoint, PointToPoint)
}

// TopicToMQTT is the inverse of TopicFromMQTT.
func TopicToMQTT(topic string) string {
	return swapFirstLevel(topic, PointToPoint, mqttPointToPoint)
}

func swapFirstLevel(topic, from, to string) string {
	if rest, ok := strings.CutPrefix(topic, from); ok && (rest == "" || rest[0] == '/') {
		return to + rest
	}
	return topic
}

// CheckTopic returns an error, wrapping InvalidTopic, if no message can have
// this topic. Empty levels and wildcard characters are allowed.
func CheckTopic(topic string) error {
	if problem := topicProblem(topic); problem != "" {
		return InvalidTopic.With("the topic %s", problem)
	}
	return nil
}

func topicProblem(topic string) string {
	switch {
	case topic == "":
		return "is empty"
	case len(topic) > MaxTopicBytes:
		return "is longer than 4096 bytes"
	case len(topic) >= MaxTopicLevels && strings.Count(topic, "/") >= MaxTopicLevels:
		return "has more than 128 levels"
	case strings.IndexByte(topic, 0) >= 0:
		return "contains a NUL character"
	case !utf8.ValidString(topic):
		return "is not UTF-8"
	}
	return ""
}
