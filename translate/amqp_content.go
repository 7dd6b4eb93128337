package translate

import (
	"cmp"
	"slices"
	"unicode/utf8"

	"sluice/core"
	"sluice/translate/amqptype"
)

// amqpContent leaves a map or stream body as its sections.
func amqpContent(m *core.Message) core.Content {
	var (
		c           core.Content
		annotations amqpAnnotations
	)
	for r := amqptype.NewReader(m.Header); r.More(); {
		switch r.Descriptor().Code {
		case amqptype.MessageAnnotations:
			annotations = readAnnotations(&r)
		case amqptype.Properties:
			var p amqpProperties
			p.read(&r)
			p.fill(&c, annotations.replyTo)
		default:
			outer := r.EnterMap()
			for r.More() {
				c.Properties = append(c.Properties, core.Property{Name: string(readPropertyName(&r)), Value: readPropertyValue(&r)})
			}
			r.Leave(outer)
		}
	}
	readBody(&c, m.Payload, annotations.messageType)
	return c
}

func (p *amqpProperties) fill(c *core.Content, replyKind NodeKind) {
	c.MessageID, c.CorrelationID = string(p.messageID.bytes()), p.correlationID.bytes()
	c.Type, c.Timestamp = string(p.subject), core.Millis(p.creationTime)
	c.ContentType, c.ContentEncoding = string(p.contentType), string(p.contentEncoding)
	if replyTo := ParseAddress(string(p.replyTo), UnspecifiedNode, replyKind); replyTo.Name != "" {
		c.ReplyTo = replyTo
	}
	// An empty user-id names nobody.
	if len(p.userID) > 0 {
		var id any = p.userID
		if utf8.Valid(p.userID) {
			id = string(p.userID)
		}
		c.Properties = append(c.Properties, core.Property{Name: propertyUserID, Value: id})
	}
	if p.groupID != nil {
		c.Properties = append(c.Properties, core.Property{Name: propertyGroupID, Value: string(p.groupID)})
	}
	if p.hasGroupSequence {
		c.Properties = append(c.Properties, core.Property{Name: propertyGroupSequence, Value: p.groupSequence})
	}
}

// readBody sets c's body and its kind from the body sections, and the content
// type where the conversion decides it.
func readBody(c *core.Content, sections []byte, messageType int8) {
	r := amqptype.NewReader(sections)
	switch nextSection(&r) {
	case amqptype.Data:
		c.Body = slices.Clip(r.Binary())
		for nextSection(&r) == amqptype.Data {
			c.Body = append(c.Body, r.Binary()...)
		}
	case amqptype.AMQPSequence:
		c.Kind, c.Body = core.BodyStream, sections
	case amqptype.AMQPValue:
		readValueBody(c, &r, sections)
	}
	switch {
	case c.Kind != core.BodyBytes:
	case messageType == jmsObjectMessage || mediaType(c.ContentType) == mediaJavaObject:
		c.Kind, c.ContentType = core.BodyObject, cmp.Or(c.ContentType, mediaJavaObject)
	case (messageType == jmsTextMessage || isTextual(c.ContentType)) && !isEncoded(c) && utf8.Valid(c.Body):
		c.Kind = core.BodyText
	}
}

func nextSection(r *amqptype.Reader) uint64 {
	if !r.More() {
		return amqptype.Unknown
	}
	return r.Descriptor().Code
}

func readValueBody(c *core.Content, r *amqptype.Reader, sections []byte) {
	switch skipDescriptors(r) {
	case amqptype.Null, amqptype.Binary:
		c.Body = r.Binary()
	case amqptype.String:
		c.Kind, c.Body = core.BodyText, r.Text()
	case amqptype.Symbol:
		if c.Body = r.Symbol(); utf8.Valid(c.Body) {
			c.Kind = core.BodyText
		}
	case amqptype.Map:
		c.Kind, c.Body = core.BodyMap, sections
	case amqptype.List, amqptype.Array:
		c.Kind, c.Body = core.BodyStream, sections
	default:
		setJSONBody(c, core.BodyText, appendJSON(nil, r))
	}
}

func setJSONBody(c *core.Content, kind core.BodyKind, body []byte) {
	c.Kind, c.Body, c.ContentType, c.ContentEncoding = kind, body, mediaJSON, ""
}
