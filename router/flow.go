package router

import (
	"slices"

	"sluice/core"
	"sluice/spool"
	"sluice/spool/state"
)

// flow is one consumer's binding to a queue. It implements Source.
type flow struct {
	queue *queue
	id    uint64
	wake  func()
	// client is set on a flow from a configured endpoint.
	client *Client

	// queue.mu guards these.
	stats     flowStats
	loan      loan
	credit    int
	assigned  []claim
	unsettled map[state.Seq]claim
	// held is what the last dispatch found, and heldLane where.
	held     hindrance
	heldLane int
	sieve    *sieve
	// partitions are the lanes that are its own.
	partitions    []int
	partitionTurn int
	// retired flows take no more, and end with their last settlement.
	retired bool
	ended   error

	// Of the goroutine that calls Take:
	reader reader
	// session is set on a flow from a group's queue.
	session *session
}

// room is how many more messages may be assigned.
func (f *flow) room() int {
	rules := &f.queue.rules
	return max(0, min(f.credit, rules.assignLimit(), rules.maxUnacked-len(f.unsettled))-len(f.assigned))
}

func (f *flow) Active() bool {
	f.queue.mu.Lock()
	defer f.queue.mu.Unlock()
	return f.active()
}

func (f *flow) active() bool {
	q := f.queue
	if q.spread.standsBy() {
		return false
	} else if q.rules.order.partitions > 0 {
		return len(f.partitions) > 0
	}
	return f.ended == nil && (!q.rules.exclusive || q.flows[0] == f)
}

func (f *flow) Take(credit, maxBytes int) ([]Delivery, error) {
	for {
		claimed, err := f.claim(credit, maxBytes)
		if len(claimed) == 0 {
			return nil, err
		}
		if loaded, err := f.load(claimed); len(loaded) > 0 || err != nil {
			return loaded, err
		}
	}
}

func (f *flow) load(claimed []Delivery) ([]Delivery, error) {
	return f.reader.batch.load(f.queue, claimed, f.forget)
}

// attempt is what came of one try to claim.
type attempt struct {
	claimed []Delivery
	// awaited must be done before they go out or, with none, before the next try.
	awaited spool.Ticket
	again   bool
	examine bool
	err     error
}

// claim makes the flow's next messages unsettled, and returns them without content.
func (f *flow) claim(credit, maxBytes int) ([]Delivery, error) {
	for examined := 0; ; {
		a := f.tryClaim(credit, maxBytes)
		if !a.awaited.Done() {
			f.queue.vpn.router.spool.Flush()
		}
		switch reason := a.awaited.Wait().Reason; {
		case reason != core.OK:
			a.err = reason
		case len(a.claimed) > 0:
			return a.claimed, nil
		case a.examine && examined == sieveRounds:
			f.wake()
		case a.examine:
			examined++
			a.err, a.again = f.examine(), true
		}
		if !a.again || a.err != nil {
			f.reader.rest()
			return nil, a.err
		}
	}
}

func (f *flow) tryClaim(credit, maxBytes int) (a attempt) {
	q := f.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if f.loan.repay(); f.ended != nil || f.retired {
		return attempt{err: f.ended}
	}
	f.credit, f.held = max(0, credit), unhindered
	f.giveBack(f.credit)
	q.view(func(ep *state.Endpoint) {
		if q.dispatch(ep, f); len(f.assigned) == 0 {
			if a.examine = f.held == bySelector; f.held == byReach {
				a.awaited, a.again = q.awaitedReach()
			}
			return
		}
		b, now, seen := f.reader.start(), q.vpn.router.Now(), 0
		for ; seen < len(f.assigned) && (b.bytes < maxBytes || b.bytes == 0); seen++ {
			if e, held := ep.Entry(f.assigned[seen].seq); held && !f.loan.covers(b, int(e.Body().Size)) {
				break
			}
			if f.deliver(ep, f.assigned[seen], now) && q.rules.maxFailures == 0 {
				// Never twice means not after a crash either, so it has failed until it is settled.
				a.awaited = q.vpn.router.spool.Propose(&state.Fail{Position: q.position(f.assigned[seen].seq), Failures: 1})
			}
		}
		if seen == 0 { // the messages wait on disk until there is memory for one
			f.loan.account.Await(f.wake)
			return
		}
		f.loan.handOver(b)
		f.assigned = slices.Delete(f.assigned, 0, seen)
		a.claimed, a.again = b.deliveries, true
		if f.client != nil {
			f.stats.sent.add(now, len(a.claimed))
			q.stats.sent.add(now, len(a.claimed))
		}
	})
	return a
}

