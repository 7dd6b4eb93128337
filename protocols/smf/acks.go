package smf

import (
	"errors"
	"sync"

	"sluice/core"
	"sluice/protocols/internal/wire"
	"sluice/protocols/smf/frame"
	"sluice/router"
)

// acks turns the results of a connection's publishes into ClientAcks: one for a
// flow's whole run of stored messages, and one for each that was refused. Results
// come in order, so no ack overtakes a nack. Nobody calls the router under mu.
type acks struct {
	wire *wire.Conn

	mu sync.Mutex
	// owed has the flows whose latest ack is not yet in the output.
	owed []*flowAcks
}

// flowAcks is one flow's part of acks, whose lock guards it.
type flowAcks struct {
	all    *acks
	flowID uint32
	// stored is the id to acknowledge next, or zero.
	stored uint64
	listed bool
	// silenced says that nothing more may be acknowledged, as an earlier message's
	// outcome is unknown here.
	silenced bool
}

// Confirm implements router.Confirmer. The tag is the message's id.
func (f *flowAcks) Confirm(id uint64, result router.Result) {
	a := f.all
	a.mu.Lock()
	defer a.mu.Unlock()
	switch err := result.Err; {
	case f.silenced:
	case err == nil:
		if f.stored = max(f.stored, id); !f.listed {
			f.listed, a.owed = true, append(a.owed, f)
		}
	case errors.Is(err, core.SpoolUnavailable):
		f.silenced = true
		a.wire.Interrupt(err)
	case errors.Is(err, core.TakenOver):
		f.flush()
		f.silenced = true
		a.wire.Reply(func(b []byte) []byte {
			return appendEnd(b, frame.CloseFlow, f.flowID, core.TakenOver.With("the flow has been resumed elsewhere"))
		})
	default:
		if f.stored <= id { // the nack accepts them
			f.stored = 0
		}
		f.send(frame.AssuredCtrl{LastMsgIDAcked: frame.Some(id)}, publishing.envelope(frame.Optional[uint32]{}, err))
	}
}

func (f *flowAcks) askToResend(after uint64) {
	f.all.mu.Lock()
	defer f.all.mu.Unlock()
	if !f.silenced {
		f.send(frame.AssuredCtrl{LastMsgIDAcked: frame.Some(after), RetransmitRequest: true}, frame.Envelope{})
	}
}

func (f *flowAcks) send(ack frame.AssuredCtrl, e frame.Envelope) {
	ack.Type, ack.FlowID = frame.ClientAck, frame.Some(f.flowID)
	f.all.wire.Reply(func(b []byte) []byte { return ack.Append(b, e) })
}

func (f *flowAcks) flush() {
	if f.stored != 0 {
		f.send(frame.AssuredCtrl{LastMsgIDAcked: frame.Some(f.stored)}, frame.Envelope{})
		f.stored = 0
	}
}

// flush adds the acks that are owed to the output.
func (a *acks) flush() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, f := range a.owed {
		f.flush()
		f.listed = false
	}
	clear(a.owed)
	a.owed = a.owed[:0]
}
