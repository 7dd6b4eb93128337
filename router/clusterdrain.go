package router

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"sluice/core"
	"sluice/core/config"
	"sluice/spool/state"
)

// ErrNoCluster refuses what only a cluster's member can do.
var ErrNoCluster = errors.New("this broker is in no cluster")

// The steps of handing a session over. Its backlog goes between them, so that it stays
// ahead of new messages and keeps its packet ids.
const (
	stepSession = iota
	stepSubscriptions

	// handovers is how many sessions are handed over at a time.
	handovers = 64
)

// Drain starts this member's leaving: it sends its clients away, hands all that it
// holds to another member, and takes itself out of the cluster. A restart goes on with it.
func (r *Router) Drain() error {
	c := r.cluster
	if c == nil {
		return ErrNoCluster
	}
	err := c.changeMembers(func(d *directory) error {
		if own := d.find(c.self); own != nil && own.Stage != serving {
			return nil
		} else if at := slices.IndexFunc(d.Members, func(m listedMember) bool { return m.Stage != serving }); at >= 0 {
			return core.InvalidRequest.With("%s is draining, and members leave one at a time", d.Members[at].Name)
		} else if at := slices.IndexFunc(c.others(), func(m *member) bool { return !m.up.Load() }); at >= 0 {
			return core.InvalidRequest.With("%s is out of reach, and may hold messages for this member", c.others()[at].name)
		}
		return c.chooseSuccessor(d)
	})
	if errors.Is(err, core.Busy) && r.Joined() && !c.draining() && len(c.others()) == 0 {
		return errNoSuccessor // the last member may be unable to read the directory, and waiting would not help it
	}
	return err
}

var errNoSuccessor = core.InvalidRequest.With("there is no other member to take over")

func (c *cluster) chooseSuccessor(d *directory) error {
	own, others := d.find(c.self), c.others()
	if own == nil || len(others) == 0 {
		return errNoSuccessor
	}
	own.Stage, own.Successor = draining, others[int(c.self)%len(others)].id
	return nil
}

// RemoveMember takes out one that is gone for good, with whatever only it held.
func (r *Router) RemoveMember(ctx context.Context, name string) error {
	c := r.cluster
	if c == nil {
		return ErrNoCluster
	}
	var servers []string
	err := c.changeMembers(func(d *directory) error {
		at := slices.IndexFunc(d.Members, func(m listedMember) bool { return m.Name == name })
		if at < 0 {
			return core.InvalidRequest.With("%.250q is not a member", name)
		} else if m := c.member(d.Members[at].ID); m == nil || !m.silent.Load() {
			return core.InvalidRequest.With("%s is running; drain it instead, which loses nothing", name)
		}
		servers = d.Members[at].Servers
		d.Members = slices.Delete(d.Members, at, at+1)
		return nil
	})
	if err != nil {
		return err
	}
	return c.opts.Bus.Retire(ctx, servers)
}

// draining reports whether this member is leaving, or has left. It is false without a cluster.
func (c *cluster) draining() bool {
	if c == nil {
		return false
	}
	own := c.directory.Load().find(c.self)
	return own != nil && own.Stage != serving || c.left.Load()
}

func (c *cluster) successor() *member {
	if own := c.directory.Load().find(c.self); own != nil && own.Stage != serving {
		return c.member(own.Successor)
	}
	return nil
}

// until retries a step, and reports false if the router closes first.
func (c *cluster) until(done func() bool) bool {
	for c.ctx.Err() == nil && !done() {
		select {
		case <-c.ctx.Done():
		case <-time.After(clusterTick / 4):
		}
	}
	return c.ctx.Err() == nil
}

