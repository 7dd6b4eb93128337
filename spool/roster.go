package spool

import (
	"encoding/json"
	"fmt"
	"slices"

	"go.etcd.io/raft/v3/raftpb"
)

// Roster is who belongs to a group. It changes through the log, one member at a
// time, and is stored as JSON: in each such entry, and at the checkpoint's end.
// A single broker's is zero.
type Roster struct {
	// Group is drawn when a group is founded. Nodes of different groups do not talk.
	Group uint64 `json:"group"`
	// Forming is set until a majority of the founding members vote. The leader
	// does not serve meanwhile, as it would acknowledge what a minority holds.
	Forming bool     `json:"forming,omitempty"`
	Members []Member `json:"members"`
}

// Member is a seat in a group. The operator adds and removes seats; the leader
// fills each with whichever empty node it finds at that address.
type Member struct {
	Address string `json:"address"`
	// ID is zero while the seat is vacant. It names a data folder, not a machine: a
	// node that has lost its data has a new one, and so cannot vote as the old.
	ID uint64 `json:"id,omitempty"`
	// Votes is set once the node has caught up, and never for a Recovery one.
	Votes    bool `json:"votes,omitempty"`
	Recovery bool `json:"recovery,omitempty"`
}

// At returns the position of the member with that address, or -1.
func (r Roster) At(address string) int {
	return slices.IndexFunc(r.Members, func(m Member) bool { return m.Address == address })
}

// Member returns the one with that id.
func (r Roster) Member(id uint64) (Member, bool) {
	if at := slices.IndexFunc(r.Members, func(m Member) bool { return m.ID == id }); at >= 0 && id != 0 {
		return r.Members[at], true
	}
	return Member{}, false
}

func (r Roster) count(is func(Member) bool) (n int) {
	for _, m := range r.Members {
		if is(m) {
			n++
		}
	}
	return n
}

func (r Roster) voters() int { return r.count(func(m Member) bool { return m.Votes }) }

// with returns the roster in which the member at a position is replaced by others.
func (r Roster) with(at int, members ...Member) Roster {
	r.Members = slices.Concat(r.Members[:at], members, r.Members[min(at+1, len(r.Members)):])
	r.Forming = r.Forming && 2*r.voters() <= r.count(func(m Member) bool { return !m.Recovery })
	return r
}

func (r Roster) confState() *raftpb.ConfState {
	conf := &raftpb.ConfState{}
	for _, m := range r.Members {
		if m.Votes {
			conf.Voters = append(conf.Voters, m.ID)
		} else if m.ID != 0 {
			conf.Learners = append(conf.Learners, m.ID)
		}
	}
	return conf
}

func (r Roster) encode() []byte {
	data, _ := json.Marshal(r) // plain fields cannot fail
	return data
}

func decodeRoster(data []byte) (r Roster, err error) {
	if err = json.Unmarshal(data, &r); err != nil {
		err = fmt.Errorf("%w: reading the group's members: %w", ErrCorrupt, err)
	}
	return r, err
}
