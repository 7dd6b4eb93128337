package router

import (
	"cmp"
	"sync"

	"sluice/core"
	"sluice/core/config"
	"sluice/spool/state"
)

// Will is a message to publish when a session's connection is lost.
type Will = state.Will

// NeverExpires is the ExpirySeconds of a session that lasts until a clean start.
const NeverExpires = state.NeverExpires

// SessionOptions say how a client wants its session.
type SessionOptions struct {
	ClientID string
	// CleanStart discards an existing session instead of resuming it.
	CleanStart bool
	// ExpirySeconds is how long the session outlasts this connection.
	ExpirySeconds uint32
	// Will, if set, is kept by the session from now on.
	Will *Will
	// Window is how many deliveries may be unacknowledged at a time.
	Window int
	// Sink takes the messages of QoS 0 subscriptions.
	Sink Sink
	// Relayed says that the connection comes through another member of the cluster.
	Relayed bool
}

// Session is one connection's hold on a session, as MQTT has them: named by a
// client id, with subscriptions, a queue, a will and exactly-once state.
//
// Take is for the connection's writer. All else is for the goroutine that
// publishes, and Close must not run beside Take.
type Session struct {
	// Resumed says that the session existed before this connection.
	Resumed bool

	client   *Client
	state    *session
	outlet   outlet
	retained retainedStream
	inbox    *subscription
	closed   chan struct{}

	mu sync.Mutex
	// own is the flow from the session's queue, and nil until that exists.
	own      *flow
	shares   []*share
	outbound outbound
}

// OpenSession attaches the client to the session of a client id. A connection
// that has it is disconnected first [MQTT-3.1.4-3], unless that session is
// another username's. On success the session is synced.
func (c *Client) OpenSession(opts SessionOptions) (*Session, error) {
	if err := c.checkSession(&opts); err != nil {
		return nil, err
	} else if err := c.locate(&opts); err != nil {
		return nil, err
	} else if opts.ExpirySeconds > 0 { // so that it is found through any member
		defer c.vpn.router.cluster.settle()
	}
	for {
		s, err := c.vpn.session(opts.ClientID, c.username, config.VPNMaxSessions.Of(c.vpn.settings.Load()))
		if err != nil {
			return nil, err
		}
		s.mu.Lock()
		s.advance()
		holder, refusal := s.connection, s.admits(c.username)
		switch {
		case s.ended:
		case refusal != nil:
			s.mu.Unlock()
			return nil, refusal
		case holder != nil:
			holder.client.peer.Disconnect(core.TakenOver)
		case opts.CleanStart && s.disconnected != 0:
			// Synced at once, or a crash could bring it back to a client that
			// has been told it is gone.
			if s.end(); s.queue != nil {
				_ = c.vpn.router.spool.Drain() // a stopped spool ends this connection too
			}
		default:
			opened, err := c.attach(s, &opts)
			s.mu.Unlock()
			return opened, err
		}
		s.mu.Unlock()
		if holder != nil {
			<-holder.closed
		}
	}
}

func (c *Client) checkSession(opts *SessionOptions) error {
	if opts.Will != nil {
		m := opts.Will.Message
		if err := c.check(m, &route{err: cmp.Or(core.CheckTopic(m.Destination.Topic()), c.MayPublishTo(m.Destination))}); err != nil {
			return err
		}
	}
	if opts.ExpirySeconds > 0 {
		return c.mayCreate(true)
	}
	return nil
}

func (c *Client) attach(s *session, opts *SessionOptions) (*Session, error) {
	opened := &Session{
		Resumed: s.disconnected != 0, client: c, state: s, closed: make(chan struct{}),
	}
	opened.retained.session, opened.retained.sink = opened, opts.Sink
	opened.outlet.open(c, &opened.retained)
	opened.outbound.window = min(opts.Window, clientMaxUnacked)
	// Resuming cancels a will that is waiting out its delay [MQTT-3.1.3-9].
	s.alarm.clear()
	s.setPrincipal(new(c.principal)) // a copy, which does not keep the client in memory
	s.owner, s.expirySeconds, s.will, s.disconnected = c.username, opts.ExpirySeconds, opts.Will, 0
	c.setInbox(s.inbox())
	declared := s.declaration()
	if declared != nil {
		s.expirySeconds = NeverExpires
	}
	s.claimAnew()
	var err error
	if s.queue != nil || s.expirySeconds > 0 || s.will != nil {
		if err = s.store(); err == nil {
			err = opened.bindOwn()
		}
	}
	if err != nil {
		// The spool has stopped or the VPN is gone, so nothing more is stored.
		s.will = nil
		s.end()
		return nil, err
	}
	if declared != nil && s.follow(declared) {
		_ = c.vpn.router.spool.Drain() // a stopped spool ends this connection too
	}
	for _, sub := range s.subscriptions {
		opened.setShare(sub)
	}
	c.mu.Lock()
	c.session = s
	c.mu.Unlock()
	s.connection, c.self, c.id = opened, &s.subscriber, s.clientID
	return opened, nil
}

