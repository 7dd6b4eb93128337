package spool

import (
	"fmt"
	"io"
	"log"
	"math"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"sluice/spool/internal/seglog"
	"sluice/spool/vfs"
)

const (
	voteFile = "vote"
	voteKind = "VT"

	// DefaultTick is Raft's unit of time. A leader sends a heartbeat every second
	// tick, and is given up after 15 to 30 without one.
	DefaultTick    = 50 * time.Millisecond
	heartbeatTicks = 2
	electionTicks  = 15

	// maxInFlightBytes bounds what a leader has sent to one member, and likewise
	// what it has logged, without an answer.
	maxInFlightBytes    = 32 << 20
	maxInFlightMessages = 128
)

// vote is the part of Raft's hard state that must be synced when it changes.
// The commit index travels in the log's frames instead.
type vote struct{ term, candidate uint64 }

func readVote(folder vfs.FS) (v vote, err error) {
	_, err = readNumbers(folder, voteFile, voteKind, &v.term, &v.candidate)
	return v, err
}

func writeVote(folder vfs.FS, v vote) error {
	return writeNumbers(folder, voteFile, voteKind, v.term, v.candidate)
}

// raftNode is the consensus library, with what it has last said.
type raftNode struct {
	*raft.RawNode
	vote   vote
	commit uint64
	leader uint64
	// proposed are the batches given to Raft and not yet applied, in order.
	proposed []*batch
	frames   []seglog.Frame
}

// storage is the spool as a raft.Storage.
type storage struct {
	*entries
	spool *Spool
}

func (st storage) InitialState() (*raftpb.HardState, *raftpb.ConfState, error) {
	s := st.spool
	return &raftpb.HardState{Term: new(s.node.vote.term), Vote: new(s.node.vote.candidate), Commit: new(s.applied.index)}, s.confState(), nil
}

// Snapshot holds no data. It tells a member where the entries on offer start,
// and one that has not got that far fetches a copy: see catchup.go.
func (st storage) Snapshot() (*raftpb.Snapshot, error) {
	at := st.first()
	return &raftpb.Snapshot{Metadata: &raftpb.SnapshotMetadata{Index: new(at.index), Term: new(at.term), ConfState: st.spool.confState()}}, nil
}

func (s *Spool) confState() *raftpb.ConfState {
	if s.roster.Group == 0 && s.opts.Peers == nil {
		return &raftpb.ConfState{Voters: []uint64{soleID}}
	}
	return s.roster.confState()
}

// startRaft starts it on the recovered log. A sole voter stands for election at once.
func (s *Spool) startRaft() (err error) {
	n := &s.node
	n.commit = s.applied.index
	n.RawNode, err = raft.NewRawNode(&raft.Config{
		ID: s.self.id, Storage: storage{&s.entries, s}, Applied: s.applied.index,
		ElectionTick: electionTicks, HeartbeatTick: heartbeatTicks,
		PreVote: true, CheckQuorum: true, StepDownOnRemoval: true, DisableProposalForwarding: true,
		MaxSizePerMsg: batchBytes, MaxCommittedSizePerReady: math.MaxUint64,
		MaxInflightMsgs: maxInFlightMessages, MaxInflightBytes: maxInFlightBytes,
		Logger: &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)},
	})
	if voters := s.confState().Voters; err == nil && len(voters) == 1 && voters[0] == s.self.id {
		err = n.Campaign()
	}
	if err != nil {
		return fmt.Errorf("starting Raft: %w", err)
	}
	return nil
}

func (s *Spool) leads() bool { return s.node.leader == s.self.id }

// advance does all that Raft has ready.
func (s *Spool) advance() error {
	for n := &s.node; n.HasReady(); {
		rd := n.Ready()
		if err := s.notice(&rd); err != nil {
			return err
		}
		// A leader's own sync runs beside the others', and holds up nothing that
		// they have committed. It counts itself only after Advance.
		if s.leads() {
			rd.Messages = s.send(rd.Messages, func(m *raftpb.Message) bool { return m.GetType() == raftpb.MsgApp })
			if err := s.applyCommitted(); err != nil {
				return err
			}
		}
		if err := s.persist(rd.Entries); err != nil {
			return err
		}
		s.send(rd.Messages, func(*raftpb.Message) bool { return true })
		if err := s.applyCommitted(); err != nil {
			return err
		}
		n.Advance(rd)
	}
	return s.entries.fault
}

// notice takes in a Ready's state, and makes way for its entries.
func (s *Spool) notice(rd *raft.Ready) error {
	n := &s.node
	if rd.SoftState != nil {
		n.leader = rd.Lead
	}
	if rd.HardState != nil {
		n.commit = rd.GetCommit()
		if v := (vote{rd.GetTerm(), rd.GetVote()}); v != n.vote {
			if err := writeVote(s.opts.FS, v); err != nil {
				return err
			}
			n.vote = v
		}
	}
	if len(rd.Entries) == 0 {
		return nil
	}
	return s.entries.truncate(rd.Entries[0].GetIndex())
}

// persist syncs entries that follow the log's last.
func (s *Spool) persist(entries []*raftpb.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	n := &s.node
	for _, e := range entries {
		n.frames = append(n.frames, seglog.Frame{Term: e.GetTerm(), Index: e.GetIndex(), Commit: n.commit, Type: uint32(e.GetType()), Data: e.Data})
	}
	if err := s.log.Append(n.frames); err != nil {
		return err
	}
	s.entries.add(n.frames...)
	clear(n.frames)
	n.frames = n.frames[:0]
	return nil
}

// applyChange applies an entry that changes the roster.
func (s *Spool) applyChange(data []byte) (err error) {
	change := &raftpb.ConfChange{}
	if err := proto.Unmarshal(data, change); err != nil {
		return fmt.Errorf("reading a change of members: %w", err)
	} else if s.roster, err = decodeRoster(change.GetContext()); err != nil {
		return err
	}
	if s.node.RawNode != nil { // recovery starts Raft with the result
		s.node.ApplyConfChange(change)
		s.changed()
	}
	return nil
}
