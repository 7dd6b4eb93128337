package mqtt

import (
	"errors"

	"sluice/core"
	"sluice/protocols/mqtt/packet"
	"sluice/router"
)

// questions are the filters by which a client asks about itself, as MQTT 3 has no
// other way to learn its inbox. Subscribing to one brings a single message.
var questions = map[string]func(*conn) string{
	"$SYS/client/reply-to":    func(c *conn) string { return core.TopicToMQTT(c.session.Inbox()) },
	"$SYS/client/client-name": func(c *conn) string { return c.client.Name() },
}

// errQuestion keeps a question from the router. As a subscription, it would let any
// publisher give the client a false answer.
var errQuestion = errors.New("the filter is answered by the broker")

func (c *conn) answerQuestion(question *router.Subscription) {
	topic := question.Filter.String()
	p := packet.Publish{Topic: []byte(topic), Payload: []byte(questions[topic](c)), SubscriptionIDs: question.IDs()}
	if !c.peer.Accepts(p.Size(c.peer.Version)) { // [MQTT-3.1.2-24]
		c.client.CountDiscard(core.Undeliverable)
		return
	}
	c.reply(func(b []byte) []byte { return p.Append(b, c.peer.Version) })
}
