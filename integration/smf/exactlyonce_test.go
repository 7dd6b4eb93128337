package smf_test

import (
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"sluice/integration/harness"
	"sluice/protocols/smf/client"
)

func TestCutsAndKillsLeaveEveryMessageOnceAndInOrder(t *testing.T) {
	messages, kills := 100_000, 5
	if harness.Race() { // which makes it several times as dear
		messages = 10_000
	}
	s := begin(t)
	s.broker.CreateQueue("q", nil, "t")
	proxy, random, cuts := harness.NewProxy(s, harness.Listen(s), s.broker.SMF), rand.New(rand.NewPCG(1, 0)), new(atomic.Int64)
	// The shorter budgets end within the login or the resume, and among the acks.
	within := []int{400, 3_000, 200_000, 200_000, 200_000}
	proxy.CutAfter(func() int { return 1 + random.IntN(within[random.IntN(len(within))]) }, func(*harness.Link) { cuts.Add(1) })
	var publisher *client.Client
	harness.Eventually(s, "a login gets through", func() bool {
		publisher, _ = client.Dial(s.ctx, client.Options{MaxReconnectDelay: 5 * time.Millisecond}, "smf://"+proxy.Address)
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
	if s.Logf("%d cuts", cuts.Load()); cuts.Load() < int64(messages/10_000) { // each 10,000 fill the largest budget three times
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
