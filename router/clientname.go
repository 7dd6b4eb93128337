package router

import (
	"crypto/sha256"
	"fmt"

	"sluice/core"
)

// Username is that of the client username that admitted the client.
func (c *Client) Username() string { return c.username }

// SetName gives the client a name that no other in its VPN has, in place of any
// that it had, until it is closed.
func (c *Client) SetName(name string) error {
	v := c.vpn
	v.mu.Lock()
	defer v.mu.Unlock()
	if other := v.names[name]; other != nil && other != c {
		return core.NameInUse.With("%.250q", name)
	}
	c.dropName()
	c.name, v.names[name] = name, c
	return nil
}

// dropName needs vpn.mu.
func (c *Client) dropName() {
	if c.vpn.names[c.name] == c {
		delete(c.vpn.names, c.name)
	}
}

// inboxOf returns a topic that no wildcard matches, the same for the same identity.
func inboxOf(identity string) string {
	digest := sha256.Sum256([]byte(identity))
	return fmt.Sprintf("%s/v:sluice/%x", core.PointToPoint, digest[:12])
}

// subscribeInbox routes an inbox, and all below it, to its owner.
func (r *routes) subscribeInbox(inbox string, owner *subscriber) *subscription {
	filter, _ := core.ParseFilter(core.MQTT, core.TopicToMQTT(inbox)+"/#") // well-formed by construction
	sub := &subscription{Subscription: Subscription{Filter: filter}, owner: owner}
	r.change(func() { r.add(sub) })
	return sub
}
