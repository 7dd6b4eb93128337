package mqtt_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"sluice/integration/harness"
)

// §4.7, for live messages and retained ones. [MQTT-3.3.2-3], [MQTT-4.7.2-1],
// [MQTT-4.7.3-4], [MQTT-1.5.4-3]
func TestFiltersMatchAsTheStandardSays(t *testing.T) {
	plain := []string{"a", "a/", "/a", "/", "a/b", "a//b", "a/b/c", "A", "a b", "a/*", "a/>", "!a", "a/$b", "\uFEFFa", "\u00e9", "e\u0301"}
	topics := append(slices.Clone(plain), "$app", "$app/b", "_P2P/b")
	matches := map[string][]string{
		"#":        plain,
		"+":        {"a", "A", "a b", "!a", "\uFEFFa", "\u00e9", "e\u0301"},
		"+/+":      {"a/", "/a", "/", "a/b", "a/*", "a/>", "a/$b"},
		"/+":       {"/a", "/"},
		"+/b":      {"a/b"},
		"a":        {"a"},
		"a/":       {"a/"},
		"a/+":      {"a/", "a/b", "a/*", "a/>", "a/$b"},
		"a/#":      {"a", "a/", "a/b", "a//b", "a/b/c", "a/*", "a/>", "a/$b"},
		"a/+/#":    {"a/", "a/b", "a//b", "a/b/c", "a/*", "a/>", "a/$b"},
		"a/+/b":    {"a//b"},
		"a/*":      {"a/*"},
		"a/>":      {"a/>"},
		"!a":       {"!a"},
		"\uFEFFa":  {"\uFEFFa"},
		"\u00e9":   {"\u00e9"},
		"$app/#":   {"$app", "$app/b"},
		"$app/+":   {"$app/b"},
		"_P2P/b/#": {"_P2P/b"},
	}
	alone(t, both, func(s *scene) {
		live, publisher := map[string]*client{}, s.client()
		for filter := range matches {
			live[filter] = s.subscriber(filter, 0)
		}
		for _, topic := range topics {
			publisher.publish(message{topic: topic, payload: "x", retain: true})
		}
		for filter, want := range matches {
			s.Log(filter)
			late := s.subscriber(filter, 0)
			for _, topic := range want {
				live[filter].hear(topic, 0, "x")
				late.receive(message{topic: topic, payload: "x", retain: true})
			}
			live[filter].quiet()
			late.quiet()
		}
	})
}

