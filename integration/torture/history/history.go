// Package history judges a broker by what its clients saw. It imports nothing of
// the broker's, and knows no protocol: its only input is a history, one JSON Event
// to a line. The rules are in docs/testing.md.
package history

// Kind is what happened.
type Kind string

// What clients record. A publisher records Send before each attempt, and a consumer
// records Deliver before it acknowledges.
const (
	// Join declares a consumer, which is owed every acknowledged message.
	Join Kind = "join"
	Send Kind = "send"
	// Ack and Refuse are the broker's verdicts. A message may get neither.
	Ack     Kind = "ack"
	Refuse  Kind = "refuse"
	Deliver Kind = "deliver"
)

// What is done to the broker and the clients.
const (
	Kill           Kind = "kill"
	RecoveryKill   Kind = "kill in recovery"
	CheckpointKill Kind = "kill at a checkpoint"
	// HalfWritten says that the last kill left an unfinished checkpoint or pack.
	HalfWritten Kind = "half-written file"
	Cut         Kind = "cut"
	Stall       Kind = "stall"
)

// What a test knows of a group.
const (
	// Split says that some nodes can reach no majority, and Outage that none can.
	// Either is recorded once it is so, and Mend before that ends.
	Split  Kind = "split"
	Outage Kind = "outage"
	Mend   Kind = "mend"
	// Replica gives the hash of one node's data.
	Replica Kind = "replica"
)

// ID names a message. Each publisher's numbers rise.
type ID struct {
	Publisher string `json:",omitempty"`
	Number    int    `json:",omitempty"`
}

// Event is one line of a history.
type Event struct {
	Kind Kind
	ID
	Consumer string `json:",omitempty"`
	// Sum is the checksum of the payload as it was sent or received.
	Sum uint32 `json:",omitempty"`

	// Unordered is set on the Join of a consumer that is promised no order.
	Unordered bool `json:",omitempty"`
	// Transaction is set on a Send that is part of one, and is unique to its publisher.
	Transaction int `json:",omitempty"`

	// Damaged says that a delivery does not match the checksum that it carries.
	Damaged bool `json:",omitempty"`
	// Copy is the broker's id of the stored message, if the protocol shows it.
	Copy string `json:",omitempty"`
	// MayRepeat says that the delivery was marked as a redelivery, or that its
	// protocol has no such mark.
	MayRepeat bool `json:",omitempty"`
	// Resend says that a Send repeats an earlier one with no protection against
	// duplicates, so that the broker may store the message once more.
	Resend bool `json:",omitempty"`
	// ToMinority says that a Send goes only to a node which a Split has left without a majority.
	ToMinority bool `json:",omitempty"`

	// Digest is the hash of a Node's data as of an Index in the log.
	Node, Digest string `json:",omitempty"`
	Index        uint64 `json:",omitempty"`
}
