package router

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"sluice/core"
	"sluice/core/config"
	"sluice/spool/state"
)

func toOne(topic, payload string) *core.Message {
	m := message(topic, payload, core.AtMostOnce)
	m.DeliverToOne = true
	return m
}

func (b *broker) worker(priority int, always bool) Source {
	p, err := b.login(Login{VPN: "v", Priority: priority})
	check(b.t, err)
	source, err := p.BindDirect(filter(b.t, core.SMF, "work/>"), BindOptions{Wake: func() {}, DeliverAlways: always})
	check(b.t, err)
	return source
}

func TestDeliverToOneBalancesWithinTheHighestPriorityPresent(t *testing.T) {
	b := newBroker(t)
	workers := []Source{b.worker(1, false), b.worker(1, false), b.worker(2, false), b.worker(1, true)}
	round := func(messages ...*core.Message) (counts [4]int) {
		p := b.connect()
		for _, m := range messages {
			p.send(m)
		}
		for i, w := range workers {
			counts[i] = len(take(t, w, 10))
		}
		return counts
	}
	expect(t, "equals, on topics of their own", round(toOne("work/1", ""), toOne("work/2", ""), toOne("work/3", ""), toOne("work/4", "")), [4]int{2, 2, 0, 4})
	expect(t, "without the flag", round(message("work/1", "", core.AtMostOnce)), [4]int{1, 1, 1, 1})
	guaranteed := toOne("work/1", "")
	guaranteed.Mode = core.Persistent
	expect(t, "guaranteed", round(guaranteed), [4]int{1, 1, 1, 1})
	workers[0].Close(Released)
	workers[1].Close(Released)
	expect(t, "failover", round(toOne("work/1", "")), [4]int{0, 0, 1, 1})
	workers[2].Close(Released)
	expect(t, "only the override", round(toOne("work/1", "")), [4]int{0, 0, 0, 1})
	expect(t, "a latecomer's backlog", len(take(t, b.worker(1, false), 10)), 0)
}

func TestReceivingFreesTheWindowAndOnlySettlingRemoves(t *testing.T) {
	b := newBroker(t)
	b.queue("q", nil, "t")
	p := b.connect()
	p.publish("t", "1 2 3 4 5")
	source := p.bind("q")
	window := NewWindow(source, 2)
	next := func() taken { return collect(t, func(int) ([]Delivery, error) { return window.Take(1 << 20) }) }

	first := next()
	expect(t, "a window's worth", first.String(), "1 2")
	expect(t, "settling", window.Settle(1, 1, Accepted), nil)
	expect(t, "after settling alone", next().String(), "")
	window.Received(first[1].Tag)
	window.Received(first[1].Tag)
	later := next()
	expect(t, "after receiving both", later.String(), "3 4")
	expect(t, "depth", b.status("q").Messages, 4)
	window.Resize(0)
	window.Received(later[1].Tag)
	expect(t, "stopped", next().String(), "")
	source.Close(Failed)
	expect(t, "received and not settled", take(t, p.bind("q"), 5).String(), "2* 3* 4* 5")
}

func TestStandbysAreToldInOrderThatTheyAreActive(t *testing.T) {
	b := newBroker(t)
	b.queue("q", nil)
	var (
		sources [3]Source
		wakes   [3]atomic.Int32
		err     error
	)
	for i := range sources {
		sources[i], err = b.connect().BindQueue("q", BindOptions{Wake: func() { wakes[i].Add(1) }})
		check(t, err)
	}
	describe := func() (all string) {
		for i, s := range sources {
			all += fmt.Sprint(s.Active(), wakes[i].Swap(0), ";")
		}
		return all
	}
	expect(t, "at first", describe(), "true 0;false 0;false 0;")
	sources[0].Close(Released)
	expect(t, "after the first left", describe(), "false 0;true 1;false 0;")
}

// countReads counts what a selector has been shown.
func (b *broker) countReads() *atomic.Int64 {
	reads := &atomic.Int64{}
	b.opts.Content = func(m *core.Message) core.Content {
		reads.Add(1)
		return content(m)
	}
	return reads
}

func (p *peer) flood(count int, m func(n int) *core.Message) {
	for n := range count {
		if err := p.Publish(m(n)); err != nil {
			p.t.Fatal(err)
		}
	}
	check(p.t, p.vpn.router.Sync())
}

func TestASelectorReachesAMessageBehindABacklogAndReadsEachOnce(t *testing.T) {
	const backlog = 20_000
	b := newBroker(t)
	b.queue("q", nonExclusive, "t")
	p, blue, red := b.connect(), message("t", "blue", core.AtLeastOnce), message("t", "red", core.AtLeastOnce)
	red.Header = []byte("colour=red")
	p.flood(backlog, func(int) *core.Message { return blue })
	p.send(red)

	var woken atomic.Bool
	reads := b.countReads()
	source, err := p.BindQueue("q", BindOptions{Wake: func() { woken.Store(true) }, Selector: "colour = 'red'"})
	check(t, err)
	found, pauses := take(t, source, 1), 0
	for ; len(found) == 0 && woken.Swap(false); pauses++ {
		found = take(t, source, 1)
	}
	expect(t, "found", found.String(), "red")
	expect(t, "it let the connection do other things meanwhile", pauses >= backlog/(sieveRounds*maxAssigned), true)

	other := p.bind("q")
	take(t, other, 1).settle(other, Released)
	found.settle(source, Released)
	expect(t, "found again", take(t, source, 1).String(), "red*")
	expect(t, "reads: each once, and the two that came back", reads.Load(), backlog+1+2)
	sieve := source.(*boundSource).flow.sieve.lanes[0]
	expect(t, "positions remembered", sieve.behind.count+sieve.approved.count <= 1, true)
}

