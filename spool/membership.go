package spool

import (
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"sluice/core/config"
	"sluice/spool/internal/seglog"
	"sluice/spool/state"
)

// MaxMembers bounds a roster, recovery standbys included.
const MaxMembers = 9

var (
	// ErrNotLeader refuses what only the leader can do.
	ErrNotLeader = errors.New("this node is not the leader")
	// ErrChanging refuses a change of members while another is under way.
	ErrChanging = errors.New("another change of members is under way")
)

// membership is a leader's record of the changes that it has proposed.
type membership struct {
	// lastChange is the index of the latest.
	lastChange uint64
}

// Founding makes a spool the only holder of a new group's data.
type Founding struct {
	Address string
	// Others are the seats to be filled.
	Others []string
	// Recovers says that the data is a standby's, from another site and perhaps behind.
	// Its temporary endpoints are deleted, and it is a new member to its cluster.
	Recovers bool
}

// found takes all of the recovered log as committed, and stores the new roster in
// a checkpoint. That stands for an entry of its own, which no other node has,
// so each starts from a copy.
func (s *Spool) found(f *Founding) error {
	if err := errors.Join(s.applyThrough(s.entries.last().index), seglog.DropParts(s.opts.FS)); err != nil {
		return err
	}
	if f.Recovers {
		if err := errors.Join(s.dropTemporary(), s.amend(&state.SetMember{})); err != nil {
			return err
		}
	}
	s.roster = Roster{Group: newID(), Forming: len(f.Others) > 0, Members: []Member{{Address: f.Address, ID: s.self.id, Votes: true}}}
	for _, address := range f.Others {
		s.roster.Members = append(s.roster.Members, Member{Address: address})
	}
	s.node.vote = vote{term: s.node.vote.term + 1}
	s.applied = mark{s.applied.index + 1, s.node.vote.term, s.applied.address}
	s.entries.marks = []mark{s.applied}
	if err := writeVote(s.opts.FS, s.node.vote); err != nil {
		return err
	}
	return writeCheckpoint(s.opts.FS, s.capture())
}

func (s *Spool) dropTemporary() error {
	edit := config.NewEdit(s.state.Config)
	for _, vpn := range s.state.Config.Children(config.VPN) {
		for _, endpoint := range slices.Concat(vpn.Children(config.Queue), vpn.Children(config.TopicEndpoint)) {
			if endpoint.Origin != config.Temporary {
				continue
			} else if err := edit.Delete(config.At(endpoint.Kind, vpn.Name, endpoint.Name)); err != nil {
				return err
			}
		}
	}
	if edit.Root() == s.state.Config {
		return nil
	}
	return s.amend(&state.Configure{Changes: edit.Encode()})
}

// amend applies a record that is in no log, for a checkpoint that is about to be written.
func (s *Spool) amend(r state.Record) error {
	var records state.Batch
	records.Add(r)
	return s.state.Apply(s.applied.address, records.Bytes(), &state.Effects{})
}

// mayChange returns why the roster cannot be changed now, if it cannot.
func (s *Spool) mayChange() error {
	if !s.leads() || s.applied.term != s.node.vote.term {
		return ErrNotLeader
	} else if s.replica.lastChange > s.applied.index || s.handingOver() {
		return ErrChanging
	}
	return nil
}

// change proposes a roster, with what it means to Raft: nothing, if id is zero.
func (s *Spool) change(next Roster, kind raftpb.ConfChangeType, id uint64) error {
	s.replica.lastChange = s.entries.last().index + 1
	return s.node.ProposeConfChange(&raftpb.ConfChange{Type: new(kind), NodeId: new(id), Context: next.encode()})
}

