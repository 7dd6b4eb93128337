package router

import (
	"sluice/core"
	"sluice/spool/state"
)

// Source is a stream of messages that a consumer pulls on credit.
type Source interface {
	// Take returns up to credit messages, and stops early once they hold
	// maxBytes. They are valid until the next Take. It may read the disk, and
	// is for one goroutine at a time.
	//
	// Call it until it returns nothing; the source's wake function then says
	// when to call it again. The credit stands until the next call, and
	// messages may be set aside for it, so call with zero to withdraw it.
	//
	// An error wraps the core.Reason for which the broker ended the source. Its
	// unsettled messages have gone back, and it still needs a Close.
	Take(credit, maxBytes int) ([]Delivery, error)
	// Active reports whether the source is one that gets messages, rather than a
	// standby for an exclusive queue or for a partition.
	Active() bool
	// Settle ends a delivery. It never blocks, and ignores an unknown tag. The
	// outcome is synced within milliseconds, or by Router.Sync.
	Settle(tag uint64, outcome Outcome)
	// Close ends the source, giving that outcome to whatever is unsettled. It
	// never waits for the disk, and may be called again.
	Close(unsettled Outcome)
}

// Delivery is a message on its way to one consumer.
type Delivery struct {
	// Message has the deadline that holds in its queue. A direct message that
	// was promoted into a queue has become non-persistent.
	Message core.Message
	// Tag identifies the delivery to Settle. From a Session it is the packet id.
	Tag uint64
	// Redelivered says that the message may have been delivered before.
	Redelivered bool
	// Failures counts earlier deliveries that failed. One whose fate a restart
	// left unknown shows as at least 1.
	Failures int
	// Promoted says that it was published as a direct message.
	Promoted bool

	// The rest matters only to a Session.
	QoS             core.QoS
	Retain          bool
	SubscriptionIDs []uint32
	// Released says to send the release of an exactly-once message again,
	// instead of the message.
	Released bool

	entry state.Entry
	death *core.Death
	// repeated says that this same member of a group may have had it before.
	repeated bool
}

// Outcome is what a consumer made of a delivery.
type Outcome uint8

// Outcomes.
const (
	// Accepted removes the message.
	Accepted Outcome = iota
	// Released returns it to its place in the queue, without blame.
	Released
	// Failed returns it and counts an attempt, which may be one too many.
	Failed
	// Rejected makes it a dead message.
	Rejected
	// Undeliverable discards and counts one that cannot be sent to this consumer.
	Undeliverable
	// denied does the same to one that its consumer may no longer have.
	denied

	// NotHere, added to Released or Failed, keeps it from this source for good.
	NotHere Outcome = 1 << 7
)

// Sync waits until every settlement made so far, by any client, is durable.
func (r *Router) Sync() error { return r.spool.Drain() }
