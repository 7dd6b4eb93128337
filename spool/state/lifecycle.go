package state

import (
	"hash/crc32"
	"slices"

	"sluice/core"
)

// CreateEndpoint makes an endpoint for a client; the Outcome has its id.
type CreateEndpoint struct {
	VPN  VPNID
	Kind EndpointKind
	Name string
}

func (r *CreateEndpoint) code(c *coder) {
	number(c, &r.VPN)
	number(c, &r.Kind)
	c.text(&r.Name)
}

func (r *CreateEndpoint) apply(s *State) Outcome {
	v := s.vpns[r.VPN]
	if v == nil || r.Kind.Configured() {
		return Outcome{Reason: core.VPNUnavailable}
	}
	return Outcome{Endpoint: s.createEndpoint(v, r.Kind, r.Name).ID}
}

// DeleteEndpoint deletes a client's endpoint, with its messages and its session.
type DeleteEndpoint struct{ Endpoint EndpointID }

func (r *DeleteEndpoint) code(c *coder) { number(c, &r.Endpoint) }

func (r *DeleteEndpoint) apply(s *State) Outcome {
	if ep := s.endpoints[r.Endpoint]; ep != nil && !ep.Kind.Configured() {
		s.deleteEndpoint(ep)
	}
	return Outcome{}
}

// Topic is a topic endpoint's one subscription.
type Topic struct {
	// Filter is in SMF syntax, and empty until a client first binds.
	Filter, Selector string
	// Epoch counts the changes, so that a publish that matched an earlier
	// subscription can be told; see Target.
	Epoch uint32
}

// Mark is a Topic's epoch and checksum, which tell it from the endpoint's others on any
// member of a cluster. A message in an outbox has it as its SubscriptionIDs.
type Mark [2]uint32

// Mark returns the subscription's.
func (t Topic) Mark() *Mark {
	return &Mark{t.Epoch, crc32.ChecksumIEEE([]byte(t.Filter + "\x00" + t.Selector))}
}

// Epoch is zero for nil.
func (m *Mark) Epoch() uint32 {
	if m == nil {
		return 0
	}
	return m[0]
}

// Compare is positive if this subscription is newer than the other, and zero for the same.
func (m *Mark) Compare(other []uint32) int { return slices.Compare(m[:], other) }

func (t *Topic) code(c *coder) {
	c.text(&t.Filter)
	c.text(&t.Selector)
	number(c, &t.Epoch)
}

// SetTopic gives a topic endpoint another subscription, and deletes its messages.
type SetTopic struct {
	Endpoint EndpointID
	Topic    Topic
}

func (r *SetTopic) code(c *coder) {
	number(c, &r.Endpoint)
	r.Topic.code(c)
}

func (r *SetTopic) apply(s *State) Outcome {
	ep := s.endpoints[r.Endpoint]
	if ep == nil {
		return Outcome{Reason: core.QueueNotFound}
	}
	for ep.Topic = r.Topic; ep.Len() > 0; {
		oldest, _ := ep.First()
		s.drop(ep, oldest.Seq, core.Deleted)
	}
	return Outcome{}
}
