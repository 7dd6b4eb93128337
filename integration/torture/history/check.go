package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// Rule is a way in which a history can be wrong.
type Rule string

// The rules.
const (
	Lost        Rule = "lost"
	Reordered   Rule = "reordered"
	Corrupted   Rule = "corrupted"
	Duplicated  Rule = "duplicated"
	Unmarked    Rule = "redelivered without a mark"
	HalfApplied Rule = "half applied"
	NeverSent   Rule = "never sent"
	Refused     Rule = "delivered though refused"
	Minority    Rule = "acknowledged by a minority"
	Diverged    Rule = "replicas differ"
	TooLittle   Rule = "too little exercised"
)

// Fault is one breach of a rule.
type Fault struct {
	Rule Rule
	ID
	Consumer, Detail string
}

func (f Fault) String() string {
	if f.ID == (ID{}) {
		return fmt.Sprintf("%s: %s", f.Rule, f.Detail)
	}
	return fmt.Sprintf("%s: %s %d to %s %s", f.Rule, f.Publisher, f.Number, f.Consumer, f.Detail)
}

// message is what its publisher knows of one.
type message struct {
	ID
	sum         uint32
	transaction int
	// allowed is how many copies the broker may have stored.
	allowed        int
	acked, refused bool
}

// arrivals are a message's deliveries to one consumer.
type arrivals struct {
	unmarked int
	// copies has, by the broker's id, whether that copy has come without a mark.
	copies map[string]bool
}

type consumer struct {
	name      string
	unordered bool
	arrived   map[ID]*arrivals
	// firsts has each message once, in the order in which they first came.
	firsts []*message
}

// Checker follows a history.
type Checker struct {
	// Tally counts the events so far.
	Tally Tally

	messages  map[ID]*message
	sent      []*message
	consumers []*consumer
	faults    []Fault
	group
}

// NewChecker returns one that has seen nothing.
func NewChecker() *Checker {
	return &Checker{Tally: Tally{}, messages: map[ID]*message{}, group: group{doomed: map[ID]bool{}, replicas: map[uint64]Event{}}}
}

// Check reads a whole history, which must reach the counts of least, and returns its faults.
func Check(from io.Reader, least Tally) ([]Fault, Tally, error) {
	c := NewChecker()
	for lines := json.NewDecoder(from); ; {
		var e Event
		err := lines.Decode(&e)
		if errors.Is(err, io.EOF) {
			return c.conclude(least), c.Tally, nil
		} else if err == nil {
			err = c.Add(e)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("the history, at byte %d: %w", lines.InputOffset(), err)
		}
	}
}

// Add takes the next event. An error is a mistake of the client that recorded it.
func (c *Checker) Add(e Event) error {
	c.Tally.add(e)
	c.followGroup(e)
	m := c.messages[e.ID]
	switch e.Kind {
	case Join:
		c.consumers = append(c.consumers, &consumer{name: e.Consumer, unordered: e.Unordered, arrived: map[ID]*arrivals{}})
	case Send:
		if m == nil {
			m = &message{ID: e.ID, sum: e.Sum, transaction: e.Transaction, allowed: 1}
			c.messages[e.ID], c.sent = m, append(c.sent, m)
		} else if e.Resend {
			m.allowed++
		}
	case Ack, Refuse:
		if m == nil {
			return fmt.Errorf("a verdict on %v, which was not sent", e.ID)
		}
		m.acked, m.refused = m.acked || e.Kind == Ack, m.refused || e.Kind == Refuse
	case Deliver:
		for _, to := range c.consumers {
			if to.name == e.Consumer {
				c.deliver(to, m, e)
				return nil
			}
		}
		return fmt.Errorf("a delivery to %q, which has not joined", e.Consumer)
	}
	return nil
}

func (c *Checker) fault(rule Rule, id ID, to *consumer, detail string) {
	c.faults = append(c.faults, Fault{rule, id, to.name, detail})
}

func (c *Checker) deliver(to *consumer, m *message, e Event) {
	switch {
	case e.Damaged || m != nil && e.Sum != m.sum:
		c.fault(Corrupted, e.ID, to, "")
		return
	case m == nil:
		c.fault(NeverSent, e.ID, to, "")
		return
	}
	a := to.arrived[e.ID]
	if a == nil {
		a = &arrivals{copies: map[string]bool{}}
		to.arrived[e.ID], to.firsts = a, append(to.firsts, m)
	} else if e.MayRepeat {
		c.Tally[Redelivered]++
	}
	// Two ids, or two deliveries without a mark, are two copies. The marked one of a
	// pair may be recorded first, by a client that is still reading its old connection.
	switch {
	case e.MayRepeat:
	case a.copies[e.Copy]:
		c.fault(Unmarked, e.ID, to, "as "+e.Copy)
	default:
		a.unmarked++
	}
	if e.Copy != "" {
		a.copies[e.Copy] = a.copies[e.Copy] || !e.MayRepeat
	}
}

func (c *Checker) conclude(least Tally) []Fault {
	for _, to := range c.consumers {
		if c.checkPresence(to); !to.unordered {
			c.checkOrder(to)
		}
	}
	for _, short := range c.Tally.Short(least) {
		c.faults = append(c.faults, Fault{Rule: TooLittle, Detail: short})
	}
	return c.faults
}

func (c *Checker) checkPresence(to *consumer) {
	applied := map[ID]bool{} // by publisher and transaction, whether its first message came
	for _, m := range c.sent {
		a := to.arrived[m.ID]
		switch {
		case a == nil && m.acked:
			c.fault(Lost, m.ID, to, "")
		case a == nil:
		case m.refused:
			c.fault(Refused, m.ID, to, "")
		case max(a.unmarked, len(a.copies)) > m.allowed:
			c.fault(Duplicated, m.ID, to, fmt.Sprintf("with %d ids and %d deliveries without a mark, of %d allowed", len(a.copies), a.unmarked, m.allowed))
		}
		transaction := ID{m.Publisher, m.transaction}
		if first, known := applied[transaction]; !known {
			applied[transaction] = a != nil
		} else if m.transaction != 0 && first != (a != nil) {
			c.fault(HalfApplied, m.ID, to, fmt.Sprint("in transaction ", m.transaction))
		}
	}
}

// checkOrder lets a message that was never acknowledged come late: its publisher
// went on without it, while the broker may still have been reading the old connection.
func (c *Checker) checkOrder(to *consumer) {
	highest := map[string]int{}
	for _, m := range to.firsts {
		if m.acked && m.Number < highest[m.Publisher] {
			c.fault(Reordered, m.ID, to, fmt.Sprint("after ", highest[m.Publisher]))
		}
		highest[m.Publisher] = max(highest[m.Publisher], m.Number)
	}
}
