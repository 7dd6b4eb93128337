package router

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"sync/atomic"

	"sluice/core"
	"sluice/core/config"
	"sluice/spool/state"
)

// clientStats count a client's messages.
type clientStats struct {
	received, sent, refused, unmatched, denied, dropped atomic.Int64
	// droppedAt is when a message for it last found no room.
	droppedAt atomic.Int64
}

func (s *clientStats) countRefused(reason core.Reason) {
	s.refused.Add(1)
	switch reason {
	case core.NoSubscriptionMatch:
		s.unmatched.Add(1)
	case core.PublishDenied:
		s.denied.Add(1)
	}
}

// Software is what a client says of itself.
type Software struct{ Platform, Version, Description string }

// maxSoftwareBytes is how much of each part is kept.
const maxSoftwareBytes = 128

// SetSoftware records that, for operators to see.
func (c *Client) SetSoftware(s Software) {
	cut := func(text string) string { return string([]byte(text[:min(len(text), maxSoftwareBytes)])) }
	c.software.Store(&Software{cut(s.Platform), cut(s.Version), cut(s.Description)})
}

// Name is what operators know the client by: the one from SetName, or one made up.
func (c *Client) Name() string {
	if name := c.label.Load(); name != nil {
		return *name
	}
	name := fmt.Sprintf("#%s-%08x", c.protocol, c.number)
	if c.names.ClientID != "" {
		name = fmt.Sprintf("#%s/%s", c.protocol, c.names.ClientID)
	} else if c.account.kind == config.DeliveryPoint {
		name = "#rdp/" + c.account.name
	}
	c.label.CompareAndSwap(nil, &name)
	return name
}

// ClientStatus is a connected client's state.
type ClientStatus struct {
	Name     string
	Number   uint32
	Protocol Protocol
	// Username is that of the configured object, and GivenUsername the one that ACLs see.
	Username, GivenUsername, Profile, ACLProfile string
	Address                                      netip.Addr
	Software
	Connected core.Millis
	// Slow says that a direct message for it was dropped in the last ten seconds.
	Slow bool
	// Received and Sent are from the broker's side. Refused counts those of the
	// first that were discarded before the spool, and Dropped those never sent.
	Received, Sent, Refused, Unmatched, Denied, Dropped int64
}

// Status returns the client's.
func (c *Client) Status() ClientStatus {
	s, access := &c.stats, c.access()
	status := ClientStatus{
		Name: c.Name(), Number: c.number, Protocol: c.protocol, GivenUsername: c.names.Username, Profile: access.profile.Name,
		Address: c.address, Software: *cmp.Or(c.software.Load(), &Software{}), Connected: c.connected,
		Slow:     s.dropped.Load() > 0 && c.vpn.router.Now()-core.Millis(s.droppedAt.Load()) < 10_000,
		Received: s.received.Load(), Sent: s.sent.Load(), Refused: s.refused.Load(),
		Unmatched: s.unmatched.Load(), Denied: s.denied.Load(), Dropped: s.dropped.Load(),
	}
	if c.account.kind == config.ClientUsername {
		status.Username = c.account.name
	}
	if access.object != nil {
		status.ACLProfile = config.UsernameACL.Of(access.object)
	}
	return status
}

// Clients returns a VPN's by name. Only the methods in this file are for its caller.
func (r *Router) Clients(vpn string) ([]*Client, error) {
	v := r.vpn(vpn)
	if v == nil {
		return nil, core.VPNUnavailable
	}
	v.mu.Lock()
	all := make([]*Client, 0, len(v.clients))
	for c := range v.clients {
		all = append(all, c)
	}
	v.mu.Unlock()
	slices.SortFunc(all, func(a, b *Client) int {
		return cmp.Or(cmp.Compare(a.Name(), b.Name()), cmp.Compare(a.number, b.number))
	})
	return all, nil
}

// Kick has the client disconnected.
func (c *Client) Kick() { c.peer.Disconnect(core.Kicked) }

// SubscriptionStatus is one of a client's own subscriptions.
type SubscriptionStatus struct {
	Subscription
	// Priority is the client's for deliver-to-one messages, or zero for deliver-always.
	Priority int
}

// Subscriptions returns the client's by filter, but for its inbox.
func (c *Client) Subscriptions() (all []SubscriptionStatus) {
	add := func(sub *subscription) {
		if all = append(all, SubscriptionStatus{sub.Subscription, c.priority}); sub.always {
			all[len(all)-1].Priority = 0
		}
	}
	for _, source := range c.allSources() {
		if s, ok := source.(*boundSource); ok && s.sub != nil {
			add(s.sub)
		}
	}
	c.mu.Lock()
	subscriber, session := c.subscriber, c.session
	c.mu.Unlock()
	c.vpn.routes.mu.RLock()
	if subscriber != nil {
		for _, sub := range subscriber.subscriptions {
			add(sub)
		}
	}
	c.vpn.routes.mu.RUnlock()
	if session != nil {
		session.mu.Lock()
		for _, sub := range session.subscriptions {
			add(sub)
		}
		session.mu.Unlock()
	}
	slices.SortFunc(all, func(a, b SubscriptionStatus) int { return cmp.Compare(a.Filter.String(), b.Filter.String()) })
	return all
}

// Flows returns the client's consumers and browsers of configured endpoints.
func (c *Client) Flows() (all []FlowStatus) {
	seen := map[*queue]bool{}
	for _, source := range c.allSources() {
		if q := source.granted().queue; q != nil && q.kind.Configured() && !seen[q] {
			seen[q], all = true, append(all, slices.DeleteFunc(q.flowStatuses(), func(f FlowStatus) bool { return f.Client != c })...)
		}
	}
	slices.SortFunc(all, func(a, b FlowStatus) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

// SeriesStatus is a publisher flow or a transacted session.
type SeriesStatus struct {
	ID uint64
	// Last is the number of its latest request that has been synced.
	Last uint64
}

// OpenedSeries returns those that the client holds, without their names, which resume them.
func (c *Client) OpenedSeries() (all []SeriesStatus) {
	c.mu.Lock()
	held := slices.Clone(c.series)
	c.mu.Unlock()
	c.vpn.viewStored(func(stored *state.VPN) {
		for _, s := range held {
			if found := stored.Series(s.Name); found != nil {
				all = append(all, SeriesStatus{s.ID(), found.Last})
			}
		}
	})
	slices.SortFunc(all, func(a, b SeriesStatus) int { return cmp.Compare(a.ID, b.ID) })
	return all
}
