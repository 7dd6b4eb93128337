package translate

import (
	"strings"

	"sluice/core"
)

// correlationToEcho returns the correlation id for a consumer that, as a
// responder, echoes nothing else. A requester that sets only a message id
// expects that back as the reply's correlation id.
func correlationToEcho(c *core.Content) []byte {
	if c.CorrelationID == nil && c.ReplyTo.Name != "" && c.MessageID != "" {
		return []byte(c.MessageID)
	}
	return c.CorrelationID
}

// isReply supplies the flag that only SMF has. A reply refers to a request, asks
// for no answer, and goes to an inbox or a temporary destination.
func isReply(to core.Destination, c *core.Content) bool {
	return c.CorrelationID != nil && c.ReplyTo.Name == "" && strings.HasPrefix(to.Name, core.PointToPoint+"/")
}
