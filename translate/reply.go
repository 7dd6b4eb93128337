package translate

import (
	"bytes"
	"encoding/base64"
	"strings"

	"sluice/core"
)

// A responder copies either the request's correlation id or its message id into
// its reply's correlation id. What is here makes a converted request work with both.

// correlationMark separates a message id that the broker made from the
// correlation id that it stands for.
const correlationMark = ":re:"

// correlationOf returns the correlation id for a consumer on another protocol.
func correlationOf(m *core.Message, c *core.Content) []byte {
	switch isRequest := c.ReplyTo.Name != ""; {
	case isRequest && c.CorrelationID == nil && c.MessageID != "":
		// A requester that sets only a message id expects that back.
		return []byte(c.MessageID)
	case !isRequest && m.Format == core.FormatAMQP:
		return unwrapCorrelation(c.CorrelationID)
	}
	return c.CorrelationID
}

// amqpMessageID returns a converted message's id. Many JMS responders echo
// nothing else, so one that the broker makes for a request holds its correlation id.
func amqpMessageID(m *core.Message, c *core.Content) string {
	switch {
	case c.MessageID != "":
		return c.MessageID
	case c.ReplyTo.Name != "" && len(c.CorrelationID) > 0:
		return brokerMessageID(m) + correlationMark + base64.RawURLEncoding.EncodeToString(c.CorrelationID)
	}
	return brokerMessageID(m)
}

// unwrapCorrelation returns the correlation id inside an id from amqpMessageID,
// and any other id as it is.
func unwrapCorrelation(id []byte) []byte {
	if !bytes.HasPrefix(id, []byte(brokerIDPrefix)) {
		return id
	}
	_, encoded, _ := bytes.Cut(id, []byte(correlationMark))
	if inner, err := base64.RawURLEncoding.AppendDecode(nil, encoded); err == nil && len(inner) > 0 {
		return inner
	}
	return id
}

// isReply supplies the flag that only SMF has. A reply refers to a request, asks
// for no answer, and goes to an inbox or a temporary destination.
func isReply(to core.Destination, c *core.Content) bool {
	return c.CorrelationID != nil && c.ReplyTo.Name == "" && strings.HasPrefix(to.Name, core.PointToPoint+"/")
}
