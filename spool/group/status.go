package group

import (
	"net"
	"slices"

	"sluice/spool"
)

// Role is a node's part in its group.
type Role string

// Roles.
const (
	Leader Role = "leader"
	// Standby votes, and takes over if the leader fails.
	Standby Role = "standby"
	// Recovery follows without a vote, and takes over only when it is promoted.
	Recovery Role = "recovery"
	// Rebuilding has a seat, and will vote once it has caught up.
	Rebuilding Role = "rebuilding"
	// Waiting has no seat: its group is not founded, or has not added it, or has removed it.
	Waiting Role = "waiting"
)

// Status is the group as one node sees it.
type Status struct {
	Address         string         `json:"address" doc:"This node's, among its peers."`
	Role            Role           `json:"role" doc:"leader, standby, recovery, rebuilding or waiting; or single, for a broker in no group."`
	Summary         string         `json:"summary" doc:"What the node is doing, in a sentence."`
	Group           uint64         `json:"group" doc:"The number that was drawn when the group was founded."`
	Term            uint64         `json:"term" doc:"Raft's term, which grows with each election."`
	Leader          string         `json:"leader" doc:"The address of the member that serves, if one in reach does."`
	Members         []MemberStatus `json:"members" doc:"The seats."`
	DroppedMessages uint64         `json:"droppedMessages" doc:"Messages to peers that had no link or no room. Raft sends them again."`
}

// MemberStatus is one seat. The numbers are zero for a member out of reach.
type MemberStatus struct {
	Address    string `json:"address"`
	Role       Role   `json:"role"`
	Reachable  bool   `json:"reachable"`
	Problem    string `json:"problem,omitempty" doc:"Why it is not reachable."`
	Index      uint64 `json:"index" doc:"The last entry of the log that it has applied."`
	LagEntries uint64 `json:"lagEntries" doc:"How far it is behind the furthest member in reach, by reports that may be a tenth of a second apart."`
	LagBytes   uint64 `json:"lagBytes" doc:"The same, in bytes of log."`
	DiskFull   bool   `json:"diskFull"`
	Management Ports  `json:"management" doc:"Its management ports."`
}

// Host returns the name or IP address of the member's machine.
func (m MemberStatus) Host() string {
	host, _, _ := net.SplitHostPort(m.Address)
	return host
}

// LeaderStatus returns the member that serves, if one in reach does.
func (s Status) LeaderStatus() (MemberStatus, bool) {
	if at := slices.IndexFunc(s.Members, func(m MemberStatus) bool { return m.Role == Leader }); at >= 0 {
		return s.Members[at], true
	}
	return MemberStatus{}, false
}

// survey is what is heard at one moment, this node included.
type survey struct {
	self  string
	heard map[string]hello
	// latest is the report of this node's group that has applied the most.
	latest spool.Report
}

func (n *Node) survey() *survey {
	own := n.hello()
	v := &survey{self: n.opts.Address, heard: map[string]hello{n.opts.Address: own}, latest: own.Report}
	listen := func(address string) {
		if _, known := v.heard[address]; known {
			return
		}
		if h := n.links.to(address).heard.Load(); h != nil {
			if v.heard[address] = *h; own.Group != 0 && h.Roster.Group == own.Group && h.Index > v.latest.Index {
				v.latest = h.Report
			}
		}
	}
	if own.Roster.Group == 0 {
		for _, address := range n.opts.Seeds {
			listen(address)
		}
	}
	for _, m := range own.Roster.Members {
		listen(m.Address)
	}
	for _, m := range v.latest.Roster.Members {
		listen(m.Address)
	}
	return v
}

// leader returns the address of the member that serves in the latest term, or "".
func (v *survey) leader() (address string) {
	var term uint64
	for _, m := range v.latest.Roster.Members {
		if h := v.heard[m.Address]; h.Serving && h.Group == v.latest.Group && h.Term > term {
			address, term = m.Address, h.Term
		}
	}
	return address
}

func (v *survey) role(m spool.Member) Role {
	h, up := v.heard[m.Address]
	switch {
	case m.Address == v.leader():
		return Leader
	case m.Recovery && (!up || h.Roster.Group != 0):
		return Recovery
	case m.Votes && (!up || h.ID == m.ID):
		return Standby
	}
	return Rebuilding
}

func (v *survey) ownRole() Role {
	if at := v.latest.Roster.At(v.self); at >= 0 {
		return v.role(v.latest.Roster.Members[at])
	}
	return Waiting
}

// describe says what the node is doing, given what it waits for if it has no data.
func (v *survey) describe(waiting string) string {
	switch role, leader := v.ownRole(), v.leader(); {
	case waiting != "":
		return waiting
	case v.latest.Roster.Group == 0:
		return "founding the group"
	case role == Waiting:
		return "this node has been removed from its group"
	case role == Leader:
		return "this node leads"
	case v.latest.Roster.Forming:
		return "waiting for a majority of the group to have the data"
	case leader == "":
		return "no leader is in reach; one needs a majority of the voting members"
	case role == Rebuilding:
		return "catching up with " + leader
	default:
		return "standing by for " + leader
	}
}

// Status returns the group as this node sees it now.
func (n *Node) Status() Status {
	v := n.survey()
	own := v.heard[v.self]
	_, waiting := v.founding(n.opts.Seeds)
	status := Status{
		Address: v.self, Role: v.ownRole(), Summary: v.describe(waiting), Group: own.Roster.Group, Term: own.Term, Leader: v.leader(),
		Members: []MemberStatus{}, DroppedMessages: n.links.dropped.Load(),
	}
	for _, m := range v.latest.Roster.Members {
		member := MemberStatus{Address: m.Address, Role: v.role(m)}
		switch h, up := v.heard[m.Address]; {
		case !up:
			member.Problem = "not yet dialled"
			if problem := n.links.to(m.Address).problem.Load(); problem != nil {
				member.Problem = *problem
			}
		case h.Occupied:
			member.Problem = "it has a single broker's data, and must start from an empty folder"
		case h.Roster.Group != 0 && h.Group != v.latest.Group:
			member.Problem = "it has another group's data, and must start from an empty folder"
		default:
			member.Reachable, member.Index, member.DiskFull, member.Management = true, h.Index, h.DiskFull, h.Management
			member.LagEntries, member.LagBytes = v.latest.Index-min(v.latest.Index, h.Index), v.latest.Address-min(v.latest.Address, h.Address)
		}
		status.Members = append(status.Members, member)
	}
	return status
}
