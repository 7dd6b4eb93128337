package router

import (
	"cmp"
	"math"

	"sluice/core"
	"sluice/core/config"
	"sluice/spool/state"
)

// A session that the configuration declares exists before its client first connects,
// and never expires. It gets the declared subscriptions back whenever its client
// connects, so a clean start empties it of all else.

// declaration returns the session's configuration object, or nil.
func (s *session) declaration() *config.Object {
	return s.vpn.settings.Load().Child(config.MQTTSession, s.clientID)
}

// admits returns an error unless that username may have the session.
func (s *session) admits(username string) error {
	owner, declared := s.owner, s.declaration()
	if declared != nil {
		owner = config.SessionOwner(declared)
	}
	if owner != username {
		return core.NotAuthorized.With("the client id's session belongs to another username")
	} else if declared != nil && !config.SessionEnabled.Of(declared) {
		return core.NotAuthorized.With("the client id's session is disabled")
	}
	return nil
}

// seize locks the session that find returns, once its connection is one that may stay.
func seize(find func() *session, objection func(*session) error) *session {
	for {
		s := find()
		if s == nil {
			return nil
		}
		s.mu.Lock()
		holder := s.connection
		if holder != nil {
			why := objection(s)
			if why == nil {
				return s
			}
			holder.client.peer.Disconnect(why)
		} else if !s.ended {
			return s
		}
		if s.mu.Unlock(); holder != nil {
			<-holder.closed
		}
	}
}

// reconcileSessions follows the changes of a VPN's declarations, and waits for the sync.
func (v *vpn) reconcileSessions(before, after *config.Object) {
	changed := false
	config.Diff(before, after, config.MQTTSession, func(before, after *config.Object) {
		changed = true
		v.reconcileSession(before, after)
	})
	if changed {
		_ = v.router.spool.Drain() // a stopped spool stops the broker
	}
}

func (v *vpn) reconcileSession(before, after *config.Object) {
	if after == nil {
		v.endSession(before.Name)
		return
	} else if !v.declaresHere(after.Name) {
		return
	}
	owner := config.SessionOwner(after)
	s := seize(func() *session {
		s, _ := v.session(after.Name, owner, math.MaxInt64) // the limit is on clients
		return s
	}, func(s *session) error {
		if s.queue == nil { // only its own goroutine could give the connection a queue
			return core.QueueChanged
		}
		return s.admits(s.owner)
	})
	defer s.mu.Unlock()
	if s.queue == nil || s.owner != owner || s.expirySeconds != NeverExpires {
		if s.owner != owner && s.will != nil { // while it is still its author's
			s.publishWill()
		}
		s.owner, s.expirySeconds = owner, NeverExpires
		if s.claimAnew(); s.store() != nil { // the spool has stopped, and the next start does this again
			return
		}
		if s.connection == nil {
			s.setPrincipal(v.absentOwner(owner, s.clientID))
			s.disconnected = cmp.Or(s.disconnected, v.router.Now())
			s.recordDisconnected()
			s.schedule()
		}
	}
	config.Diff(before, after, config.MQTTSubscription, func(removed, added *config.Object) {
		if added == nil && s.subscriptions[removed.Name] != nil {
			v.router.spool.Propose(&state.Unsubscribe{Session: s.queue.id, Filter: removed.Name})
			s.uninstall(s.subscriptions[removed.Name])
		}
	})
	s.follow(after)
}

// follow gives a stored session what its declaration has, and reports whether that proposed anything.
func (s *session) follow(declared *config.Object) (proposed bool) {
	for _, o := range declared.Children(config.MQTTSubscription) {
		qos, held := core.QoS(config.SubscriptionQoS.Of(o)), s.subscriptions[o.Name]
		if held != nil && held.QoS == qos {
			continue
		} else if held == nil {
			s.vpn.subscriptions.Add(1)
		}
		filter, _ := core.ParseFilter(core.MQTT, o.Name) // checked before it was stored
		sub := &subscription{Subscription: Subscription{Filter: filter, QoS: qos}, owner: &s.subscriber}
		s.install(sub)
		s.vpn.router.spool.Propose(&state.Subscribe{Session: s.queue.id, Subscription: sub.Subscription})
		proposed = true
	}
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	s.queue.rules.maxUnacked = min(int(config.SessionMaxUnacked.Of(declared)), clientMaxUnacked)
	s.queue.refreshLocked()
	return proposed
}

func (v *vpn) findSession(clientID string) *session {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.sessions[clientID]
}

func (v *vpn) endSession(clientID string) (existed bool) {
	s := seize(func() *session {
		found := v.findSession(clientID)
		existed = existed || found != nil
		return found
	}, func(*session) error { return core.Kicked })
	if s != nil {
		s.end()
		s.mu.Unlock()
	}
	return existed
}

// EndSession disconnects a session's client and discards the session, unless it is
// declared. It reports whether there was such a one. Call Sync afterwards.
func (r *Router) EndSession(vpn, clientID string) bool {
	r.configuring.Lock()
	defer r.configuring.Unlock()
	v := r.vpn(vpn)
	return v != nil && v.settings.Load().Child(config.MQTTSession, clientID) == nil && v.endSession(clientID)
}
