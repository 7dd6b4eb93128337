package amqp

import (
	"errors"
	"sync"

	"sluice/core"
	"sluice/protocols/amqp/frame"
	"sluice/protocols/internal/wire"
	"sluice/router"
	"sluice/translate/amqptype"
)

// run is a disposition on a channel, which grows while the deliveries that
// follow it have the same state.
type run struct {
	channel uint16
	frame.Disposition
}

// extend adds the next run to r, if it continues it. A run does not wrap around
// with the ids, which some clients cannot follow.
func (r *run) extend(next run) bool {
	if next.First != r.Last+1 || next.First == 0 || next.channel != r.channel || next.Settled != r.Settled || next.State != r.State {
		return false
	}
	r.Last = next.Last
	return true
}

func (r *run) append(b []byte) []byte { return r.Append(b, r.channel) }

// confirms turns the results of a connection's publishes into dispositions. It
// keeps nothing per delivery, since the tag says all that one needs: the reader
// waits for them before a link or session ends, so the channel is still right.
type confirms struct {
	wire *wire.Conn
	// awaited counts the publishes that the router has yet to confirm.
	awaited sync.WaitGroup

	mu      sync.Mutex
	latest  run
	pending bool
}

func confirmTag(channel uint16, a *arrival) uint64 {
	return uint64(a.settleMode)<<48 | uint64(channel)<<32 | uint64(a.id)
}

// Confirm implements router.Confirmer.
func (c *confirms) Confirm(tag uint64, result router.Result) {
	defer c.awaited.Done()
	if errors.Is(result.Err, core.SpoolUnavailable) { // neither outcome would be known to be true
		c.wire.Interrupt(result.Err)
		return
	}
	outcome := frame.State{Code: amqptype.Accepted}
	if result.Err != nil {
		outcome = rejection(result.Err)
	}
	c.add(tag, outcome)
}

func (c *confirms) add(tag uint64, outcome frame.State) {
	next := run{uint16(tag >> 32), frame.Disposition{
		Role: frame.Receiver, First: uint32(tag), Last: uint32(tag),
		Settled: frame.ReceiverSettleMode(tag>>48) == frame.First, State: outcome,
	}}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.pending || !c.latest.extend(next) {
		c.flushLocked()
		c.latest, c.pending = next, true
	}
}

// flush adds the latest run to the output.
func (c *confirms) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flushLocked()
}

func (c *confirms) flushLocked() {
	if c.pending {
		c.pending = false
		c.wire.Reply(c.latest.append)
	}
}

// wait returns once every publish so far has its disposition in the output.
func (c *confirms) wait() {
	c.awaited.Wait()
	c.flush()
}
