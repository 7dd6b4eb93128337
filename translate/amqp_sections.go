package translate

import (
	"math"

	"sluice/core"
	"sluice/translate/amqptype"
)

// Message annotations of the AMQP JMS mapping.
const (
	annotationDestination  = "x-opt-jms-dest"
	annotationReplyTo      = "x-opt-jms-reply-to"
	annotationMessageType  = "x-opt-jms-msg-type"
	annotationDeliveryTime = "x-opt-delivery-time"
	// annotationDeliveryDelay is not of that mapping, but several brokers share it.
	annotationDeliveryDelay = "x-opt-delivery-delay"
)

// Values of x-opt-jms-msg-type.
const (
	jmsObjectMessage = 1
	jmsBytesMessage  = 3
	jmsTextMessage   = 5
)

// The user properties that stand for fields of the properties section.
const (
	propertyUserID        = "JMSXUserID"
	propertyGroupID       = "JMSXGroupID"
	propertyGroupSequence = "JMSXGroupSeq"
)

// amqpAnnotations is what the broker understands of an annotations section.
type amqpAnnotations struct {
	destination, replyTo NodeKind
	messageType          int8
	// Both are in milliseconds, and zero if not set.
	deliveryTime, deliveryDelay uint64
}

// readAnnotations checks a whole annotations map. A JMS annotation of the
// wrong type is ignored.
func readAnnotations(r *amqptype.Reader) (a amqpAnnotations) {
	outer := r.EnterMap()
	for r.More() {
		var key []byte
		if r.Type() == amqptype.Symbol {
			key = r.Symbol()
		} else {
			r.Check()
		}
		switch isByte := r.Type() == amqptype.Byte; {
		case isByte && string(key) == annotationDestination:
			a.destination = annotatedKind(r.Byte())
		case isByte && string(key) == annotationReplyTo:
			a.replyTo = annotatedKind(r.Byte())
		case isByte && string(key) == annotationMessageType:
			a.messageType = r.Byte()
		case string(key) == annotationDeliveryTime:
			a.deliveryTime = readMillis(r)
		case string(key) == annotationDeliveryDelay:
			a.deliveryDelay = readMillis(r)
		default:
			r.Check()
		}
	}
	r.Leave(outer)
	return a
}

// readMillis takes any kind of number, since a client in a dynamic language
// picks the type by the value. Anything else, or less than zero, gives zero.
func readMillis(r *amqptype.Reader) uint64 {
	if ms := r.Number(); ms > 0 { // which NaN is not
		return uint64(math.Ceil(min(ms, float64(core.MaxMillis))))
	}
	return 0
}

// notBefore is when the message may be delivered, or zero for at once.
func (a *amqpAnnotations) notBefore(now core.Millis) core.Millis {
	at := core.Millis(a.deliveryTime)
	if at == 0 {
		at = now.Plus(a.deliveryDelay)
	}
	if at <= now {
		return 0
	}
	return at
}

func annotatedKind(value int8) NodeKind {
	if value < 0 || NodeKind(value) >= TemporaryTopicNode {
		return UnspecifiedNode
	}
	return NodeKind(value) + 1
}

// amqpProperties is the properties section (AMQP 1.0 §3.2.4). A nil slice is
// a field that is not set.
type amqpProperties struct {
	messageID, correlationID     amqpID
	userID, to, subject, replyTo []byte
	contentType, contentEncoding []byte
	creationTime                 int64
	groupID                      []byte
	groupSequence                uint32
	hasGroupSequence             bool
}

func (p *amqpProperties) read(r *amqptype.Reader) {
	outer := r.EnterList()
	p.messageID = readID(r)
	p.userID, p.to, p.subject, p.replyTo = r.Binary(), r.Text(), r.Text(), r.Text()
	p.correlationID = readID(r)
	p.contentType, p.contentEncoding = r.Symbol(), r.Symbol()
	r.Timestamp() // absolute-expiry-time: only ttl ends a message's life
	p.creationTime = r.Timestamp()
	p.groupID = r.Text()
	if !r.Null() {
		p.groupSequence, p.hasGroupSequence = r.Uint(), true
	}
	r.Text() // reply-to-group-id
	checkAndLeave(r, outer)
}

// readPropertyName reads a key of the application-properties section. The
// standard asks for a string (AMQP 1.0 §3.2.5); a symbol does no harm.
func readPropertyName(r *amqptype.Reader) []byte {
	if r.Type() == amqptype.Symbol {
		return r.Symbol()
	}
	name := r.Text()
	if name == nil {
		r.Fail("a property's name is null")
	}
	return name
}

// checkAndLeave checks the unread elements of a list and moves past it.
func checkAndLeave(r *amqptype.Reader, outer amqptype.Scope) {
	for r.More() {
		r.Check()
	}
	r.Leave(outer)
}
