package router

import (
	"slices"

	"sluice/core"
	"sluice/core/config"
	"sluice/core/selector"
	"sluice/spool/state"
)

// Browser reads a queue from oldest to newest, and then its arrivals, whatever
// its consumers hold and however it orders their deliveries. It is a Source
// whose messages need no settling, and stay where they are.
type Browser struct {
	client   *Client
	queue    *queue
	selector *selector.Selector
	wake     func()
	bound    bound
	// queue.mu guards these.
	ended error
	loan  loan

	// Of the goroutine that calls Take:
	next   state.Seq
	reader reader
}

// Browse starts browsing a queue, which needs read-only rights.
func (c *Client) Browse(name string, opts BindOptions) (*Browser, error) {
	q, err := c.endpointToBind(config.Queue, name)
	if err != nil {
		return nil, err
	}
	b := &Browser{client: c, queue: q, wake: opts.Wake, loan: loan{account: &c.outbound}, bound: c.newBound(&opts)}
	q.mu.Lock()
	if b.selector, err = q.admitConsumer(c, config.ReadOnly, &opts); err == nil {
		q.stats.binds++
		q.browsers = append(q.browsers, b)
	}
	q.mu.Unlock()
	if err != nil {
		return nil, err
	}
	c.track(b)
	return b, nil
}

// Take implements Source. It passes over messages that have expired, and those
// that wait for their publisher's delivery time, as JMS requires. A queue's own
// delays hide nothing.
func (b *Browser) Take(credit, maxBytes int) ([]Delivery, error) {
	q, credit := b.queue, max(0, credit)
	for range sieveRounds {
		batch := b.reader.start()
		more, err := b.gather(batch, credit, maxBytes)
		var found []Delivery
		if err == nil {
			found, err = batch.load(q, batch.deliveries, nil)
		}
		if found = q.vpn.router.selectFrom(found, b.selector); len(found) > credit {
			b.next, found = found[credit].entry.Seq, found[:credit]
		}
		if len(found) > 0 {
			return found, nil
		} else if !more || err != nil {
			b.rest()
			return nil, err
		}
	}
	b.rest()
	b.wake()
	return nil, nil
}

func (b *Browser) rest() {
	b.reader.rest()
	b.queue.mu.Lock()
	defer b.queue.mu.Unlock()
	b.loan.repay()
}

// gather reports whether it stopped before the end of the queue.
func (b *Browser) gather(into *batch, credit, maxBytes int) (more bool, err error) {
	q := b.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if b.loan.repay(); b.ended != nil || credit <= 0 {
		return false, b.ended
	}
	if b.selector != nil {
		credit = maxAssigned
	}
	q.view(func(ep *state.Endpoint) {
		now, seen := q.vpn.router.Now(), 0
		for e := range ep.From(b.next) {
			if more = into.full() || seen == timerRound || len(into.deliveries) == credit || into.bytes >= max(1, maxBytes); more {
				break
			}
			if !b.loan.covers(into, int(e.Body().Size)) {
				if more = len(into.deliveries) > 0; !more {
					b.loan.account.Await(b.wake)
				}
				break
			}
			b.next, seen = e.Seq+1, seen+1
			if early := e.Failures() == 0 && ep.NotBefore(e.Seq) > now.Plus(ep.Settings.DelayMillis); !early && !q.expired(ep, claim{deadline: e.Deadline()}, now) {
				into.add(q.describe(ep, e, q.line.pasts[e.Seq]))
			}
		}
	})
	b.loan.handOver(into)
	return more, nil
}

// Remove deletes a message that was browsed, even from under a consumer. It
// needs consume rights, and is synced as a settlement is.
func (b *Browser) Remove(tag uint64) error {
	q := b.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if b.ended != nil {
		return b.ended
	}
	if err := b.client.needs(config.Consume, q.settings); err != nil {
		return err
	}
	q.view(func(ep *state.Endpoint) {
		q.admit(ep)
		q.withdrawAt(ep, state.Seq(tag))
		q.remove(state.Seq(tag), core.Deleted)
	})
	return nil
}

// Active implements Source.
func (*Browser) Active() bool { return true }

// Settle implements Source, and does nothing.
func (*Browser) Settle(uint64, Outcome) {}

func (b *Browser) granted() *grant { return &grant{queue: b.queue, right: config.ReadOnly} }

func (b *Browser) revoke(why error) {
	b.end(why)
	b.wake()
}

// Close implements Source.
func (b *Browser) Close(Outcome) {
	b.client.untrack(b)
	b.end(core.ConsumerGone)
}

func (b *Browser) end(why error) {
	q := b.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	b.ended = why
	b.loan.repay()
	q.browsers = slices.DeleteFunc(q.browsers, func(other *Browser) bool { return other == b })
}
