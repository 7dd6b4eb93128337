package router

import (
	"slices"
	"sync"

	"sluice/core"
	"sluice/spool/state"
)

// batch is the memory behind one Take.
type batch struct {
	deliveries []Delivery
	bytes      int
	bodies     []state.Body
	buf        []byte
}

var batches = sync.Pool{New: func() any { return &batch{} }}

const (
	keptBatchBytes = 2 << 20
	// readAheadBytes is about how much is read at a time to be looked at.
	readAheadBytes = 256 << 10
)

// reader holds a batch only while it is busy. It belongs to the goroutine that calls Take.
type reader struct{ batch *batch }

// start returns the batch, emptied.
func (r *reader) start() *batch {
	if r.batch == nil {
		r.batch = batches.Get().(*batch)
	}
	r.batch.deliveries, r.batch.bytes = r.batch.deliveries[:0], 0
	return r.batch
}

func (r *reader) rest() {
	if r.batch != nil && cap(r.batch.buf) <= keptBatchBytes {
		batches.Put(r.batch)
	}
	r.batch = nil
}

func (b *batch) full() bool { return len(b.deliveries) >= maxAssigned || b.bytes >= readAheadBytes }

func (b *batch) add(d Delivery) {
	b.deliveries = slices.Grow(b.deliveries, 1)[:len(b.deliveries)+1]
	slot := &b.deliveries[len(b.deliveries)-1]
	d.Message.Destination = slot.Message.Destination // often the same again, which saves a copy
	*slot = d
	b.bytes += int(d.entry.Body().Size)
}

// describe returns a message's delivery without its content. The caller holds mu.
func (q *queue) describe(ep *state.Endpoint, e state.Entry, p past) Delivery {
	inherited := e.Seq <= q.reach.inherited
	d := Delivery{
		Tag: uint64(e.Seq), Redelivered: p.delivered || inherited || e.Delivered(), Failures: int(p.failuresOf(e)),
		QoS: e.QoS(), Retain: e.Retain(), SubscriptionIDs: ep.SubscriptionIDs(e), Released: e.Released(),
		entry: e, death: ep.Death(e.Seq),
	}
	if inherited {
		d.Failures = max(d.Failures, 1)
	}
	return d
}

func (p *past) failuresOf(e state.Entry) uint8 {
	if p.delivered {
		return p.failures
	}
	return e.Failures()
}

// load reads the content of deliveries. It leaves out any that the endpoint has
// lost meanwhile, and tells lost, if that is set.
func (b *batch) load(q *queue, deliveries []Delivery, lost func(state.Seq)) ([]Delivery, error) {
	gone := func(d Delivery) bool {
		held := false
		q.view(func(ep *state.Endpoint) { _, held = ep.Entry(d.entry.Seq) })
		if !held && lost != nil {
			lost(d.entry.Seq)
		}
		return !held
	}
	for len(deliveries) > 0 {
		b.bodies = b.bodies[:0]
		for i := range deliveries {
			b.bodies = append(b.bodies, deliveries[i].entry.Body())
		}
		var err error
		b.buf, err = q.vpn.router.spool.Read(b.buf, b.bodies, func(i int) *core.Message { return &deliveries[i].Message })
		if err == nil {
			break
		}
		before := len(deliveries)
		if deliveries = slices.DeleteFunc(deliveries, gone); len(deliveries) == before {
			q.vpn.router.spool.Fail(err)
			return nil, core.SpoolUnavailable
		}
	}
	for i := range deliveries {
		d := &deliveries[i]
		d.Promoted = d.Message.Mode == core.Direct
		d.Message.Deadline, d.Message.Death, d.Message.Mode = d.entry.Deadline(), d.death, max(d.Message.Mode, core.NonPersistent)
	}
	return deliveries, nil
}
