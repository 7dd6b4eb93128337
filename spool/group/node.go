// Package group runs one node of a high-availability group: the encrypted links
// to its peers, and the succession of spools on its folder. Consensus is the
// spool's, through etcd's Raft; this package founds the group, reopens the spool
// when it asks for that, and starts over from nothing when it is damaged.
package group

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"sluice/internal/peerlink"
	"sluice/spool"
)

// Options configure a node.
type Options struct {
	Spool spool.Options
	// Address is the host and port at which its peers reach Listener.
	Address  string
	Listener net.Listener
	Dial     func(ctx context.Context, address string) (net.Conn, error)
	// Seeds found a group together, once all are up and none is in one. A node that
	// is not among them waits to be added. After that, the stored roster counts.
	Seeds  []string
	Secret string
	// Management is told to the peers, so that they can send operators to the leader.
	Management func() Ports
	// SetAside takes a damaged spool's file out of the folder.
	SetAside func(name string) error
}

// Node is a running node.
type Node struct {
	opts Options
	log  zerolog.Logger
	tick time.Duration
	tls  *tls.Config

	ctx       context.Context // of the links
	stopLinks context.CancelFunc
	links     links
	accepting sync.WaitGroup

	// spool is the latest, which may have stopped.
	spool      atomic.Pointer[spool.Spool]
	tenures    chan *spool.Spool
	promotions chan promotion
	verifying  sync.Mutex
	// lastLeader and said are the running goroutine's.
	lastLeader sighting
	said       string

	stopOnce sync.Once
	stopping chan struct{}
	done     chan struct{}
	err      error
}

// Start opens the folder and the links. The node owns the listener, even if it fails.
func Start(opts Options) (*Node, error) {
	opts.Seeds = slices.Sorted(slices.Values(opts.Seeds))
	n := &Node{
		opts: opts, log: opts.Spool.Log, tick: cmp.Or(opts.Spool.Tick, spool.DefaultTick),
		tenures: make(chan *spool.Spool), promotions: make(chan promotion), stopping: make(chan struct{}), done: make(chan struct{}),
	}
	n.ctx, n.stopLinks = context.WithCancel(context.Background())
	n.links.node, n.links.byAddress, n.opts.Spool.Peers = n, map[string]*link{}, &n.links
	var err error
	if n.tls, err = peerlink.TLS(opts.Secret, "sluice group link", protocolName); err == nil {
		err = n.open(nil)
	}
	if err == nil {
		err = n.checkAddress()
	}
	if err != nil {
		n.closeLinks()
		return nil, err
	}
	n.accepting.Go(n.accept)
	go func() {
		n.err = n.run()
		n.closeLinks()
		close(n.done)
	}()
	return n, nil
}

func (n *Node) checkAddress() error {
	r := n.report()
	if m, seated := r.Roster.Member(r.ID); seated && m.Address != n.opts.Address {
		return errors.Join(fmt.Errorf("it belongs to the member at %s, and this node is at %s", m.Address, n.opts.Address), n.spool.Load().Close())
	}
	return nil
}

func (n *Node) closeLinks() {
	n.stopLinks()
	_ = n.opts.Listener.Close()
	n.accepting.Wait()
	n.links.wait()
}

// open opens the next spool. A member's damaged one is set aside for the group to rebuild.
func (n *Node) open(found *spool.Founding) error {
	opts := n.opts.Spool
	opts.Found, n.opts.Spool.Claimed = found, nil
	s, err := spool.Open(opts)
	if errors.Is(err, spool.ErrCorrupt) && spool.WasMember(opts.FS) {
		n.log.Error().Err(err).Msg("this node's data is set aside; it will not vote until the leader has rebuilt it")
		if err = spool.Reset(opts.FS, n.opts.SetAside); err == nil {
			s, err = spool.Open(n.opts.Spool)
		}
	}
	if err == nil {
		n.spool.Store(s)
	}
	return err
}

// refound replaces the spool with the first of a new group.
func (n *Node) refound(found *spool.Founding) error {
	if err := n.spool.Load().Close(); err != nil && !errors.Is(err, spool.ErrReopen) {
		return err
	}
	return n.open(found)
}

func (n *Node) run() error {
	beat := time.NewTicker(2 * n.tick)
	defer beat.Stop()
	var offered, taken *spool.Spool
	for {
		s := n.spool.Load()
		leading, tenures := s.Leading(), n.tenures
		if offered == s {
			leading = nil
		}
		if offered != s || taken == s {
			tenures = nil
		}
		var err error
		select {
		case <-leading:
			offered = s
		case tenures <- s:
			taken = s
		case <-s.Done():
			if err = s.Err(); err == nil || errors.Is(err, spool.ErrReopen) || errors.Is(err, spool.ErrCorrupt) {
				err = n.open(nil)
			}
		case <-beat.C:
			err = n.lookAround()
		case p := <-n.promotions:
			err = n.promote(p)
		case <-n.stopping:
			if err = s.Close(); errors.Is(err, spool.ErrReopen) {
				err = nil
			}
			time.Sleep(n.tick) // for its last messages, such as the vote for its successor
			return err
		}
		if err != nil {
			return err
		}
	}
}

// Tenures yields each spool that leads. Serve from it until it is Done; closing
// it gives up the lead.
func (n *Node) Tenures() <-chan *spool.Spool { return n.tenures }

// Spool returns the latest spool, for reading. It may have stopped.
func (n *Node) Spool() *spool.Spool { return n.spool.Load() }

// Done is closed once the node has stopped, by Close or because of a fault.
func (n *Node) Done() <-chan struct{} { return n.done }

// Close passes on the lead, if the node has it, and stops. It returns the fault
// that stopped the node, if one did.
func (n *Node) Close() error {
	n.stopOnce.Do(func() { close(n.stopping) })
	<-n.done
	return n.err
}

func (n *Node) report() spool.Report { return n.spool.Load().Report() }

func (n *Node) hello() hello { return hello{n.report(), n.opts.Seeds, n.opts.Management()} }
