package router

import (
	"slices"

	"sluice/core"
	"sluice/spool/state"
)

// The methods in this file need queue.mu.

// dispatch shares the waiting messages among the flows with room for them, one
// to each in turn, and wakes those flows, except the one that is asking.
func (q *queue) dispatch(ep *state.Endpoint, asking *flow) {
	q.admit(ep)
	active := q.flows
	if len(active) == 0 || q.spread.standsBy() {
		return
	} else if q.rules.exclusive {
		active = active[:1]
	}
	limit := q.reachLimit(ep)
	q.ready = q.ready[:0]
	for i := 0; i < len(active) && q.line.waiting > 0; i++ {
		if at := (q.turn + i) % len(active); active[at].room() > 0 {
			q.ready = append(q.ready, at)
		}
	}
	for len(q.ready) > 0 && q.line.waiting > 0 {
		still := q.ready[:0]
		for _, at := range q.ready {
			f := active[at]
			idle := len(f.assigned) == 0
			assigned := q.assign(ep, f, limit)
			if idle && f != asking && (assigned || f.held == bySelector) {
				f.wake()
			}
			if assigned {
				if q.turn = at + 1; f.room() > 0 {
					still = append(still, at)
				}
			}
		}
		q.ready = still
	}
	q.extendReach(ep)
}

// hindrance is why a flow with room was not given a message that may be for it.
type hindrance uint8

const (
	unhindered hindrance = iota
	// bySelector: the flow must read messages before it can tell.
	bySelector
	// byReach: the spool has yet to record that it may be delivered.
	byReach
)

// assign sets the flow's next message aside for it, if it has one.
func (q *queue) assign(ep *state.Endpoint, f *flow, limit state.Seq) bool {
	for {
		lane, seq := q.nextFor(f)
		if seq == 0 {
			return false
		}
		if q.reach.wanted = max(q.reach.wanted, seq); seq > limit {
			f.held = byReach
			return false
		}
		if e, held := ep.Entry(seq); held {
			c, _ := q.withdraw(ep, e)
			f.assigned = append(f.assigned, c)
			return true
		}
		q.line.remove(lane, seq)
	}
}

// nextFor finds a flow's next message: in the first lane that has one or, with
// partitions, in each of its own by turns. The position is zero if it has none.
func (q *queue) nextFor(f *flow) (lane int, seq state.Seq) {
	f.held = unhindered
	if q.rules.order.partitions == 0 {
		for lane = range q.line.lanes {
			if seq = q.nextIn(lane, f); seq != 0 || f.held != unhindered {
				break
			}
		}
		return lane, seq
	}
	for range f.partitions {
		f.partitionTurn = (f.partitionTurn + 1) % len(f.partitions)
		if lane = f.partitions[f.partitionTurn]; len(q.partitions.all[lane].leaving) == 0 {
			if seq = q.nextIn(lane, f); seq != 0 || f.held != unhindered {
				break
			}
		}
	}
	return lane, seq
}

func (q *queue) nextIn(lane int, f *flow) state.Seq {
	switch waiting := &q.line.lanes[lane]; {
	case waiting.count == 0:
		return 0
	case f.sieve == nil:
		return waiting.first()
	}
	return f.sift(lane)
}

// conclude acts on a delivery's outcome, and reports whether the message waits again.
func (q *queue) conclude(c claim, outcome Outcome) (again bool) {
	r := q.vpn.router
	var notBefore core.Millis
	switch outcome &^ NotHere {
	case Accepted, Rejected, Undeliverable, denied:
		q.remove(c.seq, removalReasons[outcome&^NotHere])
		return false
	case Failed:
		if r.closing.Load() && q.rules.maxFailures != 0 {
			break
		} else if int(c.failures) >= q.rules.maxFailures {
			q.remove(c.seq, core.RedeliveryLimit)
			return false
		}
		if c.failures = min(c.failures, 254) + 1; q.rules.firstDelay > 0 {
			notBefore = r.Now() + q.rules.delayAfter(c.failures)
		}
		r.spool.Propose(&state.Fail{Position: q.position(c.seq), Failures: c.failures, NotBefore: notBefore})
	default:
		if q.rules.maxFailures == 0 { // takes back the failure that its delivery recorded in advance
			r.spool.Propose(&state.Fail{Position: q.position(c.seq), Failures: c.failures})
		}
	}
	c.transacted = false
	q.putBack(c, notBefore)
	return true
}

var removalReasons = [...]core.Reason{Accepted: core.OK, Rejected: core.RejectedByConsumer, Undeliverable: core.Undeliverable, denied: core.SubscribeDenied}

// settle ends a delivery of a flow, which may itself have ended.
func (q *queue) settle(f *flow, c claim, outcome Outcome) {
	if f.drop(c); outcome == Accepted {
		f.stats.acknowledged++
	}
	if outcome&NotHere != 0 && f.ended == nil {
		gone := func(id uint64) bool { return !slices.ContainsFunc(q.flows, func(f *flow) bool { return f.id == id }) }
		if c.refusedBy = append(slices.DeleteFunc(c.refusedBy, gone), f.id); f.sieve == nil {
			f.sieve = newSieve(q, nil)
		}
	}
	if !q.conclude(c, outcome) {
		return
	}
	// Where order is kept, only one flow can have the message, and what was set
	// aside for it must not overtake. It dispatches once, after a whole series.
	if only := q.onlyConsumer(c.rank); only == nil {
		q.refreshLocked()
	} else if only.giveBack(0); only.credit > 0 {
		only.wake()
	}
}

func (q *queue) onlyConsumer(rank state.Rank) *flow {
	if q.rules.order.partitions > 0 {
		return q.partitions.all[q.rules.order.laneOf(rank)].owner
	} else if q.rules.exclusive && len(q.flows) > 0 {
		return q.flows[0]
	}
	return nil
}
