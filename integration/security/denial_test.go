package security_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/eclipse/paho.golang/paho"

	"sluice/core"
	"sluice/integration/harness"
	"sluice/protocols/smf/client"
)

// Each denial is tried beside something just like it that is allowed, on every
// protocol that can express it. What REST receives is in webhook_test.go.
func TestEachDenialOnEachProtocol(t *testing.T) {
	b := start(t)
	all, subscribers := b.plain(), b.subscribers()
	onlySMF, onlyMQTT, onlyAMQP, consumers := all[:1], all[1:2], all[2:3], []port{all[0], all[2]}
	for _, denial := range []struct {
		name  string
		ports []port
		try   func(s *scene, who login)
	}{
		{"WrongPassword", all, func(s *scene, who login) {
			s.patch(s.userPath(), object{"password": "right"})
			s.refusesLogin(who, badCredentials)
			s.connect(login{username: s.name, password: "right"})
			s.refusesLogin(login{username: s.name, password: "wrong"}, badCredentials)
		}},
		{"DisabledUsername", all, func(s *scene, who login) {
			s.connect(who)
			s.patch(s.userPath(), object{"enabled": false})
			s.refusesLogin(who, badCredentials)
		}},
		{"UnknownUsername", all, func(s *scene, who login) {
			s.patch(vpn+"/clientUsernames/default", object{"enabled": false})
			defer s.patch(vpn+"/clientUsernames/default", object{"enabled": true})
			s.refusesLogin(login{username: "nobody"}, badCredentials)
			s.refusesLogin(login{}, badCredentials)
			s.connect(who)
		}},
		{"Address", append(b.secure(), all...), func(s *scene, who login) {
			s.Configure(http.MethodPost, s.aclPath()+"/clientConnectExceptions", object{"clientConnectExceptionAddress": "127.0.0.0/8"})
			s.refusesLogin(who, badAddress)
			s.patch(s.aclPath(), object{"clientConnectDefaultAction": "disallow"})
			s.connect(who)
		}},
		{"PublishTopic", all, func(s *scene, who login) {
			s.except(publishing, s.topic("secret/>"))
			c, seen := s.connect(who), s.listen(s.stranger(), s.topic(">"), direct)
			s.refused(c.publish(s.topic("secret/a"), guaranteed), forbidden)
			before := s.deniedPublishes()
			_ = s.connect(who).publish(s.topic("secret/a"), direct) // which not every protocol answers
			harness.Eventually(s, "it is counted", func() bool { return s.deniedPublishes() == before+1 })
			check(s, c.publish(s.topic("open"), guaranteed))
			s.next(seen, s.topic("open"))
		}},
		{"PublishToQueue", all, func(s *scene, who login) {
			s.CreateQueue(s.name, nil)
			c := s.connect(who)
			check(s, c.publish(s.queueTopic(), guaranteed))
			s.except(publishing, s.queueTopic())
			s.refused(c.publish(s.queueTopic(), guaranteed), forbidden)
			equal(s, "depth", s.Depth(s.name), 1)
		}},
		{"Reply", all, func(s *scene, who login) {
			requester, responder := s.stranger(), s.connect(who)
			replies := s.listen(requester, requester.Inbox()+"/>", direct)
			s.allowOnly(publishing, s.topic(">"))
			s.refused(responder.publish(requester.Inbox()+"/1", guaranteed), forbidden)
			s.except(publishing, "#P2P/>")
			check(s, responder.publish(requester.Inbox()+"/2", guaranteed))
			s.next(replies, requester.Inbox()+"/2")
		}},
		{"GuaranteedSend", all, func(s *scene, who login) {
			s.patch(s.profilePath(), object{"allowGuaranteedMsgSendEnabled": false})
			c, seen := s.connect(who), s.listen(s.stranger(), s.topic(">"), direct)
			s.refused(c.publish(s.topic("guaranteed"), guaranteed), forbidden)
			check(s, c.publish(s.topic("direct"), direct))
			s.next(seen, s.topic("direct"))
		}},
		{"SubscribeTopic", subscribers, func(s *scene, who login) {
			s.except(subscribing, s.topic("secret/a"))
			c := s.connect(who)
			s.refusesFilters(c, s.topic("secret/a"), s.topic("*/a"), s.topic(">"), ">")
			_, err := c.subscribe("#share/g/"+s.topic(">"), direct)
			s.refused(err, forbidden)
			seen := s.listen(c, s.topic("open/>"), guaranteed)
			s.send(s.topic("secret/a"), s.topic("open/a"))
			s.next(seen, s.topic("open/a"))
		}},
		{"SubscribeBeyondWhatIsAllowed", subscribers, func(s *scene, who login) {
			s.allowOnly(subscribing, s.topic("open/*"))
			c := s.connect(who)
			s.refusesFilters(c, s.topic("open/>"), s.topic("*/a"), "other")
			s.listen(c, s.topic("open/*"), direct)
		}},
		{"ShareName", subscribers, func(s *scene, who login) {
			s.except(sharing, "theirs")
			c := s.connect(who)
			_, err := c.subscribe("#share/theirs/"+s.topic("a"), direct)
			s.refused(err, forbidden)
			s.listen(c, "#share/ours/"+s.topic("a"), direct)
		}},
		{"GuaranteedReceive", subscribers, func(s *scene, who login) {
			s.patch(s.profilePath(), object{"allowGuaranteedMsgReceiveEnabled": false})
			c := s.connect(who)
			_, err := c.subscribe(s.topic("a"), guaranteed)
			s.refused(err, forbidden)
			s.listen(c, s.topic("a"), direct)
		}},
		{"GuaranteedReceiveFromAQueue", consumers, func(s *scene, who login) {
			s.CreateQueue(s.name, object{"owner": s.name})
			s.patch(s.profilePath(), object{"allowGuaranteedMsgReceiveEnabled": false})
			_, err := s.connect(who).subscribe(s.queueTopic(), guaranteed)
			s.refused(err, forbidden)
			s.listen(s.connect(login{}), s.queueTopic(), guaranteed)
		}},
		{"EndpointCreation", subscribers, func(s *scene, who login) {
			c := s.connect(who)
			s.listen(c, s.topic("a"), guaranteed)
			s.patch(s.profilePath(), object{"allowGuaranteedEndpointCreateEnabled": false})
			_, err := c.subscribe(s.topic("b"), guaranteed)
			s.refused(err, forbidden)
		}},
		{"EndpointPermission", consumers, func(s *scene, who login) {
			c := s.connect(who)
			for _, permission := range []string{"no-access", "read-only"} {
				s.CreateQueue(s.name, object{"permission": permission})
				_, err := c.subscribe(s.queueTopic(), guaranteed)
				s.refused(err, forbidden)
			}
			s.CreateQueue(s.name, object{"permission": "no-access", "owner": s.name})
			s.listen(c, s.queueTopic(), guaranteed)
		}},
		{"AQueuesMessagesByItsTopic", onlyMQTT, func(s *scene, who login) {
			s.CreateQueue(s.name, object{"permission": "no-access"})
			c := s.connect(who)
			s.listen(c, queuePrefix+">", direct)
			seen := s.listen(c, s.topic("a"), direct)
			s.send(s.queueTopic(), s.topic("a"))
			s.next(seen, s.topic("a"))
		}},
		{"Inbox", subscribers, func(s *scene, who login) {
			inbox, c := s.stranger().Inbox(), s.connect(who)
			s.refusesFilters(c, inbox, inbox+"/>", "#P2P/>", "#P2P/*/*", "#P2P/v:sluice/*")
			_, err := c.subscribe("#share/g/"+inbox, direct)
			s.refused(err, forbidden)
			for _, wide := range []string{">", "*/>", "*/*/*"} {
				seen := s.listen(s.connect(who), wide, direct)
				s.send(inbox, s.topic("a/b"))
				s.next(seen, s.topic("a/b"))
			}
		}},
		{"TemporaryQueue", consumers, func(s *scene, who login) {
			owner, err := dialAMQP(s, s.plain()[2], login{})
			check(s, err)
			link, err := owner.(*amqpConn).NewSender(s.patient(), "", &amqp.SenderOptions{DynamicAddress: true})
			check(s, err)
			queue, c := queuePrefix+strings.TrimPrefix(link.Address(), "queue://"), s.connect(who)
			_, err = c.subscribe(queue, guaranteed)
			s.refused(err, forbidden)
			check(s, c.publish(queue, guaranteed))
			s.next(s.listen(owner, queue, guaranteed), queue)
		}},
		{"QueueSubscription", onlySMF, func(s *scene, who login) {
			s.CreateQueue(s.name, nil)
			s.except(subscribing, s.topic("secret"))
			c := s.connect(who).(*smfConn)
			s.refused(c.SubscribeQueue(c.ctx, s.name, s.topic("open")), forbidden)
			s.CreateQueue(s.name, object{"permission": "modify-topic"})
			for _, filter := range []string{s.topic(">"), s.stranger().Inbox()} {
				s.refused(c.SubscribeQueue(c.ctx, s.name, filter), forbidden)
			}
			check(s, c.SubscribeQueue(c.ctx, s.name, s.topic("open")))
			s.refused(c.DeleteQueue(c.ctx, s.name), forbidden)
		}},
		{"PublishInATransaction", onlySMF, func(s *scene, who login) {
			c := s.connect(who).(*smfConn)
			_, err := c.OpenSession(c.ctx)
			s.refused(err, forbidden)
			s.patch(s.profilePath(), object{"allowTransactedSessionsEnabled": true})
			s.CreateQueue(s.name, nil, s.topic(">"))
			s.except(publishing, s.topic("secret"))
			session, err := c.OpenSession(c.ctx)
			check(s, err)
			check(s, session.Publish(c.ctx, &client.Message{Destination: client.Topic(s.topic("secret")), Mode: client.Persistent}))
			if session.Commit(c.ctx) == nil {
				s.Error("the transaction was committed")
			}
			equal(s, "depth", s.Depth(s.name), 0)
		}},
		{"DurableSubscription", onlyAMQP, func(s *scene, who login) {
			s.except(subscribing, s.topic("secret"))
			attach := func(who login, filter string) error {
				c := s.connect(who).(*amqpConn)
				_, err := c.NewReceiver(c.ctx, "dsub://"+filter, &amqp.ReceiverOptions{Name: s.name})
				return err
			}
			s.refused(attach(who, s.topic(">")), forbidden)
			check(s, attach(who, s.topic("open")))
			s.refused(attach(login{}, s.topic("open")), forbidden)
		}},
		{"Will", onlyMQTT, func(s *scene, who login) {
			s.except(publishing, s.topic("secret"))
			seen := s.listen(s.stranger(), s.topic(">"), direct)
			_, err := dialMQTTWith(s, s.port, who, withWill(s.topic("secret")))
			s.refused(err, forbidden)
			check(s, s.connectMQTT(who, withWill(s.topic("open"))).socket.Close())
			s.next(seen, s.topic("open"))
		}},
		{"Retained", onlyMQTT, func(s *scene, who login) {
			s.except(publishing, s.topic("a"))
			other := s.connectMQTT(login{}, paho.Connect{})
			check(s, other.send(&paho.Publish{Topic: s.topic("a"), QoS: 1, Retain: true, Payload: []byte("the original")}))
			c := s.connectMQTT(who, paho.Connect{})
			for _, payload := range []string{"a forgery", ""} {
				s.refused(c.send(&paho.Publish{Topic: s.topic("a"), QoS: 1, Retain: true, Payload: []byte(payload)}), forbidden)
			}
			s.next(s.listen(other, s.topic("a"), direct), "the original")
			s.except(subscribing, s.topic("a"))
			s.refusesFilters(c, s.topic("*"))
			seen := s.listen(c, s.topic("b"), direct)
			s.send(s.topic("b"))
			s.next(seen, s.topic("b"))
		}},
	} {
		b.onEach(t, denial.name, denial.ports, func(s *scene) { denial.try(s, s.addUser()) })
	}
}

