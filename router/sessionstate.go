package router

import (
	"sync"

	"sluice/core"
	"sluice/spool/state"
)

// session is what a client id has in a VPN, connected or not. It reaches the
// spool only once it has something to keep, so a clean session at QoS 0 costs
// no disk.
type session struct {
	vpn      *vpn
	clientID string
	owner    string
	// subscriber is guarded by routes.mu, but mu is enough to read its principal.
	subscriber subscriber

	// mu orders the session's changes, and is held while they wait for the spool.
	mu            sync.Mutex
	queue         *queue // nil until stored
	subscriptions map[string]*subscription
	expirySeconds uint32
	will          *Will
	connection    *Session
	// disconnected is set while there is no connection, once there has been one.
	disconnected core.Millis
	alarm        alarm
	ended        bool
	roaming
}

// session returns the client id's session, which it makes for owner if there is none
// and the VPN has fewer than limit.
func (v *vpn) session(clientID, owner string, limit int64) (*session, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.sessions[clientID] == nil {
		if int64(len(v.sessions)) >= limit {
			return nil, core.TooManySessions.With("the message VPN allows %d", limit)
		}
		v.sessions[clientID] = &session{vpn: v, clientID: clientID, owner: owner, subscriber: subscriber{role: sessionRole}}
	}
	return v.sessions[clientID], nil
}

func (s *session) inbox() string { return inboxOf("session", s.owner, s.clientID) }

// store records the session as connected, and waits for the sync.
func (s *session) store() error {
	record := &state.Connect{VPN: s.vpn.id, ClientID: s.clientID, Owner: s.owner, ExpirySeconds: s.expirySeconds, Will: s.will}
	if s.queue != nil {
		record.Session = s.queue.id
	}
	outcome := s.vpn.router.spool.Commit(record)
	if outcome.Reason == core.OK && s.queue == nil {
		s.adopt(outcome.Endpoint)
	}
	return outcome.Reason.Err()
}

// adopt takes over a stored session's endpoint. No cached route needs to know:
// none has it as a target before a subscription above QoS 0 is added.
func (s *session) adopt(id state.EndpointID) {
	s.queue = s.vpn.openQueue(id, state.SessionQueue, nil, "")
	s.vpn.routes.mu.Lock()
	defer s.vpn.routes.mu.Unlock()
	s.subscriber.endpoint = id
}

func (s *session) setPrincipal(p *principal) {
	r := &s.vpn.routes
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.subscriber.principal = p; len(s.subscriptions) > 0 {
		r.generation.Add(1)
	}
}

// prepare readies a subscription for install, which may mean a queue for its group.
func (s *session) prepare(options Subscription) (sub *subscription, err error) {
	sub = &subscription{Subscription: options, owner: &s.subscriber}
	if options.Filter.Share() != "" {
		sub.group, err = s.vpn.holdGroup(&options)
	}
	return sub, err
}

// install makes sub routable in place of the one with its filter, which it
// returns, without a gap between them [MQTT-3.8.4-4].
func (s *session) install(sub *subscription) (replaced *subscription) {
	if s.subscriptions == nil {
		s.subscriptions = map[string]*subscription{}
	}
	replaced = s.subscriptions[sub.Filter.String()]
	s.subscriptions[sub.Filter.String()] = sub
	s.vpn.routes.change(func() {
		if s.vpn.routes.add(sub); replaced != nil {
			s.vpn.routes.remove(replaced)
		}
	})
	return replaced
}

func (s *session) uninstall(sub *subscription) {
	delete(s.subscriptions, sub.Filter.String())
	s.vpn.routes.change(func() { s.vpn.routes.remove(sub) })
	s.vpn.subscriptions.Add(-1)
	if sub.group != nil {
		sub.group.release()
	}
}

func (s *session) markDisconnected() {
	s.disconnected = s.vpn.router.Now()
	s.recordDisconnected()
}

func (s *session) recordDisconnected() {
	if s.queue != nil {
		s.vpn.router.spool.Propose(&state.Disconnect{
			Session: s.queue.id, At: s.disconnected, ExpirySeconds: s.expirySeconds, DropWill: s.will == nil,
		})
	}
}

// deadlines returns when a disconnected session's will is due and when it ends,
// or zero for never. The will is due no later than the end [MQTT-3.1.2-8].
func (s *session) deadlines() (will, end core.Millis) {
	if s.expirySeconds != NeverExpires {
		end = s.disconnected.Plus(1000 * uint64(s.expirySeconds))
	}
	if s.will != nil {
		will = s.disconnected.Plus(1000 * uint64(min(s.will.DelaySeconds, s.expirySeconds)))
	}
	return will, end
}

// advance does what has come due for a disconnected session.
func (s *session) advance() {
	if s.ended || s.disconnected == 0 {
		return
	}
	now := max(s.vpn.router.Now(), s.disconnected) // the clock may have been set back
	will, end := s.deadlines()
	if will != 0 && will <= now {
		s.publishWill()
	}
	if end != 0 && end <= now {
		s.end()
	} else {
		s.schedule()
	}
}

func (s *session) schedule() {
	s.alarm.clear()
	at, end := s.deadlines()
	if at == 0 {
		at = end
	}
	if at == 0 || s.vpn.stopped.Load() {
		return
	}
	s.alarm.set(s.vpn.router, at, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.vpn.stopped.Load() {
			s.advance()
		}
	})
}

// publishWill publishes the will and removes it from the session, in one record.
// Its author must still be allowed to.
func (s *session) publishWill() {
	will, v := s.will, s.vpn
	s.will = nil
	m := *will.Message
	if will.LifetimeSeconds > 0 {
		m.Deadline = v.router.Now().Plus(1000 * uint64(will.LifetimeSeconds))
	}
	c := &Client{principal: *s.subscriber.principal, vpn: v, peer: nobody{}, self: &s.subscriber, id: s.clientID, protocol: MQTT}
	result := c.publishAndWait(&m, sender{session: s.queue.id, will: true})
	c.publisher.close()
	if result.Err != nil {
		v.router.opts.Log.Warn().Str("vpn", v.name).Str("clientId", s.clientID).Err(result.Err).Msg("a will was discarded")
		s.recordDisconnected()
	}
}

type nobody struct{}

func (nobody) Wake()            {}
func (nobody) Disconnect(error) {}

// end discards the session, after publishing a will that is still waiting.
func (s *session) end() {
	if s.will != nil {
		s.publishWill()
	}
	s.ended = true
	s.unclaim()
	s.alarm.clear()
	if s.queue != nil { // before its groups go, so that no stored member lacks its group
		s.queue.delete()
	}
	for _, sub := range s.subscriptions {
		s.uninstall(sub)
	}
	s.vpn.mu.Lock()
	defer s.vpn.mu.Unlock()
	delete(s.vpn.sessions, s.clientID)
}