func TestSubscribe(t *testing.T) {
	suite := newSuite(t)

	// [MQTT-3.8.4-5], [MQTT-3.8.4-6], [MQTT-3.8.4-7], [MQTT-3.9.3-1]
	suite.run("AnswersEachFilterInOrder", both, func(s *scene) {
		c, publisher := s.client(), s.client()
		tooLong, tooDeep := strings.Repeat("x", 4097), strings.Repeat("/", 128)
		c.send(s.version.subscribe(77, nil,
			entry(s.at("a"), 2), entry(tooLong, 1), entry(s.at("b"), 0), entry(tooDeep, 0), entry(s.at("a"), 1)))
		refused := c.pick(unspecifiedError, topicFilterInvalid)
		c.expectCodes(packets.SUBACK, 77, 2, refused, 0, refused, 1)
		publisher.say(s.at("a"), 2, "x")
		c.hear(s.at("a"), 1, "x")
		publisher.say(s.at("b"), 2, "x")
		c.hear(s.at("b"), 0, "x")
	})

	// [MQTT-3.8.4-3]
	suite.run("SameFilterReplacesTheSubscription", both, func(s *scene) {
		c, publisher := s.client(), s.client()
		for _, qos := range []byte{0, 2, 1, 0} {
			c.subscribe(s.topic, qos)
			publisher.say(s.topic, 2, "x")
			c.hear(s.topic, qos, "x")
			c.quiet()
		}
	})

	// [MQTT-3.8.4-4]
	suite.run("ReplacingLosesAndRepeatsNothing", both, func(s *scene) {
		const rounds, each = 20, 30
		c, publisher, nth := s.subscriber(s.topic, 0), s.client(), numbered(s.topic)
		for round := range rounds {
			for i := range each {
				publisher.send(s.version.publish(nth(round*each + i)))
			}
			c.send(s.version.subscribe(1, nil, entry(s.topic, byte(round%2))))
		}
		seen := map[string]bool{}
		for range rounds * (each + 1) {
			if r := c.next(); r.kind == packets.PUBLISH {
				seen[r.payload] = true
			}
		}
		equal(s, "distinct messages", len(seen), rounds*each)
		c.quiet()
	})

	// [MQTT-3.3.4-2]
	suite.run("OverlapGivesOneCopyAtTheHighestQoS", both, func(s *scene) {
		c := s.subscriber(s.at("#"), 0)
		c.subscribe(s.at("+"), 2)
		c.subscribe(s.at("a"), 1)
		s.client().say(s.at("a"), 2, "x")
		c.hear(s.at("a"), 2, "x")
		c.quiet()
	})

	// [MQTT-3.3.4-3], [MQTT-3.3.4-4], §3.8.4
	suite.run("IdentifiersOfAllMatchesAreSent", only5, func(s *scene) {
		for qos := range byte(2) {
			c, publisher := s.client(), s.client()
			expect := func(want ...uint64) {
				s.Helper()
				publisher.say(s.at("a"), 1, "x")
				r := c.receive(message{topic: s.at("a"), payload: "x", qos: qos})
				equal(s, "identifiers", slices.Sorted(slices.Values(r.subscriptionIDs())), want)
			}
			c.subscribe(s.at("#"), qos, subscriptionID(268_435_455))
			c.subscribe(s.at("b"), qos, subscriptionID(2))
			expect(268_435_455)
			c.subscribe(s.at("+"), 0, subscriptionID(1))
			c.subscribe(s.at("a"), 0)
			expect(1, 268_435_455)
			c.subscribe(s.at("#"), qos)
			c.subscribe(s.at("+"), 0, subscriptionID(128))
			expect(128)
		}
	})

	// [MQTT-3.8.3-3]
	suite.run("NoLocalLeavesOutOnlyTheClientsOwn", only5, func(s *scene) {
		for qos := range byte(2) {
			topic := s.at(qos)
			c, other := s.subscriber(topic, qos|noLocal), s.subscriber(topic, qos|noLocal)
			c.say(topic, 1, "own")
			other.hear(topic, qos, "own")
			other.say(topic, 1, "other's")
			c.hear(topic, qos, "other's")

			c.subscribe(topic+"/#", 0)
			c.send(v5.publish(message{topic: topic, payload: "by the other filter"}))
			c.hear(topic, 0, "by the other filter")
		}
	})

	// [MQTT-3.10.4-1], [MQTT-3.10.4-2], [MQTT-3.10.4-5], [MQTT-3.10.4-6], [MQTT-3.11.3-1]
	suite.run("UnsubscribeRemovesExactMatchesOnly", both, func(s *scene) {
		c, publisher := s.subscriber(s.at("a"), 1), s.client()
		c.subscribe(s.at("b"), 0)
		c.subscribe(s.at("c"), 1)
		c.send(s.version.unsubscribe(5, s.at("a"), s.at("#"), s.at("b"), s.at("a")))
		if s.version == v5 {
			c.expectCodes(packets.UNSUBACK, 5, success, noSubscriptionExisted, success, noSubscriptionExisted)
		} else {
			c.expectCodes(packets.UNSUBACK, 5, success)
		}
		for _, level := range []string{"a", "b", "c"} {
			publisher.say(s.at(level), 1, "x")
		}
		c.hear(s.at("c"), 1, "x")
		c.quiet()
	})

	// [MQTT-3.10.4-3]
	suite.run("UnsubscribeLetsBegunDeliveriesFinish", both, func(s *scene) {
		h, publisher := s.lasting(), s.client()
		c := s.connect(h)
		c.subscribe(s.topic, 2)
		publisher.say(s.topic, 1, "a")
		publisher.say(s.topic, 2, "b")
		held := append(c.hold(s.topic, 1, "a"), c.hold(s.topic, 2, "b")...)
		c.unsubscribe(s.topic)
		c.finish(held[1])
		c.drop()
		c = s.resume(h)
		c.receive(resent(held[0]))
		c.quiet()
	})

	suite.run("OnePacketNamesAtMost10000Filters", only5, func(s *scene) {
		c, one := s.client(), entry(s.topic, 0)
		c.send(v5.subscribe(1, nil, slices.Repeat(one, 10_000)))
		c.expectCodes(packets.SUBACK, 1, make([]byte, 10_000)...)
		c.send(v5.subscribe(2, nil, slices.Repeat(one, 10_001)))
		c.expectClosed(quotaExceeded)
	})
}

// [MQTT-3.3.2-2]
func TestTopicThatMQTTCannotSpellIsNotDelivered(t *testing.T) {
	alone(t, only311, func(s *scene) {
		direct, queued := s.subscriber(s.at("#"), 0), s.subscriber(s.at("#"), 1)
		for _, level := range []string{"c++", "%23", "plain"} {
			response, err := http.Post("http://"+s.broker.REST+"/TOPIC/"+s.at(level), "application/octet-stream", strings.NewReader("x"))
			harness.Check(s, err)
			harness.Check(s, response.Body.Close())
			equal(s, "status", response.StatusCode, http.StatusOK)
		}
		direct.hear(s.at("plain"), 0, "x")
		queued.hear(s.at("plain"), 1, "x")
	})
}
