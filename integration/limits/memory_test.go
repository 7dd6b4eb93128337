//go:build limits

package limits_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"sluice/integration/harness"
)

// keepServed has a tenant's real clients exchange messages over every pair of
// protocols, until the result is called. That returns how many rounds they made.
func (v *tenant) keepServed(t *testing.T) (stop func() int) {
	exchange, stopping, rounds := v.exchange(t), make(chan struct{}), make(chan int, 1)
	go func() {
		for round := 0; ; round++ {
			payload := []byte(strings.Repeat(fmt.Sprintf("%07d ", round), []int{10, 1000, 32_000}[round%3]))
			if err := exchange(payload); err != nil {
				t.Errorf("the healthy tenant: %v", err)
			}
			select {
			case <-stopping:
			case <-t.Context().Done():
			case <-time.After(10 * time.Millisecond):
				continue
			}
			rounds <- round + 1
			return
		}
	}()
	return func() int {
		close(stopping)
		return <-rounds
	}
}

// misbehave opens, over each protocol, connections that send part of a message or
// of a login, and others that claim more than any limit.
func (v *tenant) misbehave(t *testing.T) (peers []*peer) {
	for range 25 {
		for _, p := range allProtocols {
			part, login, claim, earlyClaim := v.connect(t, p), v.dial(t, p), v.connect(t, p), v.dial(t, p)
			part.sendPart(4 * mib)
			claim.write(claim.claim(256_000_000))
			earlyClaim.write(earlyClaim.claimLogin(256_000_000))
			if size := map[protocol]int{mqtt: 500 * kib, amqp: 20 * kib, smf: 8 * kib}[p]; p == rest {
				login.write([]byte("POST /t HTTP/1.1\r\nLong: " + strings.Repeat("x", 120*kib)))
			} else {
				login.write(append(login.claimLogin(size), make([]byte, size-100)...))
			}
			peers = append(peers, part, login, claim, earlyClaim)
		}
	}
	return peers
}

// stallMany opens 500 subscribers to the topic "t" that never read, over the
// protocols that can subscribe, half of them for guaranteed messages.
func (v *tenant) stallMany(t *testing.T) (peers []*peer) {
	for i := range 500 {
		p, guaranteed, name := subscribing[i%3], i%2 == 0, "t"
		if p == smf && guaranteed {
			name = fmt.Sprint("q", i)
			v.configure(http.MethodPut, "/queues/"+name, harness.JSON{"ingressEnabled": true, "egressEnabled": true, "permission": "consume", "maxMsgSize": 30_000_000})
			v.configure(http.MethodPost, "/queues/"+name+"/subscriptions", harness.JSON{"subscriptionTopic": "t"})
		}
		peers = append(peers, v.stall(t, p, name, guaranteed))
	}
	return peers
}

func TestOneTenantCannotTakeAnothersMemory(t *testing.T) {
	for name, flood := range map[string]func(*testing.T, *tenant){
		"small messages": func(t *testing.T, v *tenant) { v.flood(t, 2000, 8*kib) },
		"large messages": func(t *testing.T, v *tenant) { v.flood(t, 1, 8*mib); v.flood(t, 500, 8*kib) },
		"the largest":    func(t *testing.T, v *tenant) { v.flood(t, 1, 29_999_000) },
	} {
		t.Run(name, func(t *testing.T) {
			healthy := start(t, nil, nil, "--memory-limit", "256MiB")
			greedy, stop := healthy.neighbour(t, "greedy"), healthy.keepServed(t)
			leave := func(peers []*peer) {
				t.Logf("the greedy tenant buffers %d MiB", greedy.buffered()/mib)
				harness.Check(t, healthy.admitsNewcomers(t))
				for _, c := range peers {
					c.close()
				}
				greedy.expectAllGivenBack(t)
			}
			stalled := greedy.stallMany(t)
			flood(t, greedy)
			leave(append(stalled, greedy.misbehave(t)...))
			leave(greedy.misbehave(t)) // with all of the budget for input

			rounds, peak := stop(), healthy.broker.PeakResidentBytes()
			t.Logf("peak resident memory %d MiB; %d discards; %d rounds of the healthy tenant", peak/mib, greedy.discarded("buffers full"), rounds)
			if peak > 256*mib || greedy.discarded("buffers full") == 0 || healthy.discarded("buffers full") != 0 {
				t.Errorf("want at most 256 MiB, and discards for the greedy tenant alone")
			}
		})
	}
}

// admitsNewcomers checks that new clients can still log in.
func (v *tenant) admitsNewcomers(t *testing.T) error {
	for _, p := range allProtocols {
		if answer := v.dial(t, p).login(); answer != "" {
			return fmt.Errorf("logging in over %s: %s", p, answer)
		}
	}
	return nil
}
