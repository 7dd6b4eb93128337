package history

import "fmt"

// group is what a Checker knows of a group's nodes.
type group struct {
	outage bool
	// doomed are the messages that, until the next Mend, no majority can have.
	doomed map[ID]bool
	// replicas has the first hash for each index.
	replicas map[uint64]Event
}

// followGroup is called before the event's message is known.
func (c *Checker) followGroup(e Event) {
	switch e.Kind {
	case Outage:
		c.outage = true
	case Mend:
		c.outage = false
		clear(c.doomed)
	case Send:
		if c.messages[e.ID] == nil && (c.outage || e.ToMinority) {
			c.doomed[e.ID] = true
			c.Tally[Doomed]++
		}
	case Ack:
		if c.doomed[e.ID] {
			c.faults = append(c.faults, Fault{Rule: Minority, ID: e.ID})
		}
	case Replica:
		switch first, known := c.replicas[e.Index]; {
		case !known:
			c.replicas[e.Index] = e
		case first.Digest != e.Digest:
			c.faults = append(c.faults, Fault{Rule: Diverged, Detail: fmt.Sprintf("%s and %s at entry %d", first.Node, e.Node, e.Index)})
		case first.Node != e.Node:
			c.Tally[Agreed]++
		}
	}
}