func (c *cluster) drain() {
	c.log.Info().Msg("draining: clients are sent away, and messages handed over")
	for _, v := range c.router.allVPNs() {
		v.disconnect(v.admits)
	}
	setStage := func(d *directory) error {
		if own := d.find(c.self); own != nil {
			own.Stage = closing
		}
		return nil
	}
	leave := func(d *directory) error {
		d.Members = slices.DeleteFunc(d.Members, func(m listedMember) bool { return m.ID == c.self })
		return nil
	}
	for c.until(c.hasNoClients) && c.directory.Load().find(c.self) != nil {
		to := c.successor()
		if to == nil { // it has been removed
			c.until(func() bool { return c.changeMembers(c.chooseSuccessor) == nil })
			continue
		}
		done := func(step func() bool) bool {
			return c.until(func() bool { return c.successor() != to || step() }) && c.successor() == to
		}
		if c.handOverSessions(to, done); done(func() bool { return c.changeMembers(setStage) == nil }) && done(c.isEmpty) {
			c.left.Store(true)
			_ = c.router.spool.Commit(&state.SetNote{Key: leftNote, Value: "yes"}) // a stopped spool stops the broker
			c.until(func() bool { return c.directory.Load().find(c.self) == nil || c.changeMembers(leave) == nil })
		}
		if c.ctx.Err() != nil {
			return
		}
	}
	retired := c.until(func() bool {
		ctx, cancel := context.WithTimeout(c.ctx, 2*busTimeout)
		defer cancel()
		return c.opts.Bus.Retire(ctx, c.opts.Servers) == nil
	})
	if c.retired.Store(retired); retired {
		c.log.Info().Msg("this broker has left the cluster, and may be stopped")
	}
}

func (c *cluster) hasNoClients() bool {
	return !slices.ContainsFunc(c.router.allVPNs(), func(v *vpn) bool {
		v.mu.Lock()
		defer v.mu.Unlock()
		return len(v.clients) > 0
	})
}

// isEmpty reports whether nothing is left here, and nothing more will come.
func (c *cluster) isEmpty() bool {
	revision := c.directory.Load().Revision
	return !slices.ContainsFunc(c.others(), func(m *member) bool { return !m.up.Load() || m.revision.Load() < revision || !m.drained.Load() }) &&
		c.router.spool.Drain() == nil && c.held() == 0
}

// held counts the messages that would be lost with this member. Temporary endpoints end with it.
func (c *cluster) held() (count int64) {
	c.router.spool.View(func(s *state.State) {
		for _, ep := range s.Endpoints() {
			vpn := s.Config.Child(config.VPN, ep.VPN.Name)
			temporary := func(k *config.Kind) bool {
				return state.KindOf(k) == ep.Kind && vpn.Child(k, ep.Name).Origin == config.Temporary
			}
			if ep.Kind != state.Temporary && !slices.ContainsFunc(endpointKinds, temporary) {
				count += int64(ep.Len())
			}
		}
	})
	return count
}

func (c *cluster) handOverSessions(to *member, done func(func() bool) bool) {
	var running sync.WaitGroup
	defer running.Wait()
	room := make(chan struct{}, handovers)
	for _, v := range c.router.allVPNs() {
		for _, s := range v.allSessions() {
			room <- struct{}{}
			running.Go(func() {
				s.handOver(to, done)
				<-room
			})
		}
	}
}

func (s *session) handOver(to *member, done func(func() bool) bool) {
	var (
		record state.ImportSession
		last   state.Seq
	)
	s.mu.Lock()
	q, stamp := s.queue, s.stamp
	if s.will != nil && !s.ended { // it cannot wait on two members
		s.publishWill()
	}
	if q != nil && s.vpn.router.spool.Drain() == nil {
		q.view(func(ep *state.Endpoint) {
			record, last = state.ImportSession{ClientID: s.clientID, Session: ep.Session.Clone()}, ep.Last
		})
	}
	s.mu.Unlock()
	if record.ClientID == "" {
		return
	}
	step := func(n int) func() bool {
		return func() bool { return to.call(n, s.vpn.name, stamp, &record) == nil }
	}
	if done(step(stepSession)) {
		o := to.way(s.vpn).outbox(string(forSession) + s.clientID)
		o.open(q.id)
		_ = done(func() (sent bool) {
			sent = true
			q.view(func(ep *state.Endpoint) {
				first, holds := ep.First()
				sent = !holds || first.Seq > last
			})
			return sent
		}) && done(step(stepSubscriptions))
	}
}

