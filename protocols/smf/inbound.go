package smf

import (
	"encoding/binary"
	"errors"

	"sluice/core"
	"sluice/protocols/internal/wire"
	"sluice/protocols/smf/frame"
	"sluice/translate"
	"sluice/translate/smfbody"
)

const highestClassOfService = 2

// inbound is what is reused for every publish.
type inbound struct {
	message core.Message
	header  []byte
	names   wire.Names
	// to is what topic, the latest, stands for.
	topic string
	to    core.Destination
}

// errViolation ends a connection whose client has been told why.
var errViolation = errors.New("the client sent a malformed message")

// publish acts on a TrMsg, whose header gave that error.
func (c *conn) publish(unknown error) (err error) {
	m, header := &c.inbound.message, &c.frame.Message
	invalid := c.parse(m)
	if unknown != nil || header.ControlBody {
		invalid = core.InvalidRequest.With("the message has an item that the broker does not know")
	}
	switch {
	case header.Flags&frame.Assured != 0:
		err = c.publishGuaranteed(m, invalid)
	case invalid == nil:
		if refused := c.client.Publish(m); refused != nil {
			err = c.refuse(refused, publishing)
		}
	default:
		if c.client.CountDiscard(core.ReasonOf(invalid)); !errors.Is(unknown, frame.ErrDrop) {
			err = c.refuse(invalid, publishing)
		}
	}
	m.Header, m.Payload = nil, nil
	if err == nil && invalid != nil && errors.Is(invalid, core.MalformedMessage) {
		return errViolation
	}
	return err
}

// parse makes m the TrMsg that was read, and points into it.
func (c *conn) parse(m *core.Message) (err error) {
	in, header := &c.inbound, &c.frame.Message
	if string(header.Topic) != in.topic {
		in.topic = in.names.Of(header.Topic)
		in.to = core.Topic(in.topic)
	}
	*m = core.Message{} // A literal with fields would be built aside and copied, which stalls the processor.
	m.Destination, m.DMQEligible, m.DeliverToOne = in.to, header.Flags&frame.DMQEligible != 0, header.Flags&frame.DeliverToOne != 0
	m.HasPriority, m.Priority, m.ClassOfService = header.Priority.Set, header.Priority.Value, min(header.ClassOfService, highestClassOfService)
	// The flag says whether the publisher awaits an answer, so it outranks the mode.
	if header.Flags&frame.Assured != 0 {
		if m.Mode = core.NonPersistent; header.Mode() == frame.Persistent {
			m.Mode = core.Persistent
		}
	}
	if header.TimeToLive != 0 {
		m.Deadline = c.server.Router.Now().Plus(header.TimeToLive)
	}
	if header.IsBare() && translate.FromBareSMF(m, c.frame.Body) {
		return nil
	}
	var content translate.SMFContent
	content.ElidingEligible, content.UserData, content.TraceContext = header.Flags&frame.ElidingEligible != 0, header.UserData, header.TraceContext
	content.Summary, content.Body = header.ContentSummary, c.frame.Body
	if content.Summary == nil && header.AttachmentBytes.Set {
		size := binary.BigEndian.AppendUint32(nil, header.AttachmentBytes.Value)
		if content.Summary, err = smfbody.AppendLegacySummary(nil, size, len(content.Body)); err != nil {
			return core.MalformedMessage.With("%v", err)
		}
	}
	if len(content.Body) > core.MaxPropertyBytes { // SMF has them in the body, where the router does not look
		if sections, _ := smfbody.Split(content.Summary, content.Body); len(sections.Metadata) > core.MaxPropertyBytes {
			return core.PropertiesTooLarge(len(sections.Metadata))
		}
	}
	if err = translate.FromSMF(m, &content, in.header); err == nil {
		in.header = m.Header
	}
	return err
}
