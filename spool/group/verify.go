package group

import (
	"context"
	"errors"
	"sync"
	"time"

	"sluice/spool"
)

// Digest is a hash of one replica's state and stored messages.
type Digest struct {
	Address string `json:"address"           doc:"The member's."`
	Index   uint64 `json:"index"             doc:"The last entry of the log that the hash covers."`
	Digest  string `json:"digest"            doc:"SHA-256. Replicas at the same index have the same."`
	Problem string `json:"problem,omitempty" doc:"Why a member gave none."`
}

// digestPatience leaves a member time to catch up and to read all of a large spool.
const digestPatience = 20 * time.Minute

var (
	errVerifying = errors.New("the replicas are being compared already")
	errNoDigest  = errors.New("it gave no digest in time")
)

// Digest hashes this node's replica as it is now.
func (n *Node) Digest() (Digest, error) {
	index, digest, err := n.spool.Load().Digest()
	return Digest{Address: n.opts.Address, Index: index, Digest: digest}, err
}

// Verify has the leader collect each member's digest at one index, while traffic goes on.
func (n *Node) Verify(ctx context.Context) ([]Digest, error) {
	s, status := n.spool.Load(), n.Status()
	if status.Role != Leader {
		return nil, spool.ErrNotLeader
	} else if !n.verifying.TryLock() {
		return nil, errVerifying
	}
	defer n.verifying.Unlock()
	ctx, cancel := context.WithTimeoutCause(ctx, digestPatience, errNoDigest)
	defer cancel()
	var (
		after        = s.Report().Index
		all          = make([]Digest, len(status.Members))
		ready, taken sync.WaitGroup
	)
	for i, m := range status.Members {
		ready.Add(1)
		taken.Go(func() {
			isReady := sync.OnceFunc(ready.Done)
			defer isReady()
			switch {
			case m.Address == status.Address:
				all[i] = digestAtMarker(ctx, s, after, isReady)
			case !m.Reachable:
				all[i].Problem = m.Problem
			case m.Role == Rebuilding:
				all[i].Problem = "it is catching up"
			default:
				all[i] = n.askDigest(ctx, m.Address, opening{Digest: &after, Group: status.Group}, isReady)
			}
			all[i].Address = m.Address
		})
	}
	ready.Wait()
	err := n.change(ctx, func(*spool.Spool) error { return s.Mark() }, func() bool { return true })
	if err != nil {
		cancel()
	}
	taken.Wait()
	return all, err
}

func digestAtMarker(ctx context.Context, s *spool.Spool, after uint64, ready func()) Digest {
	index, digest, err := s.DigestAtMarker(ctx, after, ready)
	if err != nil {
		return Digest{Problem: err.Error()}
	}
	return Digest{Index: index, Digest: digest}
}

// askDigest reads empty answers, of which the first says that the peer is ready, and then the real one.
func (n *Node) askDigest(ctx context.Context, address string, asked opening, ready func()) (answer Digest) {
	w, release, err := n.links.dial(ctx, address, asked)
	if err == nil {
		defer release()
	}
	for err == nil && answer == (Digest{}) {
		err = w.readJSON(&answer)
		ready()
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		return Digest{Problem: err.Error()}
	}
	return answer
}

func (n *Node) serveDigest(w *wire, asked opening) {
	s := n.spool.Load()
	if s == nil || s.Report().Roster.Group != asked.Group {
		return
	}
	ctx, cancel := context.WithCancel(n.ctx)
	defer cancel()
	ready, result := make(chan struct{}), make(chan Digest, 1)
	go func() { result <- digestAtMarker(ctx, s, *asked.Digest, func() { close(ready) }) }()
	<-ready
	for w.writeJSON(Digest{}) == nil {
		select {
		case answer := <-result:
			_ = w.writeJSON(answer) // it fails only if the leader has gone
			return
		case <-time.After(2 * n.tick):
		}
	}
	cancel()
	<-result
}
