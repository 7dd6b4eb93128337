package spool

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"sluice/core"
	"sluice/spool/internal/diskfile"
	"sluice/spool/internal/seglog"
	"sluice/spool/state"
	"sluice/spool/vfs"
)

// A copy is a tar archive of packs with the live bodies, and last a checkpoint.
// It serves as a backup, and to bring a member up to date.

// maxCopies is how many may be written at once. Each takes 16 bytes of memory per message.
const maxCopies = MaxMembers

var (
	// ErrBusy refuses a copy while too many are being written.
	ErrBusy       = fmt.Errorf("%d copies of the spool are already being written", maxCopies)
	errNoRoom     = errors.New("the disk is nearly full, and a copy would keep it from being freed")
	errIncomplete = errors.New("it ends before its checkpoint, so it was cut short")
)

// Backup writes a copy with all that has been acknowledged, for Restore.
func (s *Spool) Backup(w io.Writer) error {
	_, err := s.writeCopy(w, 0, func(c *capture) { c.roster = Roster{} })
	return err
}

// Copy writes a copy for a member that has the bodies below an address.
func (s *Spool) Copy(w io.Writer, member, from uint64) error {
	_, err := s.writeCopy(w, from, func(c *capture) {
		if _, ok := s.roster.Member(member); ok {
			s.checkpoints.copied[member] = c.at.index
		}
	})
	return err
}

func (s *Spool) writeCopy(w io.Writer, from uint64, taken func(*capture)) (mark, error) {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	var (
		c   capture
		err error = core.SpoolUnavailable
	)
	s.call(func() {
		if c, err = s.holdCopy(ctx, cancel); err == nil {
			taken(&c)
		}
	})
	if err != nil {
		return c.at, err
	} else if from > c.at.address {
		return c.at, errors.New("this node is behind the one that asks")
	}
	return c.at, s.writeHeld(ctx, w, from, c)
}

// holdCopy, on the committing goroutine, holds compaction off until ctx ends, unless the disk fills up.
func (s *Spool) holdCopy(ctx context.Context, cancel context.CancelCauseFunc) (capture, error) {
	if len(s.checkpoints.copies) >= maxCopies {
		return capture{}, ErrBusy
	}
	s.checkpoints.copies = append(s.checkpoints.copies, heldCopy{ctx, cancel, s.diskFull.Load()})
	return s.capture(), nil
}

func (s *Spool) writeHeld(ctx context.Context, w io.Writer, from uint64, c capture) error {
	err := s.archive(ctx, tar.NewWriter(w), from, c)
	switch {
	case ctx.Err() != nil && err != nil:
		err = context.Cause(ctx)
	case errors.Is(err, ErrCorrupt):
		s.Fail(err)
	}
	return err
}

// heldCopy is a copy that is being written, until its context ends.
type heldCopy struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	// wasFull says that the disk was full without its doing.
	wasFull bool
}

// copying reports whether a copy needs the bodies to stay where they are.
func (s *Spool) copying() bool {
	c := &s.checkpoints
	c.copies = slices.DeleteFunc(c.copies, func(held heldCopy) bool {
		if s.diskFull.Load() && !held.wasFull {
			held.cancel(errNoRoom)
		}
		return held.ctx.Err() != nil
	})
	return len(c.copies) > 0
}

func (s *Spool) archive(ctx context.Context, out *tar.Writer, from uint64, c capture) error {
	create := func(name string, size int64) (io.Writer, error) {
		return out, errors.Join(ctx.Err(), out.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600}))
	}
	if err := s.log.Export(from, c.at.address, c.state.Bodies(), state.CheckBody, create); err != nil {
		return err
	}
	measure := diskfile.NewStream(io.Discard, checkpointKind)
	c.encode(measure)
	if _, err := create(checkpointFile, measure.Offset); err != nil {
		return err
	}
	w := diskfile.NewStream(out, checkpointKind)
	c.encode(w)
	return errors.Join(w.Flush(), out.Close())
}

// receiveCopy stores a copy's packs as parts that follow an address, and its
// checkpoint as the next one.
func receiveCopy(folder vfs.FS, stream io.Reader, from uint64) (mark, error) {
	in := tar.NewReader(stream)
	for {
		header, err := in.Next()
		if err == nil && header.Name != checkpointFile {
			if err = seglog.Import(folder, header.Name, in, state.CheckBody); err == nil {
				continue
			}
		} else if err == nil {
			err = diskfile.Receive(folder, nextCheckpointFile, in)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return mark{}, errIncomplete
		} else if err != nil {
			return mark{}, err
		}
		break
	}
	if _, err := seglog.Imported(folder, from); err != nil { // drops those after a gap, which Open then misses
		return mark{}, err
	}
	return readMark(folder, nextCheckpointFile)
}

// Restore fills a folder that has no spool from a Backup, checks all of it, and
// calls inspect with the result. If it fails, it takes back what it wrote.
func Restore(folder vfs.FS, backup io.Reader, inspect func(*state.State)) (err error) {
	lock, err := folder.Lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	names, err := folder.List()
	if err != nil {
		return err
	} else if slices.ContainsFunc(names, func(name string) bool { return name == checkpointFile || name == voteFile || name == identityFile }) {
		return errors.New("the folder already holds a broker's data")
	}
	defer func() {
		if names, _ := folder.List(); err != nil {
			for _, name := range slices.DeleteFunc(names, func(name string) bool { return !isData(name) }) {
				_ = folder.Remove(name)
			}
		}
	}()
	if err := seglog.DropParts(folder); err != nil {
		return err
	}
	at, err := receiveCopy(folder, backup, 0)
	if err != nil {
		return fmt.Errorf("reading the backup: %w", err)
	}
	if err := (&installation{0, at.address, at.term}).write(folder); err != nil {
		return err
	}
	s := &Spool{opts: Options{FS: folder, SegmentBytes: DefaultSegmentBytes}}
	if err := s.load(); err != nil {
		return fmt.Errorf("checking the backup: %w", err)
	}
	if inspect(s.state); s.state.Member() != 0 {
		err = errors.Join(s.amend(&state.SetMember{}), writeCheckpoint(folder, s.capture()))
	}
	return errors.Join(err, s.log.Close())
}

// isData reports whether a file has part of the log or the state.
func isData(name string) bool {
	return seglog.Owns(name) || slices.Contains([]string{voteFile, checkpointFile, headFile, nextCheckpointFile, installFile}, name)
}
