package spool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
)

// ErrReopen is why a member's spool stops in the ordinary course of things: it
// has lost the lead, or has fetched a copy to start from. It is to be opened again.
var ErrReopen = errors.New("the spool must be opened again")

// Peers is a spool's way to the other nodes; see package group. Only Fetch may block.
type Peers interface {
	// Send queues a message, and reports whether there was a link with room.
	Send(address string, group uint64, m *raftpb.Message) bool
	// Heard returns what the node at an address has lately said of itself.
	Heard(address string) (Report, bool)
	// Fetch returns what Spool.Copy writes on the node at an address.
	Fetch(ctx context.Context, address string, from uint64) (io.ReadCloser, error)
}

// Report is what a node says of itself.
type Report struct {
	ID uint64 `json:"id"`
	// Group is zero until the node has founded one or been called by one.
	Group uint64 `json:"group"`
	// Roster is zero until it holds the group's data.
	Roster Roster `json:"roster"`
	// Occupied says that it is in no group, and holds a single broker's data.
	Occupied bool   `json:"occupied,omitempty"`
	Term     uint64 `json:"term"`
	// Leader is the id of the one that it follows, or its own, or zero.
	Leader  uint64 `json:"leader"`
	Serving bool   `json:"serving,omitempty"`
	// Index and Address are how far it has applied the log.
	Index    uint64 `json:"index"`
	Address  uint64 `json:"address"`
	Fetching bool   `json:"fetching,omitempty"`
	DiskFull bool   `json:"diskFull,omitempty"`
}

// Envelope is a message from another node. One without a Message says that the
// link from that node has closed.
type Envelope struct {
	From    string
	Group   uint64
	Message *raftpb.Message
}

// replica is the committing goroutine's state as a member of a group. A single
// broker's channels are nil.
type replica struct {
	inbox  chan Envelope
	ticker *time.Ticker
	ticks  <-chan time.Time
	report atomic.Pointer[Report]
	// caller is the last node that sent as a leader. It may be newer than the roster.
	caller Member
	// hurry counts the ticks to an early election.
	hurry int

	catchUp
	membership
}

func (s *Spool) startReplica() {
	if r := &s.replica; s.opts.Peers != nil {
		r.inbox, r.fetched, r.ticker = make(chan Envelope, maxInFlightMessages), make(chan fetchResult, 1), time.NewTicker(s.opts.Tick)
		r.ticks = r.ticker.C
		s.changed()
	}
}

func (s *Spool) stopReplica() {
	if r := &s.replica; s.opts.Peers != nil {
		r.ticker.Stop()
		s.stopFetch()
		last := s.Report()
		last.Leader, last.Serving = 0, false
		r.report.Store(&last)
	}
}

// Report returns a member's, which is at most a tick old.
func (s *Spool) Report() Report { return *s.replica.report.Load() }

// changed renews the report.
func (s *Spool) changed() {
	s.replica.report.Store(&Report{
		ID: s.self.id, Group: s.self.group, Roster: s.roster, Occupied: s.occupied(),
		Term: s.node.vote.term, Leader: s.node.leader, Serving: s.tenure != 0,
		Index: s.applied.index, Address: s.applied.address, Fetching: s.replica.cancelFetch != nil, DiskFull: s.diskFull.Load(),
	})
}

func (s *Spool) occupied() bool { return s.roster.Group == 0 && s.entries.last() != emptyLog }

// Deliver passes on what another node has sent. It waits for room.
func (s *Spool) Deliver(e Envelope) {
	select {
	case s.replica.inbox <- e:
	case <-s.done:
	}
}

// receive steps Raft with all that has come, for one sync to cover.
func (s *Spool) receive(e Envelope) error {
	for waiting := len(s.replica.inbox); ; waiting-- {
		if err := s.step(e); err != nil || waiting == 0 {
			return err
		}
		e = <-s.replica.inbox
	}
}

