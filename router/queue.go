package router

import (
	"slices"
	"sync"
	"sync/atomic"

	"sluice/core"
	"sluice/core/config"
	"sluice/spool/state"
)

// queue is the volatile side of an endpoint of any kind: which of its messages
// wait, who consumes from it, and what they hold. The spool has the messages; a
// restart loses nothing here that matters, since all that was held waits again.
//
// Each message is in one place: not yet admitted, in the line, with one flow, or
// with a transaction.
type queue struct {
	vpn  *vpn
	id   state.EndpointID
	kind state.EndpointKind
	// denied and local count messages that were turned away before the spool.
	denied, local atomic.Uint64

	// For a configured endpoint; routes.mu guards them.
	subscriber    subscriber
	subscriptions map[string]*subscription
	// binding orders the binds to a topic endpoint, which may change its subscription, and retopic
	// all such changes. Another member's takes only that, which is never held while waiting for a member.
	binding, retopic sync.Mutex

	// spread is set in a cluster, unless the queue is this member's own.
	spread *spread

	mu       sync.Mutex
	settings *config.Object // nil unless configured
	rules    rules
	closed   error
	stats    queueStats

	flows    []*flow // in the order of binding
	browsers []*Browser
	turn     int   // the flow that gets the next message
	ready    []int // scratch for dispatch

	line       line
	partitions partitions
	reach      reach
	alarm      alarm
	temporary  temporary
	removal    state.Remove // reused, to spare each acknowledgement an allocation
}

// openQueue starts serving an endpoint that the spool has. Its settings are nil
// unless it is configured. It has a target if every member of a cluster has its like.
func (v *vpn) openQueue(id state.EndpointID, kind state.EndpointKind, settings *config.Object, target string) *queue {
	r := v.router
	q := &queue{vpn: v, id: id, kind: kind, rules: defaultRules(kind)}
	q.line.lanes = make([]seqSet, 1)
	if r.cluster != nil && target != "" {
		q.spread = &spread{target: target, shared: kind == state.GroupQueue, open: true}
	}
	q.view(q.recoverReach)
	if settings != nil {
		q.configure(settings)
	}
	r.mu.Lock()
	r.queues[id] = q
	r.mu.Unlock()
	q.refresh()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stats.running = true
	return q
}

// createQueue makes an endpoint without settings, and waits for one sync.
func (v *vpn) createQueue(kind state.EndpointKind, name, target string) (*queue, error) {
	outcome := v.router.spool.Commit(&state.CreateEndpoint{VPN: v.id, Kind: kind, Name: name})
	if outcome.Reason != core.OK {
		return nil, outcome.Reason
	}
	return v.openQueue(outcome.Endpoint, kind, nil, target), nil
}

// view calls read with the endpoint, if the spool still has it.
func (q *queue) view(read func(*state.Endpoint)) {
	q.vpn.router.spool.View(func(s *state.State) {
		if ep := s.Endpoint(q.id); ep != nil {
			read(ep)
		}
	})
}

func (q *queue) position(seq state.Seq) state.Position {
	return state.Position{Endpoint: q.id, Seq: seq}
}

// remove proposes that a message leave the endpoint. The caller holds mu.
func (q *queue) remove(seq state.Seq, reason core.Reason) {
	if q.removal = (state.Remove{Position: q.position(seq), Reason: reason}); reason != core.OK {
		q.removal.At = q.vpn.router.Now()
		// A session holds its groups back while its own queue has messages waiting.
		if q.kind == state.SessionQueue && len(q.flows) > 0 && q.flows[0].credit > 0 {
			q.flows[0].wake()
		}
	}
	q.vpn.router.spool.Propose(&q.removal)
}

