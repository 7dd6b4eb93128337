package router

import (
	"sluice/core"
	"sluice/core/acl"
	"sluice/core/config"
	"sluice/spool"
	"sluice/spool/state"
)

// operateRound is how many messages an operator's request handles under one lock.
const operateRound = 1024

// each calls act, under the queue's lock, for the messages from first to last, but
// for none that arrive meanwhile. Between rounds it calls rest, which may stop it.
// It returns the position at which to go on, or zero.
func (q *queue) each(first, last state.Seq, limit int, act func(*state.Endpoint, state.Seq), rest func() error) (next state.Seq, err error) {
	q.view(func(ep *state.Endpoint) { last = min(last, ep.Last) })
	for next = max(first, 1); next != 0 && limit > 0 && err == nil; err = rest() {
		from, round := next, min(limit, operateRound)
		next = 0
		q.mu.Lock()
		q.view(func(ep *state.Endpoint) {
			if q.closed != nil {
				return
			}
			q.admit(ep)
			for e := range ep.From(from) {
				if e.Seq > last {
					break
				} else if round == 0 {
					next = e.Seq
					break
				}
				act(ep, e.Seq)
				round, limit = round-1, limit-1
			}
		})
		q.mu.Unlock()
	}
	return next, err
}

// Span is the messages of an endpoint that a request is for.
type Span struct {
	// First and Last are positions. Zero leaves that end open.
	First, Last uint64
	// Limit, unless zero, is the most to handle.
	Limit int
}

func (q *queue) eachIn(s Span, act func(*state.Endpoint, state.Seq), rest func() error) (next uint64, _ error) {
	last, limit := state.Seq(s.Last), s.Limit
	if last == 0 {
		last--
	}
	if limit == 0 {
		limit = int(^uint(0) >> 1)
	}
	seq, err := q.each(state.Seq(s.First), last, limit, act, rest)
	return uint64(seq), err
}

// Delete removes messages, even from under a consumer, and waits for the sync.
// next is the position at which the span's limit stopped it, or zero.
func (e Endpoint) Delete(s Span) (deleted int, next uint64, err error) {
	q := e.queue
	next, err = q.eachIn(s, func(ep *state.Endpoint, seq state.Seq) {
		q.withdrawAt(ep, seq)
		q.remove(seq, core.Deleted)
		deleted++
	}, q.vpn.router.Sync)
	return deleted, next, err
}

// Redriven is the result of Redrive.
type Redriven struct {
	Moved int
	// Left counts those that stayed, by why: their target refused them, they have
	// none (QueueNotFound), or a consumer has them (AlreadyBound).
	Left map[core.Reason]int
	// Next is as for Delete.
	Next uint64
}

// Redrive moves dead messages back to the endpoints that they came from or, if to
// is not nil, any messages there. Each move is one record, so a crash neither loses
// nor repeats it.
func (e Endpoint) Redrive(s Span, to *Endpoint) (result Redriven, err error) {
	type move struct {
		claim  claim
		ticket spool.Ticket
	}
	q, r := e.queue, e.queue.vpn.router
	if to != nil && to.queue == q {
		return result, core.InvalidRequest.With("the messages are in that endpoint already")
	}
	var moves []move
	result.Left = map[core.Reason]int{}
	result.Next, err = q.eachIn(s, func(ep *state.Endpoint, seq state.Seq) {
		record := state.Redrive{Position: q.position(seq), To: ep.DiedIn(seq), At: r.Now()}
		if to != nil {
			record.To = to.queue.id
		}
		entry, _ := ep.Entry(seq)
		if record.To == 0 {
			result.Left[core.QueueNotFound]++
		} else if c, waiting := q.withdraw(ep, entry); waiting {
			moves = append(moves, move{c, r.spool.Propose(&record)})
		} else {
			result.Left[core.AlreadyBound]++
		}
	}, func() error {
		err := r.Sync()
		q.mu.Lock()
		defer q.mu.Unlock()
		for _, m := range moves {
			if reason := m.ticket.Wait().Reason; reason == core.OK {
				result.Moved++
			} else {
				result.Left[reason]++
				q.putBack(m.claim, 0)
			}
		}
		moves = moves[:0]
		q.refreshLocked()
		return err
	})
	return result, err
}

// CopyFrom adds a copy of the message at a position of another endpoint of the VPN.
// The error is Deleted if there is none.
func (e Endpoint) CopyFrom(source Endpoint, position uint64) error {
	r := e.queue.vpn.router
	return r.spool.Commit(&state.Redrive{Position: source.queue.position(state.Seq(position)), To: e.queue.id, At: r.Now(), Copy: true}).Reason.Err()
}

// ConnectOperator admits a client of the management API, which may publish and
// subscribe directly whatever the VPN's ACLs and profiles say.
func (r *Router) ConnectOperator(vpnName, manager string, peer Peer) (*Client, error) {
	v := r.vpn(vpnName)
	if v == nil {
		return nil, core.VPNUnavailable
	}
	a := &account{accountName: accountName{config.ManagementUser, manager}}
	a.access.Store(&access{
		profile: &config.Object{Kind: config.ClientProfile}, acl: acl.Compile(nil), enabled: true, maySendGuaranteed: true,
	})
	return v.admit(&Client{principal: principal{a, acl.Names{Username: manager}}, vpn: v, peer: peer, protocol: Management, priority: 4}, 0)
}
