package harness

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// ClusterSecret is the secret of every Network's nodes.
const ClusterSecret = "correct horse battery staple"

// A Network is brokers that have the same ports, each on a loopback address of its
// own, as if on machines of their own. That needs all of 127.0.0.0/8, as Linux has it.
type Network struct {
	Nodes []*Broker
	// Proxied sends the links that Link makes through proxies, so that they can be cut.
	Proxied bool

	t       testing.TB
	proxies []*Proxy
	// diallers has the host that each *Link comes from.
	diallers sync.Map

	mu     sync.Mutex
	mended *sync.Cond
	// silenced are by sender and receiver, and blocked by dialler and listener.
	silenced, blocked map[[2]string]bool
}

// NewNetwork returns brokers that are neither linked nor started.
func NewNetwork(t testing.TB, size int, args ...string) *Network {
	t.Helper()
	n := &Network{t: t, silenced: map[[2]string]bool{}, blocked: map[[2]string]bool{}}
	n.mended = sync.NewCond(&n.mu)
	subnet := FreePort(t) // no other test has this number
	for i := range size {
		host := fmt.Sprintf("127.%d.%d.%d", subnet>>8, subnet&0xff, i+1)
		b := New(t, append([]string{"--listen", host}, args...)...)
		b.Env = append(b.Env, "SLUICE_CLUSTER_SECRET="+ClusterSecret)
		n.Nodes = append(n.Nodes, b)
		for name, address := range b.addresses() {
			_, port, _ := net.SplitHostPort(*n.Nodes[0].addresses()[name])
			*address = net.JoinHostPort(host, port)
		}
	}
	return n
}

// Host returns the broker's IP address.
func (b *Broker) Host() string { return hostOf(b.Admin) }

func hostOf(address string) string {
	host, _, _ := net.SplitHostPort(address)
	return host
}

// Link gives each node the flags --KIND-port and --KIND-advertise, and --KIND-peers
// with the first of them that are founders. It returns their advertised addresses.
func (n *Network) Link(kind string, founders int) (addresses []string) {
	n.t.Helper()
	port := strconv.Itoa(FreePort(n.t))
	advertised := port
	if n.Proxied {
		advertised = strconv.Itoa(FreePort(n.t))
	}
	for _, b := range n.Nodes {
		address := net.JoinHostPort(b.Host(), advertised)
		addresses = append(addresses, address)
		b.Args = append(b.Args, "--"+kind+"-port", port, "--"+kind+"-advertise", address)
		if n.Proxied {
			ln, err := net.Listen("tcp", address)
			Check(n.t, err)
			p := NewProxy(n.t, ln, net.JoinHostPort(b.Host(), port))
			p.Hold(n.hold)
			n.proxies = append(n.proxies, p)
		}
	}
	for _, b := range n.Nodes {
		b.Args = append(b.Args, "--"+kind+"-peers", strings.Join(addresses[:founders], ","))
	}
	n.t.Cleanup(n.Mend) // before the proxies wait for their connections
	return addresses
}

func (n *Network) hold(l *Link, sender net.Conn) {
	dialled := [2]string{n.dialler(l), hostOf(l.Client.LocalAddr().String())}
	sent := dialled
	if sender == l.Server {
		slices.Reverse(sent[:])
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for n.silenced[sent] || n.blocked[dialled] {
		n.mended.Wait()
	}
}

func (n *Network) cut(set map[[2]string]bool, from, to *Broker) {
	n.t.Helper()
	if len(n.proxies) == 0 {
		n.t.Fatal("only proxied links can be cut")
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	set[[2]string{from.Host(), to.Host()}] = true
}

// Silence holds back all that one node sends to another, on any connection, as a
// network that drops its packets does. Not even the end of a connection gets through.
func (n *Network) Silence(from, to *Broker) { n.cut(n.silenced, from, to) }

// Block holds up, both ways, the connections that one node dials to another, as a
// firewall does. Those that the other dials still work.
func (n *Network) Block(from, to *Broker) { n.cut(n.blocked, from, to) }

// Isolate silences both directions between a node and each other.
func (n *Network) Isolate(b *Broker) {
	for _, other := range n.Others(b) {
		n.Silence(b, other)
		n.Silence(other, b)
	}
}

// Mend undoes every Silence and Block. What was held back arrives, however late.
func (n *Network) Mend() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.silenced)
	clear(n.blocked)
	n.mended.Broadcast()
}

// Reset ends the present connections between the nodes, and loses what was held back.
func (n *Network) Reset() {
	for _, p := range n.proxies {
		p.Cut()
	}
}

// Others returns the nodes but one.
func (n *Network) Others(but *Broker) []*Broker {
	return slices.DeleteFunc(slices.Clone(n.Nodes), func(b *Broker) bool { return b == but })
}

// Launch starts each node that does not run, and waits for nothing.
func (n *Network) Launch() {
	n.t.Helper()
	for _, b := range n.Nodes {
		if !b.Running() {
			b.Launch()
		}
	}
}

// Kill ends all the nodes at once, with SIGKILL.
func (n *Network) Kill() {
	n.t.Helper()
	for _, b := range n.Nodes {
		if b.Running() {
			_ = b.cmd.Process.Kill()
		}
	}
	for _, b := range n.Nodes {
		b.Kill()
	}
}
