package group

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"sluice/core"
	"sluice/core/config"
	"sluice/spool"
	"sluice/spool/state"
	"sluice/spool/vfs/simfs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	testSecret       = "a secret for the tests"
	testSegmentBytes = 4096

	vpnID state.VPNID      = 1
	queue state.EndpointID = 2
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cluster is nodes on simulated disks, joined by pipes. Its tests run under
// synctest, so timeouts cost nothing and no test depends on the machine's speed.
type cluster struct {
	t     *testing.T
	seeds []string
	rng   *rand.Rand

	mu    sync.Mutex
	nodes map[string]*testNode
	cut   map[[2]string]bool
	pipes map[[2]string][]net.Conn
	// fetchLimit, if set, cuts each connection once it has brought that many bytes.
	fetchLimit int
	// hangs, if set, applies that limit only to connections to one node, and has them fall silent instead.
	hangs    string
	received map[string]int
}

type testNode struct {
	*Node
	disk     *simfs.FS
	incoming chan net.Conn
	closed   chan struct{}
	close    func()
	aside    []string
}

func (n *testNode) Accept() (net.Conn, error) {
	select {
	case conn := <-n.incoming:
		return conn, nil
	case <-n.closed:
		return nil, net.ErrClosed
	}
}

type listener struct{ *testNode }

func (l listener) Close() error   { l.close(); return nil }
func (l listener) Addr() net.Addr { return nil }

const a, b, c, d = "a:1", "b:1", "c:1", "d:1"

func newCluster(t *testing.T, seeds ...string) *cluster {
	cl := &cluster{
		t: t, seeds: seeds, rng: rand.New(rand.NewPCG(1, 2)), nodes: map[string]*testNode{},
		cut: map[[2]string]bool{}, pipes: map[[2]string][]net.Conn{}, received: map[string]int{},
	}
	t.Cleanup(func() {
		for _, n := range cl.nodes {
			if n.Node != nil {
				_ = n.Close()
			}
		}
	})
	return cl
}

// formed returns three nodes that all vote, with a queue.
func formed(t *testing.T) *cluster {
	cl := newCluster(t, a, b, c)
	for _, address := range cl.seeds {
		cl.start(address, simfs.New())
	}
	cl.commit(setUp(t))
	cl.settle(a, b, c)
	return cl
}

func (cl *cluster) start(address string, disk *simfs.FS) *testNode {
	cl.t.Helper()
	n, err := cl.tryStart(address, disk, testSecret)
	check(cl.t, err)
	return n
}

func (cl *cluster) tryStart(address string, disk *simfs.FS, secret string) (_ *testNode, err error) {
	n := &testNode{disk: disk, incoming: make(chan net.Conn), closed: make(chan struct{})}
	n.close = sync.OnceFunc(func() { close(n.closed) })
	log := zerolog.New(zerolog.NewTestWriter(cl.t)).With().Str("node", address).Logger()
	n.Node, err = Start(Options{
		Spool:   spool.Options{FS: disk, Log: log, SegmentBytes: testSegmentBytes},
		Address: address, Listener: listener{n}, Seeds: cl.seeds, Secret: secret, Management: func() Ports { return Ports{} },
		Dial: func(ctx context.Context, to string) (net.Conn, error) { return cl.dial(ctx, address, to) },
		SetAside: func(name string) error {
			n.aside = append(n.aside, name)
			return disk.Remove(name)
		},
	})
	if err == nil {
		cl.mu.Lock()
		defer cl.mu.Unlock()
		cl.nodes[address] = n
	}
	return n, err
}

func (cl *cluster) node(address string) *testNode {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	return cl.nodes[address]
}

var errRefused = errors.New("connection refused")

func (cl *cluster) dial(ctx context.Context, from, to string) (net.Conn, error) {
	near, far := bufferedPipe()
	cl.mu.Lock()
	target, cut := cl.nodes[to], cl.cut[[2]string{from, to}]
	m := &metered{Conn: near, cluster: cl, owner: from, closed: make(chan struct{})}
	if m.hangs = cl.hangs == to; m.hangs || cl.hangs == "" {
		m.limit = cl.fetchLimit
	}
	cl.pipes[[2]string{from, to}] = append(cl.pipes[[2]string{from, to}], near)
	cl.mu.Unlock()
	if target != nil && !cut {
		select {
		case target.incoming <- far:
			return m, nil
		case <-target.closed:
		case <-ctx.Done():
		}
	}
	_, _ = near.Close(), far.Close()
	return nil, errRefused
}

// bufferedPipe is a net.Pipe with room, as both ends of a TLS handshake write at once.
func bufferedPipe() (near, far net.Conn) {
	near, x := net.Pipe()
	y, far := net.Pipe()
	relay := func(from, to net.Conn) {
		buf := make([]byte, 8<<10)
		for {
			n, err := from.Read(buf)
			if err == nil {
				_, err = to.Write(buf[:n])
			}
			if err != nil {
				_, _ = from.Close(), to.Close()
				return
			}
		}
	}
	go relay(x, y)
	go relay(y, x)
	return near, far
}

type metered struct {
	net.Conn
	cluster      *cluster
	owner        string
	limit, count int
	hangs        bool
	closed       chan struct{}
	closing      sync.Once
}

func (m *metered) Close() error {
	m.closing.Do(func() { close(m.closed) })
	return m.Conn.Close()
}

func (m *metered) Read(p []byte) (int, error) {
	if m.limit > 0 && m.count >= m.limit {
		if m.hangs {
			select {
			case <-m.closed:
			case <-time.After(copyPatience):
			}
		}
		return 0, errors.New("cut")
	}
	n, err := m.Conn.Read(p)
	m.count += n
	m.cluster.mu.Lock()
	defer m.cluster.mu.Unlock()
	m.cluster.received[m.owner] += n
	return n, err
}

