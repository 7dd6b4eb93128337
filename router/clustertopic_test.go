package router

import (
	"context"
	"testing"
	"time"

	"sluice/core"
	"sluice/core/config"
)

// withTopicEndpoint runs a test on members whose topic endpoint "te" subscribes to "old".
func withTopicEndpoint(t *testing.T, size int, values config.Values, test func(t *testing.T, n *network, a, b *node)) {
	inCluster(t, size, func(t *testing.T, n *network, a, b *node) {
		at := config.At(config.TopicEndpoint, "v", "te")
		a.set(at, config.Values{"ingressEnabled": true, "egressEnabled": true, "permission": "modify-topic"})
		a.set(at, values)
		a.bindTopic("old").Close(Released)
		n.rest()
		test(t, n, a, b)
	})
}

func (each *node) bindTopic(topic string) Source {
	each.t.Helper()
	source, err := each.connect().BindTopicEndpoint("te", filter(each.t, core.SMF, topic), noWake)
	check(each.t, err)
	return source
}

func TestATopicEndpointHasOneSubscriptionInTheCluster(t *testing.T) {
	withTopicEndpoint(t, 2, nil, func(t *testing.T, n *network, a, b *node) {
		b.connect().publish("old", "1")
		a.connect().publish("old", "2")
		source := b.bindTopic("old")
		expect(t, "resumed elsewhere", sorted(n.consume(source).String()), "1 2")
		source.Close(Released)
		a.connect().publish("old", "stale")
		n.rest()
		source = a.bindTopic("new")
		b.connect().publish("old", "missed")
		b.connect().publish("new", "3")
		expect(t, "after a change", n.consume(source).String(), "3")
	})
}

// The message is in the outbox by its turn if the endpoint is non-exclusive, and by a move if not.
func TestAMessageOnItsWayDoesNotOutliveTheSubscriptionThatItMatched(t *testing.T) {
	for name, values := range map[string]config.Values{"exclusive": nil, "non-exclusive": shared} {
		t.Run(name, func(t *testing.T) {
			withTopicEndpoint(t, 2, values, func(t *testing.T, n *network, a, b *node) {
				source := b.bindTopic("old")
				n.rest()
				n.isolate(b, true)
				a.connect().publish("old", "stale")
				n.outlast()
				expect(t, "on its way", a.linkTo(b).OutboxMessages, 1)
				source.Close(Released)
				source = b.bindTopic("new")
				n.isolate(b, false)
				n.outlast()
				a.connect().publish("new", "fresh")
				expect(t, "received", n.consume(source).String(), "fresh")
				expect(t, "counted", a.discarded(core.Deleted)+b.discarded(core.Deleted), 1)
			})
		})
	}
}

func TestAMessageTakenBackFromALostMemberNeedsTheSubscriptionThatItMatched(t *testing.T) {
	for topic, want := range map[string]string{"old": "1*", "new": ""} {
		t.Run(topic, func(t *testing.T) {
			withTopicEndpoint(t, 3, shared, func(t *testing.T, n *network, a, b *node) {
				b.bindTopic("old")
				n.rest()
				b.kill()
				a.connect().publish("old", "1")
				n.outlast()
				source := a.bindTopic(topic)
				check(t, a.RemoveMember(context.Background(), "b"))
				time.Sleep(2 * time.Second)
				expect(t, "taken back", n.consume(source).String(), want)
			})
		})
	}
}

func TestSubscriptionsChangedOnBothSidesOfAPartitionBecomeOne(t *testing.T) {
	for other, want := range map[string][]string{"left": {"a b"}, "right": {"a", "b"}} {
		t.Run(other, func(t *testing.T) {
			withTopicEndpoint(t, 2, nil, func(t *testing.T, n *network, a, b *node) {
				n.isolate(b, true)
				n.outlast()
				a.bindTopic("left").Close(Released)
				b.bindTopic(other).Close(Released)
				a.connect().publish("left", "a")
				b.connect().publish(other, "b")
				n.isolate(b, false)
				n.outlast()
				q, err := a.vpn("v").routes.find(config.TopicEndpoint, "te")
				check(t, err)
				kept := q.topic().Filter
				if kept == "right" {
					want = want[1:]
				}
				expect(t, "under "+kept, sorted(n.consume(b.bindTopic(kept)).String()), want[0])
			})
		})
	}
}

func TestUnsubscribingClearsATopicEndpointOnEveryMember(t *testing.T) {
	withTopicEndpoint(t, 2, nil, func(t *testing.T, _ *network, a, b *node) {
		b.connect().publish("old", "before")
		check(t, a.connect().ClearTopicEndpoint("te"))
		b.connect().publish("old", "after")
		expect(t, "cleared", b.discarded(core.Deleted), 1)
		expect(t, "unmatched", b.discarded(core.NoSubscriptionMatch), 1)
	})
}
