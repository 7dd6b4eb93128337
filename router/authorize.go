package router

import (
	"cmp"
	"strings"

	"sluice/core"
	"sluice/core/acl"
	"sluice/core/config"
)

// Every question of who may do what is answered in this file, by the rules in
// force at the time of asking.

// principal is whom an account's rules are applied to: a client, or the owner of
// something that a client left behind. It never changes.
type principal struct {
	account *account
	names   acl.Names
}

func (p *principal) access() *access { return p.account.access.Load() }

// absentOwner returns the principal of something stored, whose client is not there to ask.
func (v *vpn) absentOwner(username, clientID string) *principal {
	names := acl.Names{Username: username, ClientID: clientID}
	if username == config.DefaultName { // which a client may have reached by any unknown name
		names.Username, names.UsernameLost = "", true
	}
	return &principal{v.account(usernameFor(v.settings.Load(), username)), names}
}

// allows returns an error unless the profile has all those flags.
func (p *principal) allows(flags ...config.Setting[bool]) error {
	profile := p.access().profile
	for _, flag := range flags {
		if !flag.Of(profile) {
			return core.NotAuthorized.With("client profile %q does not have %s", profile.Name, flag.Name)
		}
	}
	return nil
}

// MayPublishTo returns an error unless the ACL allows that destination.
func (p *principal) MayPublishTo(to core.Destination) error {
	switch a := p.access(); {
	case !a.enabled:
		return errAccountGone
	case a.acl.Publish.Open() || a.acl.Publish.Allows(to.Topic(), &p.names):
		return nil
	}
	return core.PublishDenied.With("the ACL profile does not allow publishing to %.250q", to.Topic())
}

var errAccountGone = core.NotAuthorized.With("the client username was disabled or deleted")

// mayPublish authorizes a message whose destination has been.
func (p *principal) mayPublish(m *core.Message) error {
	if m.Mode == core.Direct || p.access().maySendGuaranteed {
		return nil
	}
	return p.allows(config.ProfileSend)
}

// mayReceive decides on one message for a subscription that was allowed when it was made.
func (p *principal) mayReceive(topic string) bool {
	rule := &p.access().acl.Subscribe
	return rule.Open() || strings.HasPrefix(topic, inboxPrefix) || strings.HasPrefix(topic, core.TemporaryTopicPrefix) ||
		rule.Allows(topic, &p.names)
}

// mayKeep decides on such a subscription as a whole.
func (p *principal) mayKeep(filter core.Filter) error {
	if group := filter.Share(); group != "" {
		if err := p.mayShare(group); err != nil {
			return err
		}
	}
	if _, private := privateRoot(filter); private || p.access().acl.Subscribe.AllowsAll(filter, &p.names) {
		return nil
	}
	return core.SubscribeDenied.With("the ACL profile does not allow subscribing to %.250q", filter)
}

// standing remembers mayKeep's answer until the rules change.
type standing struct {
	filter  core.Filter
	asOf    *access
	allowed bool
}

func (s *standing) holds(p *principal) bool {
	if now := p.access(); s.asOf != now {
		s.asOf, s.allowed = now, p.mayKeep(s.filter) == nil
	}
	return s.allowed
}

func (p *principal) mayShare(name string) error {
	switch a := p.access(); {
	case !config.ProfileShare.Of(a.profile):
		return core.SharedSubscriptionsDenied.With("client profile %q does not have %s", a.profile.Name, config.ProfileShare.Name)
	case !a.acl.Share.Allows(name, &p.names):
		return core.SubscribeDenied.With("the ACL profile does not allow the share name %.250q", name)
	}
	return nil
}

// mayListen authorizes a new subscription's filter, whatever it is to feed.
func (c *Client) mayListen(filter core.Filter) error {
	if root, private := privateRoot(filter); private && !c.owns(root) {
		return core.SubscribeDenied.With("%.250q reaches other clients' inboxes or temporary topics", filter)
	}
	return c.mayKeep(filter)
}

// maySubscribe authorizes a subscription, which above QoS 0 needs an endpoint of that durability.
func (c *Client) maySubscribe(sub *Subscription, durable bool) error {
	if err := c.mayListen(sub.Filter); err != nil || sub.QoS == core.AtMostOnce {
		return err
	}
	return cmp.Or(c.allows(config.ProfileReceive), c.mayCreate(durable))
}

// mayCreate authorizes making an endpoint.
func (c *Client) mayCreate(durable bool) error {
	profile := c.Profile()
	if only := config.ProfileCreateDurability.Of(profile); durable && only == config.OnlyNonDurable || !durable && only == config.OnlyDurable {
		return core.NotAuthorized.With("client profile %q allows creating only %s endpoints", profile.Name, only)
	}
	return c.allows(config.ProfileCreate)
}

// needs returns an error unless the client has that right to a configured endpoint.
func (c *Client) needs(right config.Permission, o *config.Object) error {
	if has := c.rights(o); has < right {
		return core.NotAuthorized.With("%s %q has permission %q, and this needs %q", o.Kind.Noun, o.Name, has, right)
	}
	return nil
}

func (c *Client) rights(endpoint *config.Object) config.Permission {
	if c.access().ownsEndpoints || c.username != "" && c.username == config.QueueOwner.Of(endpoint) {
		return config.Delete
	}
	return config.PermissionOf(endpoint)
}

// grant is what a source was allowed, and must still be.
type grant struct {
	// filter is set for a subscription, and share for one that is shared by name.
	filter *core.Filter
	share  string
	// queue is set unless the source is direct, and right is what it needs if that is configured.
	queue *queue
	right config.Permission
}

func (c *Client) stillHas(g *grant) (err error) {
	if g.filter != nil {
		err = c.mayKeep(*g.filter)
	}
	if err == nil && g.share != "" {
		err = c.mayShare(g.share)
	}
	if err != nil || g.queue == nil {
		return err
	}
	g.queue.mu.Lock()
	defer g.queue.mu.Unlock()
	if err = c.allows(config.ProfileReceive); err == nil && g.queue.settings != nil {
		err = c.needs(g.right, g.queue.settings)
	}
	return err
}

// revocable is a client's source, which the router can end.
type revocable interface {
	Source
	granted() *grant
	// revoke makes Take return why, and returns what is unsettled.
	revoke(why error)
}

// recheckSources ends those that the client would no longer be given.
func (c *Client) recheckSources() {
	for _, source := range c.allSources() {
		c.recheck(source)
	}
}

func (c *Client) recheck(source revocable) {
	if err := c.stillHas(source.granted()); err != nil {
		source.revoke(err)
	}
}
