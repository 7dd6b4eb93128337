package amqpdriver

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync/atomic"

	"sluice/cmd/sluice/internal/bench"
	"sluice/cmd/sluice/internal/bench/link"
	"sluice/protocols/amqp/frame"
	"sluice/translate/amqptype"
)

const topicPrefix = "topic://"

// publisher's counts are serial numbers, which wrap around (AMQP 1.0 §2.8.10).
type publisher struct {
	conn
	// topics is nil unless each message names its own.
	topics  *link.Topics
	settled bool
	// framesEach is the most frames that a message takes.
	framesEach int
	sections   []byte
	tag        [4]byte

	queued, frames, acked uint32
	flushed               atomic.Uint32
	// creditEnd and windowEnd are how far the broker lets queued and frames go.
	creditEnd, windowEnd atomic.Uint32
}

// Publish implements bench.Driver.
func (d Driver) Publish(ctx context.Context, w bench.Workload, index int) (bench.Publisher, error) {
	p, target := &publisher{settled: w.QoS == 0}, new(frame.Target)
	switch {
	case d.NewTopics: // With no address, it is the anonymous relay.
		p.topics = new(link.NewTopics(d.Options, topicPrefix+d.Topic, '/', w, index))
	case d.Topic != "":
		target.Address = topicPrefix + d.Topic
	default:
		target.Address = d.Queue
	}
	attach := frame.Attach{Role: frame.Sender, SenderSettleMode: settleMode(w), Source: new(frame.Source), Target: target}
	if err := p.dial(ctx, d.Options, w, attach); err != nil {
		return nil, err
	}
	const sectionBytes = 64 // All but the payload and the topic's stem.
	p.framesEach = (w.PayloadBytes+len(d.Topic)+sectionBytes)/(p.maxFrameBytes-frame.TransferOverhead) + 1
	p.windowEnd.Store(p.begin.IncomingWindow)
	return p, nil
}

func (p *publisher) Room() int {
	credit, window := int(int32(p.creditEnd.Load()-p.queued)), int(min(p.windowEnd.Load()-p.frames, sessionWindow))
	return max(min(credit, window/p.framesEach), 0)
}

func (p *publisher) Queue(payload []byte) {
	b := amqptype.AppendDescriptor(p.sections[:0], amqptype.Header)
	b = amqptype.EndFields(amqptype.AppendBool(b, !p.settled), len(b)) // durable
	if p.topics != nil {
		b = amqptype.AppendDescriptor(b, amqptype.Properties)
		b = amqptype.EndFields(amqptype.AppendString(amqptype.AppendNull(amqptype.AppendNull(b)), p.topics.Next()), len(b)) // to
	}
	p.sections = amqptype.AppendBinary(amqptype.AppendDescriptor(b, amqptype.Data), payload)

	binary.BigEndian.PutUint32(p.tag[:], p.queued)
	transfer := frame.Transfer{DeliveryID: frame.Some(p.queued), DeliveryTag: p.tag[:], Settled: p.settled}
	for rest := p.sections; len(rest) > 0; p.frames++ {
		n := min(len(rest), p.maxFrameBytes-frame.TransferOverhead)
		transfer.Payload, transfer.More, rest = rest[:n], n < len(rest), rest[n:]
		p.Out = transfer.Append(p.Out, 0)
	}
	p.queued++
}

func (p *publisher) Flush() error {
	p.flushed.Store(p.queued)
	return p.conn.Flush()
}

func (p *publisher) ReadAcks() (count int, _ error) {
	for wait := true; ; wait = false {
		body, err := p.next(wait)
		switch body := body.(type) {
		case nil:
			return count, err
		case *frame.Flow: // AMQP 1.0 §2.5.6, §2.6.7
			p.windowEnd.Store(body.NextIncomingID.Value + body.IncomingWindow)
			if body.LinkCredit.Set {
				p.creditEnd.Store(body.DeliveryCount.Value + min(body.LinkCredit.Value, sessionWindow))
			}
		case *frame.Disposition:
			n := body.Last - body.First + 1
			if body.State.Code != amqptype.Accepted {
				return count, because("the broker did not accept a message", body.State.Error)
			} else if p.settled || n > p.flushed.Load()-p.acked {
				return count, fmt.Errorf("the broker accepted deliveries %d to %d out of turn", body.First, body.Last)
			}
			p.acked += n
			count += int(n)
		}
	}
}
