package harness

import (
	"encoding/json"
	"net/http"
	"slices"
	"testing"
	"time"
)

const founders = 3

// A Group is the nodes of a high-availability group. Bring one back with its
// Launch, since Start waits for it to lead.
type Group struct {
	*Network
	// Addresses are those by which the Nodes know each other.
	Addresses []string
	// Patience bounds the waits for a leader and a whole group, which may include a copy of all the data.
	Patience time.Duration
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
	return &Group{n, n.Link("ha", founders), Patience}
}

// StartGroup returns a new group whose founders all vote.
func StartGroup(t testing.TB, opts GroupOptions) *Group {
	t.Helper()
	g := NewGroup(t, opts)
	g.Launch()
	g.Whole()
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
	Within(g.t, g.Patience, "a node leads", func() bool {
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

// Whole waits until IsWhole, and returns the leader.
func (g *Group) Whole() *Broker {
	g.t.Helper()
	Within(g.t, g.Patience, "the group is whole", func() bool {
		whole := g.IsWhole()
		if !whole {
			time.Sleep(50 * time.Millisecond) // or the asking would slow the nodes
		}
		return whole
	})
	return g.Leader()
}

// IsWhole reports whether every member votes or stands by for recovery, and knows
// that all do. Only then does the group outlive any one of them.
func (g *Group) IsWhole() bool {
	g.t.Helper()
	led := g.Leader().groupStatus()
	return led.Role == "leader" && !slices.ContainsFunc(led.Members, func(m memberStatus) bool {
		own := g.Nodes[slices.Index(g.Addresses, m.Address)].groupStatus()
		return !m.Reachable || m.Role == "rebuilding" || own.Role != m.Role || own.Term != led.Term || own.index() < led.index()
	})
}

type groupStatus struct {
	Address, Role string
	Term          uint64
	Members       []memberStatus
}

type memberStatus struct {
	Address, Role string
	Reachable     bool
	Index         uint64
}

// index is how far the node itself has applied the log.
func (s groupStatus) index() uint64 {
	if at := slices.IndexFunc(s.Members, func(m memberStatus) bool { return m.Address == s.Address }); at >= 0 {
		return s.Members[at].Index
	}
	return 0
}

func (b *Broker) groupStatus() (status groupStatus) {
	b.tryMonitor("/ha", &status)
	return status
}

// Digest returns the hash of a member's data, as of an index in the log. The index
// is zero if the node cannot tell now.
func (b *Broker) Digest() (index uint64, digest string) {
	var data struct {
		Index  uint64
		Digest string
	}
	b.tryMonitor("/ha/digest", &data)
	return data.Index, data.Digest
}

// tryMonitor leaves data alone unless the node answers.
func (b *Broker) tryMonitor(path string, data any) {
	request, err := http.NewRequest(http.MethodGet, "http://"+b.Admin+"/SEMP/v2/monitor"+path, nil)
	if err != nil || b.paused {
		return
	}
	request.SetBasicAuth("admin", AdminPassword)
	if reply, err := b.http.Do(request); err == nil {
		defer reply.Body.Close()
		_ = json.NewDecoder(reply.Body).Decode(&struct{ Data any }{data})
	}
}
