package spool

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"sluice/spool/internal/seglog"
	"sluice/spool/vfs"
)

// A member that needs entries which the leader no longer has fetches a copy. It
// goes on answering the leader meanwhile, and installs the copy between two
// lives of its spool.
//
// Addresses are the same on every node, and a body that is dead stays dead. So a
// member already has every live body below the point that it has applied, and
// one whose fetch was cut has those in its parts. It asks only for the rest.
//
// Parts fit only a copy that is no older than theirs. A leader that does not serve
// yet may have applied less than the last one had, and still hold bodies that the
// parts leave out; a fetch from such a one starts over.

const (
	installFile = "install"
	installKind = "IN"
	// fetchRetryTicks is the pause after a fetch that has failed.
	fetchRetryTicks = 10
)

// catchUp is the committing goroutine's record of fetching.
type catchUp struct {
	cancelFetch context.CancelFunc // nil unless one is under way
	fetched     chan fetchResult
	failedAt    time.Time
	source      source // of the latest
	// install is set when the spool is stopping for the sake of a copy.
	install *installation
}

// source is a leader that offers a copy.
type source struct {
	address string
	term    uint64
}

type fetchResult struct {
	from uint64
	to   mark
	err  error
}

// lacks reports whether an entry is neither committed here nor in the log. Then
// the log has nothing of worth beyond it, and a copy from there may replace it.
func (s *Spool) lacks(index, term uint64) bool {
	return index > s.node.commit && !s.entries.holds(index, term)
}

// startFetch is called for each offer, which a leader repeats with its heartbeats.
func (s *Spool) startFetch(offer source) {
	r := &s.replica
	switch {
	case offer.term < max(r.source.term, s.node.vote.term):
		return
	case r.cancelFetch != nil:
		if offer.address != r.source.address { // the last leader may be dead, with its connection still open
			r.cancelFetch()
		}
		return
	case offer == r.source && time.Since(r.failedAt) < fetchRetryTicks*s.opts.Tick:
		return
	}
	heard, _ := s.opts.Peers.Heard(offer.address)
	resume := offer == r.source || heard.Serving && heard.Term == offer.term
	var ctx context.Context
	ctx, r.cancelFetch = context.WithCancel(context.Background())
	r.source = offer
	s.opts.Log.Info().Str("from", offer.address).Msg("fetching a copy of the group's data")
	go func(from uint64) {
		to, err := s.fetch(ctx, offer.address, from, resume)
		r.fetched <- fetchResult{from, to, err}
	}(s.applied.address)
}

func (s *Spool) fetch(ctx context.Context, address string, from uint64, resume bool) (mark, error) {
	if !resume {
		// Synced, or a power loss could bring the old ones back among the new.
		if err := errors.Join(seglog.DropParts(s.opts.FS), s.opts.FS.SyncDir()); err != nil {
			return mark{}, err
		}
	}
	have, err := seglog.Imported(s.opts.FS, from)
	if err != nil {
		return mark{}, err
	}
	stream, err := s.opts.Peers.Fetch(ctx, address, have)
	if err != nil {
		return mark{}, err
	}
	defer stream.Close()
	return receiveCopy(s.opts.FS, stream, from)
}

func (s *Spool) stopFetch() {
	if r := &s.replica; r.cancelFetch != nil {
		r.cancelFetch()
		<-r.fetched
	}
}

func (s *Spool) finishFetch(result fetchResult) error {
	r := &s.replica
	r.cancelFetch()
	r.cancelFetch = nil
	switch {
	case result.err != nil:
		r.failedAt = time.Now()
		s.opts.Log.Warn().Err(result.err).Msg("the copy was cut short, and will be resumed")
		return nil //nolint:nilerr // it is no fault of this spool
	case result.from != s.applied.address || s.leads() || !s.lacks(result.to.index, result.to.term): // entries came first
		return errors.Join(seglog.DropParts(s.opts.FS), s.opts.FS.Remove(nextCheckpointFile))
	}
	r.install = &installation{result.from, result.to.address, result.to.term}
	return fmt.Errorf("%w: it has fetched a copy", ErrReopen)
}

// installation is the decision to replace the log between two addresses with the
// parts, and the checkpoint with the next. Once its file is there, Open sees it through.
type installation struct{ from, to, term uint64 }

func (i *installation) write(folder vfs.FS) error {
	return writeNumbers(folder, installFile, installKind, i.from, i.to, i.term)
}

func finishInstallation(folder vfs.FS) error {
	var i installation
	if decided, err := readNumbers(folder, installFile, installKind, &i.from, &i.to, &i.term); err != nil || !decided {
		return err
	}
	v, err := readVote(folder)
	if err == nil && v.term < i.term {
		err = writeVote(folder, vote{term: i.term})
	}
	if err == nil {
		err = seglog.Adopt(folder, i.from, i.to)
	}
	if err != nil {
		return err
	}
	if err := folder.Rename(nextCheckpointFile, checkpointFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if err := folder.SyncDir(); err != nil {
		return err
	}
	return errors.Join(folder.Remove(installFile), folder.SyncDir())
}
