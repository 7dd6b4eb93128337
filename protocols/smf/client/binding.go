package client

import (
	"errors"

	"sluice/protocols/smf/frame"
)

// maxAckRanges keeps a ClientAck far below the broker's limit on a control frame.
const maxAckRanges = 4096

// A binding is a consumer's flow on one connection. Its deliveries are numbered
// from 1. The broker is told that one was received only when the program takes it,
// so the window bounds what waits here.
type binding struct {
	consumer *Consumer
	conn     *conn
	id       uint32

	// waiting has the deliveries after taken.
	waiting fifo[arrival]
	taken   uint64
	// ended is the last delivery that belonged to an earlier transaction.
	ended uint64

	// reported and window are what the broker was last told, and outcomes what it is yet to be.
	reported uint64
	window   uint32
	outcomes []frame.AppAck
	owing    bool
}

var errOverrun = errors.New("the broker sent a message out of order or beyond the window")

func (b *binding) last() uint64 { return b.taken + uint64(b.waiting.len()) }

func (b *binding) arrive(id uint64, a arrival) error {
	if id != b.last()+1 || b.waiting.len() >= int(b.consumer.window) {
		return errOverrun
	}
	b.waiting.push(a)
	b.consumer.arrived.broadcast()
	return nil
}

func (b *binding) take() arrival {
	if b.taken++; b.taken-b.reported >= uint64(b.consumer.window+1)/2 {
		b.owe()
	}
	return b.waiting.pop()
}

func (b *binding) settle(first, last uint64, outcome frame.Outcome) {
	if n := len(b.outcomes) - 1; n >= 0 && b.outcomes[n].Outcome == outcome && b.outcomes[n].Last+1 == first {
		b.outcomes[n].Last = last
	} else {
		b.outcomes = append(b.outcomes, frame.AppAck{First: first, Last: last, Outcome: outcome})
	}
	b.owe()
}

// releaseWaiting gives back the deliveries that the program has not taken.
func (b *binding) releaseWaiting() {
	if last := b.last(); last > b.taken {
		b.settle(b.taken+1, last, frame.Released)
		b.waiting, b.taken, b.ended = fifo[arrival]{}, last, last
	}
}

// owe has the writer tell the broker whatever has changed by the time it writes.
func (b *binding) owe() {
	if !b.owing {
		b.owing, b.conn.owing = true, append(b.conn.owing, b)
		b.conn.wake()
	}
}

func (cn *conn) appendAcks() {
	for _, b := range cn.owing {
		if b.owing = false; b.consumer.binding == b {
			cn.output = b.appendAcks(cn.output)
		}
	}
	clear(cn.owing)
	cn.owing = cn.owing[:0]
}

func (b *binding) appendAcks(output []byte) []byte {
	window := b.consumer.wantedWindow()
	ack := frame.AssuredCtrl{Type: frame.ClientAck, FlowID: frame.Some(b.id), AppAcks: b.outcomes}
	for outcomes := b.outcomes; len(outcomes) > maxAckRanges; ack.AppAcks = outcomes {
		ack.AppAcks, outcomes = outcomes[:maxAckRanges], outcomes[maxAckRanges:]
		output = ack.Append(output, frame.Envelope{})
	}
	ack.LastMsgIDAcked = frame.Optional[uint64]{Value: b.taken, Set: b.taken != b.reported}
	ack.TransportWindow = frame.Optional[uint32]{Value: window, Set: window != b.window}
	b.outcomes, b.reported, b.window = b.outcomes[:0], b.taken, window
	if len(ack.AppAcks) == 0 && !ack.LastMsgIDAcked.Set && !ack.TransportWindow.Set {
		return output
	}
	return ack.Append(output, frame.Envelope{})
}