// refresh follows a change in the spool.
func (q *queue) refresh() {
	q.mu.Lock()
	defer q.mu.Unlock()
	var lost unburied
	q.view(func(ep *state.Endpoint) {
		if lost = unburiedOf(ep); q.closed == nil {
			q.dispatch(ep, nil)
		}
	})
	if q.logUnburied(lost); q.spread != nil && (q.spread.follows || !q.spread.tended) {
		q.markDue()
	}
}

func (q *queue) refreshLocked() {
	if q.closed == nil {
		q.view(func(ep *state.Endpoint) { q.dispatch(ep, nil) })
	}
}

func (q *queue) configure(settings *config.Object) {
	q.mu.Lock()
	defer q.mu.Unlock()
	changed := func(s config.Setting[string]) bool { return q.settings != nil && s.Of(q.settings) != s.Of(settings) }
	before, next := q.rules.order, configuredRules(settings)
	if err := checkEgress(settings); err != nil {
		q.endFlows(err)
	} else if changed(config.QueueAccessType) || changed(config.QueueOwner) || changed(config.QueuePermission) ||
		next.order.partitions > 0 && q.hasSelectors() {
		q.endFlows(core.QueueChanged)
	}
	q.settings, q.rules = settings, next
	if q.spread.followSettings(q); q.rules.order != before {
		q.reorder()
	}
	q.refreshLocked()
}

func checkEgress(settings *config.Object) error {
	if !config.QueueEgress.Of(settings) {
		return core.QueueDisabled.With("%s %q does not have %s", settings.Kind.Noun, settings.Name, config.QueueEgress.Name)
	}
	return nil
}

// attach adds a flow. The caller holds mu.
func (q *queue) attach(f *flow) *flow {
	q.stats.binds++
	f.queue, f.id = q, q.stats.binds
	q.flows = append(q.flows, f)
	q.planRebalance()
	q.markDue()
	return f
}

// bind adds a flow to an endpoint without settings.
func (q *queue) bind(c *Client, wake func()) (*flow, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed != nil {
		return nil, q.closed
	}
	return q.attach(&flow{wake: wake, loan: loan{account: &c.outbound}}), nil
}

// unbind takes a flow out. The caller holds mu, and dispatches afterwards.
func (q *queue) unbind(f *flow, unsettled Outcome, why error) {
	if f.ended != nil {
		return
	}
	f.ended = why
	f.loan.repay()
	wasFirst := q.flows[0] == f
	q.flows = slices.DeleteFunc(q.flows, func(other *flow) bool { return other == f })
	f.giveBack(0)
	if q.rules.maxFailures == 0 && unsettled == Released && (why != core.ConsumerGone || q.vpn.router.closing.Load()) { //nolint:errorlint // never wrapped
		unsettled = Failed // it is not the consumer who says that it never saw them
	}
	for _, c := range f.unsettled {
		if !c.transacted {
			q.conclude(c, unsettled)
		}
	}
	f.unsettled, f.sieve = nil, nil
	q.passPartitionsOn(f)
	q.markDue()
	if len(q.flows) == 0 {
		q.withdrawReach()
	} else if wasFirst && q.rules.exclusive {
		q.flows[0].wake() // it has become active
	}
}

func (q *queue) endFlows(why error) {
	for len(q.flows) > 0 {
		f := q.flows[len(q.flows)-1]
		q.unbind(f, Released, why)
		f.wake()
	}
	for _, b := range q.browsers {
		b.ended = why
		b.wake()
	}
	q.browsers = nil
}

// close stops serving the endpoint, and leaves the spool's side alone.
func (q *queue) close(why error) {
	q.mu.Lock()
	q.endFlows(why)
	q.closed, q.line = why, line{}
	q.alarm.clear()
	q.temporary.linger.clear()
	q.mu.Unlock()

	r := q.vpn.router
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.queues, q.id)
}

// delete removes an endpoint without settings, and its messages.
func (q *queue) delete() {
	q.close(core.QueueNotFound)
	q.leave()
	q.vpn.router.spool.Propose(&state.DeleteEndpoint{Endpoint: q.id})
}
