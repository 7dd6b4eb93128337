package router

import (
	"slices"
	"strings"
	"time"

	"sluice/core"
	"sluice/core/selector"
	"sluice/spool/state"
)

// moveBatch is how many of a queue's messages move to one member at a time.
const moveBatch = 1024

// move is waiting messages that are to go to another member, if they still wait.
type move struct {
	to      *outbox
	entries []state.Entry
	// selectors, if set, has only those go that meet one.
	selectors []string
}

// siftCursor is how far a queue has been looked through for a member's selectors.
type siftCursor struct {
	selectors string
	next      state.Seq
	// returns is the line's count when this pass began.
	returns uint64
}

// planMoves chooses what of a queue's backlog is better off elsewhere. It needs queue.mu.
func (c *cluster) planMoves(q *queue, demands []demand) (moves []move) {
	s := q.spread
	others := slices.DeleteFunc(slices.Clone(demands), func(d demand) bool { return d.member == nil || !d.member.up.Load() })
	if s.follows = len(others) > 0 && (len(q.flows) == 0 || s.ordered) || c.draining(); len(others) == 0 {
		s.sifted = nil
	}
	if now := q.vpn.router.Now(); now-s.admittedAt >= core.Millis(clusterTick/time.Millisecond) {
		s.overdue, s.admitted, s.admittedAt = s.admitted, q.line.admitted, now
	}
	if !s.moving.Done() || len(others) == 0 && !c.draining() {
		return nil
	}
	add := func(to *member, selectors []string, choose func(ep *state.Endpoint) []state.Entry) {
		m, waiting := move{to: to.way(q.vpn).outbox(s.target), selectors: selectors}, 0
		m.to.source.Store(q)
		if m.to.view(func(ep *state.Endpoint) { waiting = ep.Len() }); waiting < outboxWindow && !m.to.blocked.Load() && !m.to.congested.Load() {
			if q.view(func(ep *state.Endpoint) { m.entries = choose(ep) }); len(m.entries) > 0 {
				moves = append(moves, m)
			}
		}
	}
	switch successor := c.successor(); {
	case successor != nil:
		add(successor, nil, func(ep *state.Endpoint) []state.Entry { return q.sift(ep, &siftCursor{}, ep.Last) })
	case len(others) == 0:
	case q.rules.order.partitions > 0:
		for _, d := range others {
			add(d.member, nil, func(ep *state.Endpoint) []state.Entry {
				return q.oldest(ep, moveBatch, ep.Last, func(lane int) bool { return s.elsewhere(lane) && s.owners[lane] == d.member })
			})
		}
	case s.ordered:
		if active := demands[0].member; active != nil && active.up.Load() {
			add(active, nil, func(ep *state.Endpoint) []state.Entry { return q.oldest(ep, moveBatch, ep.Last, anyLane) })
		}
	default:
		// Consumers here have the first pick, and only a hungry member gets what they leave.
		last, sharers := q.line.admitted, len(others)
		if len(q.flows) > 0 {
			last, sharers, s.overdue = s.overdue, sharers+1, 0
			others = slices.DeleteFunc(others, func(d demand) bool { return !d.Hungry })
		}
		share, taken := min(moveBatch, (q.line.waiting+sharers-1)/sharers), 0
		for _, d := range others {
			add(d.member, d.Selectors, func(ep *state.Endpoint) []state.Entry {
				if d.Selectors != nil {
					return q.sift(ep, s.cursorFor(d, q.line.returns), last)
				}
				entries := q.oldest(ep, taken+share, last, anyLane)
				entries, taken = entries[min(taken, len(entries)):], len(entries)
				return entries
			})
		}
	}
	return moves
}

func anyLane(int) bool { return true }

// oldest returns the first so many waiting messages of some lanes, up to a position.
func (q *queue) oldest(ep *state.Endpoint, count int, last state.Seq, wanted func(lane int) bool) (entries []state.Entry) {
	for lane := range q.line.lanes {
		waiting := &q.line.lanes[lane]
		for seq := waiting.first(); seq != 0 && seq <= last && len(entries) < count && wanted(lane); seq = waiting.next(seq + 1) {
			if e, held := ep.Entry(seq); held {
				entries = append(entries, e)
			}
		}
	}
	return entries
}

// cursorFor starts a new pass if the selectors have changed, or messages have come back.
func (s *spread) cursorFor(d demand, returns uint64) *siftCursor {
	selectors, cursor := strings.Join(d.Selectors, "\x00"), s.sifted[d.member]
	if cursor == nil || cursor.selectors != selectors || cursor.returns != returns && cursor.next >= s.admitted {
		if cursor = (&siftCursor{selectors: selectors, returns: returns}); s.sifted == nil {
			s.sifted = map[*member]*siftCursor{}
		}
		s.sifted[d.member] = cursor
	}
	return cursor
}

// sift returns the next messages that nobody holds, delayed ones too.
func (q *queue) sift(ep *state.Endpoint, cursor *siftCursor, last state.Seq) (entries []state.Entry) {
	bytes := 0
	for e := range ep.From(cursor.next) {
		if e.Seq > last || len(entries) == moveBatch || bytes >= keptBatchBytes {
			break
		}
		if cursor.next = e.Seq + 1; q.line.lanes[q.rules.order.laneOf(ep.Rank(e))].has(e.Seq) || q.line.delayed.has(e.Seq) {
			entries, bytes = append(entries, e), bytes+int(e.Body().Size)
		}
	}
	return entries
}

// run reads what it must, and then proposes the move.
func (m *move) run(q *queue) {
	to := m.to.endpoint()
	if m.selectors != nil {
		m.keepSelected(q)
		q.markDue() // for the next batch, even if nothing moves
	}
	store := q.vpn.router.spool
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed != nil || to == 0 {
		return
	}
	var records []state.Export
	q.view(func(ep *state.Endpoint) {
		for _, e := range m.entries {
			if c, waiting := q.withdraw(ep, e); waiting {
				records = append(records, state.Export{Position: q.position(e.Seq), To: to, Delivered: c.delivered || e.Seq <= q.reach.inherited})
			}
		}
	})
	for i := range records {
		q.spread.moving = store.Propose(&records[i])
	}
	store.Flush()
}

func (m *move) keepSelected(q *queue) {
	var selectors []*selector.Selector
	for _, text := range m.selectors {
		if s, err := selector.Parse(text); err == nil && s != nil {
			selectors = append(selectors, s)
		}
	}
	var b batch
	for _, e := range m.entries {
		b.add(Delivery{entry: e, Failures: int(e.Failures())})
	}
	loaded, _ := b.load(q, b.deliveries, nil) // a stopped spool stops the broker
	m.entries = m.entries[:0]
	for i := range loaded {
		d := &loaded[i]
		content := q.vpn.router.opts.Content(&d.Message)
		if slices.ContainsFunc(selectors, func(s *selector.Selector) bool { return s.Matches(&d.Message, &content, d.Failures) }) {
			m.entries = append(m.entries, d.entry)
		}
	}
}
