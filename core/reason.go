package core

import (
	"errors"
	"fmt"
)

// Reason is why a request was refused, a connection closed or a message
// discarded. It is an error; each adapter maps it to its protocol's code in
// one table.
type Reason uint8

// Reasons. The values are stored in the spool, so new ones go at the end.
const (
	// OK is the absence of a reason. It is never returned as an error.
	OK Reason = iota
	InternalError
	ShuttingDown
	// SpoolUnavailable leaves the outcome unknown: the record may be on disk.
	SpoolUnavailable
	VPNUnavailable
	BadCredentials
	NotAuthorized
	TakenOver
	TooManyConnections
	TooManySubscriptions
	TooManyFlows
	InvalidTopic
	InvalidFilter
	MalformedMessage
	MessageTooLarge
	QueueNotFound
	QueueFull
	QueueDisabled
	// QueueChanged ends the flows of a queue whose access rules were changed.
	QueueChanged
	SpoolFull
	DiskFull
	NoSubscriptionMatch
	// RefusedElsewhere is a message that one queue would have taken, had
	// another not rejected it to its sender.
	RefusedElsewhere
	SlowSubscriber
	Expired
	RedeliveryLimit
	RejectedByConsumer
	// Replaced is a message that a newer one displaced from a last-value queue.
	Replaced
	// Undeliverable is a message that its consumer's protocol or limits cannot carry.
	Undeliverable
	// ConsumerGone is an at-most-once message whose consumer left, or a message
	// that was waiting in a queue or session when that was deleted.
	ConsumerGone
	SharedSubscriptionsDenied
	InvalidSelector
	// LowPriority is a message of the lowest class of service, for a congested queue.
	LowPriority
	// NoLocal is a message kept from a consumer because it published it.
	NoLocal
	// Deleted is a message that a browser removed, or a topic endpoint's new subscription.
	Deleted
	// AlreadyBound refuses a second consumer where there can be only one.
	AlreadyBound
	AlreadyExists
	TooManyEndpoints
	// InvalidRequest is one that names or asks for something that cannot be.
	InvalidRequest
	TooManyTransactions
	TransactionTooLarge
	// RolledBack is a message of a transaction that did not commit.
	RolledBack
	// NameInUse refuses a client the name that another in its VPN has.
	NameInUse
	// UnknownSeries is a publisher flow or transacted session that cannot be resumed.
	UnknownSeries
	SubscriptionNotFound
	// PublishDenied and SubscribeDenied come from an ACL profile. The second also
	// discards a waiting message whose subscriber may no longer have it.
	PublishDenied
	SubscribeDenied
	// Busy refuses a login that would have to wait too long for its turn.
	Busy
	TooManySessions
	TooManyRetained
	// MemoryFull is a client whose VPN has no room left to buffer for it.
	MemoryFull
	// Kicked is a client that an operator disconnected.
	Kicked

	// ReasonCount is the number of reasons, for tables indexed by them.
	ReasonCount
)

var reasonText = [ReasonCount]string{
	OK:                        "ok",
	InternalError:             "internal error",
	ShuttingDown:              "broker shutting down",
	SpoolUnavailable:          "spool unavailable",
	VPNUnavailable:            "message VPN unavailable",
	BadCredentials:            "bad username or password",
	NotAuthorized:             "not authorized",
	TakenOver:                 "session taken over",
	TooManyConnections:        "too many connections",
	TooManySubscriptions:      "too many subscriptions",
	TooManyFlows:              "too many flows",
	InvalidTopic:              "invalid topic",
	InvalidFilter:             "invalid subscription",
	MalformedMessage:          "malformed message",
	MessageTooLarge:           "message too large",
	QueueNotFound:             "queue not found",
	QueueFull:                 "queue over quota",
	QueueDisabled:             "queue disabled",
	QueueChanged:              "queue reconfigured",
	SpoolFull:                 "spool over quota",
	DiskFull:                  "disk full",
	NoSubscriptionMatch:       "no subscription match",
	RefusedElsewhere:          "refused by another queue",
	SlowSubscriber:            "slow subscriber",
	Expired:                   "expired",
	RedeliveryLimit:           "redelivery limit reached",
	RejectedByConsumer:        "rejected by consumer",
	Replaced:                  "replaced by a newer message",
	Undeliverable:             "undeliverable to consumer",
	ConsumerGone:              "consumer gone",
	SharedSubscriptionsDenied: "shared subscriptions not allowed",
	InvalidSelector:           "invalid selector",
	LowPriority:               "queue congested",
	NoLocal:                   "published by its consumer",
	Deleted:                   "deleted",
	AlreadyBound:              "already bound",
	AlreadyExists:             "already exists",
	TooManyEndpoints:          "too many endpoints",
	InvalidRequest:            "invalid request",
	TooManyTransactions:       "too many transactions",
	TransactionTooLarge:       "transaction too large",
	RolledBack:                "rolled back",
	NameInUse:                 "client name in use",
	UnknownSeries:             "nothing to resume",
	SubscriptionNotFound:      "subscription not found",
	PublishDenied:             "publish ACL denied",
	SubscribeDenied:           "subscription ACL denied",
	Busy:                      "broker busy",
	TooManySessions:           "too many sessions",
	TooManyRetained:           "too many retained messages",
	MemoryFull:                "buffers full",
	Kicked:                    "disconnected by an operator",
}

func (r Reason) Error() string {
	if r >= ReasonCount {
		return fmt.Sprintf("reason %d", uint8(r))
	}
	return reasonText[r]
}

// With returns an error that wraps r and adds a detail for the peer to read.
func (r Reason) With(format string, args ...any) error {
	return fmt.Errorf("%w: %s", r, fmt.Sprintf(format, args...))
}

// Err returns r as an error, or nil for OK.
func (r Reason) Err() error {
	if r == OK {
		return nil
	}
	return r
}

// ReasonOf returns the Reason that err wraps: OK for nil, and InternalError if
// it wraps none.
func ReasonOf(err error) Reason {
	if err == nil {
		return OK
	}
	if r, ok := errors.AsType[Reason](err); ok {
		return r
	}
	return InternalError
}
