package mqtt_test

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"sluice/integration/harness"
)

// expectRefusal publishes m, which the broker must not accept. MQTT 3 cannot say
// so, and may only close the connection: 3.1.1 [MQTT-3.3.5-2].
func (c *client) expectRefusal(m message, code byte) {
	c.s.Helper()
	m.id = 777
	if c.send(c.version.publish(m)); c.version != v5 {
		c.expectEnd()
		return
	}
	if r := c.expectCodes(packets.PUBACK+m.qos-1, m.id, code); r.parsed.ReasonString == "" {
		c.s.Fatalf("%v has no Reason String", r)
	}
	c.quiet()
}

// restricted returns the CONNECT of a new client whose profile allows
// everything, but for the given attributes.
func (s *scene) restricted(attributes harness.JSON) hello {
	s.Helper()
	h := s.clean()
	profile := harness.JSON{
		"clientProfileName": h.id, "allowGuaranteedMsgSendEnabled": true, "allowGuaranteedMsgReceiveEnabled": true,
		"allowGuaranteedEndpointCreateEnabled": true, "allowSharedSubscriptionsEnabled": true,
	}
	maps.Copy(profile, attributes)
	s.broker.Configure(http.MethodPost, harness.DefaultVPN+"/clientProfiles", profile)
	s.broker.Configure(http.MethodPost, harness.DefaultVPN+"/clientUsernames", harness.JSON{"clientUsername": h.id, "clientProfileName": h.id, "enabled": true})
	h.user = h.id
	return h
}

func TestRefusalByAQueue(t *testing.T) {
	alone(t, both, func(s *scene) {
		s.broker.CreateQueue("small", harness.JSON{"maxMsgSpoolUsage": 1}, s.topic)
		large := strings.Repeat("x", 600_000)
		s.client().say(s.topic, 1, large)
		direct, queued := s.subscriber(s.topic, 0), s.subscriber(s.topic, 1)

		// A full queue refuses the message for everyone, so a retry makes no duplicate.
		for _, qos := range []byte{1, 2} {
			s.client().expectRefusal(retained(s.topic, large, qos), quotaExceeded)
		}
		direct.quiet()
		queued.quiet()
		s.subscriber(s.topic, 1).quiet()

		// Nobody waits for an answer at QoS 0, so only that queue goes without.
		s.client().say(s.topic, 0, large)
		direct.hear(s.topic, 0, large)
		queued.hear(s.topic, 0, large)

		// The packet id of a refused message is free [MQTT-4.3.3-9].
		h := s.lasting()
		s.connect(h).expectRefusal(message{topic: s.topic, payload: large, qos: 2}, quotaExceeded)
		c := s.resume(h)
		c.send(s.version.publish(message{topic: s.topic, payload: "fits", qos: 2, id: 777}))
		c.expectCodes(packets.PUBREC, 777, success)
		queued.hear(s.topic, 1, "fits")
		equal(s, "depth", s.broker.Depth("small"), 2)

		// A repeat of one that was accepted is not refused [MQTT-4.3.3-10].
		c.send(s.version.publish(message{topic: s.topic, payload: large, qos: 2, id: 777, dup: true}))
		c.expectCodes(packets.PUBREC, 777, success)

		// An MQTT 3 client takes answers in order, so none may follow the missing one.
		c = s.client()
		var burst []byte
		for i, payload := range []string{"before", large, "behind"} {
			burst = append(burst, s.version.publish(message{topic: s.topic, payload: payload, qos: 1, id: uint16(i + 1)})...)
		}
		c.send(burst)
		if c.expectCodes(packets.PUBACK, 1, success); s.version == v5 {
			c.expectCodes(packets.PUBACK, 2, quotaExceeded)
			c.expectCodes(packets.PUBACK, 3, success)
		} else {
			c.expectEnd()
		}
	})
}

func TestQueueIsAddressedByItsTopic(t *testing.T) {
	alone(t, both, func(s *scene) {
		s.broker.CreateQueue("orders/eu", nil)
		s.broker.CreateQueue("closed", harness.JSON{"ingressEnabled": false})
		const topic = "_P2P/QUE/orders/eu"
		snoop := s.subscriber("_P2P/QUE/#", 1)
		for qos := range byte(3) {
			s.client().say(topic, qos, "x")
		}
		s.connect(s.clean().withWill(message{topic: topic, payload: "will"})).drop()
		equal(s, "depth", s.broker.Depth("orders/eu"), 4)
		snoop.quiet()

		s.client().expectRefusal(message{topic: "_P2P/QUE/missing", qos: 1}, topicNameInvalid)
		s.client().expectRefusal(message{topic: "_P2P/QUE/closed", qos: 1}, implementationError)
		s.client().expectRefusal(retained(topic, "x", 1), topicNameInvalid)
	})
}

