package router

import (
	"maps"

	"sluice/core"
	"sluice/spool/state"
)

// line is a queue's messages that wait for a consumer. It and the methods in
// this file need queue.mu.
type line struct {
	// admitted is the last position that has been taken in.
	admitted state.Seq
	// lanes have the messages that may go now, and waiting is their number.
	lanes   []seqSet
	waiting int
	// returns counts the times that one was put in a lane after it was admitted.
	returns uint64
	// delayed are the others, each with a timer in delays.
	delayed seqSet
	delays  timers
	// pasts are those of the messages that have been delivered before.
	pasts map[state.Seq]past

	// deadlines cover the messages up to watched, while lifetimes are respected.
	deadlines timers
	watched   state.Seq
}

// claim is a message that is out of the line.
type claim struct {
	seq      state.Seq
	rank     state.Rank
	deadline core.Millis
	// transacted says that its outcome is up to a transaction.
	transacted bool
	past
}

// past is what this process knows of a message's deliveries.
type past struct {
	delivered bool
	// failures may be ahead of the spool's count.
	failures  uint8
	refusedBy []uint64 // flow ids
	// session is the member of a group that it was last delivered to.
	session *session
}

// admit takes in the messages that have arrived since the last call.
func (q *queue) admit(ep *state.Endpoint) {
	l := &q.line
	if l.admitted < ep.Last {
		now := q.vpn.router.Now()
		for e := range ep.From(l.admitted + 1) {
			if at := ep.NotBefore(e.Seq); at > now {
				q.delay(e.Seq, at)
			} else {
				l.lanes[q.rules.order.laneOf(ep.Rank(e))].add(e.Seq)
				l.waiting++
			}
		}
		if q.settings != nil && q.stats.running {
			q.stats.received.add(now, int(ep.Last-l.admitted))
		}
		l.admitted = ep.Last
		for _, b := range q.browsers {
			b.wake()
		}
	}
	q.watchDeadlines(ep)
	q.forgetRemoved(ep)
}

// forgetRemoved drops what the spool removed by itself, which is always the
// oldest: a last value that was replaced, or a topic endpoint's old messages.
func (q *queue) forgetRemoved(ep *state.Endpoint) {
	l := &q.line
	if l.waiting+l.delayed.count <= ep.Len() {
		return
	}
	oldest := ep.Last + 1
	if first, holds := ep.First(); holds {
		oldest = first.Seq
	}
	for i := range l.lanes {
		l.waiting -= l.lanes[i].removeBelow(oldest)
	}
	l.delayed.removeBelow(oldest)
	l.delays.prune(ep)
	maps.DeleteFunc(l.pasts, func(seq state.Seq, _ past) bool { return seq < oldest })
}

func (q *queue) delay(seq state.Seq, until core.Millis) {
	q.line.delayed.add(seq)
	q.line.delays.add(until, seq)
	q.wakeAt(until)
}

// enqueue puts a message in its old place, which flows may have looked past.
func (q *queue) enqueue(seq state.Seq, rank state.Rank) {
	lane := q.rules.order.laneOf(rank)
	q.line.lanes[lane].add(seq)
	q.line.waiting++
	q.line.returns++
	for _, f := range q.flows {
		if f.sieve != nil {
			f.sieve.lanes[lane].lookAgain(seq)
		}
	}
}

// putBack has a message wait again, and first until notBefore if that is set.
func (q *queue) putBack(c claim, notBefore core.Millis) {
	if q.closed != nil {
		return
	}
	if c.delivered {
		if q.line.pasts == nil {
			q.line.pasts = map[state.Seq]past{}
		}
		q.line.pasts[c.seq] = c.past
	}
	if notBefore != 0 {
		q.delay(c.seq, notBefore)
	} else {
		q.enqueue(c.seq, c.rank)
	}
	// Its timer was passed over if it came due while the message was out.
	if c.deadline != 0 && c.deadline <= q.vpn.router.Now() {
		q.watchDeadline(c.deadline, c.seq)
	}
}

// withdraw takes a message out of the line, and reports whether it was there.
func (q *queue) withdraw(ep *state.Endpoint, e state.Entry) (claim, bool) {
	c := claim{seq: e.Seq, rank: ep.Rank(e), deadline: e.Deadline()}
	var waiting bool
	c.past, waiting = q.line.remove(q.rules.order.laneOf(c.rank), e.Seq)
	return c, waiting
}

// withdrawAt is withdraw for a message that is not coming back. With one lane it
// spares the look at the entry, which in a long queue is a cache miss.
func (q *queue) withdrawAt(ep *state.Endpoint, seq state.Seq) (waiting bool) {
	if len(q.line.lanes) == 1 {
		_, waiting = q.line.remove(0, seq)
	} else if e, held := ep.Entry(seq); held {
		_, waiting = q.withdraw(ep, e)
	}
	return waiting
}

func (l *line) remove(lane int, seq state.Seq) (p past, waiting bool) {
	if l.lanes[lane].remove(seq) {
		l.waiting--
	} else if !l.delayed.remove(seq) {
		return p, false
	}
	if len(l.pasts) > 0 {
		p = l.pasts[seq]
		delete(l.pasts, seq)
	}
	return p, true
}

// releaseDelayed moves up to limit messages whose delay has ended into their lanes.
func (q *queue) releaseDelayed(ep *state.Endpoint, now core.Millis, limit int) {
	for l := &q.line; limit > 0; limit-- {
		seq := l.delays.takeDue(now)
		if seq == 0 {
			break
		}
		if e, held := ep.Entry(seq); l.delayed.remove(seq) && held {
			q.enqueue(e.Seq, ep.Rank(e))
		}
	}
	q.line.delays.prune(ep)
}

// reorder divides the waiting messages into the lanes of a new order.
func (q *queue) reorder() {
	old := q.line.lanes
	q.line.lanes, q.line.waiting = make([]seqSet, q.rules.order.lanes()), 0
	for _, f := range q.flows {
		if f.sieve != nil {
			f.sieve = newSieve(q, f.sieve.selector)
		}
	}
	q.view(func(ep *state.Endpoint) {
		for i := range old {
			for seq := old[i].first(); seq != 0; seq = old[i].next(seq + 1) {
				if e, held := ep.Entry(seq); held {
					q.enqueue(seq, ep.Rank(e))
				}
			}
		}
	})
	for _, f := range q.flows {
		f.giveBack(0)
	}
	q.resetPartitions()
}