func (s *scene) deniedPublishes() float64 {
	count, _ := s.Monitor(vpn)["data"].(object)["discardedMsgCountByReason"].(object)[core.PublishDenied.Error()].(float64)
	return count
}

func (s *scene) refusesFilters(c conn, filters ...string) {
	s.Helper()
	for _, filter := range filters {
		for _, m := range []mode{direct, guaranteed} {
			_, err := c.subscribe(filter, m)
			s.refused(err, forbidden)
		}
	}
}

func (s *scene) connectMQTT(who login, hello paho.Connect) *mqttConn {
	s.Helper()
	c, err := dialMQTTWith(s, s.plain()[1], who, hello)
	check(s, err)
	return c
}

func withWill(topic string) paho.Connect {
	return paho.Connect{WillMessage: &paho.WillMessage{Topic: topic, QoS: 1, Payload: []byte(topic)}}
}

func withSession(clientID string) paho.Connect {
	return paho.Connect{ClientID: clientID, Properties: &paho.ConnectProperties{SessionExpiryInterval: new(uint32(3600))}}
}

// [MQTT 5 §5.4.2]
func TestAnotherUsernameCannotReadWipeOrDisplaceASession(t *testing.T) {
	b := start(t)
	s := b.scene(t, b.plain()[1])
	owner := s.addUser()
	intrude := func() {
		for _, hello := range []paho.Connect{withSession("id"), {ClientID: "id", CleanStart: true}} {
			_, err := dialMQTTWith(s, s.port, login{username: "intruder"}, hello)
			s.refused(err, forbidden)
		}
	}
	c := s.connectMQTT(owner, withSession("id"))
	intrude()
	s.listen(c, s.topic("a"), guaranteed)
	check(t, c.Disconnect(&paho.Disconnect{}))
	s.send(s.topic("a"))
	intrude()
	b.Crash()
	intrude()
	s.next(s.connectMQTT(owner, withSession("id")).arrivals, s.topic("a"))
}

