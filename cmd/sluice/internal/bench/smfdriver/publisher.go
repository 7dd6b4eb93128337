package smfdriver

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync/atomic"

	"sluice/cmd/sluice/internal/bench"
	"sluice/cmd/sluice/internal/bench/link"
	"sluice/protocols/smf/frame"
)

type publisher struct {
	conn
	topics link.Topics
	header frame.TrMsg
	window uint64
	// The counts of guaranteed messages, which are also their ids.
	queued         uint64
	flushed, acked atomic.Uint64
}

// Publish implements bench.Driver.
func (d Driver) Publish(ctx context.Context, w bench.Workload, index int) (bench.Publisher, error) {
	p := &publisher{topics: link.NewTopics(d.Options, cmp.Or(d.Topic, "#P2P/QUE/"+d.Queue), '/', w, index), window: math.MaxInt32}
	return p, p.dial(ctx, d.Options, w, func() error {
		if w.QoS == 0 {
			return nil
		}
		err := p.openFlow("open a flow", frame.AssuredCtrl{Type: frame.OpenFlow, Window: frame.Some(uint8(min(w.Window, math.MaxUint8)))})
		p.window = uint64(p.control.AnyWindow().Value)
		p.header = frame.TrMsg{Flags: frame.Assured, DeliveryMode: frame.Some(frame.Persistent), FlowID: p.flow}
		return err
	})
}

func (p *publisher) Room() int { return int(p.window - (p.queued - p.acked.Load())) }

func (p *publisher) Queue(payload []byte) {
	if p.flow.Set {
		p.queued++
		p.header.MsgID, p.header.PrevMsgID = frame.Some(p.queued), frame.Some(p.queued-1)
	}
	p.header.Topic = p.topics.Next()
	p.Out = p.header.Append(p.Out, payload)
}

func (p *publisher) Flush() error {
	p.flushed.Store(p.queued)
	return p.conn.Flush()
}

func (p *publisher) ReadAcks() (count int, _ error) {
	for wait := true; ; wait = false {
		if ok, err := p.next(wait); !ok || err != nil {
			return count, err
		}
		if p.frame.Protocol != frame.ProtocolAssuredCtrl || p.control.Type != frame.ClientAck {
			continue
		}
		acked, last := p.acked.Load(), p.control.LastMsgIDAcked.Value
		if last < acked || last > p.flushed.Load() || p.control.RetransmitRequest {
			return count, fmt.Errorf("the broker acknowledged message %d out of turn, or asked for those after it again", last)
		}
		count += int(last - acked)
		p.acked.Store(last)
	}
}

func (p *publisher) Close() error { return p.leave(frame.CloseFlow) }
