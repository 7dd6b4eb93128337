package driver

import (
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/Azure/go-amqp"

	"sluice/core"
	"sluice/translate"
)

func (amqp10) checkMessage(m *Message) error {
	seen := map[string]bool{}
	for _, p := range m.Properties {
		if seen[p.Name] {
			return cannotExpress("AMQP", "a repeated property, "+p.Name)
		}
		seen[p.Name] = true
	}
	switch {
	case m.Retain:
		return cannotExpress("AMQP", "--retain; use mqtt://")
	case m.Lifetime > math.MaxUint32*time.Millisecond:
		return cannotExpress("AMQP", "a --ttl over 49 days")
	}
	return nil
}

func (amqp10) checkSource(Source) error { return nil }

func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

func amqpID(id string) any {
	if id == "" {
		return nil
	} else if !utf8.ValidString(id) {
		return []byte(id)
	}
	return id
}

func toAMQP(m *Message) *amqp.Message {
	message := &amqp.Message{
		Header: &amqp.MessageHeader{Durable: m.Mode == core.Persistent, Priority: core.DefaultPriority, TTL: m.Lifetime},
		Properties: &amqp.MessageProperties{
			To: new(translate.FormatAddress(m.Destination)), MessageID: amqpID(m.MessageID), CorrelationID: amqpID(string(m.CorrelationID)),
			Subject: optional(m.Type), ContentType: optional(m.ContentType), ContentEncoding: optional(m.ContentEncoding),
		},
	}
	if m.Priority != nil {
		message.Header.Priority = *m.Priority
	}
	if m.ReplyTo.Name != "" {
		message.Properties.ReplyTo = new(translate.FormatAddress(m.ReplyTo))
	}
	if len(m.Properties) > 0 {
		message.ApplicationProperties = map[string]any{}
	}
	for _, p := range m.Properties {
		message.ApplicationProperties[p.Name] = p.Value
	}
	if m.Kind == core.BodyText {
		message.Value = string(m.Body)
	} else {
		message.Data = [][]byte{m.Body}
	}
	return message
}

// fromAMQP reads a message as the broker does. One that does not say where it
// was sent gets the address that it came from.
func fromAMQP(message *amqp.Message, from core.Destination) (*Message, error) {
	var stored core.Message
	var target translate.AMQPTarget
	sections, err := message.MarshalBinary()
	if err == nil {
		target, err = translate.FromAMQP(&stored, sections, false, 0)
	}
	if err != nil {
		return nil, Local.Errorf("cannot decode a message: %w", err)
	}
	m := &Message{Content: translate.Content(&stored), Destination: from, Mode: stored.Mode}
	// The library keeps properties in a Go map, which has no order.
	slices.SortStableFunc(m.Properties, func(a, b core.Property) int { return strings.Compare(a.Name, b.Name) })
	if len(target.To) > 0 {
		m.Destination = translate.ParseAddress(string(target.To), translate.UnspecifiedNode, target.Kind)
	}
	if h := message.Header; h != nil {
		m.Lifetime, m.Redelivered = h.TTL, h.DeliveryCount > 0
		if h.Priority != core.DefaultPriority {
			m.Priority = &h.Priority
		}
	}
	m.DeadReason, _ = message.Annotations["x-opt-sluice-dead-reason"].(string)
	m.DeadFrom, _ = message.Annotations["x-opt-sluice-dead-endpoint"].(string)
	return m, nil
}
