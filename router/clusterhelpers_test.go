package router

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"sluice/core/config"
	"sluice/spool"
	"sluice/spool/state"
	"sluice/spool/vfs/simfs"
)

// network is a cluster of routers on simulated disks and links, in simulated time.
type network struct {
	t     testing.TB
	nodes []*node

	mu        sync.Mutex
	listeners map[*listener]struct{}
	isolated  map[*node]bool
	// lose, if set, says whether to drop the next packet.
	lose func() bool
	// perByte is how long a link takes.
	perByte  time.Duration
	value    []byte
	sequence uint64
	retired  []string
}

// node is a member, and its Bus.
type node struct {
	*broker
	net  *network
	name string
	down bool
}

type listener struct {
	at       *node
	from, to state.MemberID
	packets  chan []byte
}

// inCluster runs a test on members that have all joined, with an open VPN "v".
func inCluster(t *testing.T, size int, test func(t *testing.T, n *network, a, b *node)) {
	t.Parallel()
	simulate(t, size, test)
}

func simulate(t *testing.T, size int, test func(t *testing.T, n *network, a, b *node)) {
	synctest.Test(t, func(t *testing.T) {
		n := &network{t: t, listeners: map[*listener]struct{}{}, isolated: map[*node]bool{}}
		defer func() {
			for _, each := range n.nodes {
				each.kill()
			}
		}()
		for range size {
			n.add()
		}
		n.nodes[0].openVPN("v")
		test(t, n, n.nodes[0], n.nodes[1])
	})
}

func (n *network) add() *node {
	each := &node{broker: &broker{t: n.t, disk: simfs.New()}, net: n, name: string(rune('a' + len(n.nodes)))}
	n.mu.Lock()
	n.nodes = append(n.nodes, each)
	n.mu.Unlock()
	each.boot()
	n.rest()
	return each
}

// rest lets all come to pass that needs no timeout.
func (n *network) rest() { time.Sleep(5 * clusterTick) }

// outlast waits until the members have noticed who is silent.
func (n *network) outlast() { time.Sleep(silence + 5*clusterTick) }

func (n *network) isolate(each *node, isolated bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.isolated[each] = isolated
}

func (each *node) boot() {
	each.t.Helper()
	each.load()
	each.StartCluster(func(_ context.Context, vpn string, conn net.Conn) {
		defer conn.Close()
		fmt.Fprint(conn, each.name, vpn)
		_, _ = io.Copy(conn, conn)
	})
}

func (each *node) load() {
	store, err := spool.Open(spool.Options{FS: each.disk, SegmentBytes: 1 << 20})
	check(each.t, err)
	each.Router, err = New(Options{
		Spool: store, AllowAnonymous: true, Content: content, Cluster: &ClusterOptions{Bus: each, Name: each.name, Servers: []string{each.name}},
	})
	check(each.t, err)
	each.down = false
	each.net.isolate(each, false)
}

// kill keeps only what was synced, and lets nobody hear of the rest.
func (each *node) kill() {
	if !each.down {
		each.down = true
		each.net.isolate(each, true)
		after := each.disk.PowerLoss(rand.New(rand.NewPCG(0, 0)), 0)
		each.stop()
		each.disk = after
	}
}

func (each *node) restart() {
	each.kill()
	each.boot()
	each.net.rest()
}

func (each *node) Send(from, to state.MemberID, packet []byte) error {
	n := each.net
	n.mu.Lock()
	defer n.mu.Unlock()
	for l := range n.listeners {
		if l.from == from && l.to == to && l.at != each && !n.isolated[each] && !n.isolated[l.at] && (n.lose == nil || !n.lose()) {
			select {
			case l.packets <- slices.Clone(packet):
			default:
			}
		}
	}
	return nil
}

func (each *node) Listen(from, to state.MemberID, receive func([]byte)) (stop func()) {
	n, l, stopped := each.net, &listener{each, from, to, make(chan []byte, 1<<12)}, make(chan struct{})
	go func() {
		defer close(stopped)
		for packet := range l.packets {
			n.mu.Lock()
			crossing := n.perByte * time.Duration(len(packet))
			n.mu.Unlock()
			time.Sleep(crossing)
			receive(packet)
		}
	}()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.listeners[l] = struct{}{}
	return func() {
		n.mu.Lock()
		delete(n.listeners, l)
		n.mu.Unlock()
		close(l.packets)
		<-stopped
	}
}

var errNoQuorum = errors.New("no quorum")

func (each *node) Read(context.Context) ([]byte, uint64, error) {
	n := each.net
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.isolated[each] {
		return nil, 0, errNoQuorum
	}
	return n.value, n.sequence, nil
}

func (each *node) Write(_ context.Context, value []byte, sequence uint64) error {
	n := each.net
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.isolated[each] {
		return errNoQuorum
	} else if sequence != n.sequence {
		return ErrConflict
	}
	n.value = value
	n.sequence++
	return nil
}

func (each *node) Retire(_ context.Context, servers []string) error {
	each.net.mu.Lock()
	defer each.net.mu.Unlock()
	each.net.retired = append(each.net.retired, servers...)
	return nil
}

var shared = config.Values{"accessType": "non-exclusive"}

// holds returns the payloads in this member's share of a queue.
func (each *node) holds(queue string) string {
	each.t.Helper()
	each.net.rest()
	p := each.connect()
	defer p.Close()
	browser, err := p.Browse(queue, noWake)
	check(each.t, err)
	defer browser.Close(Released)
	return take(each.t, browser, 1000).String()
}

// consume takes and accepts all that comes to a source.
func (n *network) consume(source Source) (all taken) {
	n.t.Helper()
	for idle := 0; idle < 5; idle++ {
		some := take(n.t, source, 1000)
		if some.settle(source, Accepted); len(some) > 0 {
			all, idle = append(all, some...), 0
		}
		time.Sleep(clusterTick)
	}
	return all
}

// await takes all that comes to a session, and acknowledges it.
func (n *network) await(p *peer) (all taken) {
	n.t.Helper()
	for idle := 0; idle < 5; idle++ {
		for _, d := range p.take() {
			if all, idle = append(all, d), 0; d.QoS > 0 {
				p.session.Acknowledge(uint16(d.Tag), Accepted)
			}
		}
		time.Sleep(clusterTick)
	}
	return all
}

func (each *node) clusterStatus() ClusterStatus {
	status, _ := each.ClusterStatus()
	return status
}

// linkTo returns what this member says of another.
func (each *node) linkTo(other *node) MemberStatus {
	members := each.clusterStatus().Members
	return members[slices.IndexFunc(members, func(m MemberStatus) bool { return m.Name == other.name })]
}

func (each *node) hasQueue(name string) bool {
	return second(each.Config().Find(queuePath(name))) == nil
}
