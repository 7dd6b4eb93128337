package router

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"sluice/core"
)

var clusterSeeds = flag.Int("cluster-seeds", 4, "how many seeded runs of faults a cluster goes through")

// Every member publishes to a session, an exclusive queue and a shared one, while
// packets are lost, members are cut off, and their power fails.
func TestForwardingLosesRepeatsAndReordersNothing(t *testing.T) {
	for seed := range uint64(*clusterSeeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			inCluster(t, 3, func(t *testing.T, n *network, a, b *node) {
				a.queue("ordered", nil, "t")
				a.queue("spread", shared, "t")
				b.open(lasting("s")).subscribe("t", 1).session.Close(Farewell{})
				sent := n.publishThroughFaults(seed)
				time.Sleep(time.Minute)
				expectStreams(t, "session", n.await(b.open(lasting("s"))), sent, true)
				expectStreams(t, "ordered", n.consume(a.connect().bind("ordered")), sent, true)
				expectStreams(t, "spread", n.consume(b.connect().bind("spread")), sent, false)
			})
		})
	}
}

// publishThroughFaults returns how many messages each member has acknowledged. Consumers
// that take nothing keep the queues' backlogs moving.
func (n *network) publishThroughFaults(seed uint64) (sent map[string]int) {
	rng, losses := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1))
	n.mu.Lock()
	n.lose = func() bool { return losses.IntN(40) == 0 }
	n.mu.Unlock()
	sent = map[string]int{}
	var idle Source
	for range 120 {
		each := n.nodes[rng.IntN(len(n.nodes))]
		switch fault := rng.IntN(12); {
		case each.down:
			each.boot()
		case fault == 0:
			each.kill()
		case fault < 4:
			n.isolate(each, fault == 1)
		case fault == 4:
			if idle != nil {
				idle.Close(Released)
			}
			idle = each.connect().bind("spread")
		default:
			p := each.connect()
			for range 1 + rng.IntN(5) {
				p.send(message("t", fmt.Sprint(each.name, " ", sent[each.name]), core.AtLeastOnce))
				sent[each.name]++
			}
			p.Close()
		}
		if rng.IntN(2) == 0 {
			time.Sleep(time.Duration(rng.ExpFloat64() * float64(3*clusterTick)))
		}
	}
	if idle != nil {
		idle.Close(Released)
	}
	n.mu.Lock()
	n.lose = nil
	n.mu.Unlock()
	for _, each := range n.nodes {
		if n.isolate(each, false); each.down {
			each.boot()
		}
	}
	return sent
}

func expectStreams(t *testing.T, what string, got taken, sent map[string]int, inOrder bool) {
	t.Helper()
	seen, counts := map[string]bool{}, map[string]int{}
	for _, d := range got {
		payload := string(d.Message.Payload)
		member, number, _ := strings.Cut(payload, " ")
		if seen[payload] || inOrder && number != fmt.Sprint(counts[member]) {
			t.Fatalf("%s: got %q after %d of that member's", what, payload, counts[member])
		}
		seen[payload] = true
		counts[member]++
	}
	expect(t, what, fmt.Sprint(counts), fmt.Sprint(sent))
}
