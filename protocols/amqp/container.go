package amqp

import (
	"crypto/sha256"
	"maps"
	"slices"
	"sync"

	"sluice/core"
	"sluice/protocols/amqp/frame"
	"sluice/translate/amqptype"
)

// From the OASIS specification "Enforcing Connection Uniqueness".
const (
	soleConnection    = "sole-connection-for-container"
	enforcementPolicy = "sole-connection-enforcement-policy"
	closeExisting     = 1
)

// containerKey includes the username, since anyone can claim any container id.
type containerKey struct{ vpn, username, id string }

// container is what the connections of one application share.
type container struct {
	key   containerKey
	conns map[*conn]struct{}
	links map[linkKey]*link
}

// linkKey identifies a link within its container (§2.6.1). A name may be as
// long as a frame, so only its digest is kept.
type linkKey struct {
	role frame.Role
	name [sha256.Size]byte
}

// containers has those with an open connection. mu also guards their contents,
// and no other lock is taken under it.
type containers struct {
	mu    sync.Mutex
	byKey map[containerKey]*container
}

// joinContainer admits a connection under its container id, which a client may
// ask to have for itself, as JMS does with its client id.
func (c *conn) joinContainer(theirs *frame.Open) error {
	c.sole = c.containerID != "" && slices.Contains(theirs.DesiredCapabilities, soleConnection)
	policy := amqptype.NewReader(theirs.Properties[enforcementPolicy])
	replaces := c.sole && policy.Uint() == closeExisting
	for rivals := c.server.containers.join(c); len(rivals) > 0; rivals = c.server.containers.join(c) {
		if !replaces {
			return core.NameInUse.With("another connection has the container id %.100q", c.containerID)
		}
		for _, rival := range rivals {
			rival.wire.Interrupt(errReplaced)
			<-rival.left
		}
	}
	if c.sole { // among all usernames, since it scopes durable subscriptions
		return c.client.SetName(c.containerID)
	}
	return nil
}

var errReplaced = &frame.Error{
	Condition: frame.ResourceLocked, Description: "a new connection has taken over the container id",
	Info: frame.Fields{"sole-connection-enforcement": amqptype.AppendBool(nil, true)},
}

// join adds a connection to its container, or returns those that are in its way.
func (all *containers) join(c *conn) (rivals []*conn) {
	key := containerKey{c.vpn, c.client.Username(), c.containerID}
	all.mu.Lock()
	defer all.mu.Unlock()
	home := all.byKey[key]
	if home == nil {
		home = &container{key: key, conns: map[*conn]struct{}{}, links: map[linkKey]*link{}}
	}
	for other := range home.conns { // a sole connection is alone, so one look is enough
		if c.sole || other.sole {
			return slices.Collect(maps.Keys(home.conns))
		}
		break
	}
	if all.byKey == nil {
		all.byKey = map[containerKey]*container{}
	}
	if key.id != "" { // clients without an id have nothing in common
		all.byKey[key] = home
	}
	home.conns[c], c.container = struct{}{}, home
	return nil
}

func (all *containers) leave(c *conn) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if home := c.container; home != nil {
		if delete(home.conns, c); len(home.conns) == 0 {
			delete(all.byKey, home.key)
		}
	}
}

// claim gives a link its name, or returns the link that has it.
func (all *containers) claim(l *link) (holder *link) {
	all.mu.Lock()
	defer all.mu.Unlock()
	links := l.session.conn.container.links
	if holder = links[l.key]; holder == nil {
		links[l.key] = l
	}
	return holder
}

func (all *containers) release(l *link) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(l.session.conn.container.links, l.key)
}

// steal ends the link that has a name, and returns once that link has given
// back its messages and its subscription (§2.6.1).
func (c *conn) steal(holder *link) {
	c.turn.Unlock() // two connections may be stealing from each other
	defer c.turn.Lock()
	victim := holder.session.conn
	victim.turn.Lock()
	defer victim.turn.Unlock()
	if !holder.named {
		return
	}
	holder.keepEndpoints()
	if err := holder.fail(frame.Errorf(frame.Stolen, "another link has attached with this name")); err != nil {
		victim.wire.Interrupt(err)
	}
	victim.Wake()
}

// takeName claims a name for a link that is attaching.
func (l *link) takeName(name string) {
	c := l.session.conn
	l.key = linkKey{l.role, sha256.Sum256([]byte(name))}
	for holder := c.server.containers.claim(l); holder != nil; holder = c.server.containers.claim(l) {
		c.steal(holder)
	}
	l.named = true
}

func (l *link) releaseName() {
	if l.named {
		l.named = false
		l.session.conn.server.containers.release(l)
	}
}
