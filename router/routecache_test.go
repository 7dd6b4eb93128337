package router

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sluice/core"
	"sluice/core/config"
)

// topicLog is a sink that keeps the topics.
type topicLog struct{ topics []string }

func (l *topicLog) Deliver(m *core.Message, _ bool, _ []uint32) core.Reason {
	l.topics = append(l.topics, m.Destination.Name)
	return core.OK
}

func TestTopicsThatDifferInTheirLastLevelEachGoTheirOwnWay(t *testing.T) {
	const unpublishable, unreceivable = "a/7", "a/8"
	for seed := range uint64(12) {
		b, rng, restricted := newBroker(t), rand.New(rand.NewPCG(seed, 0)), seed%2 == 0
		profile := config.At(config.ACLProfile, "v", "default")
		b.set(profile.Child(config.ACLPublish.Exceptions, "smf,"+unpublishable), nil)
		type listener struct {
			topicLog
			*Subscriber
			filter core.Filter
			want   []string
		}
		listeners := make([]listener, 3*burstSubscribers)
		for i := range listeners {
			listeners[i].Subscriber = b.connect().NewSubscriber(&listeners[i].topicLog)
		}
		subscribe := func(l *listener) {
			l.filter = filter(t, core.SMF, []string{"a/*", "a/>", "*/*", "a/>", "a/1", "a/2*", "*/3", "b/*", "a/4/>"}[rng.IntN(9)])
			check(t, l.Add(l.filter, false))
		}
		for i := range listeners {
			subscribe(&listeners[i])
		}
		if restricted { // only now, or it would refuse the wider filters
			b.set(profile.Child(config.ACLSubscribe.Exceptions, "smf,"+unreceivable), nil)
		}
		p, parent, flushEvery := b.connect(), "a/", []int{1, 5, 200}[seed%3]
		for range 2000 {
			if rng.IntN(10) == 0 {
				parent = []string{"a/", "a/", "b/", "a/4/", ""}[rng.IntN(5)]
			}
			topic := parent + []string{fmt.Sprint(rng.IntN(30)), fmt.Sprint(rng.Int()), "\xff"}[rng.IntN(21)/10]
			refused := topic == unpublishable || strings.HasSuffix(topic, "\xff")
			expect(t, "refusal of "+topic, p.Publish(message(topic, "", core.AtMostOnce)) != nil, refused)
			for i := range listeners {
				if l := &listeners[i]; !refused && l.filter.Matches(topic) && (!restricted || topic != unreceivable) {
					l.want = append(l.want, topic)
				}
			}
			if rng.IntN(flushEvery) == 0 {
				p.Flush()
			}
			if l := &listeners[rng.IntN(len(listeners))]; !restricted && rng.IntN(100) == 0 {
				check(t, l.Remove(l.filter))
				subscribe(l)
			}
		}
		p.Flush()
		for i := range listeners {
			if l := &listeners[i]; !slices.Equal(l.topics, l.want) {
				t.Errorf("seed %d: subscriber %d got %d messages that are not the %d wanted", seed, i, len(l.topics), len(l.want))
			}
		}
	}
}

func TestTopicsThatShareARouteAreCountedApart(t *testing.T) {
	b := newBroker(t)
	check(t, b.connect().NewSubscriber(nowhere{}).Add(filter(t, core.SMF, "t/*"), false))
	p := b.connect()
	for n := range 600 {
		check(t, p.Publish(message([]string{"t/a", "t/b", "t/a", "t/c", "t/a", "t/b"}[n%6], "x", core.AtMostOnce)))
	}
	p.Flush()
	streams, err := b.Streams("v")
	check(t, err)
	counts := map[string]int64{}
	for _, s := range streams {
		counts[s.To.Name] = s.Messages
	}
	expect(t, "messages", fmt.Sprint(counts), "map[t/a:300 t/b:200 t/c:100]")
}

func TestANewTopicOnEveryMessageAllocatesNextToNothing(t *testing.T) {
	b := newBroker(t)
	subscriber := b.connect().NewSubscriber(nowhere{})
	for _, text := range []string{"t/>", "t/*"} {
		check(t, subscriber.Add(filter(t, core.SMF, text), false))
	}
	p, messages := b.connect(), make([]*core.Message, 1000)
	for i := range messages {
		messages[i] = message(fmt.Sprint("t/", i), "x", core.AtMostOnce)
	}
	allocations := testing.AllocsPerRun(5, func() {
		for _, m := range messages {
			check(t, p.Publish(m))
		}
		p.Flush()
	})
	if allocations > float64(len(messages)/20) {
		t.Errorf("%v allocations for %d messages", allocations, len(messages))
	}
}

func BenchmarkNewTopicsAmongAMillionSubscriptions(b *testing.B) {
	broker := newBroker(b)
	routes, others := &broker.vpn("v").routes, &subscriber{}
	for n := range 1_000_000 {
		f := filter(b, core.MQTT, fmt.Sprintf([]string{"t/+/alarm-%d", "t/device-%d/#", "t/device-%d/state"}[min(n%10, 2)], n))
		routes.trie.Add(f, &subscription{owner: others})
	}
	check(b, broker.connect().NewSubscriber(nowhere{}).Add(filter(b, core.SMF, "t/>"), false))
	for name, around := range map[string][2]string{"id last": {"t/order/", ""}, "id inside": {"t/", "/order"}} {
		b.Run(name, func(b *testing.B) {
			p, m := broker.connect(), message("", "payload", core.AtMostOnce)
			for n := 0; b.Loop(); n++ {
				m.Destination.Name = around[0] + strconv.Itoa(n) + around[1]
				if _ = p.Publish(m); n%500 == 0 {
					p.Flush()
				}
			}
		})
	}
}