// tendMembers takes the next step, if there is one, towards every seat having a
// node, and every node that should vote doing so.
func (s *Spool) tendMembers() {
	progress, full := s.progress(), false
	for at, m := range s.roster.Members {
		if m.ID == s.self.id {
			continue
		}
		heard, ok := s.opts.Peers.Heard(m.Address)
		if !ok {
			continue
		}
		full = full || m.Votes && heard.ID == m.ID && heard.DiskFull
		if s.mayChange() != nil {
			continue
		}
		_, seated := s.roster.Member(heard.ID)
		newcomer := !seated && !heard.Occupied && (heard.Group <= lostGroup || heard.Group == s.roster.Group)
		log := s.opts.Log.With().Str("member", m.Address).Logger()
		switch {
		case newcomer && m.ID != 0:
			log.Warn().Msg("a member has lost its data; it will not vote until it is rebuilt")
			_ = s.change(s.roster.with(at, Member{Address: m.Address, Recovery: m.Recovery}), raftpb.ConfChangeRemoveNode, m.ID)
		case newcomer:
			log.Info().Msg("a node is joining the group")
			m.ID = heard.ID
			_ = s.change(s.roster.with(at, m), raftpb.ConfChangeAddLearnerNode, m.ID)
		case heard.ID == m.ID && !m.Votes && !m.Recovery && s.keepsUp(progress[m.ID]):
			log.Info().Msg("a member has caught up, and now votes")
			m.Votes = true
			_ = s.change(s.roster.with(at, m), raftpb.ConfChangeAddNode, m.ID)
		}
	}
	s.memberFull.Store(full)
}

// keepsUp reports whether a member's log is within what may be in flight to it.
func (s *Spool) keepsUp(p tracker.Progress) bool {
	has, known := s.entries.at(p.Match)
	return known && p.State == tracker.StateReplicate && s.entries.last().address-has.address <= maxInFlightBytes
}

// ready returns the members that could take part in a commit now.
func (s *Spool) ready() func(Member) bool {
	progress := s.progress()
	return func(m Member) bool {
		if m.ID == s.self.id {
			return true
		}
		heard, ok := s.opts.Peers.Heard(m.Address)
		return m.Votes && ok && heard.ID == m.ID && s.keepsUp(progress[m.ID])
	}
}

// successor returns the voter that is best placed to lead next.
func (s *Spool) successor() (best Member, found bool) {
	progress, ready := s.progress(), s.ready()
	for _, m := range s.roster.Members {
		if m.ID != s.self.id && ready(m) && (!found || progress[m.ID].Match > progress[best.ID].Match) {
			best, found = m, true
		}
	}
	return best, found
}

// onLeader runs a change of members on the committing goroutine.
func (s *Spool) onLeader(change func() error) error {
	err := ErrNotLeader
	s.call(func() {
		if err = s.mayChange(); err == nil {
			err = change()
		}
	})
	return err
}

// AddMember proposes a seat. Report shows when it is there, and when it is filled.
func (s *Spool) AddMember(address string, recovery bool) error {
	return s.onLeader(func() error {
		if s.roster.At(address) >= 0 {
			return fmt.Errorf("%s is already a member", address)
		} else if len(s.roster.Members) >= MaxMembers {
			return fmt.Errorf("a group has at most %d members", MaxMembers)
		}
		return s.change(s.roster.with(len(s.roster.Members), Member{Address: address, Recovery: recovery}), raftpb.ConfChangeAddLearnerNode, 0)
	})
}

// RemoveMember proposes to remove a seat, unless the rest would have no majority.
func (s *Spool) RemoveMember(address string) error {
	return s.onLeader(func() error {
		at := s.roster.At(address)
		if at < 0 {
			return fmt.Errorf("%s is not a member", address)
		}
		id, next := s.roster.Members[at].ID, s.roster.with(at)
		if id == s.self.id {
			return fmt.Errorf("%s is the leader; transfer the lead first", address)
		} else if ready := next.count(s.ready()); 2*ready <= next.voters() {
			return fmt.Errorf("without %s, only %d of %d voting members would be up, which is no majority", address, ready, next.voters())
		}
		return s.change(next, raftpb.ConfChangeRemoveNode, id)
	})
}

// Transfer starts to pass the lead to a member, or with "" to the best placed,
// and returns its address.
func (s *Spool) Transfer(address string) (string, error) {
	err := s.onLeader(func() error {
		to, ok := s.successor()
		switch at := s.roster.At(address); {
		case address == "" && !ok:
			return errors.New("no other voting member is up and has caught up")
		case address == "":
		case at < 0:
			return fmt.Errorf("%s is not a member", address)
		case !s.ready()(s.roster.Members[at]):
			return fmt.Errorf("%s cannot lead: it is down, behind or does not vote", address)
		default:
			to = s.roster.Members[at]
		}
		address = to.Address
		s.node.TransferLeader(to.ID)
		return nil
	})
	return address, err
}
