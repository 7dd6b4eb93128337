package spool

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"sluice/spool/internal/seglog"
	"sluice/spool/state"
)

// run is the committing goroutine.
func (s *Spool) run() {
	err := s.serve()
	for _, b := range slices.Concat(s.node.proposed, s.proposals.take(true)) {
		close(b.done)
	}
	s.stopReplica()
	faults := s.checkpoints.wait()
	if !errors.Is(err, ErrReopen) {
		faults, err = errors.Join(err, faults), nil
	}
	if faults == nil {
		faults = s.leaveFolder()
	} else if errors.Is(faults, ErrCorrupt) && s.opts.Peers != nil {
		faults = errors.Join(faults, identity{}.write(s.opts.FS))
	}
	if faults = errors.Join(faults, s.closeFiles()); faults != nil {
		s.opts.Log.Error().Err(faults).Msg("the spool has stopped; nothing more will be acknowledged")
		err = faults
	}
	s.err = err
	close(s.done)
}

// leaveFolder makes the next Open quick.
func (s *Spool) leaveFolder() error {
	if copied := s.replica.install; copied != nil {
		return copied.write(s.opts.FS)
	} else if s.applied == emptyLog {
		return nil
	}
	return writeCheckpoint(s.opts.FS, s.capture())
}

func (s *Spool) serve() error {
	second := time.NewTicker(time.Second)
	defer second.Stop()
	for {
		due := s.proposals.due
		if !s.takesProposals() {
			due = nil
		}
		var err error
		select {
		case <-due:
			err = s.propose(s.proposals.take(false))
		case in := <-s.replica.inbox:
			err = s.receive(in)
		case <-s.replica.ticks:
			err = s.tick()
		case call := <-s.calls:
			call()
		case copied := <-s.replica.fetched:
			err = s.finishFetch(copied)
		case err = <-s.checkpoints.running:
			s.checkpoints.running = nil
			err = errors.Join(err, s.checkDisk())
		case <-second.C: // other programs use the disk too
			err = errors.Join(s.checkDisk(), s.noteProgress())
		case <-s.stopping:
			if s.cause != nil {
				return s.cause
			}
			return s.finish()
		}
		if err == nil {
			err = s.advance()
		}
		if err == nil {
			err = s.maintain()
		}
		if err != nil {
			return err
		}
	}
}

// finish commits what has been proposed, and then lets another member lead.
func (s *Spool) finish() error {
	if last := s.proposals.take(true); s.tenure != 0 && !s.handingOver() {
		if err := s.propose(last); err != nil {
			return err
		}
	} else {
		s.node.proposed = append(s.node.proposed, last...)
	}
	if err := s.advance(); err != nil || s.opts.Peers == nil {
		return err
	}
	return s.handOver()
}

// call runs f on the committing goroutine, and reports whether it did.
func (s *Spool) call(f func()) bool {
	done := make(chan struct{})
	select {
	case s.calls <- func() { f(); close(done) }:
		<-done
		return true
	case <-s.done:
		return false
	}
}

func (s *Spool) takesProposals() bool {
	return s.opts.Peers == nil || s.tenure != 0 && s.entries.last().address-s.applied.address < maxInFlightBytes && !s.handingOver()
}

// propose gives batches to Raft, which has them synced together.
func (s *Spool) propose(batches []*batch) error {
	n := &s.node
	n.proposed = append(n.proposed, batches...)
	for _, b := range batches {
		if err := n.Propose(b.records.Bytes()); err != nil {
			return fmt.Errorf("proposing to Raft: %w", err)
		}
		s.proposals.recycle(b) // Raft has made a copy
	}
	return nil
}

// applyCommitted starts this spool's one tenure, or ends the spool with it. So
// whoever serves from the state sees no record but its own, ever.
func (s *Spool) applyCommitted() error {
	n := &s.node
	if s.tenure != 0 && (!s.leads() || n.vote.term != s.tenure) {
		return fmt.Errorf("%w: this node no longer leads", ErrReopen)
	}
	if err := s.applyThrough(n.commit); err != nil {
		return err
	}
	if s.tenure == 0 && s.leads() && s.applied.term == n.vote.term && !s.roster.Forming {
		s.tenure = n.vote.term
		close(s.leading)
		s.changed()
	}
	return nil
}

// applyThrough applies the synced entries up to a committed index.
func (s *Spool) applyThrough(index uint64) error {
	e, count := &s.entries, 0
	for ; count < len(e.unapplied) && e.unapplied[count].Index <= index; count++ {
		f := &e.unapplied[count]
		var err error
		if raftpb.EntryType(f.Type) == raftpb.EntryConfChange {
			err = s.applyChange(f.Data)
		} else {
			err = s.apply(f)
		}
		if err != nil {
			return err
		}
		if s.applied = (mark{f.Index, f.Term, f.End()}); len(f.Data) == 0 {
			s.passMarker()
		}
	}
	e.unapplied = slices.Delete(e.unapplied, 0, count)
	return nil
}

func (s *Spool) apply(f *seglog.Frame) error {
	// Entries of the tenure are this spool's proposals, in order, but for the empty
	// ones that Raft adds. Earlier ones have nobody waiting.
	var (
		n       = &s.node
		b       *batch
		effects state.Effects
	)
	if len(n.proposed) > 0 && f.Term == s.tenure && len(f.Data) > 0 {
		b = n.proposed[0]
		effects.Outcomes = make([]state.Outcome, 0, b.count)
	}
	s.stateMu.Lock()
	err := s.state.Apply(f.Address, f.Data, &effects)
	s.stateMu.Unlock()
	if err != nil {
		return err
	}
	if b != nil {
		n.proposed = slices.Delete(n.proposed, 0, 1)
		b.outcomes = effects.Outcomes
		close(b.done)
	}
	if watcher := s.watcher.Load(); watcher != nil && len(effects.Touched) > 0 {
		(*watcher)(effects.Touched)
	}
	return nil
}
