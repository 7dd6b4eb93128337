package router

import (
	"fmt"
	"slices"

	"sluice/core"
	"sluice/core/config"
)

// ClusterStatus is the cluster as one member sees it.
type ClusterStatus struct {
	Name         string         `json:"name" doc:"This member's name."`
	State        string         `json:"state" doc:"joining, serving, draining, closing or left."`
	Problem      string         `json:"problem,omitempty" doc:"Why it cannot join, or cannot read the configuration."`
	Revision     uint64         `json:"revision" doc:"How many changes of members and configuration it has."`
	Majority     bool           `json:"majority" doc:"Whether enough members are in reach for a change."`
	HeldMessages int64          `json:"heldMessages" doc:"What a draining member has yet to hand over."`
	Warnings     []string       `json:"warnings" doc:"Warnings about the configuration."`
	Members      []MemberStatus `json:"members" doc:"Each member, and this one's link to it."`
}

// MemberStatus is one member, and this one's link to it. The counts are since this one began to serve.
type MemberStatus struct {
	Name      string `json:"name"`
	State     string `json:"state"`
	Self      bool   `json:"self"`
	Reachable bool   `json:"reachable"`
	Revision  uint64 `json:"revision"`
	// Claims counts its subscriptions, sessions and queues with consumers.
	Claims int `json:"claims"`
	// OutboxMessages and OutboxBytes wait here for it.
	OutboxMessages int64 `json:"outboxMessages"`
	OutboxBytes    int64 `json:"outboxBytes"`
	// Relayed counts the connections that pass between the two.
	Relayed           int    `json:"relayedConnections"`
	DirectSent        uint64 `json:"directSent"`
	DirectReceived    uint64 `json:"directReceived"`
	DirectLost        uint64 `json:"directLost"`
	ForwardedSent     uint64 `json:"forwardedSent"`
	ForwardedReceived uint64 `json:"forwardedReceived"`
}

// ClusterStatus reports false for a broker that is in no cluster.
func (r *Router) ClusterStatus() (ClusterStatus, bool) {
	c := r.cluster
	if c == nil {
		return ClusterStatus{}, false
	}
	d := c.directory.Load()
	status := ClusterStatus{
		Name: c.opts.Name, State: "joining", Revision: d.Revision, Majority: c.checkMajority() == nil,
		Warnings: *c.warnings.Load(), Members: []MemberStatus{},
	}
	if problem := c.problem.Load(); problem != nil {
		status.Problem = *problem
	}
	if own := d.find(c.self); own != nil {
		status.Name, status.State = own.Name, string(own.Stage)
	} else if c.retired.Load() {
		status.State, status.Problem = "left", ""
	} else if c.left.Load() {
		status.State = string(closing)
	}
	if c.draining() {
		status.HeldMessages = c.held()
	}
	for _, listed := range d.Members {
		member := MemberStatus{Name: listed.Name, State: string(listed.Stage)}
		if m := c.member(listed.ID); m != nil {
			m.describe(&member)
		} else if listed.ID == c.self {
			c.mu.Lock()
			member.Self, member.Reachable, member.Revision, member.Claims = true, true, d.Revision, len(c.claims)
			c.mu.Unlock()
		}
		status.Members = append(status.Members, member)
	}
	return status, true
}

func (m *member) describe(s *MemberStatus) {
	waiting := m.backlog()
	s.Reachable, s.Revision, s.OutboxMessages, s.OutboxBytes = m.up.Load(), m.revision.Load(), waiting.messages, waiting.bytes
	s.DirectSent, s.DirectReceived, s.DirectLost = m.counts.directOut.Load(), m.counts.directIn.Load(), m.counts.lost.Load()
	s.ForwardedSent, s.ForwardedReceived = m.counts.forwardedOut.Load(), m.counts.forwardedIn.Load()
	m.mu.Lock()
	defer m.mu.Unlock()
	s.Claims, s.Relayed = len(m.claims), len(m.tunnels)
}

// maxWarnings is how many are listed.
const maxWarnings = 100

// warn finds the clustered queues that subscribe to a clustered topic, and logs the new ones.
func (c *cluster) warn() {
	warnings := []string{}
	for _, vpn := range c.router.Config().Children(config.VPN) {
		topics := clusteredTopics(vpn)
		duplicates := func(sub *config.Object) bool {
			filter, exception, _ := core.ParseQueueFilter(sub.Name) // checked before it was stored
			return !exception && slices.ContainsFunc(topics, filter.Overlaps)
		}
		for _, q := range vpn.Children(config.Queue) {
			if len(topics) > 0 && len(warnings) < maxWarnings && q.Origin != config.Temporary && config.QueueClustered.Of(q) &&
				slices.ContainsFunc(q.Children(config.QueueSubscription), duplicates) {
				warnings = append(warnings, fmt.Sprintf("queue %q of message VPN %q is clustered and subscribes to a clustered topic, so it gets one copy for each member", q.Name, vpn.Name))
			}
		}
	}
	before := c.warnings.Swap(&warnings)
	for _, warning := range warnings {
		if before == nil || !slices.Contains(*before, warning) {
			c.log.Warn().Msg(warning)
		}
	}
}
