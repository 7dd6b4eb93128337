package harness

import (
	"strings"
	"testing"
)

const founders = 3

// A Group is the nodes of a high-availability group. Bring one back with its
// Launch, since Start waits for it to lead.
type Group struct {
	*Network
	// Addresses are those by which the Nodes know each other.
	Addresses []string
}

// GroupOptions configure a Group.
type GroupOptions struct {
	// Spares is how many nodes there are besides the three founders. They wait to be added.
	Spares  int
	Proxied bool
	Args    []string
}

// NewGroup returns a group that has not been started.
func NewGroup(t testing.TB, opts GroupOptions) *Group {
	t.Helper()
	n := NewNetwork(t, founders+opts.Spares, opts.Args...)
	n.Proxied = opts.Proxied
	return &Group{n, n.Link("ha", founders)}
}

// StartGroup returns a new group whose founders all vote.
func StartGroup(t testing.TB, opts GroupOptions) *Group {
	t.Helper()
	g := NewGroup(t, opts)
	g.Launch()
	leader := g.Leader()
	for _, b := range g.Nodes[:founders] {
		Eventually(t, "each founder votes", func() bool { return b == leader || strings.Contains(b.Output(), "standing by") })
	}
	return g
}

// Leader waits until a node says that it serves, and returns it. One that is cut
// off may still say so for a moment: see LeaderAmong.
func (g *Group) Leader() *Broker {
	g.t.Helper()
	return g.LeaderAmong(g.Nodes...)
}

// LeaderAmong is Leader for some of the nodes.
func (g *Group) LeaderAmong(nodes ...*Broker) (leader *Broker) {
	g.t.Helper()
	Eventually(g.t, "a node leads", func() bool {
		for _, leader = range nodes {
			if leader.Exited() && leader.Running() {
				g.t.Fatalf("the node at %s exited: %v", leader.Host(), leader.Wait())
			} else if leader.Running() && leader.Ready() {
				return true
			}
		}
		return false
	})
	return leader
}

// Failover kills the leader, and returns it and the next.
func (g *Group) Failover() (killed, leader *Broker) {
	g.t.Helper()
	killed = g.Leader()
	killed.Kill()
	return killed, g.Leader()
}
