package driver

import (
	"sluice/core"
	"sluice/protocols/smf/client"
	"sluice/translate"
	"sluice/translate/smfbody"
)

func (smf) checkMessage(m *Message) error {
	if m.Retain {
		return cannotExpress("SMF", "--retain; use mqtt://")
	}
	return nil
}

func (smf) checkSource(Source) error { return nil }

func toSMF(m *Message) *client.Message {
	message := &client.Message{
		Destination: m.Destination, Body: m.Body, Mode: m.Mode, TTL: m.Lifetime, DMQEligible: true,
		MessageID: m.MessageID, CorrelationID: string(m.CorrelationID), Type: m.Type,
		ReplyTo: m.ReplyTo, IsReply: m.IsReply, ContentType: m.ContentType, ContentEncoding: m.ContentEncoding,
	}
	if m.Kind == core.BodyText {
		message.Body = string(m.Body)
	}
	if m.Priority != nil {
		message.Priority, message.HasPriority = *m.Priority, true
	}
	for _, p := range m.Properties {
		message.Properties = append(message.Properties, client.Entry{Key: p.Name, Value: p.Value})
	}
	return message
}

func fromSMF(d *client.Delivery) (*Message, error) {
	stored, err := storedForm(&d.Message)
	if err != nil {
		return nil, Local.Errorf("cannot decode a message: %w", err)
	}
	m := &Message{
		Content: translate.Content(stored), Destination: d.Destination, Mode: d.Mode, Lifetime: d.TTL,
		Redelivered: d.Redelivered, DeadReason: d.DeadReason, DeadFrom: d.DeadFrom, AfterDiscard: d.DiscardIndication,
	}
	if d.HasPriority {
		m.Priority = &d.Priority
	}
	return m, nil
}

// storedForm returns a message's content as the broker would hold it, for package
// translate to read.
func storedForm(m *client.Message) (*core.Message, error) {
	metadata := smfbody.Metadata{
		MessageID: m.MessageID, CorrelationID: m.CorrelationID, Type: m.Type, ReplyTo: m.ReplyTo, PartitionKey: m.PartitionKey,
		ContentType: m.ContentType, ContentEncoding: m.ContentEncoding, Properties: m.Properties,
	}
	if !m.Timestamp.IsZero() {
		metadata.Sent = core.MillisOf(m.Timestamp)
	}
	summary, body, err := smfbody.Encode(m.Body, metadata)
	if err != nil {
		return nil, err
	}
	stored := new(core.Message)
	return stored, translate.FromSMF(stored, &translate.SMFContent{Summary: summary, Body: body}, nil)
}
