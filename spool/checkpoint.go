package spool

import (
	"errors"
	"fmt"
	"io/fs"

	"sluice/spool/internal/diskfile"
	"sluice/spool/state"
	"sluice/spool/vfs"
)

// The checkpoint file has a section with its mark, then a state.Snapshot, and in
// a group a section with the Roster.
const (
	checkpointFile     = "checkpoint"
	nextCheckpointFile = "checkpoint.next"
	checkpointKind     = "CP"
)

// emptyLog is where a new log starts. Raft takes the group's members from a
// snapshot, whose index cannot be zero.
var emptyLog = mark{index: 1}

// checkpoint is one that has been read.
type checkpoint struct {
	at     mark
	state  *state.State
	roster Roster
}

func readCheckpoint(folder vfs.FS) (c checkpoint, _ error) {
	r, err := diskfile.Open(folder, checkpointFile, checkpointKind)
	if errors.Is(err, fs.ErrNotExist) {
		return checkpoint{at: emptyLog, state: state.New()}, nil
	} else if err != nil {
		return c, err
	}
	defer r.File.Close()
	if err := r.Numbers(&c.at.index, &c.at.term, &c.at.address); err != nil {
		return c, err
	}
	if c.state, err = state.Restore(r.Section); err != nil {
		return c, fmt.Errorf("reading the checkpoint: %w", err)
	} else if r.Offset == r.Size {
		return c, nil
	}
	members, err := r.Section()
	if err == nil {
		c.roster, err = decodeRoster(members)
	}
	return c, err
}

func readMark(folder vfs.FS, name string) (at mark, err error) {
	_, err = readNumbers(folder, name, checkpointKind, &at.index, &at.term, &at.address)
	return at, err
}

// capture is a checkpoint to be written, while the state moves on.
type capture struct {
	at     mark
	state  *state.Snapshot
	roster Roster
}

func (s *Spool) capture() capture {
	s.stateMu.Lock()
	defer s.stateMu.Unlock()
	return capture{s.applied, s.state.Snapshot(), s.roster}
}

func (c capture) encode(w *diskfile.Writer) {
	w.Numbers(c.at.index, c.at.term, c.at.address)
	if c.state.Encode(w.Section); c.roster.Group != 0 {
		w.Section(c.roster.encode())
	}
}

func writeCheckpoint(folder vfs.FS, c capture) error {
	if err := diskfile.Replace(folder, checkpointFile, checkpointKind, c.encode); err != nil {
		return err
	}
	return writeHead(folder, c)
}

// checkpointer is the committing goroutine's record of its background work.
type checkpointer struct {
	// running yields the result of the checkpoint in progress, if there is one.
	running chan error
	// address and bodyBytes are the log's end and the live data at the last checkpoint.
	address   uint64
	bodyBytes int64
	// diskChecked is the log's end when the free space was last read.
	diskChecked uint64
	// copies are being written, and copied has the index of each member's latest.
	copies []heldCopy
	copied map[uint64]uint64
	// postponed says that the last checkpoint had no compaction, because of a copy.
	postponed bool
	// unfinished says that it was for garbage, some of which lay in the segment then being written.
	unfinished bool
}

func (c *checkpointer) wait() (err error) {
	if c.running != nil {
		err, c.running = <-c.running, nil
	}
	return err
}

// startCheckpoint writes a checkpoint and compacts below it, beside the traffic.
func (s *Spool) startCheckpoint() {
	c, taken, result := &s.checkpoints, s.capture(), make(chan error, 1)
	c.running, c.address, c.postponed = result, taken.at.address, s.copying()
	c.bodyBytes, _ = s.state.Usage()
	s.entries.forget(s.oldestWanted())
	below, compact := s.entries.first().address, !c.postponed
	go func() {
		err := writeCheckpoint(s.opts.FS, taken)
		if err == nil && compact {
			err = s.log.Compact(below, taken.state.Bodies(), state.CheckBody)
		}
		result <- err
	}()
}

// Entries stay in the files for members that lag, up to these many segments' worth.
const (
	// recentSegments are kept by every member, which may come to lead.
	recentSegments = 2
	// laggingSegments are kept by a leader for a member that is known to need them.
	laggingSegments = 32
	// maxKeptEntries bounds their marks, of 24 bytes each.
	maxKeptEntries = 1 << 20
)

// oldestWanted returns the index after which entries are kept for other members.
func (s *Spool) oldestWanted() uint64 {
	oldest := s.applied.index
	if len(s.roster.Members) < 2 || s.diskFull.Load() {
		return oldest
	}
	back := func(segments int64) uint64 {
		return s.entries.after(s.applied.address - min(s.applied.address, uint64(segments*s.opts.SegmentBytes))).index
	}
	oldest = min(oldest, back(recentSegments))
	if s.leads() {
		limit := back(laggingSegments)
		for id, p := range s.progress() {
			if has := max(p.Match, s.checkpoints.copied[id]); has >= limit {
				oldest = min(oldest, has)
			}
		}
	}
	return max(oldest, s.applied.index-min(s.applied.index, maxKeptEntries))
}

// maintain starts a checkpoint when there is enough to gain: disk to free, or
// log that a restart would have to replay. Both bars rise with the checkpoint's
// own size, which keeps its cost per message constant.
func (s *Spool) maintain() error {
	c, segment := &s.checkpoints, s.opts.SegmentBytes
	if copying := s.copying(); c.running == nil {
		bodyBytes, checkpointBytes := s.state.Usage()
		written := int64(s.applied.address - c.address)
		garbage := c.bodyBytes + written - bodyBytes
		worthwhile := max(segment, 2*checkpointBytes)
		if garbage >= worthwhile || c.unfinished && written >= worthwhile || written >= max(8*segment, 4*checkpointBytes) || c.postponed && !copying {
			c.unfinished = garbage >= worthwhile
			s.startCheckpoint()
		}
	}
	if int64(s.applied.address-c.diskChecked) >= segment/8 {
		return s.checkDisk()
	}
	return nil
}

// checkDisk compares the free space with the reserve.
func (s *Spool) checkDisk() error {
	free, reserve, err := s.room()
	if err != nil {
		return fmt.Errorf("reading the disk's free space: %w", err)
	}
	s.checkpoints.diskChecked = s.applied.address
	switch full := free < reserve; {
	case s.diskFull.Swap(full) == full:
	case full:
		s.opts.Log.Warn().Int64("freeBytes", free).Int64("reserveBytes", reserve).
			Msg("the disk is nearly full; messages are refused until there is room")
	default:
		s.opts.Log.Info().Int64("freeBytes", free).Msg("the disk has room again")
	}
	return nil
}
