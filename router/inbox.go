package router

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/nats-io/nuid"

	"sluice/core"
)

// The topics in this file are private. Anyone whom the ACL allows may publish to
// them, and only their client may subscribe, whatever the ACL says.

const (
	virtualRouter = "v:sluice"
	inboxPrefix   = core.PointToPoint + "/" + virtualRouter + "/"
)

// inboxOf returns an inbox, the same for the same parts. None of them has a NUL but the last.
func inboxOf(identity ...string) string {
	digest := sha256.Sum256([]byte(strings.Join(identity, "\x00")))
	return fmt.Sprintf("%s%x", inboxPrefix, digest[:12])
}

// subscribeInbox routes an inbox, and all below it, to its owner.
func (r *routes) subscribeInbox(inbox string, owner *subscriber) *subscription {
	filter, _ := core.ParseFilter(core.MQTT, core.TopicToMQTT(inbox)+"/#") // well-formed by construction
	sub := &subscription{Subscription: Subscription{Filter: filter}, owner: owner}
	r.change(func() { r.add(sub) })
	return sub
}

// TemporaryTopic returns a new topic to which only this client can subscribe.
func (c *Client) TemporaryTopic() core.Destination {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.temporaryTopics == "" {
		c.temporaryTopics = core.TemporaryTopicPrefix + rand.Text()
	}
	return core.Topic(c.temporaryTopics + "/" + nuid.Next())
}

// privateRoot reports whether a filter can match a private topic. If they are all
// one client's, root is their first three levels.
func privateRoot(filter core.Filter) (root string, private bool) {
	if first, _ := filter.Literal(0); first != core.PointToPoint {
		return "", false
	}
	second, literal := filter.Literal(1)
	prefix := core.PointToPoint + "/" + second + "/"
	if third, ok := filter.Literal(2); ok && literal {
		root = prefix + third
	}
	return root, !literal || prefix == inboxPrefix || prefix == core.TemporaryTopicPrefix
}

func (c *Client) owns(root string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return root != "" && (root == c.inbox || root == c.temporaryTopics)
}

func (c *Client) setInbox(inbox string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inbox = inbox
}
