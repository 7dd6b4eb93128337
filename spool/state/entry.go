package state

import "sluice/core"

// Seq is a message's position in one endpoint. It counts from 1 and is never reused.
type Seq uint64

// Entry is one message in one endpoint: 32 bytes without pointers, so that the
// garbage collector need not look at a backlog.
type Entry struct {
	Seq     Seq
	address uint64
	// bits holds the deadline above the flags and the count of failures.
	bits uint64
	size uint32 // zero once removed
	// tag is the Rank or, in a session's queue, the subscription id if there is
	// just one. What does not fit here is in the endpoint's notes.
	tag uint32
}

// Rank is what a queue may order a message by, other than its arrival: its
// priority, and 28 bits of its partition key's hash.
type Rank uint32

const priorityBits = 4

// NewRank takes a message's effective priority.
func NewRank(priority uint8, keyHash uint32) Rank {
	return Rank(keyHash<<priorityBits) | Rank(priority)
}

// Priority is from 0 to core.HighestPriority.
func (r Rank) Priority() int { return min(int(r&(1<<priorityBits-1)), core.HighestPriority) }

// KeyHash is what is kept of the one that NewRank was given.
func (r Rank) KeyHash() uint32 { return uint32(r >> priorityBits) }

// Partition is the message's partition among count.
func (r Rank) Partition(count int) int { return int(r>>priorityBits) % count }

const (
	failuresMask  = 0xff
	qosShift      = 8
	retainBit     = 1 << 10
	releasedBit   = 1 << 11
	eligibleBit   = 1 << 12
	deliveredBit  = 1 << 13
	deadlineShift = 16
)

func newEntry(body Body, deadline core.Millis, dmqEligible bool) Entry {
	e := Entry{address: body.Address, size: body.Size, bits: uint64(deadline) << deadlineShift}
	if dmqEligible {
		e.bits |= eligibleBit
	}
	return e
}

// Body locates the message.
func (e Entry) Body() Body { return Body{Address: e.address, Size: e.size} }

// Deadline is when the message's lifetime ends in this endpoint, or zero.
func (e Entry) Deadline() core.Millis { return core.Millis(e.bits >> deadlineShift) }

// Failures counts the deliveries that failed, up to 255.
func (e Entry) Failures() uint8 { return uint8(e.bits & failuresMask) }

// QoS is the Target's.
func (e Entry) QoS() core.QoS { return core.QoS(e.bits >> qosShift & 3) }

// Retain is the Target's.
func (e Entry) Retain() bool { return e.bits&retainBit != 0 }

// Released reports that the consumer has this exactly-once message, so that
// only the release may be sent again.
func (e Entry) Released() bool { return e.bits&releasedBit != 0 }

// Delivered reports that a consumer on another member may have seen the message.
func (e Entry) Delivered() bool { return e.bits&deliveredBit != 0 }

func (e Entry) dmqEligible() bool { return e.bits&eligibleBit != 0 }

func (e *Entry) code(c *coder) {
	number(c, &e.Seq)
	number(c, &e.address)
	number(c, &e.bits)
	number(c, &e.size)
	number(c, &e.tag)
}
