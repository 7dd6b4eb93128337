package mqttdriver

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"

	"sluice/cmd/sluice/internal/bench"
	"sluice/cmd/sluice/internal/bench/link"
	"sluice/protocols/mqtt/packet"
)

type publisher struct {
	*conn
	topics        link.Topics
	message       packet.Publish
	queued, acked uint64
	// flushed is queued, for the goroutine that reads.
	flushed atomic.Uint64
}

// Publish implements bench.Driver.
func (d *Driver) Publish(ctx context.Context, w bench.Workload, index int) (bench.Publisher, error) {
	c, err := d.dial(ctx, w, d.clientID("pub", index), true, nil)
	if err != nil {
		return nil, err
	}
	return &publisher{conn: c, topics: link.NewTopics(d.options, d.options.Topic, '/', w, index), message: packet.Publish{QoS: byte(w.QoS)}}, nil
}

// packetID is the identifier of a publisher's nth message.
func packetID(n uint64) uint16 { return uint16(n%math.MaxUint16) + 1 }

func (p *publisher) Room() int { return math.MaxInt }

func (p *publisher) Queue(payload []byte) {
	p.message.Topic, p.message.PacketID, p.message.Payload = p.topics.Next(), packetID(p.queued), payload
	p.Out = p.message.Append(p.Out, version)
	p.queued++
}

func (p *publisher) Flush() error {
	p.flushed.Store(p.queued)
	return p.conn.Flush()
}

func (p *publisher) ReadAcks() (int, error) {
	for count := 0; ; count++ {
		h, body, err := p.next(count == 0)
		if err != nil || h.Type == 0 {
			return count, err
		}
		if h.Type != packet.PUBACK {
			return count, unexpected(h.Type)
		}
		var ack packet.Ack
		if err := ack.Decode(h, body, version); err != nil {
			return count, err
		}
		if p.acked == p.flushed.Load() || ack.PacketID != packetID(p.acked) { // MQTT 3.1.1 [MQTT-4.6.0-2]
			return count, fmt.Errorf("the broker acknowledged packet %d out of turn, after %d acknowledgements in order", ack.PacketID, p.acked)
		}
		p.acked++
	}
}
