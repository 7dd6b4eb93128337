package smf_test

import (
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sluice/integration/harness"
	"sluice/protocols/smf/client"
)

// cutter relays connections to the broker, and cuts each at a random byte of
// either direction. It counts those cuts.
func (s scene) cutter() (address string, cuts *atomic.Int64) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	s.ok(err)
	cuts = new(atomic.Int64)
	var relays sync.WaitGroup
	relay := func(to, from net.Conn, budget int64) {
		relays.Go(func() {
			if _, err := io.CopyN(to, from, budget); err == nil {
				cuts.Add(1)
			}
			_, _ = to.Close(), from.Close()
		})
	}
	random := rand.New(rand.NewPCG(1, 0))
	// One in four falls within the login or the resume.
	budget := func(most int64) int64 {
		if random.IntN(4) == 0 {
			most = 400
		}
		return 1 + random.Int64N(most)
	}
	relays.Go(func() {
		for near, err := ln.Accept(); err == nil; near, err = ln.Accept() {
			if far, err := net.Dial("tcp", s.broker.SMF); err != nil {
				_ = near.Close()
			} else {
				relay(far, near, budget(200_000))
				relay(near, far, budget(2_000))
			}
		}
	})
	s.Cleanup(func() {
		_ = ln.Close()
		relays.Wait()
	})
	return ln.Addr().String(), cuts
}

func TestCutsAndKillsLeaveEveryMessageOnceAndInOrder(t *testing.T) {
	const messages, kills = 100_000, 5
	s := begin(t)
	s.broker.CreateQueue("q", nil, "t")
	address, cuts := s.cutter()
	var publisher *client.Client
	harness.Eventually(s, "a login gets through", func() bool {
		publisher, _ = client.Dial(s.ctx, client.Options{MaxReconnectDelay: 5 * time.Millisecond}, "smf://"+address)
		return publisher != nil
	})
	defer publisher.Close(s.ctx)

	// The publisher goes on while the broker is killed, so each kill finds messages under way.
	killNow, receipts := make(chan struct{}), make([]*client.Receipt, messages)
	var err error
	go func() {
		defer close(killNow)
		for n := 0; n < messages && err == nil; n++ {
			if n > 0 && n%(messages/(kills+1)+1) == 0 {
				killNow <- struct{}{}
			}
			receipts[n], err = publisher.PublishAsync(s.ctx, &client.Message{Destination: client.Topic("t"), Mode: client.Persistent, Body: strconv.Itoa(n)})
		}
	}()
	killed := 0
	for range killNow {
		s.broker.Crash()
		killed++
	}
	s.ok(err)
	for _, receipt := range receipts {
		s.ok(receipt.Wait(s.ctx))
	}
	expect(s, "the kills", killed, kills)
	if s.Logf("%d cuts", cuts.Load()); cuts.Load() < 25 { // the messages take more than 25 of the largest budget
		s.Fatal("too few to prove anything")
	}

	s.broker.Crash()
	expect(s, "the messages in the queue", s.broker.Depth("q"), messages)
	consumer, err := s.client(client.Options{}, s.broker.SMF).Consume(s.ctx, "q", client.ConsumeOptions{})
	s.ok(err)
	for n := range messages {
		d, err := consumer.Receive(s.ctx)
		if err != nil || d.Body != strconv.Itoa(n) || d.Ack() != nil {
			s.Fatalf("message %d: got %+v, %v", n, d, err)
		}
	}
	s.ok(consumer.Close(s.ctx))
	expect(s, "the messages left", s.broker.Depth("q"), 0)
}