// giveBack returns to the line what was set aside, but for the first keep messages.
func (f *flow) giveBack(keep int) {
	if len(f.assigned) > keep {
		for _, c := range f.assigned[keep:] {
			f.queue.putBack(c, 0)
		}
		f.assigned = slices.Delete(f.assigned, keep, len(f.assigned))
	}
}

// deliver adds a message to the batch, unless it is gone or must go now.
func (f *flow) deliver(ep *state.Endpoint, c claim, now core.Millis) bool {
	q := f.queue
	e, held := ep.Entry(c.seq)
	inherited := c.seq <= q.reach.inherited
	switch {
	case !held:
		return false
	case q.expired(ep, c, now):
		q.remove(c.seq, core.Expired)
		return false
	case int(c.failuresOf(e)) > q.rules.maxFailures:
		q.remove(c.seq, core.RedeliveryLimit)
		return false
	case inherited && e.QoS() == core.AtMostOnce && (q.kind == state.SessionQueue || q.kind == state.GroupQueue):
		q.remove(c.seq, core.ConsumerGone)
		return false
	}
	d := q.describe(ep, e, c.past)
	if d.repeated = inherited || c.session == f.session; d.Redelivered {
		q.stats.redelivered++
		f.stats.redelivered++
	}
	f.reader.batch.add(d)

	if f.unsettled == nil {
		f.unsettled = map[state.Seq]claim{}
	}
	c.failures, c.delivered, c.session = c.failuresOf(e), true, f.session
	f.unsettled[c.seq] = c
	f.credit = max(0, f.credit-1)
	q.reach.delivered = max(q.reach.delivered, c.seq)
	return true
}

// forget ends a delivery whose message leaves the endpoint by other means.
func (f *flow) forget(seq state.Seq) {
	f.queue.mu.Lock()
	defer f.queue.mu.Unlock()
	if c, unsettled := f.unsettled[seq]; unsettled {
		f.drop(c)
	}
}

// drop makes room in the flow's window. The caller holds queue.mu.
func (f *flow) drop(c claim) {
	q := f.queue
	if f.ended != nil {
		return
	}
	blocked := f.credit > 0 && len(f.unsettled) >= q.rules.maxUnacked-len(f.assigned)
	delete(f.unsettled, c.seq)
	q.countHandoff(f, c)
	if f.retired && len(f.unsettled) == 0 {
		q.unbind(f, Released, core.ConsumerGone)
	} else if blocked {
		f.wake()
	}
}

func (f *flow) Settle(tag uint64, outcome Outcome) {
	q := f.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if c, unsettled := f.unsettled[state.Seq(tag)]; unsettled && !c.transacted {
		q.settle(f, c, outcome)
	}
}

// retire stops the flow from taking more, and lets it settle what it has.
func (f *flow) retire() {
	q := f.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	f.credit, f.retired = 0, true
	if f.giveBack(0); len(f.unsettled) == 0 {
		q.unbind(f, Released, core.ConsumerGone)
	}
	q.refreshLocked()
}

func (f *flow) revoke(why error) {
	f.end(Released, why)
	f.wake()
}

func (f *flow) Close(unsettled Outcome) { f.end(unsettled, core.ConsumerGone) }

func (f *flow) end(unsettled Outcome, why error) {
	q := f.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	q.unbind(f, unsettled, why)
	q.refreshLocked()
}