func TestRefusalByAProfile(t *testing.T) {
	alone(t, both, func(s *scene) {
		watcher, h := s.subscriber(s.topic, 2), s.restricted(harness.JSON{"allowGuaranteedMsgSendEnabled": false})
		for _, qos := range []byte{1, 2} {
			s.connect(h).expectRefusal(message{topic: s.topic, qos: qos}, notAuthorized)
		}
		s.refused(h.withWill(message{topic: s.topic, qos: 1}), 5, notAuthorized)
		s.connect(h).send(s.version.publish(message{topic: s.topic, payload: "direct"}))
		watcher.hear(s.topic, 0, "direct")

		h = s.restricted(harness.JSON{"rejectMsgToSenderOnNoSubscriptionMatchEnabled": true})
		s.connect(h).expectRefusal(message{topic: s.at("unheard"), qos: 1}, implementationError)

		h = s.restricted(harness.JSON{"allowGuaranteedEndpointCreateEnabled": false})
		h.resume, h.expiry = true, 60
		s.refused(h, 5, notAuthorized)

		// [MQTT-3.9.3-2], in 3.1.1 too
		c := s.connect(s.restricted(harness.JSON{
			"allowGuaranteedMsgReceiveEnabled": false, "allowSharedSubscriptionsEnabled": false, "maxSubscriptionCount": 1,
		}))
		c.send(s.version.subscribe(1, nil, entry(s.at("a"), 1), entry(s.shared(), 0), entry(s.at("b"), 0), entry(s.at("c"), 0), entry(s.at("b"), 0)))
		c.expectCodes(packets.SUBACK, 1, c.pick(unspecifiedError, notAuthorized), c.pick(unspecifiedError, sharingNotSupported),
			0, c.pick(unspecifiedError, quotaExceeded), 0)
		for _, topic := range []string{s.at("a"), s.topic, s.at("c"), s.at("b")} {
			s.client().say(topic, 1, "x")
		}
		c.hear(s.at("b"), 0, "x")
	})
}

func TestRefusalByTheOperator(t *testing.T) {
	alone(t, both, func(s *scene) {
		h := s.restricted(nil)
		c := s.connect(h)
		s.broker.Configure(http.MethodPatch, harness.DefaultVPN+"/clientUsernames/"+h.user, harness.JSON{"enabled": false})
		c.expectClosed(notAuthorized)
		s.refused(h, 4, badCredentials)

		s.broker.Configure(http.MethodPatch, harness.DefaultVPN, harness.JSON{"maxConnectionCount": 1})
		c = s.client()
		s.refused(s.clean(), 3, quotaExceeded)

		s.broker.Configure(http.MethodPatch, harness.DefaultVPN, harness.JSON{"enabled": false})
		c.expectClosed(administrativeAction)
	})
}

func TestRefusalByALimit(t *testing.T) {
	suite := newSuite(t)

	suite.run("TopicHasAtMost4096BytesAnd128Levels", both, func(s *scene) {
		longest, deepest := (s.at("") + strings.Repeat("x", 4096))[:4096], s.topic+strings.Repeat("/", 127)
		for _, topic := range []string{longest, deepest} {
			c := s.subscriber(topic, 1)
			s.client().say(topic, 1, "x")
			c.hear(topic, 1, "x")

			over := message{topic: topic + "/", qos: 1}
			s.client().expectRefusal(over, topicNameInvalid)
			over.qos = 0
			c.send(s.version.publish(over))
			c.expectClosed(topicNameInvalid)
			if s.version == v5 {
				s.refused(s.clean().withWill(over), 0, topicNameInvalid)
			}
		}
	})

	suite.run("StoredMessageHasAtMost30MillionBytes", only5, func(s *scene) {
		s.client().expectRefusal(message{topic: s.topic, payload: strings.Repeat("x", 30_000_001), qos: 1}, quotaExceeded)
	})
}
