package spool

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"sluice/core"
)

// Digest hashes the state and every live body, as of an index. Replicas that have
// applied the same index have the same digest.
func (s *Spool) Digest() (index uint64, digest string, err error) {
	sum := sha256.New()
	at, err := s.writeCopy(sum, 0, func(*capture) {})
	return at.index, hex.EncodeToString(sum.Sum(nil)), err
}

// A marker is an entry with nothing in it. It gives replicas that are busy an
// index at which they can all take their digests.

// markerWait is a digest that is due at the first marker beyond an index.
type markerWait struct {
	ctx   context.Context
	after uint64
	take  func()
}

// Mark proposes a marker.
func (s *Spool) Mark() error {
	return s.onLeader(func() error { return s.node.Propose(nil) })
}

// DigestAtMarker is Digest as of the next marker beyond an index. It calls ready
// once it cannot miss one, and gives up when ctx ends.
func (s *Spool) DigestAtMarker(ctx context.Context, after uint64, ready func()) (index uint64, digest string, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var c capture
	taken := make(chan error, 1)
	wait := markerWait{ctx, after, func() {
		var err error
		c, err = s.holdCopy(ctx, cancel)
		taken <- err
	}}
	s.call(func() { s.markerWaits = append(s.markerWaits, wait) })
	ready()
	select {
	case err = <-taken:
	case <-ctx.Done():
		return 0, "", context.Cause(ctx)
	case <-s.done:
		return 0, "", core.SpoolUnavailable
	}
	sum := sha256.New()
	if err == nil {
		err = s.writeHeld(ctx, sum, 0, c)
	}
	return c.at.index, hex.EncodeToString(sum.Sum(nil)), err
}

// passMarker follows the application of one.
func (s *Spool) passMarker() {
	s.markerWaits = slices.DeleteFunc(s.markerWaits, func(w markerWait) bool {
		due := w.ctx.Err() == nil && s.applied.index > w.after
		if due {
			w.take()
		}
		return due || w.ctx.Err() != nil
	})
}
