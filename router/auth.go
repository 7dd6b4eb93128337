package router

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"

	"sluice/core"
	"sluice/core/config"
)

// Login is who a connection says it is.
type Login struct {
	// VPN is named by the client, or by the port that it connected to.
	VPN string
	// Username may be empty or unknown, and then stands for the VPN's default one.
	Username string
	Password string
	// Priority ranks the client for deliver-to-one messages, from 1, the highest
	// and the default, to 4.
	Priority int
	// Service, if set, is the VPN's attribute that must be on for as long as the
	// client stays. It is for a port that all VPNs share.
	Service *config.Setting[bool]
	// Compressed says that the connection is.
	Compressed bool
}

// ErrBasicDisabled refuses a login by username and password.
var ErrBasicDisabled = core.NotAuthorized.With("the message VPN has basic authentication disabled")

// Connect authenticates a connection and admits it to its VPN. Every client of
// every protocol passes through here. It may be slow, when it hashes a password.
func (r *Router) Connect(login Login, peer Peer) (*Client, error) {
	v := r.vpn(login.VPN)
	if v == nil || !config.VPNEnabled.Of(v.settings.Load()) {
		return nil, core.VPNUnavailable
	}
	settings := v.settings.Load()
	user := cmp.Or(settings.Child(config.ClientUsername, login.Username), settings.Child(config.ClientUsername, config.DefaultName))
	if err := v.authenticate(settings, user, login.Password); err != nil {
		return nil, err
	}
	c := newClient(v, peer, settings.Child(config.ClientProfile, config.UsernameProfile.Of(user)))
	c.username, c.ownsEndpoints = user.Name, config.UsernameOwnsEndpoints.Of(user)
	c.priority, c.service = max(1, min(login.Priority, 4)), login.Service
	if login.Compressed {
		if err := c.allows(config.ProfileCompression); err != nil {
			return nil, err
		}
	}
	return v.admit(c)
}

// ConnectInternal admits a client that the operator configured within the
// broker, such as a REST delivery point. It has a profile and no username.
func (r *Router) ConnectInternal(vpnName, profileName string, peer Peer) (*Client, error) {
	v := r.vpn(vpnName)
	if v == nil {
		return nil, core.VPNUnavailable
	}
	profile := v.settings.Load().Child(config.ClientProfile, profileName)
	if profile == nil {
		return nil, core.NotAuthorized.With("client profile %q does not exist", profileName)
	}
	return v.admit(newClient(v, peer, profile))
}

func (v *vpn) authenticate(settings, user *config.Object, password string) error {
	stored := config.UsernamePassword.Of(user)
	switch {
	case !config.VPNBasic.Of(settings):
		return ErrBasicDisabled
	case !config.UsernameEnabled.Of(user):
		return core.BadCredentials
	case config.VPNAuthType.Of(settings) == "none", stored == "" && v.router.opts.AllowAnonymous:
		return nil
	case stored == "" || !v.checkPassword(user.Name, stored, password):
		return core.BadCredentials
	}
	return nil
}

// checkedPassword is a quick digest of a password that matched, with the stored
// hash that it matched. There is at most one per client username.
type checkedPassword [sha256.Size]byte

func (v *vpn) checkPassword(username, stored, password string) bool {
	digest := checkedPassword(sha256.Sum256([]byte(stored + password)))
	known := func() bool {
		v.mu.Lock()
		defer v.mu.Unlock()
		checked := v.passwords[username]
		return subtle.ConstantTimeCompare(checked[:], digest[:]) == 1
	}
	if known() {
		return true
	}
	v.router.hashing <- struct{}{}
	defer func() { <-v.router.hashing }()
	if known() { // a fleet that shares a username tends to connect all at once
		return true
	}
	if !config.PasswordMatches(stored, password) {
		return false
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.passwords[username] = digest
	return true
}

func (v *vpn) forgetPassword(username string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.passwords, username)
}

// admit checks under the lock that a change of configuration also takes, so that
// a client is either refused or seen by that change.
func (v *vpn) admit(c *Client) (*Client, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if err := v.admits(c); err != nil {
		return nil, err
	}
	if limit := config.VPNMaxConnections.Of(v.settings.Load()); int64(len(v.clients)) >= limit {
		return nil, core.TooManyConnections.With("the message VPN allows %d", limit)
	}
	v.clients[c] = struct{}{}
	return c, nil
}

// admits says why an authenticated client may not be, or stay, connected.
func (v *vpn) admits(c *Client) error {
	settings := v.settings.Load()
	switch user := settings.Child(config.ClientUsername, c.username); {
	case v.router.closing.Load():
		return core.ShuttingDown
	case v.stopped.Load() || !config.VPNEnabled.Of(settings):
		return core.VPNUnavailable
	case c.service != nil && !c.service.Of(settings):
		return core.VPNUnavailable.With("it does not have %s", c.service.Name)
	case c.username == "":
	case user == nil || !config.UsernameEnabled.Of(user) || config.UsernameProfile.Of(user) != c.profile.Name:
		return core.NotAuthorized.With("the client username was disabled or changed")
	}
	return nil
}

// allows returns an error unless the client's profile has all those flags.
func (c *Client) allows(flags ...config.Setting[bool]) error {
	for _, flag := range flags {
		if !flag.Of(c.profile) {
			return core.NotAuthorized.With("client profile %q does not have %s", c.profile.Name, flag.Name)
		}
	}
	return nil
}

// mayPublish authorizes a message.
func (c *Client) mayPublish(m *core.Message) error {
	if m.Mode == core.Direct || c.maySendGuaranteed {
		return nil
	}
	return c.allows(config.ProfileSend)
}

// maySubscribe authorizes a subscription, which above QoS 0 needs an endpoint of that durability.
func (c *Client) maySubscribe(sub *Subscription, durable bool) error {
	if sub.Filter.Share() != "" {
		if err := c.mayShare(); err != nil {
			return err
		}
	}
	if sub.QoS > core.AtMostOnce {
		return cmp.Or(c.allows(config.ProfileReceive), c.mayCreate(durable))
	}
	return nil
}

func (c *Client) mayShare() error {
	if !config.ProfileShare.Of(c.profile) {
		return core.SharedSubscriptionsDenied.With("client profile %q does not have %s", c.profile.Name, config.ProfileShare.Name)
	}
	return nil
}

// mayCreate authorizes making an endpoint.
func (c *Client) mayCreate(durable bool) error {
	if only := config.ProfileCreateDurability.Of(c.profile); durable && only == config.OnlyNonDurable || !durable && only == config.OnlyDurable {
		return core.NotAuthorized.With("client profile %q allows creating only %s endpoints", c.profile.Name, only)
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
	if c.ownsEndpoints || c.username != "" && c.username == config.QueueOwner.Of(endpoint) {
		return config.Delete
	}
	return config.PermissionOf(endpoint)
}
