package group

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"sluice/internal/peerlink"
	"sluice/spool"
)

const (
	// silenceTicks is how long a link may carry no hello before it is dialled anew.
	silenceTicks = 40
	// unusedTicks is how long a link stays once nothing asks for it.
	unusedTicks = 200
	// queuedMessages bounds a link's queue. Raft bounds the bytes.
	queuedMessages = 512
	// copyPatience is how long a copy may stand still, as while its list of bodies is sorted.
	copyPatience = time.Minute
)

// link is the connection that this node keeps to another: messages out, hellos back.
type link struct {
	queue chan spool.Envelope
	stop  context.CancelFunc
	used  time.Time // under links.mu
	// heard is nil while the link is down.
	heard   atomic.Pointer[hello]
	problem atomic.Pointer[string]
}

// links is the spool.Peers of all of a node's spools.
type links struct {
	node    *Node
	running sync.WaitGroup
	// dropped counts the messages that had no link, or no room in one. Raft sends again.
	dropped atomic.Uint64

	mu        sync.Mutex
	byAddress map[string]*link
}

// to returns the link to an address, which it starts if need be.
func (ls *links) to(address string) *link {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.byAddress[address]
	if l == nil {
		ctx, stop := context.WithCancel(ls.node.ctx)
		l = &link{queue: make(chan spool.Envelope, queuedMessages), stop: stop}
		if ls.byAddress[address] = l; ctx.Err() == nil {
			ls.running.Go(func() { ls.keep(ctx, address, l) })
		}
	}
	l.used = time.Now()
	return l
}

func (ls *links) dropUnused() {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for address, l := range ls.byAddress {
		if time.Since(l.used) > unusedTicks*ls.node.tick {
			l.stop()
			delete(ls.byAddress, address)
		}
	}
}

// wait returns once all links have ended, after the node's context has.
func (ls *links) wait() {
	ls.mu.Lock() // a call of to that saw the context alive has now started its link
	clear(ls.byAddress)
	ls.mu.Unlock()
	ls.running.Wait()
}

func (ls *links) Send(address string, group uint64, m *raftpb.Message) bool {
	if l := ls.to(address); l.heard.Load() != nil {
		select {
		case l.queue <- spool.Envelope{Group: group, Message: m}:
			return true
		default:
		}
	}
	ls.dropped.Add(1)
	return false
}

func (ls *links) Heard(address string) (spool.Report, bool) {
	if h := ls.to(address).heard.Load(); h != nil && h.ID != 0 {
		return h.Report, true
	}
	return spool.Report{}, false
}

func (ls *links) Fetch(ctx context.Context, address string, from uint64) (io.ReadCloser, error) {
	self := ls.node.report()
	w, release, err := ls.dial(ctx, address, opening{Copy: &from, ID: self.ID, Group: self.Group})
	if err != nil {
		return nil, err
	}
	w.patience = copyPatience
	return fetched{w, release}, nil
}

type fetched struct {
	io.Reader
	release func()
}

func (f fetched) Close() error {
	f.release()
	return nil
}

// dial returns a connection that lasts until ctx ends or it is released.
func (ls *links) dial(ctx context.Context, address string, first opening) (_ *wire, release func(), _ error) {
	n := ls.node
	patience := silenceTicks * n.tick
	timely, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	raw, err := n.opts.Dial(timely, address)
	if err != nil {
		return nil, nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
	release = func() {
		stop()
		_ = raw.Close()
	}
	conn := tls.Client(raw, n.tls)
	w := newWire(conn, patience)
	if err = conn.HandshakeContext(timely); err == nil {
		first.From = n.opts.Address
		err = w.writeJSON(first)
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	return w, release, nil
}

// keep dials until ctx ends, and logs each change in how that goes.
func (ls *links) keep(ctx context.Context, address string, l *link) {
	log := ls.node.log.With().Str("peer", address).Logger()
	for {
		err, pause := ls.carry(ctx, address, l, func() { log.Info().Msg("the link to a peer is up") }), 2*ls.node.tick
		if cause, ok := errors.AsType[*net.OpError](err); ok {
			err = cause.Err // without this connection's port
		} else if errors.Is(err, peerlink.ErrOtherSecret) {
			pause *= 10
		}
		if ctx.Err() != nil {
			return
		}
		if before := l.problem.Swap(new(err.Error())); before == nil || errors.Is(err, peerlink.ErrOtherSecret) && *before != err.Error() {
			log.Warn().Err(err).Msg("there is no link to a peer")
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// carry serves one connection, and returns why it ended.
func (ls *links) carry(ctx context.Context, address string, l *link, up func()) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	w, release, err := ls.dial(ctx, address, opening{})
	if err != nil {
		return err
	}
	defer release()
	var writing sync.WaitGroup
	writing.Go(func() { end(l.write(ctx, w)) })
	for {
		h := &hello{}
		if err := w.readJSON(h); err != nil {
			end(err)
			break
		} else if l.heard.Swap(h) == nil {
			l.problem.Store(nil)
			up()
		}
	}
	l.heard.Store(nil)
	writing.Wait()
	for len(l.queue) > 0 {
		<-l.queue
		ls.dropped.Add(1)
	}
	return context.Cause(ctx)
}

func (l *link) write(ctx context.Context, w *wire) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case e := <-l.queue:
			err := w.addMessage(e)
			if err == nil && (len(l.queue) == 0 || len(w.out) >= 64<<10) {
				err = w.flush()
			}
			if err != nil {
				return err
			}
		}
	}
}
