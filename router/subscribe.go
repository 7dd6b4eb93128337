package router

import (
	"sluice/core"
	"sluice/spool"
	"sluice/spool/state"
)

// Retained says when a new subscription is sent the retained messages.
type Retained uint8

// The choices, numbered as in MQTT.
const (
	RetainedAlways Retained = iota
	RetainedIfNew
	RetainedNever
)

// SubscribeRequest is one subscription to add or replace.
type SubscribeRequest struct {
	Subscription
	Retained Retained
	// Err is the result. A request that already has one is skipped.
	Err error
}

// Subscribe makes subscriptions routable and, in a stored session, durable.
// Call Take afterwards: retained messages come from there, and until it has
// sent them, live ones do not reach the Sink.
func (s *Session) Subscribe(requests []SubscribeRequest) {
	defer s.client.vpn.router.cluster.settle()
	s.state.mu.Lock()
	defer s.state.mu.Unlock()
	var (
		last     spool.Ticket
		streamed []*subscription
	)
	s.retained.begin()
	defer func() { s.retained.add(streamed) }()
	for i := range requests {
		req := &requests[i]
		if req.Err != nil {
			continue
		}
		var sub *subscription
		if sub, req.Err = s.admit(&req.Subscription, len(streamed)); req.Err != nil {
			continue
		}
		ticket, stream := s.subscribe(sub, req.Retained)
		if last = ticket; stream {
			streamed = append(streamed, sub)
		}
	}
	if !last.Done() {
		s.client.vpn.router.spool.Flush()
	}
	if last.Wait().Reason == core.SpoolUnavailable {
		for i := range requests {
			requests[i].Err = core.SpoolUnavailable
		}
	}
}

// admit authorizes a subscription, and makes the queues that it needs.
func (s *Session) admit(options *Subscription, streaming int) (*subscription, error) {
	st, v := s.state, s.client.vpn
	if err := s.client.maySubscribe(options, st.expirySeconds > 0); err != nil {
		return nil, err
	}
	if err := s.retained.checkRoom(streaming); err != nil {
		return nil, err
	}
	if options.QoS > core.AtMostOnce {
		if err := s.ensureStored(); err != nil {
			return nil, err
		}
	}
	isNew := st.subscriptions[options.Filter.String()] == nil
	if isNew {
		if err := v.reserveSubscription(s.client, len(st.subscriptions)); err != nil {
			return nil, err
		}
	}
	sub, err := st.prepare(*options)
	if err != nil && isNew {
		v.subscriptions.Add(-1)
	}
	return sub, err
}

// subscribe returns the ticket after which the retained store is up to date for
// sub, and whether its retained messages are to be streamed rather than queued.
func (s *Session) subscribe(sub *subscription, retained Retained) (ticket spool.Ticket, stream bool) {
	st, v := s.state, s.client.vpn
	v.retaining.Lock()
	replaced := st.install(sub)
	send := sub.group == nil && (retained == RetainedAlways || retained == RetainedIfNew && replaced == nil)
	if ticket = v.lastRetained; st.queue != nil {
		record := &state.Subscribe{Session: st.queue.id, Subscription: sub.Subscription}
		if send && sub.QoS > core.AtMostOnce {
			record.RetainedAt = v.router.Now()
		}
		ticket = v.router.spool.Propose(record)
	}
	v.retaining.Unlock()

	if replaced != nil && replaced.group != nil {
		replaced.group.release()
	}
	s.setShare(sub)
	return ticket, send && sub.QoS == core.AtMostOnce
}

// Unsubscribe removes subscriptions, durably, and says which of them existed.
// Messages that they have queued are still delivered.
func (s *Session) Unsubscribe(filters []string) (existed []bool, err error) {
	st, store := s.state, s.client.vpn.router.spool
	st.mu.Lock()
	defer st.mu.Unlock()
	var last spool.Ticket
	existed = make([]bool, len(filters))
	for i, filter := range filters {
		sub := st.subscriptions[filter]
		if existed[i] = sub != nil; sub == nil {
			continue
		}
		if st.queue != nil {
			last = store.Propose(&state.Unsubscribe{Session: st.queue.id, Filter: filter})
		}
		s.dropShare(sub)
		st.uninstall(sub)
	}
	if !last.Done() {
		store.Flush()
	}
	return existed, last.Wait().Reason.Err()
}

// Inbox subscribes the session to a topic that no wildcard matches, and to all
// below it, and returns that topic. It is the same on every connection.
func (s *Session) Inbox() string {
	inbox := s.state.inbox()
	if s.inbox == nil {
		s.inbox = s.client.vpn.routes.subscribeInbox(inbox, &s.state.subscriber)
	}
	return inbox
}
