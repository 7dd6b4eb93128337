package traffic

import (
	"fmt"
	"math"
	"time"

	"sluice/integration/harness"
	"sluice/integration/torture/history"
)

// silence is how long a client bears with a node that says nothing, as a paused one does.
const silence = 3 * time.Second

// A port picks one of a node's addresses.
type port func(*harness.Broker) string

func smfPort(b *harness.Broker) string  { return b.SMF }
func mqttPort(b *harness.Broker) string { return b.MQTT }
func amqpPort(b *harness.Broker) string { return b.AMQP }
func restPort(b *harness.Broker) string { return b.REST }

// hosts are one client's addresses for the nodes.
type hosts struct {
	addresses []string
	at        int
	// served says that the last address did, which earns it another try.
	served bool
	// roams goes on to the next all the same.
	roams bool
}

// next returns each address in turn.
func (h *hosts) next() string {
	if !h.served || h.roams {
		h.at = (h.at + 1) % len(h.addresses)
	}
	h.served = false
	return h.addresses[h.at]
}

// reach returns a client's way to its nodes, each through a proxy of its own.
func (r *Run) reach(client string, at port) *hosts {
	nodes, roams := r.nodesFor(client)
	h := &hosts{roams: roams, at: len(nodes) - 1}
	for i, node := range nodes {
		h.addresses = append(h.addresses, r.through(fmt.Sprint(client, i), at(node)))
	}
	return h
}

// through returns the address of a proxy that cuts each connection at a random byte:
// some in the login, and some after megabytes. One cut in four reaches the server
// late, when the client may be back already.
func (r *Run) through(name, target string) string {
	p, random := harness.NewProxy(r.t, harness.Listen(r.t), target), r.Random("proxy of "+name)
	p.CutAfter(func() int {
		if r.calm.Load() {
			return math.MaxInt
		}
		return 1 + random.IntN(1<<(9+random.IntN(15)))
	}, func(l *harness.Link) {
		r.Record(history.Event{Kind: history.Cut})
		if random.IntN(4) == 0 {
			l.Lingers = true
			time.AfterFunc(time.Duration(random.IntN(100))*time.Millisecond, func() { _ = l.Server.Close() })
		}
	})
	return p.Address
}

// turnedAway is the error for a node that says it does not serve, as only one of a group may.
func (r *Run) turnedAway(answer any) error {
	if len(r.nodes) == 1 {
		return fmt.Errorf("%w: turned away with %v", errBroken, answer)
	}
	return fmt.Errorf("turned away with %v", answer)
}

// Serving waits until a node says that it is ready, and returns it.
func (r *Run) Serving() (serving *harness.Broker) {
	r.t.Helper()
	turn := 0
	harness.Eventually(r.t, "a node serves", func() bool {
		serving, turn = r.nodes[turn%len(r.nodes)], turn+1
		return serving.Ready()
	})
	return serving
}
