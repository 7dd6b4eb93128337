package translate

import (
	"unicode/utf8"

	"sluice/core"
	"sluice/translate/mqttprop"
)

// ToMQTT returns m's property block and payload, laid out as core.FormatMQTT.
// The adapter adds the properties that differ for each subscriber. The result
// may point into m and must not be changed.
//
// A property that MQTT cannot carry is left out whole: one longer than 65,535
// bytes, a string with U+0000, or a response topic with a wildcard.
func ToMQTT(m *core.Message) (properties, payload []byte) {
	if m.Format == core.FormatMQTT {
		return m.Header, m.Payload
	}
	converted := m.Converted(core.FormatMQTT, convertToMQTT)
	return converted.Header, converted.Payload
}

func convertToMQTT(m *core.Message) core.Encoding {
	c := Content(m)
	var block []byte
	if c.Kind != core.BodyBytes && c.Kind != core.BodyObject {
		block = mqttprop.AppendInt(block, mqttprop.PayloadFormat, 1)
	}
	if c.ContentType != "" {
		block, _ = mqttprop.AppendData(block, mqttprop.ContentType, c.ContentType)
	}
	if c.ReplyTo.Name != "" {
		block, _ = mqttprop.AppendData(block, mqttprop.ResponseTopic, core.TopicToMQTT(c.ReplyTo.Topic()))
	}
	if id := correlationOf(m, &c); id != nil {
		block, _ = mqttprop.AppendData(block, mqttprop.CorrelationData, id)
	}
	for _, p := range c.Properties {
		block, _ = mqttprop.AppendUser(block, p.Name, propertyText(p.Value))
	}
	return core.Encoding{Header: block, Payload: c.Body}
}

func mqttContent(m *core.Message) core.Content {
	c := core.Content{Body: m.Payload}
	for p := range mqttprop.All(m.Header) {
		switch p.ID {
		case mqttprop.PayloadFormat:
			// A server need not check the claim (MQTT 5.0 §3.3.2.3.2), but other
			// protocols' consumers rely on it.
			if p.Int == 1 && utf8.Valid(m.Payload) {
				c.Kind = core.BodyText
			}
		case mqttprop.ContentType:
			c.ContentType = string(p.Data)
		case mqttprop.ResponseTopic:
			c.ReplyTo = core.Topic(core.TopicFromMQTT(string(p.Data)))
		case mqttprop.CorrelationData:
			c.CorrelationID = p.Data
		case mqttprop.UserProperty:
			c.Properties = append(c.Properties, core.Property{Name: string(p.Name), Value: string(p.Data)})
		}
	}
	return c
}
