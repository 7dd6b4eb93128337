package router

import (
	"maps"
	"slices"

	"sluice/core"
	"sluice/spool/state"
)

// SessionStatus is the state of an MQTT session.
type SessionStatus struct {
	Owner string
	// Client is the name of the one that is connected, or empty.
	Client string
	// Durable says that it outlasts a connection. Ends is when, or zero if that is not set.
	Durable, HasWill bool
	Ends             core.Millis
	Subscriptions    int
	// The rest is about its queue.
	Messages int
	Bytes    int64
	Discards Discards
}

// SessionIDs returns the client ids that have a session in a VPN, in order.
func (r *Router) SessionIDs(vpn string) (ids []string) {
	if v := r.vpn(vpn); v != nil {
		v.mu.Lock()
		ids = slices.Collect(maps.Keys(v.sessions))
		v.mu.Unlock()
	}
	slices.Sort(ids)
	return ids
}

// readSession reports whether there was one to read.
func (r *Router) readSession(vpn, clientID string, read func(*session)) bool {
	var s *session
	if v := r.vpn(vpn); v != nil {
		s = v.findSession(clientID)
	}
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		read(s)
	}
	return s != nil
}

// SessionStatus returns a session's, if it exists.
func (r *Router) SessionStatus(vpn, clientID string) (status SessionStatus, found bool) {
	found = r.readSession(vpn, clientID, func(s *session) {
		status = SessionStatus{Owner: s.owner, Durable: s.expirySeconds > 0, HasWill: s.will != nil, Subscriptions: len(s.subscriptions)}
		if s.connection != nil {
			status.Client = s.connection.client.Name()
		} else if s.disconnected != 0 {
			_, status.Ends = s.deadlines()
		}
		if s.queue != nil {
			s.queue.view(func(ep *state.Endpoint) {
				status.Messages, status.Bytes, status.Discards = ep.Len(), ep.Bytes, maps.Clone(ep.Discards)
			})
		}
	})
	return status, found
}

// SessionQueue returns a session's, for browsing, if it has one.
func (r *Router) SessionQueue(vpn, clientID string) (e Endpoint, found bool) {
	r.readSession(vpn, clientID, func(s *session) { e.queue = s.queue })
	return e, e.queue != nil
}

// SessionFilters returns those of a session's subscriptions, in order.
func (r *Router) SessionFilters(vpn, clientID string) (filters []string) {
	r.readSession(vpn, clientID, func(s *session) { filters = slices.Collect(maps.Keys(s.subscriptions)) })
	slices.Sort(filters)
	return filters
}

// SessionQoS returns that of one of them, if it exists.
func (r *Router) SessionQoS(vpn, clientID, filter string) (qos core.QoS, found bool) {
	r.readSession(vpn, clientID, func(s *session) {
		if sub := s.subscriptions[filter]; sub != nil {
			qos, found = sub.QoS, true
		}
	})
	return qos, found
}