func (s *Spool) step(e Envelope) error {
	n, m := &s.node, e.Message
	if m == nil {
		s.suspect(e.From)
		return nil
	} else if m.GetTo() != s.self.id || s.occupied() {
		return nil
	}
	if s.roster.Group == 0 && s.self.group <= lostGroup {
		s.self.group = e.Group
		if err := s.self.write(s.opts.FS); err != nil {
			return err
		}
		s.changed()
	}
	if e.Group != s.self.group {
		return nil
	}
	current := m.GetTerm() >= n.vote.term
	if current && slices.Contains([]raftpb.MessageType{raftpb.MsgApp, raftpb.MsgHeartbeat, raftpb.MsgSnap}, m.GetType()) {
		s.replica.caller, s.replica.hurry = Member{Address: e.From, ID: m.GetFrom()}, 0
	}
	switch last := s.entries.last().index; {
	case m.GetType() == raftpb.MsgHeartbeat && current && m.GetCommit() > last:
		return fmt.Errorf("%w: the log ends at entry %d, and this node has acknowledged %d", ErrCorrupt, last, m.GetCommit())
	case m.GetType() == raftpb.MsgSnap:
		if err := s.advance(); err != nil {
			return err
		}
		// Raft is given only a snapshot that it has no use for, which it answers.
		if at := m.GetSnapshot().GetMetadata(); s.lacks(at.GetIndex(), at.GetTerm()) {
			s.startFetch(source{e.From, m.GetTerm()})
			return nil
		}
	}
	_ = n.Step(m) // it refuses what comes from a node that has been removed
	return nil
}

// suspect brings the election forward if the link that has closed is the
// leader's, as when its process dies. If the leader is well, the others ignore that.
func (s *Spool) suspect(address string) {
	if caller := s.replica.caller; caller.Address == address && caller.ID == s.node.leader {
		_ = s.node.ForgetLeader()
		s.replica.hurry = 1 + rand.IntN(electionTicks/3)
	}
}

func (s *Spool) tick() error {
	s.node.Tick()
	if r := &s.replica; r.hurry > 0 {
		if r.hurry--; r.hurry == 0 && s.node.BasicStatus().RaftState == raft.StateFollower && s.node.leader == 0 {
			_ = s.node.Campaign()
		}
	}
	if err := s.advance(); err != nil {
		return err
	}
	if s.leads() {
		s.tendMembers()
	}
	s.changed()
	return nil
}

// send sends the chosen messages, and returns the rest.
func (s *Spool) send(messages []*raftpb.Message, chosen func(*raftpb.Message) bool) (rest []*raftpb.Message) {
	for _, m := range messages {
		if !chosen(m) {
			rest = append(rest, m)
			continue
		}
		to, _ := s.roster.Member(m.GetTo())
		if m.GetTo() == s.replica.caller.ID {
			to = s.replica.caller
		}
		if to.ID == 0 || !s.opts.Peers.Send(to.Address, s.self.group, m) {
			s.node.ReportUnreachable(m.GetTo())
		}
		if m.GetType() == raftpb.MsgSnap { // it is sent again until the member has caught up
			s.node.ReportSnapshot(m.GetTo(), raft.SnapshotFailure)
		}
	}
	return rest
}

// progress returns a leader's knowledge of each member's log.
func (s *Spool) progress() map[uint64]tracker.Progress {
	all := map[uint64]tracker.Progress{}
	s.node.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) { all[id] = p })
	return all
}

// noteProgress records how far a member's log has come.
func (s *Spool) noteProgress() error {
	if s.roster.Group == 0 || s.self.applied == s.applied.index {
		return nil
	}
	s.self.applied = s.applied.index
	return s.self.write(s.opts.FS)
}

func (s *Spool) handingOver() bool { return s.node.BasicStatus().LeadTransferee != 0 }

// handOver is a closing leader's last act: it sees its proposals committed and
// passes the lead on, so that the group need not wait for an election.
func (s *Spool) handOver() (err error) {
	for asked, ticks := false, 0; s.leads() && err == nil && ticks < 2*electionTicks; {
		if !asked && s.applied == s.entries.last() {
			successor, ok := s.successor()
			if asked = true; !ok {
				return nil
			}
			s.node.TransferLeader(successor.ID)
		} else {
			select {
			case in := <-s.replica.inbox:
				err = s.receive(in)
			case <-s.replica.ticks:
				s.node.Tick()
				ticks++
			}
		}
		if err == nil {
			err = s.advance()
		}
	}
	if errors.Is(err, ErrReopen) {
		return nil
	}
	return err
}
