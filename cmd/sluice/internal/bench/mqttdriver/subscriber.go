package mqttdriver

import (
	"context"
	"errors"
	"fmt"

	"sluice/cmd/sluice/internal/bench"
	"sluice/cmd/sluice/internal/bench/link"
	"sluice/protocols/mqtt/packet"
)

type subscriber struct {
	*conn
	driver   *Driver
	workload bench.Workload
	clientID string
	topics   link.Topics
	// persistent is whether the broker has a session to remove afterwards.
	persistent bool
	payloads   [][]byte
}

// Subscribe implements bench.Driver.
func (d *Driver) Subscribe(ctx context.Context, w bench.Workload, index int) (bench.Subscriber, error) {
	if d.options.Queue != "" {
		return nil, errors.New("MQTT cannot consume from a queue")
	}
	s := &subscriber{driver: d, workload: w, clientID: d.clientID("sub", index), topics: link.NewTopics(d.options, d.options.Topic, '/', w, 0)}
	clean := w.QoS == 0 || d.options.CleanSession
	var err error
	s.conn, err = d.dial(ctx, w, s.clientID, clean, func(c *conn) error {
		s.persistent = !clean
		return c.subscribe(d.options.Filter("+"), byte(w.QoS))
	})
	if err != nil {
		return nil, errors.Join(err, s.removeSession())
	}
	return s, nil
}

func (c *conn) subscribe(topic string, qos byte) (err error) {
	if c.Out, err = packet.AppendSubscribe(c.Out, version, 1, 0, packet.Subscription{Filter: topic, QoS: qos}); err != nil {
		return err
	}
	h, body, err := c.request(packet.SUBACK)
	if err != nil {
		return err
	}
	var suback packet.Suback
	if err := suback.Decode(h, body, version); err != nil {
		return err
	}
	switch code := suback.Codes[0]; {
	case code.Failed():
		return fmt.Errorf("the broker refused the subscription to %q", topic)
	case code != packet.Code(qos):
		return fmt.Errorf("the broker granted QoS %d, not %d", code, qos)
	}
	return nil
}

func (s *subscriber) Receive() ([][]byte, error) {
	s.payloads = s.payloads[:0]
	var message packet.Publish
	for wait := true; ; wait = false {
		h, body, err := s.next(wait)
		if err != nil || h.Type == 0 {
			return s.payloads, err
		}
		if h.Type != packet.PUBLISH {
			return nil, unexpected(h.Type)
		}
		if err := message.DecodeFromServer(h, body, version); err != nil {
			return nil, err
		}
		if message.QoS == 1 {
			ack := packet.Ack{Type: packet.PUBACK, PacketID: message.PacketID}
			s.Out = ack.Append(s.Out, packet.Peer{Version: version})
		}
		switch {
		case message.Retain: // It was on the topic before this run.
		case int(message.QoS) != s.workload.QoS:
			return nil, fmt.Errorf("the broker delivered at QoS %d, not %d", message.QoS, s.workload.QoS)
		default:
			if err := s.topics.Check(message.Topic); err != nil {
				return nil, err
			}
			s.payloads = append(s.payloads, message.Payload)
		}
	}
}

func (s *subscriber) Acknowledge() error { return s.Flush() }

func (s *subscriber) Close() error { return errors.Join(s.conn.Close(), s.removeSession()) }

// removeSession discards a persistent session by connecting with a clean one
// (MQTT 3.1.1 [MQTT-3.1.2-6]), even if the run was interrupted.
func (s *subscriber) removeSession() error {
	if !s.persistent {
		return nil
	}
	c, err := s.driver.dial(context.Background(), s.workload, s.clientID, true, nil)
	if err != nil {
		return fmt.Errorf("session %s may be left on the broker: %w", s.clientID, err)
	}
	return c.Close()
}
