package webhook

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"sluice/core/config"
	"sluice/router"
)

const (
	// rebindInterval is how often a connect or a bind that failed is tried again.
	rebindInterval = 500 * time.Millisecond
	// stopGrace is how long requests in flight have when a delivery point stops.
	// Cutting one off may deliver its message twice.
	stopGrace = 2 * time.Second
)

// point is one run of a delivery point, under settings that do not change. The
// goroutine in run owns all of it, its bindings and its consumers, but for their
// health and counters.
type point struct {
	settings  settings
	router    *router.Router
	vpn       string
	health    health
	bindings  []*binding
	consumers []*consumer
	// bindingTurn and consumerTurn say who is asked first next time.
	bindingTurn, consumerTurn int

	woken chan struct{}
	// finished brings back what to do about each request or probe that has ended.
	finished chan func()
	inFlight int

	ctx  context.Context
	stop context.CancelFunc
	done chan struct{}
}

func newPoint(r *router.Router, vpn string, s settings, log zerolog.Logger) *point {
	p := &point{
		settings: s, router: r, vpn: vpn, health: health{log: log},
		woken: make(chan struct{}, 1), finished: make(chan func()), done: make(chan struct{}),
	}
	p.ctx, p.stop = context.WithCancel(context.Background())
	for _, o := range s.point.Children(config.QueueBinding) {
		p.bindings = append(p.bindings, newBinding(o, log))
	}
	for _, o := range s.point.Children(config.RESTConsumer) {
		if config.ConsumerEnabled.Of(o) {
			p.consumers = append(p.consumers, newConsumer(o, p.router.Outbound(), log))
		}
	}
	return p
}

func (p *point) run() {
	defer close(p.done)
	for p.ctx.Err() == nil {
		if err := p.serve(); p.ctx.Err() == nil {
			p.health.fail(err, "a delivery point cannot connect; it will keep trying")
		}
		select {
		case <-p.ctx.Done():
		case <-time.After(rebindInterval):
		}
	}
	for _, c := range p.consumers {
		c.endpoint.close()
	}
}

// peer ends a point's serve when the router disconnects its client.
type peer context.CancelCauseFunc

func (peer) Wake()                     {}
func (p peer) Disconnect(reason error) { p(reason) }

// serve delivers as one client of the router, and returns why that has ended.
func (p *point) serve() error {
	connected, disconnect := context.WithCancelCause(p.ctx)
	defer disconnect(nil)
	client, err := p.router.ConnectInternal(p.vpn, p.settings.point.Name, peer(disconnect))
	if err != nil {
		return err
	}
	defer client.Close()
	p.health.succeed("a delivery point has connected")

	requests, abort := context.WithCancel(context.Background())
	defer abort()
	replies := &replier{client: client}
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for connected.Err() == nil {
		now := time.Now()
		p.probe(connected, now)
		for _, b := range p.bindings {
			b.bind(client, p.wake, now)
		}
		p.dispatch(requests, replies, now)
		if next := p.nextRetry(now); !next.IsZero() {
			alarm.Reset(time.Until(next))
		}
		select {
		case conclude := <-p.finished:
			conclude()
		case <-p.woken:
		case <-alarm.C:
		case <-connected.Done():
		}
	}

	for _, b := range p.bindings {
		b.take(0)
	}
	defer time.AfterFunc(stopGrace, abort).Stop()
	for p.inFlight > 0 {
		(<-p.finished)()
	}
	for _, b := range p.bindings {
		b.unbind()
	}
	return context.Cause(connected)
}

// wake is called by the router, under its locks.
func (p *point) wake() {
	select {
	case p.woken <- struct{}{}:
	default:
	}
}

// dispatch gives messages to free connections, one from each binding in turn,
// until either runs out. Credit stands only while a connection is free, so that
// nothing is set aside that another consumer of the queue could have.
func (p *point) dispatch(ctx context.Context, replies *replier, now time.Time) {
	for empty := 0; empty < len(p.bindings); {
		at := p.freeConsumer(now)
		if at < 0 {
			for _, b := range p.bindings {
				b.take(0)
			}
			return
		}
		b := p.bindings[p.bindingTurn]
		p.bindingTurn = (p.bindingTurn + 1) % len(p.bindings)
		if delivery := b.take(1); delivery != nil {
			p.send(ctx, b, p.consumers[at], delivery, replies)
			p.consumerTurn, empty = at+1, 0
		} else {
			empty++
		}
	}
}

// freeConsumer returns the index of the next consumer that can take a message, or -1.
func (p *point) freeConsumer(now time.Time) int {
	for i := range p.consumers {
		if at := (p.consumerTurn + i) % len(p.consumers); p.consumers[at].free(now) {
			return at
		}
	}
	return -1
}

func (p *point) send(ctx context.Context, b *binding, c *consumer, delivery *router.Delivery, replies *replier) {
	source, tag, m := b.source, delivery.Tag, delivery.Message.Clone()
	p.start(c, func() func() {
		result := c.endpoint.deliver(ctx, &b.form, m, p.router.Now())
		if result.reply != nil {
			result = replies.publish(c.endpoint, m, result.reply, p.router.Now())
		}
		return func() {
			// The connection is free only after this, so a message that goes
			// back is again ahead of those behind it.
			source.Settle(tag, result.outcome)
			c.note(result, time.Now())
		}
	})
}

// probe tries to reach the consumers that could not be reached, with no message
// at stake: connecting to a dead host takes long.
func (p *point) probe(ctx context.Context, now time.Time) {
	for _, c := range p.consumers {
		if c.wantsProbe(now) {
			p.start(c, func() func() {
				result := c.endpoint.probe(ctx)
				return func() { c.noteProbe(result, time.Now()) }
			})
		}
	}
}

// start runs work on one of c's connections, and then on the point's goroutine
// the function that work returns.
func (p *point) start(c *consumer, work func() (conclude func())) {
	p.inFlight++
	c.busy++
	go func() {
		conclude := work()
		p.finished <- func() {
			conclude()
			c.busy--
			p.inFlight--
		}
	}()
}

// nextRetry returns when a bind is due or a pause ends, or zero if there is neither.
func (p *point) nextRetry(now time.Time) (next time.Time) {
	consider := func(at time.Time) {
		if next.IsZero() || at.Before(next) {
			next = at
		}
	}
	for _, b := range p.bindings {
		if b.source == nil {
			consider(b.nextBind)
		}
	}
	for _, c := range p.consumers {
		if c.pausedUntil.After(now) {
			consider(c.pausedUntil)
		}
	}
	return next
}
