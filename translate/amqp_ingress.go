package translate

import (
	"slices"

	"sluice/core"
	"sluice/translate/amqptype"
)

// AMQPTarget is where an AMQP message says it is going. It decides only on a
// link without a target address, the anonymous relay.
type AMQPTarget struct {
	// To is the field of that name, or nil. It points into the message.
	To []byte
	// Kind is what x-opt-jms-dest says.
	Kind NodeKind
}

// FromAMQP checks the encoded sections of one delivery and fills m from them,
// replacing all but its Destination. m then points into sections. settled says
// whether the transfer was pre-settled. An error wraps core.MalformedMessage
// and leaves m as it was.
//
// Sections must be in the order of AMQP 1.0 §3.2. The body may be missing,
// as it is when several clients send an empty message.
func FromAMQP(m *core.Message, sections []byte, settled bool, now core.Millis) (AMQPTarget, error) {
	var (
		header                    amqpHeader
		annotations               amqpAnnotations
		target                    AMQPTarget
		previous                  uint64
		headerStart, payloadStart int
	)
	for r := amqptype.NewReader(sections); r.More(); {
		section := r.Descriptor().Code
		switch {
		case r.Err() != nil || section < amqptype.Header || section > amqptype.Footer:
			return AMQPTarget{}, core.MalformedMessage.With("found something other than a message section")
		case !mayFollow(previous, section):
			return AMQPTarget{}, core.MalformedMessage.With("section %s cannot follow %s", sectionName(section), sectionName(previous))
		}
		checkSection(&r, section, &header, &annotations, &target)
		if err := r.Err(); err != nil {
			return AMQPTarget{}, core.MalformedMessage.With("section %s: %v", sectionName(section), err)
		}
		end := len(sections) - len(r.Rest())
		if section <= amqptype.DeliveryAnnotations {
			headerStart = end
		}
		if section <= amqptype.ApplicationProperties {
			payloadStart = end
		}
		previous = section
	}

	*m = core.Message{
		Destination: m.Destination,
		Mode:        header.mode(settled),
		DMQEligible: true,
		HasPriority: header.hasPriority,
		Priority:    header.priority,
		NotBefore:   annotations.notBefore(now),
		Format:      core.FormatAMQP,
		Header:      sections[headerStart:payloadStart:payloadStart],
		Payload:     sections[payloadStart:],
	}
	if header.ttl != 0 {
		m.Deadline = now.Plus(uint64(header.ttl))
	}
	return target, nil
}

// AMQPFooterLast returns a copy of sections whose footer has others after it, as
// rhea writes them, with that footer at the end. For any others it returns nil.
func AMQPFooterLast(sections []byte) []byte {
	for r := amqptype.NewReader(sections); r.More(); {
		start := len(sections) - len(r.Rest())
		isFooter := r.Descriptor().Code == amqptype.Footer
		if r.Skip(); isFooter && r.More() {
			return slices.Concat(sections[:start], r.Rest(), sections[start:len(sections)-len(r.Rest())])
		}
	}
	return nil
}

// mayFollow relies on the sections' descriptors rising in the order of a message.
func mayFollow(previous, section uint64) bool {
	if isBodySection(previous) && isBodySection(section) {
		return section == previous && section != amqptype.AMQPValue
	}
	return section > previous
}

func isBodySection(section uint64) bool {
	return section >= amqptype.Data && section <= amqptype.AMQPValue
}

func sectionName(section uint64) string {
	return [...]string{
		"header", "delivery-annotations", "message-annotations", "properties",
		"application-properties", "data", "amqp-sequence", "amqp-value", "footer",
	}[section-amqptype.Header]
}

func checkSection(r *amqptype.Reader, section uint64, header *amqpHeader, annotations *amqpAnnotations, target *AMQPTarget) {
	switch section {
	case amqptype.Header:
		header.read(r)
	case amqptype.DeliveryAnnotations, amqptype.Footer:
		readAnnotations(r)
	case amqptype.MessageAnnotations:
		*annotations = readAnnotations(r)
		target.Kind = annotations.destination
	case amqptype.Properties:
		var properties amqpProperties
		properties.read(r)
		target.To = properties.to
	case amqptype.ApplicationProperties:
		outer := r.EnterMap()
		for r.More() {
			readPropertyName(r)
			r.Check()
		}
		r.Leave(outer)
	case amqptype.Data:
		r.Binary()
	case amqptype.AMQPSequence:
		checkAndLeave(r, r.EnterList())
	case amqptype.AMQPValue:
		r.Check()
	}
}

// amqpHeader is the header section (AMQP 1.0 §3.2.1).
type amqpHeader struct {
	durable     bool
	hasPriority bool
	priority    uint8
	ttl         uint32
}

func (h *amqpHeader) read(r *amqptype.Reader) {
	outer := r.EnterList()
	h.durable = r.Bool()
	if !r.Null() {
		h.priority, h.hasPriority = r.Ubyte(), true
	}
	h.ttl = r.Uint()
	r.Bool() // first-acquirer and delivery-count are about the hop that ends here
	r.Uint()
	checkAndLeave(r, outer)
}

func (h *amqpHeader) mode(settled bool) core.DeliveryMode {
	switch {
	case h.durable:
		return core.Persistent
	case settled:
		return core.Direct
	default:
		return core.NonPersistent
	}
}
