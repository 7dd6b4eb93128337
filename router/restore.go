package router

import (
	"maps"
	"math"
	"slices"

	"sluice/core/config"
	"sluice/spool/state"
)

// restore picks up the clients' endpoints after a restart, which has ended
// every connection.
func (r *Router) restore() error {
	type found struct {
		id        state.EndpointID
		kind      state.EndpointKind
		vpn, name string
		session   state.Session
	}
	var endpoints []found
	r.spool.View(func(s *state.State) {
		for _, ep := range s.Endpoints() {
			f := found{id: ep.ID, kind: ep.Kind, vpn: ep.VPN.Name, name: ep.Name}
			if ep.Session != nil {
				f.session = *ep.Session
				f.session.Subscriptions = maps.Clone(ep.Session.Subscriptions)
			}
			endpoints = append(endpoints, f)
		}
	})

	r.restoreSeries()
	var groups []*group
	for _, f := range endpoints {
		switch f.kind {
		case state.Temporary:
			r.spool.Propose(&state.DeleteEndpoint{Endpoint: f.id})
		case state.GroupQueue:
			filter, err := storedGroupFilter(f.name)
			if err != nil {
				return err
			}
			v := r.vpn(f.vpn)
			g := v.group(filter)
			g.queue.Store(v.openQueue(f.id, f.kind, nil, g.target()))
			groups = append(groups, g)
		}
	}
	var sessions []*session
	for _, f := range endpoints {
		if f.kind != state.SessionQueue {
			continue
		}
		v := r.vpn(f.vpn)
		s, _ := v.session(f.name, f.session.Owner, math.MaxInt64) // what is stored stays, whatever the limit is now
		s.adopt(f.id)
		s.setPrincipal(v.absentOwner(s.owner, s.clientID))
		s.expirySeconds, s.will, s.disconnected = f.session.ExpirySeconds, f.session.Will, f.session.Disconnected
		for _, filter := range slices.Sorted(maps.Keys(f.session.Subscriptions)) {
			v.subscriptions.Add(1)
			sub, err := s.prepare(f.session.Subscriptions[filter])
			if err != nil {
				return err
			}
			s.install(sub)
		}
		sessions = append(sessions, s)
	}
	if r.cluster != nil {
		r.cluster.restore()
	}
	for _, f := range endpoints {
		if f.kind == state.Outbox {
			r.vpn(f.vpn).restoreOutbox(f.id, f.name)
		}
	}
	for _, g := range groups {
		g.endIfEmpty()
	}

	// Only now that every subscription is back may wills go out.
	for _, s := range sessions {
		s.mu.Lock()
		if s.disconnected == 0 {
			s.markDisconnected()
		}
		s.schedule()
		s.mu.Unlock()
	}
	r.restored = true
	for _, settings := range r.Config().Children(config.VPN) { // a crash may have come between a change and its effect
		r.vpn(settings.Name).reconcileSessions(nil, settings)
	}
	return r.spool.Drain()
}
