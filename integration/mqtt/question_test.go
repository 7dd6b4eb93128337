package mqtt_test

import (
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"
)

const inboxQuestion = "$SYS/client/reply-to"

func (c *client) ask(filter string, qos byte) string {
	c.s.Helper()
	c.subscribe(filter, qos)
	r := c.expect(packets.PUBLISH)
	equal(c.s, "the answer", r.message, message{topic: filter, payload: r.payload, properties: r.properties})
	return r.payload
}

func TestClientsAskAboutThemselves(t *testing.T) {
	suite := newSuite(t)

	suite.run("TheInboxIsSubscribedAndPrivate", both, func(s *scene) {
		requester, other := s.client(), s.subscriber(inboxQuestion+"/#", 0)
		inbox := requester.ask(inboxQuestion, 1)
		if !strings.HasPrefix(inbox, "_P2P/") || inbox == s.client().ask(inboxQuestion, 0) {
			s.Fatalf("%q is not the client's own inbox", inbox)
		}
		other.say(inbox, 1, "1")
		other.say(inbox+"/below", 1, "2")
		requester.hear(inbox, 0, "1")
		requester.hear(inbox+"/below", 0, "2")
	})

	suite.run("AResumedSessionHasItsInbox", only311, func(s *scene) {
		h := s.lasting()
		requester := s.connect(h)
		inbox := requester.ask(inboxQuestion, 0)
		requester.leave()
		requester = s.resume(h)
		s.client().say(inbox, 1, "later")
		requester.hear(inbox, 0, "later")
	})

	suite.run("TheInboxIsTheResponseInformation", only5, func(s *scene) {
		c := s.connect(s.clean().with(byteProperty(packets.PropRequestResponseInfo, 1)))
		equal(s, "inbox", c.ask(inboxQuestion, 0), c.connack.parsed.ResponseInfo)
	})

	suite.run("NobodyElseCanAnswer", both, func(s *scene) {
		const question = "$SYS/client/client-name"
		h, other := s.clean(), s.client()
		other.publish(retained(question, "false", 1))
		c := s.connect(h)
		equal(s, "name", c.ask(question, 0), "#mqtt/"+h.id)
		other.say(question, 1, "false")
		c.quiet()
	})
}
