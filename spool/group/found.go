package group

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice/spool"
)

// sighting is the last that was heard of a leader.
type sighting struct {
	at time.Time
	spool.Report
}

// lookAround keeps the links that are wanted, and founds the group when it is time.
func (n *Node) lookAround() error {
	n.links.dropUnused()
	v := n.survey()
	if leader := v.leader(); leader != "" {
		n.lastLeader = sighting{time.Now(), v.heard[leader].Report}
	}
	found, waiting := v.founding(n.opts.Seeds)
	if said := v.describe(waiting); said != n.said {
		n.said = said
		n.log.Info().Msg(said)
	}
	if found == nil {
		return nil
	}
	return n.refound(found)
}

// founding says whether this node is to found the group now or, if it has no
// part in one yet, what it waits for.
//
// Every seed must be up and say that it is in no group. With less, nodes that
// have lost their disks could found an empty one beside the one that has the data.
func (v *survey) founding(seeds []string) (_ *spool.Founding, waiting string) {
	self := v.heard[v.self]
	if self.Roster.Group != 0 {
		return nil, ""
	}
	var absent, occupied []string
	grouped := self.Group != 0
	for _, address := range seeds {
		switch h, up := v.heard[address]; {
		case !up:
			absent = append(absent, address)
		case h.Group != 0:
			grouped = true
		case !slices.Equal(h.Seeds, seeds):
			return nil, fmt.Sprintf("%s was given other peers: %s", address, strings.Join(h.Seeds, ","))
		case h.Occupied:
			occupied = append(occupied, address)
		}
	}
	switch {
	case self.Occupied && (grouped || !slices.Contains(seeds, v.self)):
		return nil, "this folder has a single broker's data, and only an empty one can join a group"
	case !slices.Contains(seeds, v.self) && self.Group == 0:
		return nil, "waiting to be added: sluice ha add " + v.self
	case grouped:
		return nil, "waiting for the leader to send the group's data"
	case len(absent) > 0:
		return nil, "waiting for " + strings.Join(absent, " and ") + ", to found the group"
	case len(occupied) > 1:
		return nil, strings.Join(occupied, " and ") + " each have a single broker's data, and a group can start from only one"
	}
	if founder := append(occupied, seeds[0])[0]; founder != v.self {
		return nil, "waiting for " + founder + " to found the group"
	}
	others := slices.DeleteFunc(slices.Clone(seeds), func(address string) bool { return address == v.self })
	return &spool.Founding{Address: v.self, Others: others}, ""
}

// Promotion says what a promoted node is known to lack.
type Promotion struct {
	LastContact   time.Time `json:"lastContact,omitzero" doc:"When it last heard a leader. Absent if that was before this process started, and then the lag is unknown."`
	BehindEntries uint64    `json:"behindEntries" doc:"What that leader had committed beyond this node's log. All that it took in after lastContact is missing too."`
	BehindBytes   uint64    `json:"behindBytes" doc:"The same, in bytes of log."`
}

type promotion struct {
	force  bool
	result *Promotion
	answer chan error
}

// Promote makes this node the only member of a new group, with the data that it
// has. Unless forced, it refuses while the old group has a leader in reach.
func (n *Node) Promote(force bool) (result Promotion, _ error) {
	p := promotion{force, &result, make(chan error, 1)}
	select {
	case n.promotions <- p:
		err := <-p.answer
		return result, err
	case <-n.done:
		return result, errStopped
	}
}

func (n *Node) promote(p promotion) error {
	v := n.survey()
	before := v.heard[v.self]
	switch leader := v.leader(); {
	case before.Roster.Group == 0:
		p.answer <- errors.New("this node has no copy of a group's data")
		return nil
	case leader == v.self:
		p.answer <- errors.New("this node already leads its group")
		return nil
	case leader != "" && !p.force:
		p.answer <- fmt.Errorf("the group still has a leader at %s, and promoting this node would make two brokers of one; stop that first, or force it", leader)
		return nil
	}
	err := n.refound(&spool.Founding{Address: v.self, Recovers: true})
	if err == nil {
		// Two entries are the new group's own: the founding, and its leader's first.
		now, last := n.report(), n.lastLeader
		*p.result = Promotion{last.at, last.Index - min(last.Index, now.Index-2), 0}
		if p.result.BehindEntries > 0 {
			p.result.BehindBytes = last.Address - min(last.Address, now.Address)
		}
		n.log.Warn().Time("lastContact", last.at).Uint64("behindBytes", p.result.BehindBytes).Msg("this node is now a group of its own")
	}
	p.answer <- err
	return err
}
