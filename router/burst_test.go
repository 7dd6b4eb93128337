package router

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"sluice/core"
)

// spaced is a Form of payloads after a space each. It cannot encode one that ends in 77.
type spaced struct{}

func (spaced) AppendDirect(buf []byte, m *core.Message) ([]byte, bool) {
	return fmt.Appendf(buf, " %s", m.Payload), !strings.HasSuffix(string(m.Payload), "77")
}

// bulkPeer takes every second burst in one piece.
type bulkPeer struct {
	*peer
	offers int
}

func (*bulkPeer) Form() Form { return spaced{} }

func (p *bulkPeer) DeliverAll(encoded []byte, count int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.offers++; p.offers%2 == 0 {
		return false
	}
	expect(p.t, "count", count, strings.Count(string(encoded), " "))
	p.direct = append(p.direct, string(encoded[1:]))
	return true
}

func TestBurstsGiveEverySubscriberWhatSingleMessagesWould(t *testing.T) {
	t.Run("few", func(t *testing.T) { compareBursts(t, 1) })
	t.Run("many", func(t *testing.T) { compareBursts(t, burstSubscribers) })
}

func compareBursts(t *testing.T, bulkSubscribers int) {
	b, rng := newBroker(t), rand.New(rand.NewPCG(1, 1))
	b.queue("q", nil, "t/stored")
	plain, all := b.connect(), filter(t, core.SMF, "t/>")
	var bulks []*bulkPeer
	for range bulkSubscribers {
		p := &bulkPeer{peer: b.connect()}
		check(t, p.NewSubscriber(p).Add(all, false))
		bulks = append(bulks, p)
	}
	check(t, plain.NewSubscriber(plain).Add(all, false))
	choosy, err := b.connect().BindDirect(all, BindOptions{Wake: func() {}, Selector: "odd = '1'"})
	check(t, err)

	var sent, odd []string
	p, topic, borrowed := b.connect(), "t/a", make([]byte, 0, 16)
	for n := range 2000 {
		if rng.IntN(30) == 0 {
			topic = []string{"t/a", "t/b", "t/stored"}[rng.IntN(3)]
		}
		m := message(topic, "", core.QoS(pick(rng.IntN(50) == 0, 1, 0)))
		m.Payload, m.Header = fmt.Append(borrowed, n), fmt.Append(nil, "odd=", n%2)
		if check(t, p.Publish(m)); rng.IntN(40) == 0 {
			p.Drain()
		}
		if sent = append(sent, fmt.Sprint(n)); n%2 == 1 {
			odd = append(odd, fmt.Sprint(n))
		}
	}
	p.Close()
	expect(t, "one at a time", plain.received(), strings.Join(sent, " "))
	expect(t, "selected", take(t, choosy, len(sent)).String(), strings.Join(odd, " "))
	for _, each := range bulks {
		expect(t, "in bulk", each.received(), strings.Join(sent, " "))
		expect(t, "offered bursts", each.offers > 10, true)
		expect(t, "counted", each.stats.sent.Load(), int64(len(sent)))
	}
}
