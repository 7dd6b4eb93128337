package rules_test

import (
	"testing"

	"sluice/core"
)

// sharesByName can share a subscription that it finds by its name.
var sharesByName = []*consumerDriver{toAPI, toAMQP}

// runSharing runs the scenario for a durable shared subscription and for one that is not.
func runSharing(t *testing.T, scenario func(b *broker, member binding)) {
	t.Parallel()
	for name, member := range map[string]binding{"durable": {from: topicEndpoint("s")}, "volatile": {}} {
		member.sharedName, member.filter = "s", "t"
		t.Run(name, func(t *testing.T) {
			run(t, onePublisher, sharesByName, func(b *broker) { scenario(b, member) })
		})
	}
}

func TestConsumersOfANamedSubscriptionTakeTurns(t *testing.T) {
	runSharing(t, func(b *broker, member binding) {
		member.window = 20
		expectTurns(b, "t", b.bind(member), toAPI.mustBind(b, member))
	})
}

func TestNamedSubscriptionKeepsItsTopicAndSelectorWhileItHasConsumers(t *testing.T) {
	runSharing(t, func(b *broker, member binding) {
		member.selector = "colour = 'red'"
		c := b.bind(member)
		otherTopic, otherSelector := member, member
		otherTopic.filter, otherSelector.selector = "other", ""
		b.expectBindRefused(otherTopic, core.AlreadyBound)
		b.expectBindRefused(otherSelector, core.AlreadyBound)
		b.send(coloured("t", "blue"), "blue")
		b.send(coloured("t", "red"), "red")
		c.accept("red")
	})
}

func TestLostConsumersMessageGoesToAnotherOfItsNamedSubscription(t *testing.T) {
	runSharing(t, func(b *broker, member binding) {
		lost := b.bind(member)
		b.publish("t", "1")
		lost.receive("1")
		survivor := b.bind(member)
		lost.cut()
		expect(b, "redelivered", survivor.receive("1").redelivered, true)
	})
}

func TestOnlyADurableNamedSubscriptionOutlivesItsConsumers(t *testing.T) {
	runSharing(t, func(b *broker, member binding) {
		b.bind(member).goodbye()
		b.publish("t", "meanwhile")
		want := "after"
		if member.from != (endpoint{}) {
			want = "meanwhile after"
			b.crash(0)
		}
		c := b.bind(member)
		b.publish("t", "after")
		c.accept(want)
	})
}