// block stops or lets through what one node sends to another.
func (cl *cluster) block(from, to string, blocked bool) {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	way := [2]string{from, to}
	if cl.cut[way] = blocked; blocked {
		for _, conn := range cl.pipes[way] {
			_ = conn.Close()
		}
		delete(cl.pipes, way)
	}
}

func (cl *cluster) isolate(address string, isolated bool) {
	for _, other := range []string{a, b, c, d} {
		cl.block(address, other, isolated)
		cl.block(other, address, isolated)
	}
}

// crash cuts a node's power, and returns its disk.
func (cl *cluster) crash(address string) *simfs.FS {
	n := cl.node(address)
	cl.isolate(address, true)
	disk := n.disk.PowerLoss(cl.rng, 0.5)
	cl.stop(address)
	cl.isolate(address, false)
	return disk
}

func (cl *cluster) stop(address string) *simfs.FS {
	n := cl.node(address)
	check(cl.t, n.Close())
	cl.mu.Lock()
	defer cl.mu.Unlock()
	delete(cl.nodes, address)
	return n.disk
}

func (cl *cluster) eventually(what string, holds func() bool) {
	cl.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			for _, n := range cl.nodes {
				cl.t.Logf("%+v\n%+v", n.Status(), n.report())
			}
			cl.t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// serving returns the address of the node that serves in the latest term, or "".
func (cl *cluster) serving(among ...string) (address string) {
	var term uint64
	for _, each := range among {
		if n := cl.node(each); n != nil && n.report().Serving && n.report().Term > term {
			address, term = each, n.report().Term
		}
	}
	return address
}

func (cl *cluster) leader(among ...string) (address string) {
	cl.t.Helper()
	if len(among) == 0 {
		among = []string{a, b, c, d}
	}
	cl.eventually("a node leads", func() bool { address = cl.serving(among...); return address != "" })
	return address
}

func (cl *cluster) others(address string) []string {
	return slices.DeleteFunc(slices.Clone(cl.seeds), func(each string) bool { return each == address })
}

// staysLeaderless fails if one of the nodes serves within many elections' time.
func (cl *cluster) staysLeaderless(among ...string) {
	cl.t.Helper()
	for range 150 {
		if time.Sleep(100 * time.Millisecond); cl.serving(among...) != "" {
			cl.t.Fatalf("%s serves", cl.serving(among...))
		}
	}
}

func (cl *cluster) commit(r state.Record, among ...string) {
	cl.t.Helper()
	check(cl.t, cl.node(cl.leader(among...)).Spool().Commit(r).Reason.Err())
}

// publish commits the messages with the numbers from first to last.
func (cl *cluster) publish(first, last int, among ...string) {
	cl.t.Helper()
	for n := first; n <= last; n++ {
		cl.commit(publication(n), among...)
	}
}

// settle waits until the nodes have their full roles and the same digest.
func (cl *cluster) settle(addresses ...string) {
	cl.t.Helper()
	cl.eventually(fmt.Sprint(addresses, " agree"), func() bool {
		digests := map[string]bool{}
		for _, address := range addresses {
			n := cl.node(address)
			index, digest, err := n.Spool().Digest()
			if status := n.Status(); err != nil || status.Leader == "" || status.Role == Rebuilding || status.Role == Waiting {
				return false
			}
			digests[fmt.Sprint(index, digest)] = true
		}
		return len(digests) == 1
	})
	synctest.Wait() // for their acknowledgements to reach the leader
}

func setUp(t testing.TB) state.Record {
	edit := config.NewEdit(config.Empty())
	check(t, edit.Create(config.At(config.VPN, "v"), config.Values{"maxMsgSpoolUsage": 1000}))
	check(t, edit.Create(config.At(config.Queue, "v", "q"), config.Values{"ingressEnabled": true}))
	return &state.Configure{Changes: edit.Encode()}
}

func publication(n int) *state.Publish {
	return &state.Publish{
		VPN: vpnID, Targets: []state.Target{{Endpoint: queue, QoS: core.AtLeastOnce}},
		Message: core.Message{Destination: core.Topic("t"), Mode: core.Persistent, Payload: fmt.Append(nil, n, strings.Repeat(".", 400))},
	}
}

// held returns the numbers of the messages in a node's queue, read from its disk.
func (cl *cluster) held(address string) []int {
	cl.t.Helper()
	s := cl.node(address).Spool()
	var bodies []state.Body
	s.View(func(st *state.State) {
		for e := range st.Endpoint(queue).From(0) {
			bodies = append(bodies, e.Body())
		}
	})
	messages, numbers := make([]core.Message, len(bodies)), make([]int, len(bodies))
	_, err := s.Read(nil, bodies, func(i int) *core.Message { return &messages[i] })
	check(cl.t, err)
	for i, m := range messages {
		_, err := fmt.Sscanf(string(m.Payload), "%d", &numbers[i])
		check(cl.t, err)
	}
	return numbers
}

// expect settles the nodes, and checks that each has the messages from first to last.
func (cl *cluster) expect(first, last int, addresses ...string) {
	cl.t.Helper()
	cl.settle(addresses...)
	var want []int
	for n := first; n <= last; n++ {
		want = append(want, n)
	}
	for _, address := range addresses {
		if got := cl.held(address); !slices.Equal(got, want) {
			cl.t.Fatalf("%s holds %v, want %d to %d", address, got, first, last)
		}
	}
}

func refused(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %v, want a refusal with %q", err, cause)
	}
}
