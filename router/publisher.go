package router

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"sluice/core"
	"sluice/internal/pump"
	"sluice/spool"
	"sluice/spool/state"
)

// Bounds on what one client may have waiting for the spool's verdict.
const (
	maxPending      = 16 << 10
	maxPendingBytes = 4 << 20
)

// pending is a request whose result is yet to be passed on.
type pending struct {
	ticket spool.Ticket
	// result is what was known without the spool.
	result Result
	to     Confirmer
	tag    uint64
	// message, if set, goes to the direct subscribers of route once accepted.
	message *core.Message
	route   *route
	// arrived is set for the first of a batch that waits for the spool.
	arrived time.Time
}

// publisher is the publishing half of a client. The client's goroutine routes
// and proposes; a pump waits for the outcomes and passes them on in order.
type publisher struct {
	client *Client

	// Of the client's goroutine:
	routes routeCache
	record state.SeriesPublish // or just its Publish
	fanout fanout
	tally  tally
	// proposed and awaited say what has happened since the last flush.
	proposed, awaited bool

	// Of the pump:
	pump      *pump.Pump
	later     fanout
	finishing []pending

	mu      sync.Mutex
	room    sync.Cond
	waiting []pending
	// count and heldBytes cover both waiting and finishing.
	count     int
	heldBytes atomic.Int64
}

func newPublisher(c *Client) *publisher {
	p := &publisher{client: c}
	p.fanout.publisher, p.later.publisher = c, c
	p.room.L, p.pump = &p.mu, pump.New(p.finish)
	return p
}

// holding reports whether direct copies are waiting for the spool.
func (p *publisher) holding() bool { return p.heldBytes.Load() > 0 }

func heldSize(m *core.Message) int64 { return int64(m.Size() + len(m.Destination.Name)) }

func (p *publisher) await(next pending) {
	p.fanout.endBurst()
	if !p.awaited && next.to != nil && next.ticket != (spool.Ticket{}) {
		next.arrived = p.client.vpn.router.opts.Clock.Now()
	}
	if next.message != nil {
		p.heldBytes.Add(heldSize(next.message))
	}
	p.mu.Lock()
	p.waiting = append(p.waiting, next)
	p.count++
	p.mu.Unlock()
	p.awaited = true
}

// confirm has the outcome of another record passed on in turn with the publishes.
func (p *publisher) confirm(r state.Record, next pending) {
	p.waitForRoom()
	next.ticket, p.proposed = p.client.vpn.router.spool.Propose(r), true
	p.await(next)
}

func (p *publisher) flush() { p.handOn(false) }

func (p *publisher) handOn(eager bool) {
	if p.proposed {
		p.client.vpn.router.spool.Flush()
	}
	if p.awaited {
		p.pump.Wake()
	}
	p.proposed, p.awaited = false, false
	p.fanout.conclude(eager)
	p.client.countReceived(&p.tally)
}

func (p *publisher) waitForRoom() {
	p.waitWhile(func() bool { return p.count >= maxPending || p.heldBytes.Load() >= maxPendingBytes })
	p.client.vpn.router.spool.WaitForRoom()
}

func (p *publisher) waitWhile(full func() bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for full() {
		p.flush()
		p.room.Wait()
	}
}

func (p *publisher) drain() {
	p.flush()
	p.waitWhile(func() bool { return p.count > 0 })
}

func (p *publisher) close() {
	p.drain()
	p.pump.Stop()
}

func (p *publisher) finish() {
	p.mu.Lock()
	p.waiting, p.finishing = p.finishing[:0], p.waiting
	p.mu.Unlock()

	told := false
	announce := func() {
		if told {
			p.later.flush()
			p.client.peer.Wake()
		}
		told = false
	}
	for i := range p.finishing {
		next := &p.finishing[i]
		if !next.ticket.Done() {
			announce()
		}
		p.conclude(next)
		told = true
	}
	announce()

	p.mu.Lock()
	p.count -= len(p.finishing)
	p.room.Broadcast()
	p.mu.Unlock()
	clear(p.finishing)
}

func (p *publisher) conclude(next *pending) {
	result := next.result
	if outcome := next.ticket.Wait(); outcome.Duplicate {
		result.Err, result.Duplicate = outcome.Reason.Err(), true
	} else if outcome.Reason != core.OK && !errors.Is(result.Err, outcome.Reason) { // which would have the details
		result.Err = outcome.Reason
	}
	if m := next.message; m != nil {
		if m.Mode == core.Direct || result.Err == nil && !result.Duplicate {
			p.later.send(p.client.vpn, next.route, m)
		}
		p.heldBytes.Add(-heldSize(m))
	}
	if v := p.client.vpn; !next.arrived.IsZero() {
		v.traffic.confirming.add(v.router.opts.Clock.Now().Sub(next.arrived))
	}
	if next.to != nil {
		next.to.Confirm(next.tag, result)
	}
}
