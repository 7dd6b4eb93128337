package client

import (
	"math"
	"time"

	"sluice/protocols/smf/frame"
	"sluice/translate/smfbody"
)

// Delivery is a message that was received. It belongs to the program.
//
// One from a [Consumer] is to be settled once, by Ack, Release, Fail or Reject.
// Those do not wait: outcomes are sent in batches, and if the connection breaks
// first the message comes again. They do nothing for a direct message or one already
// settled, and return [ErrInvalid] for a [Browser]'s or a [Session]'s.
type Delivery struct {
	Message
	// DiscardIndication says that direct messages before this one were dropped, by
	// the broker or by the subscription.
	DiscardIndication bool
	// Redelivered says that a consumer may have seen the message before.
	Redelivered bool
	// DeliveryCount is 1 plus the number of failed deliveries, and SpoolID is the
	// message's lasting id in the broker. Both are zero for a subscription.
	DeliveryCount int
	SpoolID       uint64
	// DeadReason and DeadFrom say why and where a message of a dead message queue died.
	DeadReason, DeadFrom string

	binding *binding
	id      uint64
	settled bool
}

// Ack removes the message from its endpoint.
func (d *Delivery) Ack() error { return d.settle(frame.Accepted, frame.Consumer) }

// Release has the message delivered again, as if it had not been seen.
func (d *Delivery) Release() error { return d.settle(frame.Released, frame.Consumer) }

// Fail has the message delivered again, and counts toward the endpoint's limit on that.
func (d *Delivery) Fail() error { return d.settle(frame.Failed, frame.Consumer) }

// Reject moves the message to the dead message queue, or deletes it if it cannot go there.
func (d *Delivery) Reject() error { return d.settle(frame.Rejected, frame.Consumer) }

func (d *Delivery) settle(outcome frame.Outcome, as frame.FlowType) error {
	b := d.binding
	if b == nil {
		return nil
	}
	consumer := b.consumer
	consumer.client.mu.Lock()
	defer consumer.client.mu.Unlock()
	switch {
	case consumer.session != nil:
		return invalid("a session's delivery is settled by Commit or Rollback")
	case consumer.bind.FlowType != as:
		return invalid("a browser's delivery can only be deleted")
	case d.settled:
	case consumer.binding != b:
		return ErrStale
	default:
		d.settled = true
		b.settle(d.id, d.id, outcome)
	}
	return nil
}

// An arrival is a message that waits for the program. Its receiver decodes it,
// so the reader need not, and a buffer's size in bytes is what it really takes.
type arrival struct {
	topic string
	raw   []byte
	// afterGap says that the client dropped the messages before it.
	afterGap bool
}

// open needs no lock.
func (a arrival) open(b *binding) *Delivery {
	var f frame.Frame
	_ = f.Decode(a.raw) // the reader has done so before
	h := &f.Message
	body, meta, err := smfbody.Decode(h.ContentSummary, f.Body)
	if err != nil {
		body = f.Body // the broker lets no such body in, and the program can still reject it
	}
	d := new(Delivery)
	d.Message = Message{
		Destination: Topic(a.topic), Body: body, Properties: meta.Properties, UserData: h.UserData,
		TTL:      time.Duration(min(h.TimeToLive, uint64(math.MaxInt64/time.Millisecond))) * time.Millisecond,
		Priority: h.Priority.Value, HasPriority: h.Priority.Set, ClassOfService: h.ClassOfService,
		DMQEligible: h.Flags&frame.DMQEligible != 0, DeliverToOne: h.Flags&frame.DeliverToOne != 0, PartitionKey: meta.PartitionKey,
		MessageID: meta.MessageID, CorrelationID: meta.CorrelationID, ReplyTo: meta.ReplyTo, IsReply: meta.IsReply,
		Type: meta.Type, SenderID: meta.SenderID, ContentType: meta.ContentType, ContentEncoding: meta.ContentEncoding,
		Timestamp: timeOf(meta.Sent), Expiration: timeOf(meta.Expires), Sequence: meta.Sequence, HasSequence: meta.HasSequence,
		TraceContext: meta.TraceContext,
	}
	switch h.Mode() {
	case frame.Persistent:
		d.Mode = Persistent
	case frame.NonPersistent:
		d.Mode = NonPersistent
	}
	d.DiscardIndication, d.Redelivered = a.afterGap || h.Flags&frame.DiscardIndication != 0, h.Redelivered
	d.DeadReason, d.DeadFrom = meta.DeadReason, meta.DeadFrom
	if b != nil {
		d.binding, d.id, d.SpoolID, d.DeliveryCount = b, h.MsgID.Value, h.SpoolID.Value, int(h.RedeliveryCount.Value)+1
	}
	return d
}