// Start lets direct messages reach the Sink. Neither it nor Peer.Wake is called
// before, so the adapter can put its greeting first.
func (s *Session) Start() {
	s.state.mu.Lock()
	defer s.state.mu.Unlock()
	s.setOutlet(&s.outlet)
}

// setOutlet needs the session's lock.
func (s *Session) setOutlet(o *outlet) {
	r := &s.client.vpn.routes
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.state.subscriber.outlet = o; len(s.state.subscriptions) > 0 || s.inbox != nil {
		r.generation.Add(1)
	}
	for _, sub := range s.state.subscriptions {
		if sub.group != nil {
			sub.group.advertise()
		}
	}
}

func (s *Session) bindOwn() error {
	f, err := s.state.queue.bind(s.client, s.outlet.wake)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.own = f
	return err
}

// ensureStored puts a session that so far had nothing to keep in the spool.
// The caller holds its lock.
func (s *Session) ensureStored() error {
	if s.own != nil {
		return nil
	}
	if err := s.state.store(); err != nil {
		return err
	}
	return s.bindOwn()
}

// endpoint returns the stored session's id. Only this goroutine sets own.
func (s *Session) endpoint() (state.EndpointID, error) {
	if s.own == nil {
		s.state.mu.Lock()
		defer s.state.mu.Unlock()
		if err := s.ensureStored(); err != nil {
			return 0, err
		}
	}
	return s.own.queue.id, nil
}

// PublishOnce is PublishConfirmed for an exactly-once message. Until Forget,
// another with the same packet id is a Duplicate, across restarts too.
func (s *Session) PublishOnce(m *core.Message, packetID uint16, to Confirmer, tag uint64) {
	id, err := s.endpoint()
	if err != nil {
		s.client.publishing().await(pending{result: Result{Err: err}, to: to, tag: tag})
		return
	}
	_ = s.client.publish(m, sender{session: id, packetID: packetID}, to, tag)
}

// Forget frees a packet id of PublishOnce. The result, once that is synced, is
// a Duplicate if the id was not in use.
func (s *Session) Forget(packetID uint16, to Confirmer, tag uint64) {
	record := &state.Forget{PacketID: packetID}
	if s.own != nil {
		record.Session = s.own.queue.id
	}
	s.client.publishing().confirm(record, pending{to: to, tag: tag})
}

// Farewell is how a connection ends. The zero value is a lost connection.
type Farewell struct {
	// DropWill discards the will instead of publishing it.
	DropWill bool
	// ExpirySeconds, if set, replaces the session's.
	ExpirySeconds *uint32
}

// Close ends the connection, and closes its Client too. Unacknowledged
// deliveries wait for the next connection, or go back to their group.
func (s *Session) Close(farewell Farewell) {
	defer close(s.closed)
	defer s.client.unlist()
	st := s.state
	s.client.release()
	st.mu.Lock()
	defer st.mu.Unlock()
	s.setOutlet(nil)
	if routes := &st.vpn.routes; s.inbox != nil {
		routes.change(func() { routes.remove(s.inbox) })
	}
	s.closeFlows()
	s.retained.close()
	if farewell.DropWill {
		st.will = nil
	}
	if farewell.ExpirySeconds != nil && st.declaration() == nil {
		st.expirySeconds = *farewell.ExpirySeconds
	}
	if st.superseded {
		st.expirySeconds = 0
	}
	st.connection = nil
	st.markDisconnected()
	st.advance()
}
