package smfdriver

import (
	"bytes"
	"context"
	"fmt"

	"sluice/cmd/sluice/internal/bench"
	"sluice/cmd/sluice/internal/bench/link"
	"sluice/protocols/smf/frame"
	"sluice/translate/smfbody"
)

type subscriber struct {
	conn
	// topics is nil for a queue, which may have any subscriptions.
	topics   *link.Topics
	payloads [][]byte
	// checked is the header of a direct message whose body was its payload. The same bytes need no second decoding.
	checked []byte
	// received and settled are ids of guaranteed messages.
	received, settled uint64
	ranges            [1]frame.AppAck
}

// Subscribe implements bench.Driver. At QoS 1 and without a queue, it binds to a temporary topic endpoint.
func (d Driver) Subscribe(ctx context.Context, w bench.Workload, _ int) (bench.Subscriber, error) {
	s := new(subscriber)
	return s, s.dial(ctx, d.Options, w, func() (err error) {
		bind := frame.AssuredCtrl{Type: frame.Bind, QueueName: d.Queue, TransportWindow: frame.Some(w.Prefetch())}
		if d.Queue != "" {
			return s.openFlow("bind to the queue", bind)
		}
		s.topics = new(link.NewTopics(d.Options, d.Topic, '/', w, 0))
		if w.QoS > 0 {
			bind.TopicName, bind.Durability = d.Filter("*"), frame.Temporary
			return s.openFlow("bind to a temporary topic endpoint", bind)
		}
		request := frame.SMP{Type: frame.Subscribe, Flags: frame.SMPTopic | frame.SMPResponseRequired, Subscription: d.Filter("*")}
		if s.Out, err = request.Append(s.Out, asked); err != nil {
			return err
		}
		return s.request("subscribe")
	})
}

func (s *subscriber) Receive() ([][]byte, error) {
	s.payloads = s.payloads[:0]
	for wait := true; ; wait = false {
		whole, err := s.Next(wait)
		if whole == nil {
			return s.payloads, err
		} else if len(s.checked) > 0 && bytes.HasPrefix(whole, s.checked) {
			s.payloads = append(s.payloads, whole[len(s.checked):])
			continue
		}
		if err := s.decode(whole); err != nil {
			return s.payloads, err
		} else if s.frame.Protocol != frame.ProtocolTrMsg {
			continue
		}
		m, payload := &s.frame.Message, s.frame.Body
		if s.topics != nil {
			if err := s.topics.Check(m.Topic); err != nil {
				return nil, err
			}
		}
		if m.ContentSummary != nil {
			sections, err := smfbody.Split(m.ContentSummary, payload)
			if err != nil {
				return nil, fmt.Errorf("%w: %w", bench.ErrCorrupted, err)
			}
			payload = sections.Attachment
		} else if !m.MsgID.Set {
			s.checked = append(s.checked[:0], whole[:len(whole)-len(payload)]...)
		}
		s.received = m.MsgID.Or(s.received)
		s.payloads = append(s.payloads, payload)
	}
}

func (s *subscriber) Acknowledge() error {
	if !s.flow.Set || s.received == s.settled {
		return nil
	}
	s.ranges[0], s.settled = frame.AppAck{First: s.settled + 1, Last: s.received}, s.received
	ack := frame.AssuredCtrl{Type: frame.ClientAck, FlowID: s.flow, LastMsgIDAcked: frame.Some(s.received), AppAcks: s.ranges[:]}
	s.Out = ack.Append(s.Out, frame.Envelope{})
	return s.Flush()
}

func (s *subscriber) Close() error { return s.leave(frame.Unbind) }
