package spool

import (
	"errors"
	"fmt"

	"sluice/spool/internal/seglog"
)

var (
	errStaleVote    = errors.New("the file " + voteFile + " is missing or older than the log")
	errHalfRestored = errors.New("a restore into it was interrupted; run the restore again")
)

// recover reads the folder back and starts Raft. A single broker wins its election here.
func (s *Spool) recover() error {
	if s.opts.Claimed != nil {
		if err := s.opts.Claimed(); err != nil {
			return err
		}
	}
	stored, err := s.self.read(s.opts.FS)
	if err != nil {
		return err
	} else if !stored {
		if err := s.refuseHalfRestored(); err != nil {
			return err
		}
	}
	if err := s.load(); err != nil {
		return err
	}
	if err := s.identify(stored); err != nil {
		return err
	}
	if s.opts.Found != nil {
		if err := s.found(s.opts.Found); err != nil {
			return err
		}
	}
	if group := s.roster.Group; group != 0 && group != s.self.group {
		s.self.group = group
		if err := s.self.write(s.opts.FS); err != nil {
			return err
		}
	}
	if err := s.startRaft(); err != nil {
		return err
	}
	// Applying a new leader's first entry also commits what was left over.
	if err := s.advance(); err != nil {
		return err
	}
	if s.applied != emptyLog {
		s.startCheckpoint()
	}
	if err := s.checkDisk(); err != nil {
		_ = s.checkpoints.wait()
		return err
	}
	return nil
}

func (s *Spool) refuseHalfRestored() error {
	parts, err := seglog.Parts(s.opts.FS)
	if decided, _ := readNumbers(s.opts.FS, installFile, installKind); len(parts) > 0 && !decided {
		return errHalfRestored
	}
	return err
}

// load reads the checkpoint, and replays the log after it as far as that is known
// to be committed.
func (s *Spool) load() (err error) {
	progress := startProgress(s.opts.Log)
	defer progress.end()
	if err := finishInstallation(s.opts.FS); err != nil {
		return err
	}
	n := &s.node
	if n.vote, err = readVote(s.opts.FS); err != nil {
		return err
	}
	c, err := readCheckpoint(s.opts.FS)
	if err != nil {
		return err
	} else if c.at.term > n.vote.term {
		return fmt.Errorf("%w: %w", ErrCorrupt, errStaleVote)
	}
	s.applied, s.state, s.roster, s.entries.marks = c.at, c.state, c.roster, []mark{c.at}
	s.log, err = seglog.Open(s.opts.FS, s.opts.SegmentBytes, seglog.Recovery{
		From:   s.applied.address,
		Bodies: s.state.Snapshot().References(),
		Owns:   Owns,
		Replay: func(f seglog.Frame) error {
			if last := s.entries.last().index; f.Index != last+1 {
				return fmt.Errorf("entry %d follows entry %d", f.Index, last)
			} else if f.Term > n.vote.term {
				return errStaleVote
			}
			s.entries.add(f)
			progress.replayed.Add(int64(len(f.Data)))
			return s.applyThrough(f.Commit)
		},
	})
	s.entries.log = s.log
	return err
}
