package harness

import (
	"slices"
	"testing"
)

// A Cluster is single brokers that are members of one.
type Cluster struct {
	*Network
	// Addresses are the Nodes' names in the cluster.
	Addresses []string
}

// NewCluster links a network's nodes, all as founders, and starts none.
func NewCluster(n *Network) *Cluster { return &Cluster{n, n.Link("cluster", len(n.Nodes))} }

// StartCluster returns a new cluster that is whole.
func StartCluster(t testing.TB, size int, args ...string) *Cluster {
	t.Helper()
	c := NewCluster(NewNetwork(t, size, args...))
	c.Launch()
	c.Whole()
	return c
}

// Whole waits until each node serves, and has every other in reach.
func (c *Cluster) Whole() {
	c.t.Helper()
	for _, b := range c.Nodes {
		Eventually(c.t, b.Host()+" has every member in reach", func() bool {
			if b.Exited() {
				c.t.Fatalf("the node at %s exited: %v", b.Host(), b.Wait())
			}
			status := b.ClusterStatus()
			return status.State == "serving" && status.InReach() == len(c.Nodes)
		})
	}
}

// ClusterStatus is part of what a member says of its cluster.
type ClusterStatus struct {
	State, Problem string
	Majority       bool
	Members        []ClusterMember
}

// ClusterMember is one member, and the link to it.
type ClusterMember struct {
	Name, State                               string
	Reachable                                 bool
	OutboxMessages, ForwardedSent, DirectSent int
}

// InReach counts the member itself too.
func (s ClusterStatus) InReach() int {
	return len(slices.DeleteFunc(slices.Clone(s.Members), func(m ClusterMember) bool { return !m.Reachable }))
}

// ClusterStatus is empty unless the node answers.
func (b *Broker) ClusterStatus() (status ClusterStatus) {
	b.tryMonitor("/cluster", &status)
	return status
}
