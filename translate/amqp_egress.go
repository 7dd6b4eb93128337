package translate

import (
	"math"
	"strconv"
	"time"

	"sluice/core"
	"sluice/translate/amqptype"
	"sluice/translate/sdt"
)

// AMQPDelivery is what differs between deliveries of one message.
type AMQPDelivery struct {
	// FirstAcquirer promises that no other link has acquired the message.
	FirstAcquirer bool
	// DeliveryCount is the number of earlier deliveries that failed.
	DeliveryCount uint32
}

// AppendAMQP appends m to b as the payload of a transfer: a header section
// for this delivery, then the publisher's own sections or their conversion
// from another format. A dead message gains annotations that say so.
func AppendAMQP(b []byte, m *core.Message, delivery AMQPDelivery, now core.Millis) []byte {
	b = amqptype.AppendDescriptor(b, amqptype.Header)
	start := len(b)
	b = amqptype.AppendBool(b, m.Mode == core.Persistent)
	if m.HasPriority {
		b = amqptype.AppendUbyte(b, m.Priority)
	} else {
		b = amqptype.AppendNull(b)
	}
	if left := m.TimeLeft(now, time.Millisecond); left != 0 {
		b = amqptype.AppendUint(b, uint32(min(left, math.MaxUint32)))
	} else {
		b = amqptype.AppendNull(b)
	}
	b = amqptype.AppendBool(b, delivery.FirstAcquirer)
	b = amqptype.AppendUint(b, delivery.DeliveryCount)
	b = amqptype.EndFields(b, start)

	sections := core.Encoding{Header: m.Header, Payload: m.Payload}
	if m.Format != core.FormatAMQP {
		sections = m.Converted(core.FormatAMQP, convertToAMQP)
	}
	if m.Death != nil {
		b, sections.Header = appendDeathAnnotations(b, sections.Header, m.Death)
	}
	return append(append(b, sections.Header...), sections.Payload...)
}

// convertToAMQP splits the sections just before the body's own bytes, which
// saves copying them.
func convertToAMQP(m *core.Message) core.Encoding {
	c := decode(m)
	c.MessageID, c.CorrelationID = amqpMessageID(m, &c), correlationOf(m, &c)
	properties, application := splitProperties(c.Properties)

	// Only a size hint: the sections of a message with a few properties fit.
	b := make([]byte, 0, 256+len(m.Header))
	b = appendJMSAnnotations(b, m.Destination, &c)
	b = appendProperties(b, m, &c, &properties)
	b = appendApplicationProperties(b, application)
	switch c.Kind {
	case core.BodyMap, core.BodyStream:
		section := amqptype.AMQPValue
		if c.Kind == core.BodyStream {
			section = amqptype.AMQPSequence
		}
		item, _ := sdt.Parse(c.Body) // Only SMF has such bodies too.
		return core.Encoding{Header: b, Payload: appendSDTAsAMQP(amqptype.AppendDescriptor(nil, section), item)}
	case core.BodyText:
		b = amqptype.AppendStringPrefix(amqptype.AppendDescriptor(b, amqptype.AMQPValue), len(c.Body))
	default:
		b = amqptype.AppendBinaryPrefix(amqptype.AppendDescriptor(b, amqptype.Data), len(c.Body))
	}
	return core.Encoding{Header: b, Payload: c.Body}
}

// splitProperties separates the user properties that have a field in the
// properties section from the rest. A map's keys are distinct (AMQP 1.0
// §1.6.23), so only the first property of each name is kept.
func splitProperties(all []core.Property) (fields amqpProperties, rest []core.Property) {
	seen := make(map[string]bool)
	for _, p := range all {
		if seen[p.Name] {
			continue
		}
		seen[p.Name] = true
		text, isText := p.Value.(string)
		switch {
		case p.Name == propertyUserID && isText:
			fields.userID = []byte(text)
		case p.Name == propertyGroupID && isText:
			fields.groupID = []byte(text)
		case p.Name == propertyGroupSequence:
			if n, err := strconv.ParseUint(propertyText(p.Value), 10, 32); err == nil {
				fields.groupSequence, fields.hasGroupSequence = uint32(n), true
				continue
			}
			fallthrough
		default:
			rest = append(rest, p)
		}
	}
	return fields, rest
}

// jmsMessageTypes has the value of x-opt-jms-msg-type for each kind of body.
var jmsMessageTypes = [...]int8{
	core.BodyBytes: jmsBytesMessage, core.BodyText: jmsTextMessage, core.BodyMap: 2, core.BodyStream: 4, core.BodyObject: jmsObjectMessage,
}

// appendJMSAnnotations tells a JMS consumer what it would otherwise guess.
// Qpid JMS accepts these as signed bytes only.
func appendJMSAnnotations(b []byte, to core.Destination, c *core.Content) []byte {
	b = amqptype.AppendDescriptor(b, amqptype.MessageAnnotations)
	start := len(b)
	annotate := func(key string, value int8) { b = amqptype.AppendByte(amqptype.AppendSymbol(b, key), value) }
	annotate(annotationDestination, int8(nodeKindOf(to)-1))
	if c.ReplyTo.Name != "" {
		annotate(annotationReplyTo, int8(nodeKindOf(c.ReplyTo)-1))
	}
	annotate(annotationMessageType, jmsMessageTypes[c.Kind])
	return amqptype.EndMap(b, start)
}

func appendProperties(b []byte, m *core.Message, c *core.Content, p *amqpProperties) []byte {
	b = amqptype.AppendDescriptor(b, amqptype.Properties)
	start := len(b)
	contentType, contentEncoding := asciiOnly(c.ContentType), asciiOnly(c.ContentEncoding)
	b = appendID(b, c.MessageID)
	b = appendField(b, p.userID != nil, amqptype.AppendBinary, p.userID)
	b = amqptype.AppendString(b, FormatAddress(m.Destination))
	b = appendField(b, c.Type != "", amqptype.AppendString, c.Type)
	b = appendField(b, c.ReplyTo.Name != "", amqptype.AppendString, FormatAddress(c.ReplyTo))
	b = appendField(b, c.CorrelationID != nil, appendID, string(c.CorrelationID))
	b = appendField(b, contentType != "", amqptype.AppendSymbol, contentType)
	b = appendField(b, contentEncoding != "", amqptype.AppendSymbol, contentEncoding)
	b = appendField(b, m.Deadline != 0, amqptype.AppendTimestamp, int64(m.Deadline)) // JMSExpiration
	b = appendField(b, c.Timestamp != 0, amqptype.AppendTimestamp, int64(c.Timestamp))
	b = appendField(b, p.groupID != nil, amqptype.AppendString, p.groupID)
	b = appendField(b, p.hasGroupSequence, amqptype.AppendUint, p.groupSequence)
	return amqptype.EndFields(b, start)
}

// appendField appends value if it is set, and otherwise null.
func appendField[T any](b []byte, set bool, appendValue func([]byte, T) []byte, value T) []byte {
	if !set {
		return amqptype.AppendNull(b)
	}
	return appendValue(b, value)
}

func appendApplicationProperties(b []byte, properties []core.Property) []byte {
	if len(properties) == 0 {
		return b
	}
	b = amqptype.AppendDescriptor(b, amqptype.ApplicationProperties)
	start := len(b)
	for _, p := range properties {
		b = appendPropertyValue(amqptype.AppendString(b, p.Name), p.Value)
	}
	return amqptype.EndMap(b, start)
}
