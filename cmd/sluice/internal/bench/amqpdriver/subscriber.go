package amqpdriver

import (
	"cmp"
	"context"
	"fmt"

	"sluice/cmd/sluice/internal/bench"
	"sluice/cmd/sluice/internal/bench/link"
	"sluice/protocols/amqp/frame"
	"sluice/translate/amqptype"
)

type subscriber struct {
	conn
	credit       uint32
	longestBytes int
	payloads     [][]byte
	// partial is the message that is arriving in several frames, and first the first of those.
	partial []byte
	first   frame.Transfer
	// received counts messages, and credited is that count at the last flow.
	frames, received, credited uint32
	// unsettled is the range to accept next, if owing is set.
	unsettled frame.Disposition
	owing     bool
}

// Subscribe implements bench.Driver.
func (d Driver) Subscribe(ctx context.Context, w bench.Workload, _ int) (bench.Subscriber, error) {
	s := &subscriber{
		credit: 2 * w.Prefetch(), longestBytes: w.PayloadBytes + link.ReadBytes,
		unsettled: frame.Disposition{Role: frame.Receiver, Settled: true, State: frame.State{Code: amqptype.Accepted}},
	}
	source := &frame.Source{Terminus: frame.Terminus{Address: cmp.Or(d.Queue, topicPrefix+d.Filter("*"))}}
	attach := frame.Attach{Role: frame.Receiver, SenderSettleMode: settleMode(w), Source: source, Target: new(frame.Target)}
	if err := s.dial(ctx, d.Options, w, attach); err != nil {
		return nil, err
	}
	s.grantCredit()
	if err := s.Flush(); err != nil {
		return nil, cmp.Or(err, s.Close())
	}
	return s, nil
}

func (s *subscriber) grantCredit() {
	flow := frame.Flow{
		NextIncomingID: frame.Some(s.begin.NextOutgoingID + s.frames), IncomingWindow: sessionWindow, OutgoingWindow: sessionWindow,
		Handle: frame.Some[uint32](0), DeliveryCount: frame.Some(s.firstDelivery + s.received), LinkCredit: frame.Some(s.credit),
	}
	s.Out, s.credited = flow.Append(s.Out, 0), s.received
}

func (s *subscriber) Receive() ([][]byte, error) {
	s.payloads = s.payloads[:0]
	for wait := true; ; wait = false {
		body, err := s.next(wait)
		if body == nil {
			return s.payloads, err
		}
		transfer, ok := body.(*frame.Transfer)
		if !ok {
			continue
		}
		s.frames++
		if !transfer.More && len(s.partial) == 0 {
			if err := s.take(transfer, transfer.Payload); err != nil {
				return nil, err
			}
			continue
		}
		if len(s.partial) == 0 {
			s.first = *transfer
		}
		if s.partial = append(s.partial, transfer.Payload...); len(s.partial) > s.longestBytes {
			return nil, fmt.Errorf("%w: it is far longer than was published", bench.ErrCorrupted)
		}
		if !transfer.More { // It ends the batch, since the next may need its buffer.
			err := s.take(&s.first, s.partial)
			s.partial = s.partial[:0]
			return s.payloads, err
		}
	}
}

// take adds a whole message's data section to the batch.
func (s *subscriber) take(first *frame.Transfer, sections []byte) error {
	s.received++
	if id := first.DeliveryID.Value; !first.Settled {
		if !s.owing || id != s.unsettled.Last+1 {
			s.settle()
			s.unsettled.First, s.owing = id, true
		}
		s.unsettled.Last = id
	}
	for r := amqptype.NewReader(sections); r.More(); r.Skip() {
		if r.Descriptor().Code == amqptype.Data {
			s.payloads = append(s.payloads, r.Binary())
			return nil
		}
	}
	return fmt.Errorf("%w: it has no data section", bench.ErrCorrupted)
}

func (s *subscriber) settle() {
	if s.owing {
		s.Out, s.owing = s.unsettled.Append(s.Out, 0), false
	}
}

func (s *subscriber) Acknowledge() error {
	s.settle()
	if s.received-s.credited >= s.credit/2 {
		s.grantCredit()
	}
	return s.Flush()
}