func TestWithoutRedeliveryNotEvenACrashRepeatsAMessage(t *testing.T) {
	b := newBroker(t)
	b.queue("q", config.Values{"redeliveryEnabled": false}, "t")
	p := b.connect()
	p.publish("t", "seen unseen waiting")
	source := p.bind("q")
	take(t, source, 2)[1:].settle(source, Released)
	b.settle()
	b.crash()
	expect(t, "after the crash", take(t, b.connect().bind("q"), 3).String(), "unseen* waiting*")
	expect(t, "counted", b.status("q").Discards[state.Discard{Reason: core.RedeliveryLimit, Fate: state.MoveFailed}], 1)
}

func TestNoLocalKeepsOnlyTheConsumersOwnMessagesAway(t *testing.T) {
	b := newBroker(t)
	p, topic, opts := b.connect(), filter(t, core.SMF, "t"), BindOptions{Wake: func() {}, NoLocal: true}
	check(t, p.CreateEndpoint(config.TopicEndpoint, "te", nil))
	durable, err := p.BindTopicEndpoint("te", topic, opts)
	check(t, err)
	guaranteed, err := p.BindTopic(topic, opts)
	check(t, err)
	direct, err := p.BindDirect(topic, opts)
	check(t, err)
	p.publish("t", "own")
	b.connect().publish("t", "other")
	for _, source := range []Source{durable, guaranteed, direct} {
		expect(t, "delivered", take(t, source, 2).String(), "other")
	}
	status, err := b.EndpointStatus("v", config.TopicEndpoint, "te")
	check(t, err)
	expect(t, "counted", status.Discards[state.Discard{Reason: core.NoLocal}], 1)
}

func TestALastValueQueueWithoutConsumersUsesNoMoreMemoryOverTime(t *testing.T) {
	b := newBroker(t)
	b.queue("q", config.Values{"maxMsgSpoolUsage": 0, "deliveryDelay": 3600, "respectTtlEnabled": true, "maxTtl": 7200}, "t")
	m := message("t", "x", core.AtLeastOnce)
	for p, round := b.connect(), 0; round < 100; round++ {
		p.flood(3, func(int) *core.Message { return m })
	}
	b.settle()
	q, err := b.vpn("v").routes.find(config.Queue, "q")
	check(t, err)
	q.mu.Lock()
	defer q.mu.Unlock()
	if l := &q.line; l.delayed.count > 1 || l.delays.count+l.deadlines.count > 40 {
		t.Errorf("%d delayed, with %d and %d timers", l.delayed.count, l.delays.count, l.deadlines.count)
	}
}

func TestAnOpenBrowserSeesDelayedArrivals(t *testing.T) {
	b := newBroker(t)
	b.queue("q", config.Values{"deliveryDelay": 60}, "t")
	p := b.connect()
	browser, err := p.Browse("q", noWake)
	check(t, err)
	p.publish("t", "early")
	expect(t, "browsed", take(t, browser, 2).String(), "early")
	expect(t, "consumed", take(t, p.bind("q"), 2).String(), "")
}

func TestAnUrgentMessageWaitsBehindAtMostAHundredThatAreOnTheirWay(t *testing.T) {
	b := newBroker(t)
	b.queue("q", config.Values{"respectMsgPriorityEnabled": true}, "t")
	p, plain, urgent := b.connect(), message("t", "plain", core.AtLeastOnce), message("t", "urgent", core.AtLeastOnce)
	urgent.HasPriority, urgent.Priority = true, 9
	source := p.bind("q")
	take(t, source, 1000)
	p.flood(300, func(int) *core.Message { return plain })
	b.settle()
	p.send(urgent)
	expect(t, "its place", slices.IndexFunc(take(t, source, 1000), func(d Delivery) bool { return d.Message.HasPriority }), 100)
}

func TestPartitionsDetachAConsumerWithASelector(t *testing.T) {
	b := newBroker(t)
	b.queue("q", nonExclusive)
	source, err := b.connect().BindQueue("q", BindOptions{Wake: func() {}, Selector: "colour = 'red'"})
	check(t, err)
	b.set(queuePath("q"), config.Values{"partitionCount": 2})
	expectReason(t, "Take", second(source.Take(1, 1)), core.QueueChanged)
}

func TestWithoutRedeliveryAShutdownPassesNothingToAStandby(t *testing.T) {
	b := newBroker(t)
	b.queue("q", config.Values{"redeliveryEnabled": false}, "t")
	p := b.connect()
	p.publish("t", "once")
	active, standby := p.bind("q"), p.bind("q")
	take(t, active, 1)
	b.Shutdown()
	active.Close(Released)
	expect(t, "delivered again", take(t, standby, 1).String(), "")
}

func TestNegativeCreditIsNone(t *testing.T) {
	b := newBroker(t)
	b.queue("q", nil, "t")
	p := b.connect()
	browser, err := p.Browse("q", noWake)
	check(t, err)
	direct, err := p.BindDirect(filter(t, core.SMF, "t"), noWake)
	check(t, err)
	p.publish("t", "1")
	for _, source := range []Source{browser, direct, p.bind("q")} {
		expect(t, "taken", take(t, source, -2).String(), "")
	}
}