func TestANameInARuleIsOneLiteralLevel(t *testing.T) {
	b := start(t)
	b.onEach(t, "Username", b.plain(), func(s *scene) {
		s.addUser()
		s.allowOnly(publishing, s.topic("$client-username/>"))
		s.allowOnly(subscribing, s.topic("$client-username/>"))
		s.patch(vpn+"/clientUsernames/default", object{"aclProfileName": s.name})
		check(s, s.connect(login{username: "ann"}).publish(s.topic("ann/x"), guaranteed))
		for _, name := range []string{"bob", "+", "#", "*", ">", "a*", "ann/x", "$client-username", ""} {
			c := s.connect(login{username: name})
			s.refused(c.publish(s.topic("ann/x/y"), guaranteed), forbidden)
			if s.port.protocol != rest {
				s.refusesFilters(c, s.topic("ann/x/y"), s.topic("*/x"), s.topic(">"))
			}
		}
	})
	b.onEach(t, "ClientID", b.plain()[1:2], func(s *scene) {
		who := s.addUser()
		s.allowOnly(publishing, s.topic("$client-id/>"))
		check(s, s.connectMQTT(who, paho.Connect{ClientID: "ann"}).publish(s.topic("ann/x"), guaranteed))
		for _, id := range []string{"bob", "+", "#", "*", ">", "a*", "ann/x"} {
			s.refused(s.connectMQTT(who, paho.Connect{ClientID: id}).publish(s.topic("ann/x/y"), guaranteed), forbidden)
		}
	})
}
