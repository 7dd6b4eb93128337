package frame

import "sluice/translate/amqptype"

// Expiry policies of a terminus (§3.5.6). Unset means "session-end".
const (
	ExpireOnDetach = "link-detach"
	ExpireNever    = "never"
)

// DurableConfiguration is the durability of a terminus that outlives its link,
// without that link's unsettled state (§3.5.5).
const DurableConfiguration = 1

// Distribution modes of a source (§3.5.7).
const (
	Move = "move"
	Copy = "copy"
)

// Terminus is what a source and a target have in common.
type Terminus struct {
	Address string
	// Durable is 0 for nothing, 1 for the configuration, 2 for unsettled state too.
	Durable        uint32
	ExpiryPolicy   string
	TimeoutSeconds uint32
	Dynamic        bool
	NodeProperties Fields
	Capabilities   []string
}

// readStart and appendStart leave out the capabilities, which come last.
func (t *Terminus) readStart(r *amqptype.Reader) {
	t.Address, t.Durable, t.ExpiryPolicy = string(r.Text()), r.Uint(), string(r.Symbol())
	t.TimeoutSeconds, t.Dynamic, t.NodeProperties = r.Uint(), r.Bool(), readFields(r)
}

func (t *Terminus) appendStart(b []byte) []byte {
	b = appendNonZero(b, t.Address, amqptype.AppendString)
	b = appendNonZero(b, t.Durable, amqptype.AppendUint)
	b = appendNonZero(b, t.ExpiryPolicy, amqptype.AppendSymbol)
	b = appendNonZero(b, t.TimeoutSeconds, amqptype.AppendUint)
	return t.NodeProperties.append(appendFlag(b, t.Dynamic))
}

// Source is where a link's messages come from (§3.5.3).
type Source struct {
	Terminus
	DistributionMode string
	Filter           Fields
	DefaultOutcome   State
	Outcomes         []string
}

func readSource(r *amqptype.Reader) *Source {
	if r.Null() {
		return nil
	}
	if r.Descriptor().Code != amqptype.Source {
		r.Fail("found another described type where a source should be")
	}
	s, outer := new(Source), r.EnterList()
	s.readStart(r)
	s.DistributionMode, s.Filter, s.DefaultOutcome = string(r.Symbol()), readFields(r), readState(r)
	s.Outcomes, s.Capabilities = readSymbols(r), readSymbols(r)
	r.Leave(outer)
	return s
}

func (s *Source) append(b []byte) []byte {
	if s == nil {
		return amqptype.AppendNull(b)
	}
	b = amqptype.AppendDescriptor(b, amqptype.Source)
	start := len(b)
	b = appendNonZero(s.appendStart(b), s.DistributionMode, amqptype.AppendSymbol)
	b = s.DefaultOutcome.append(s.Filter.append(b))
	b = amqptype.AppendSymbols(b, s.Outcomes...)
	return amqptype.EndFields(amqptype.AppendSymbols(b, s.Capabilities...), start)
}

// Target is where a link's messages go (§3.5.4).
type Target struct {
	Terminus
	// Coordinator makes it a transaction coordinator, which has only capabilities (§4.5.1).
	Coordinator bool
}

func readTarget(r *amqptype.Reader) *Target {
	if r.Null() {
		return nil
	}
	descriptor := r.Descriptor().Code
	t, outer := &Target{Coordinator: descriptor == amqptype.Coordinator}, r.EnterList()
	if descriptor == amqptype.Target {
		t.readStart(r)
	} else if !t.Coordinator {
		r.Fail("found another described type where a target should be")
	}
	t.Capabilities = readSymbols(r)
	r.Leave(outer)
	return t
}

func (t *Target) append(b []byte) []byte {
	if t == nil {
		return amqptype.AppendNull(b)
	}
	descriptor := amqptype.Target
	if t.Coordinator {
		descriptor = amqptype.Coordinator
	}
	b = amqptype.AppendDescriptor(b, descriptor)
	start := len(b)
	if !t.Coordinator {
		b = t.appendStart(b)
	}
	return amqptype.EndFields(amqptype.AppendSymbols(b, t.Capabilities...), start)
}
