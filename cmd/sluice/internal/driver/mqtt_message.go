package driver

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"sluice/core"
)

func (mqtt) checkMessage(m *Message) error {
	fields := []string{m.ContentType, string(m.CorrelationID)}
	for _, p := range m.Properties {
		text, isText := p.Value.(string)
		if !isText {
			return cannotExpress("MQTT", "the type of property "+p.Name+": all its properties are strings")
		}
		fields = append(fields, p.Name, text)
	}
	var option string
	switch {
	case m.Priority != nil:
		option = "--priority"
	case m.MessageID != "":
		option = "--id"
	case m.Type != "":
		option = "--type"
	case m.Mode == core.NonPersistent:
		option = "--mode non-persistent: QoS 0 is direct, and QoS 1 persistent"
	case m.Lifetime%time.Second != 0 || m.Lifetime > math.MaxUint32*time.Second:
		option = "this --ttl: it counts whole seconds, in 32 bits"
	case strings.ContainsAny(core.TopicToMQTT(m.Destination.Topic())+core.TopicToMQTT(m.ReplyTo.Topic()), "+#"):
		option = "a destination or reply address with + or # in its name"
	case slices.ContainsFunc(fields, func(field string) bool { return len(field) > math.MaxUint16 }):
		option = "a property, content type or correlation id over 65,535 bytes"
	default:
		return nil
	}
	return cannotExpress("MQTT", option)
}

func (mqtt) checkSource(source Source) error {
	switch {
	case source.From.Kind == core.ToQueue:
		return Usage.Errorf("MQTT cannot receive from a queue; use smf:// or amqp://")
	case source.Selector != "":
		return cannotExpress("MQTT", "--selector; use smf:// or amqp://")
	}
	return nil
}

func toMQTT(m *Message) *packets.Publish {
	properties := &packets.Properties{
		ContentType: m.ContentType, CorrelationData: m.CorrelationID, ResponseTopic: core.TopicToMQTT(m.ReplyTo.Topic()),
	}
	if m.Kind == core.BodyText {
		properties.PayloadFormat = new(byte(1))
	}
	if m.Lifetime > 0 {
		properties.MessageExpiry = new(uint32(m.Lifetime / time.Second))
	}
	for _, p := range m.Properties {
		text, _ := p.Value.(string)
		properties.User = append(properties.User, packets.User{Key: p.Name, Value: text})
	}
	packet := &packets.Publish{Topic: core.TopicToMQTT(m.Destination.Topic()), Retain: m.Retain, Properties: properties, Payload: m.Body}
	if m.Mode != core.Direct {
		packet.QoS = 1
	}
	return packet
}

func fromMQTT(packet *paho.Publish) *Message {
	p := packet.Properties
	m := &Message{
		Content: core.Content{
			ContentType: p.ContentType, CorrelationID: p.CorrelationData,
			ReplyTo: core.Topic(core.TopicFromMQTT(p.ResponseTopic)), Body: packet.Payload,
		},
		Destination: core.Topic(core.TopicFromMQTT(packet.Topic)), Retain: packet.Retain, Redelivered: packet.Duplicate(),
	}
	if packet.QoS > 0 {
		m.Mode = core.Persistent
	}
	if p.PayloadFormat != nil && *p.PayloadFormat == 1 {
		m.Kind = core.BodyText
	}
	if p.MessageExpiry != nil {
		m.Lifetime = time.Duration(*p.MessageExpiry) * time.Second
	}
	for _, user := range p.User {
		m.Properties = append(m.Properties, core.Property{Name: user.Key, Value: user.Value})
	}
	return m
}
