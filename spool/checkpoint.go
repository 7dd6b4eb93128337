package spool

import (
	"errors"
	"fmt"
	"io/fs"

	"sluice/spool/internal/diskfile"
	"sluice/spool/state"
	"sluice/spool/vfs"
)

// The checkpoint file has a section with its mark, and then a state.Snapshot.
const (
	checkpointFile = "checkpoint"
	checkpointKind = "CP"
)

// emptyLog is where a new log starts. Raft takes the group's members from a
// snapshot, whose index cannot be zero.
var emptyLog = mark{index: 1}

func readCheckpoint(folder vfs.FS) (at mark, _ *state.State, _ error) {
	r, err := diskfile.Open(folder, checkpointFile, checkpointKind)
	if errors.Is(err, fs.ErrNotExist) {
		return emptyLog, state.New(), nil
	} else if err != nil {
		return at, nil, err
	}
	defer r.File.Close()
	if err := r.Numbers(&at.index, &at.term, &at.address); err != nil {
		return at, nil, err
	}
	restored, err := state.Restore(r.Section)
	if err != nil {
		return at, nil, fmt.Errorf("reading the checkpoint: %w", err)
	}
	return at, restored, nil
}

func writeCheckpoint(folder vfs.FS, at mark, snap *state.Snapshot) error {
	return diskfile.Replace(folder, checkpointFile, checkpointKind, func(w *diskfile.Writer) {
		w.Numbers(at.index, at.term, at.address)
		snap.Encode(w.Section)
	})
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
}

func (c *checkpointer) wait() (err error) {
	if c.running != nil {
		err, c.running = <-c.running, nil
	}
	return err
}

func (s *Spool) snapshot() *state.Snapshot {
	s.stateMu.Lock()
	defer s.stateMu.Unlock()
	return s.state.Snapshot()
}

// startCheckpoint writes a checkpoint and compacts below it, beside the traffic.
func (s *Spool) startCheckpoint() {
	c, at, snap, result := &s.checkpoints, s.applied, s.snapshot(), make(chan error, 1)
	c.running, c.address = result, at.address
	c.bodyBytes, _ = s.state.Usage()
	go func() {
		err := writeCheckpoint(s.opts.FS, at, snap)
		if err == nil {
			err = s.log.Compact(at.address, snap.Bodies(), state.CheckBody)
		}
		result <- err
	}()
}

// maintain starts a checkpoint when there is enough to gain: disk to free, or
// log that a restart would have to replay. Both bars rise with the checkpoint's
// own size, which keeps its cost per message constant.
func (s *Spool) maintain() error {
	c, segment := &s.checkpoints, s.opts.SegmentBytes
	if c.running == nil {
		bodyBytes, checkpointBytes := s.state.Usage()
		written := int64(s.applied.address - c.address)
		garbage := c.bodyBytes + written - bodyBytes
		if garbage >= max(segment, 2*checkpointBytes) || written >= max(8*segment, 4*checkpointBytes) {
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