// call has the member take a step, which may be repeated.
func (m *member) call(step int, vpn string, stamp uint64, record *state.ImportSession) error {
	c, answer := m.cluster, make(chan error, 1)
	c.mu.Lock()
	c.called++
	id := c.run<<32 + c.called
	c.calls[id] = answer
	c.mu.Unlock()
	defer c.receiveAnswer(id, "")
	if !m.send(func(b []byte) []byte {
		return appendText(appendText(appendNumbers(append(b, itemCall), id, uint64(step), stamp), vpn), record.Append(nil))
	}) {
		return core.Busy
	}
	select {
	case err := <-answer:
		return err
	case <-time.After(2 * silence):
		return core.Busy
	case <-c.ctx.Done():
		return core.ShuttingDown
	}
}

func (c *cluster) receiveAnswer(id uint64, refusal string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if answer := c.calls[id]; answer != nil && refusal == "" {
		answer <- nil
	} else if answer != nil {
		answer <- errors.New(refusal)
	}
	delete(c.calls, id)
}

func (m *member) receiveCall(in *items) {
	c, record := m.cluster, &state.ImportSession{}
	id, step, stamp, v, data := in.number(), in.number(), in.number(), c.router.vpn(in.text()), in.bytes()
	if in.err != nil {
		return
	} else if in.err = record.Parse(data); in.err != nil || v == nil {
		return
	}
	select {
	case c.answering <- struct{}{}:
	default: // it asks again
		return
	}
	c.working.Go(func() {
		defer func() { <-c.answering }()
		refusal := ""
		if err := v.takeOver(m.id, int(step), stamp, record); err != nil {
			refusal = fmt.Sprint(err)
		} else if step == stepSubscriptions {
			c.settle()
		}
		m.send(func(b []byte) []byte { return appendText(appendNumbers(append(b, itemAnswer), id), refusal) })
	})
}

// takeOver takes one step, unless this member has a session of its own for that client id.
func (v *vpn) takeOver(from state.MemberID, step int, stamp uint64, record *state.ImportSession) error {
	s, _ := v.session(record.ClientID, record.Session.Owner, math.MaxInt64) // the limit is on clients
	s.mu.Lock()
	defer s.mu.Unlock()
	store, subscriptions := v.router.spool, record.Session.Subscriptions
	if s.ended {
		return core.Busy
	} else if s.claimed == 0 && s.from == 0 && s.connection == nil {
		s.stamp, s.from = stamp, from
		s.noteOrigin()
		s.expirySeconds, s.disconnected = record.Session.ExpirySeconds, max(record.Session.Disconnected, 1)
		s.claim() // its note goes first, so that no restart takes it for this member's own
		record.VPN, record.Session.Subscriptions = v.id, nil
		outcome := store.Commit(record)
		if outcome.Reason != core.OK {
			s.end()
			return outcome.Reason
		}
		s.adopt(outcome.Endpoint)
		s.setPrincipal(v.absentOwner(s.owner, s.clientID))
		s.schedule()
	}
	if s.from != from || step != stepSubscriptions {
		return nil
	}
	for _, filter := range slices.Sorted(maps.Keys(subscriptions)) {
		if s.subscriptions[filter] != nil {
			continue
		}
		sub, err := s.prepare(subscriptions[filter])
		if err != nil {
			return err
		}
		v.subscriptions.Add(1)
		s.install(sub)
		store.Propose(&state.Subscribe{Session: s.queue.id, Subscription: sub.Subscription})
	}
	return store.Drain()
}
